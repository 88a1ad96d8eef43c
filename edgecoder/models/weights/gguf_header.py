"""Reads a GGUF file's size, window and abilities. It skips the vocabulary, which takes `gguf.GGUFReader` seconds."""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from edgecoder.core.errors import InputError

_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_TEMPLATE = "tokenizer.chat_template"


@dataclass(frozen=True)
class GgufFacts:
    parameters: int
    window: int | None
    embeds: bool
    template: str
    metadata: dict[str, Any]  # its numbers, and the texts under "general."


def read_facts(path: Path) -> GgufFacts:
    try:
        with path.open("rb") as stream:
            magic, _version, tensor_count, key_count = _read(stream, "4sIQQ")
            if magic != b"GGUF":
                raise ValueError
            metadata: dict[str, Any] = {}
            for _ in range(key_count):
                key, kind = _text(stream), _read(stream, "I")[0]
                is_wanted = kind == _STRING and (key.startswith("general.") or key == _TEMPLATE)
                metadata[key] = _text(stream) if is_wanted else _value(stream, kind)
            embeds = any(key.endswith(".pooling_type") and value for key, value in metadata.items())
            window = next((int(value) for key, value in metadata.items() if key.endswith(".context_length")), None)
            parameters = 0
            for _ in range(tensor_count):
                _value(stream, _STRING)
                *shape, _kind, _offset = _read(stream, f"{min(_read(stream, 'I')[0], 4)}QIQ")
                parameters += math.prod(shape)
    except (ValueError, TypeError, KeyError, OverflowError, OSError, struct.error):
        raise InputError(f"{path} is not a readable GGUF file. Download it again.") from None
    return GgufFacts(parameters, window, embeds, metadata.pop(_TEMPLATE, None) or "", metadata)


def _text(stream: BinaryIO) -> str:
    return stream.read(min(_read(stream, "Q")[0], 1 << 20)).decode(errors="replace")


def _read(stream: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", stream.read(struct.calcsize(f"<{layout}")))


def _value(stream: BinaryIO, kind: int) -> Any:
    """Read a scalar. A string or an array is skipped, and gives None."""
    if kind == _STRING:
        stream.seek(_read(stream, "Q")[0], 1)
    elif kind == _ARRAY:
        item, count = _read(stream, "IQ")
        if item == _STRING:
            for _ in range(count):
                _value(stream, item)
        else:
            stream.seek(count * struct.calcsize(_SCALARS[item]), 1)
    else:
        return _read(stream, _SCALARS[kind])[0]
    return None
