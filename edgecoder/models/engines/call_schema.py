"""Builds a JSON Schema for a call to any of some tools. It drops lengths and patterns, which crash Ollama's runner."""

from collections.abc import Sequence
from typing import Any

from edgecoder.core.chat import Tool

_TYPES = ["string", "number", "integer", "boolean", "null", "object", "array"]
_ANYTHING = {"type": _TYPES}
_DEEPEST, _MOST_SHAPES = 8, 500


def any_call(tools: Sequence[Tool]) -> dict[str, Any]:
    def call(tool: Tool) -> dict[str, Any]:
        arguments = _Reducer(tool.parameters).reduced({"type": "object", **tool.parameters}, _DEEPEST)
        properties = {"name": {"const": tool.name}, "arguments": arguments}
        return {"type": "object", "properties": properties, "required": ["name", "arguments"]}

    return {"anyOf": list(map(call, tools))}


class _Reducer:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._left = _MOST_SHAPES

    def reduced(self, shape: Any, depth: int) -> dict[str, Any]:
        self._left -= 1
        if depth < 0 or self._left < 0:
            return _ANYTHING
        match shape:
            case {"$ref": str(reference)}:
                return self.reduced(self._at(reference), depth - 1)
            case {"const": value}:
                return {"const": value}
            case {"enum": [*values]} if values:
                return {"enum": values}
            case {"anyOf": [*options]} | {"oneOf": [*options]} if options:
                return {"anyOf": [self.reduced(option, depth - 1) for option in options]}
            case {"properties": dict(properties)}:
                listed = shape["required"] if isinstance(shape.get("required"), list) else []
                reduced = {name: self.reduced(inner, depth - 1) for name, inner in properties.items()}
                required = [name for name in listed if isinstance(name, str) and name in reduced]
                return {"type": "object", "properties": reduced, "required": required}
            case {"items": dict(items)}:
                return {"type": "array", "items": self.reduced(items, depth - 1)}
            case {"type": str(kind)} if kind in _TYPES:
                return {"type": kind}
        return _ANYTHING

    def _at(self, reference: str) -> Any:
        found: Any = self._root
        for step in reference.split("/")[1:]:
            found = found.get(step) if isinstance(found, dict) else None
        return found
