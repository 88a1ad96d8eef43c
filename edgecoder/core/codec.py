"""Converts dataclasses to plain data and back. Unknown fields are ignored, so newer senders may add some."""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def dump(value: object) -> Any:
    return _adapter(Any).dump_python(value)


def load(shape: type[T], data: object) -> T:
    """Raises ValueError, naming the first field that is wrong."""
    key: Any = shape
    try:
        value: T = _adapter(key).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise ValueError(f"{where}: {first['msg']}" if where else first["msg"]) from None
    return value
