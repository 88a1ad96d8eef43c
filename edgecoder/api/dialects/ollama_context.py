"""The `context` with which Ollama's generate route continues a conversation.

Ollama fills it with tokens, and clients only send it back. We have no tokenizer, so it holds the turns' text.
"""

import json
import struct

from pydantic import TypeAdapter

from edgecoder.core.errors import InputError

_TURNS = TypeAdapter(list[str])


def encode(turns: list[str]) -> list[int]:
    """The JSON is ASCII, so any four of its bytes fit a signed 32-bit number."""
    data = json.dumps(turns).encode()
    data += b" " * (-len(data) % 4)
    return list(struct.unpack(f">{len(data) // 4}i", data))


def decode(context: list[int]) -> list[str]:
    try:
        return _TURNS.validate_json(struct.pack(f">{len(context)}i", *context)) if context else []
    except (struct.error, ValueError):
        raise InputError("This `context` did not come from EdgeCoder. Leave it out, to begin afresh.") from None
