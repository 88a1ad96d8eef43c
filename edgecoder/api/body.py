"""Reads a request's JSON body, with limits on its size and depth."""

import asyncio
import re
from collections.abc import Callable
from typing import Any, TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import from_json

from edgecoder.api.errors import ApiError
from edgecoder.mesh.transport.tls import read_body
from edgecoder.mesh.transport.wire import Refusal

MAX_BODY_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 200  # the JSON parser's own limit
MAX_VALUES = 1_000_000
QUICK_BYTES = 200_000  # larger bodies are parsed in a thread, so that they do not block other requests
# Editors cut text by UTF-16 units, and so send half an emoji now and then.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.I)
_STRING = re.compile(rb'"[^"]*+"')

T = TypeVar("T")
S = TypeVar("S", bound="RequestModel")


class RequestModel(BaseModel):
    """A part of a request body. Unknown fields are ignored, and null means absent."""

    # A default that is frozen need not be copied for each request.
    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            return {key: value for key, value in data.items() if value is not None}
        return data


async def read_json(request: web.Request, schema: type[S], translate: Callable[[S], T]) -> T:
    try:
        body = await read_body(request.content, request.content_length, MAX_BODY_BYTES)
    except Refusal:
        raise ApiError("The request is over the limit of 32 MB. Send less.", "request_too_large", 413) from None
    except web.RequestPayloadError:
        raise ApiError("The body cannot be decoded. Send plain JSON.", "invalid_request", 400) from None

    def read() -> T:
        return translate(_validate(schema, _parse(body)))

    return read() if len(body) < QUICK_BYTES else await asyncio.to_thread(read)


def _parse(body: bytes) -> Any:
    if len(body) > MAX_VALUES and _count_values(body) > MAX_VALUES:
        bare = _STRING.sub(b"", body.replace(b"\\\\", b"").replace(b'\\"', b""), MAX_VALUES)
        if _count_values(bare) > MAX_VALUES:
            raise ApiError(f"The request holds over {MAX_VALUES:,} values. Send less.", "request_too_large", 413)
    if _SURROGATE.search(body):
        body = _ESCAPE.sub(lambda escape: escape[1] or rb"\ufffd", body)
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        fault = f"nested over {MAX_DEPTH} levels deep" if "recursion" in str(error) else f"not JSON: {error}"
        raise ApiError(f"The body is {fault}.", "invalid_request", 400) from None


def _count_values(json: bytes) -> int:
    return json.count(b",") + json.count(b"[") + json.count(b"{")


def _validate(schema: type[S], plain: Any) -> S:
    try:
        return schema.model_validate(plain)
    except ValidationError as error:
        # A union reports an error for each of its forms. The deepest one is about the form that the caller meant.
        fault = max(error.errors(include_url=False)[:20], key=lambda fault: len(fault["loc"]))
        where = ".".join(str(part) for part in fault["loc"] if re.fullmatch(r"(?!str$)[a-z_\d]+", str(part)))
        message = "should be an object" if fault["type"] == "model_type" else fault["msg"].removeprefix("Input ")
        raise ApiError(f"{where or 'The body'}: {message}.", "invalid_request", 400, where or None) from None
