"""Asking a model for JSON, and reading what it gives."""

import json
from typing import Any


def object_of(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def json_in(reply: str) -> dict[str, Any]:
    """Not every server keeps to a schema, and a model may put words around it."""
    try:
        found = json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))[0]
        # An escape can give half of a surrogate pair, which could not be stored.
        return dict(json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace")))
    except (ValueError, RecursionError):
        return {}
