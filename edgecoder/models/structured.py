"""Asking a model for JSON, and reading what it gives."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class ReplySchema(BaseModel):
    """A subclass's `model_json_schema()` goes to the engine. A docstring would go with it, so give it none."""

    model_config = ConfigDict(frozen=True, json_schema_extra={"additionalProperties": False})


def constrained(**keywords: Any) -> Any:
    """JSON Schema keywords that bind the engine but not our reading, since not every server keeps to a schema."""
    return Field(json_schema_extra=keywords)


def json_in(reply: str) -> dict[str, Any]:
    """The first JSON object in a reply, which may have words around it. It is empty if there is none."""
    try:
        found = json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))[0]
        # An escape can give half of a surrogate pair, which could not be stored.
        return dict(json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace")))
    except (ValueError, RecursionError):
        return {}
