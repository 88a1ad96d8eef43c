"""Packs and unpacks messages, with no I/O. Whatever cannot be accepted raises Refusal and nothing else."""

import sys
from typing import Literal, TypeVar

import msgpack

from edgecoder.core import codec
from edgecoder.core.errors import EdgeCoderError

T = TypeVar("T")

PROTOCOLS = (1,)
MAX_MESSAGE_BYTES = 4_000_000
MAX_SUBTASK_BYTES = 40_000_000  # an editor's largest request, images and all

Reason = Literal["malformed", "too_large", "not_member", "forged", "stale", "replayed", "version", "busy", "unable"]
HTTP_STATUS: dict[Reason, int] = {
    "malformed": 400,
    "version": 400,
    "forged": 403,
    "not_member": 403,
    "stale": 409,
    "replayed": 409,
    "too_large": 413,
    "unable": 422,
    "busy": 429,
}


class Refusal(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason: Reason = reason


def too_large(limit: int = MAX_MESSAGE_BYTES) -> Refusal:
    return Refusal("too_large", f"a message between nodes may be at most {limit / 1e6:g} MB")


def _nearest_float(number: int) -> float:
    """msgpack cannot hold a whole number beyond 64 bits, such as a schema's `maximum`, so it goes as a float."""
    return float(max(-sys.float_info.max, min(number, sys.float_info.max)))


def pack(message: object) -> bytes:
    return msgpack.packb(codec.dump(message), default=_nearest_float)


def unpack(shape: type[T], data: bytes, limit: int = MAX_MESSAGE_BYTES) -> T:
    if len(data) > limit:
        raise too_large(limit)
    try:
        plain = msgpack.unpackb(data)
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
        raise Refusal("malformed", "the message is not msgpack") from None
    return shaped(shape, plain)


def shaped(shape: type[T], plain: object) -> T:
    try:
        return codec.load(shape, plain)
    except (ValueError, EdgeCoderError) as error:
        raise Refusal("malformed", f"the message cannot be read: {str(error)[:200]}") from None


def version_problem(theirs: list[int], their_release: str) -> str | None:
    """Nodes work together if they share any protocol version."""
    if set(theirs) & set(PROTOCOLS):
        return None
    older = "that node" if max(theirs, default=0) < max(PROTOCOLS) else "this node"
    return (
        f"it speaks protocol {', '.join(map(str, theirs)) or 'none'} (EdgeCoder {their_release}) and this node "
        f"speaks {', '.join(map(str, PROTOCOLS))}; upgrade {older}"
    )
