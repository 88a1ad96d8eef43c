"""What stands in for the answer in a rehearsal."""

from __future__ import annotations

from typing import Any


class Touched(BaseException):
    """A rehearsal reached the answer."""

    count = 0  # a thread or a bare `except` can lose the exception itself


def _touch(*arguments: object, **named: object) -> Any:
    Touched.count += 1
    raise Touched


def _attribute(stand_in: object, name: str) -> Any:
    if name.startswith("_"):  # pytest probes every value in a module for private marks
        raise AttributeError(name)
    _touch()


_TOUCHING = "call getitem iter len bool eq ne lt le gt ge contains add radd sub mul rmul mro_entries"
StandIn = type("StandIn", (), {"__getattr__": _attribute, **{f"__{name}__": _touch for name in _TOUCHING.split(" ")}})
