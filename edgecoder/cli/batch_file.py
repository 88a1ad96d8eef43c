"""Reads a batch's JSON Lines. A bad line is reported, and the other lines still run."""

import difflib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edgecoder.core.errors import InputError
from edgecoder.core.task import Task, language_for

MAX_BATCH_BYTES = 30_000_000
_KEYS = ("id", "task", "language", "tests")
_EXAMPLE = 'Write it as {"id": "a", "task": "Write add(a, b)", "tests": ["assert add(2, 3) == 5"]}'


@dataclass(frozen=True)
class BatchLine:
    number: int
    id: str | int
    task: Task


def read_batch(text: str) -> tuple[list[BatchLine], list[str]]:
    return read_lines(text, read_fields)


def read_lines(text: str, read: Callable[[int, dict[str, Any]], BatchLine]) -> tuple[list[BatchLine], list[str]]:
    """Return the good lines, and a message for each bad one."""
    if re.match(r"\s*\[\s*\{", text) and text.rstrip().endswith("]"):
        raise InputError(
            "This is one JSON array. Write one object on each line, with no brackets or commas around them."
        )
    lines: dict[str | int, BatchLine] = {}
    problems = []
    for number, source in enumerate(text.split("\n"), 1):
        try:
            if source.strip():
                line = read(number, fields_of(source, _EXAMPLE))
                if line.id in lines:
                    raise InputError(f"the id {line.id!r} is on line {lines[line.id].number} too. Give each its own.")
                lines[line.id] = line
        except InputError as error:
            problems.append(f"line {number}: {error}")
    return list(lines.values()), problems


def fields_of(source: str, example: str) -> dict[str, Any]:
    """Read one line's JSON object. An error ends with `example`."""
    try:
        written = json.loads(source.strip().removeprefix("\ufeff"))  # each of several joined files may have a BOM
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON ({getattr(error, 'msg', 'too large or too deep')}). {example}") from None
    if not isinstance(written, dict):
        raise InputError(f"not a JSON object. {example}")
    return {key.strip().lower(): value for key, value in written.items() if value is not None}


def texts_in(fields: dict[str, Any], key: str) -> list[str]:
    texts = [fields[key]] if isinstance(fields.get(key), str) else fields.get(key, [])
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"`{key}` must be text, or a list of texts.")
    return [text for text in texts if text.strip()]


def read_fields(number: int, fields: dict[str, Any]) -> BatchLine:
    for key in fields.keys() - set(_KEYS):
        # Extra keys are allowed, but a misspelt `tests` would drop the checks unseen.
        if (near := difflib.get_close_matches(key[:40], _KEYS, n=1)) and near[0] not in fields:
            raise InputError(f"unknown key {key!r}. Did you mean {near[0]!r}?")
    id, text = fields.get("id", number), fields.get("task")
    if not isinstance(text, str):
        raise InputError(f"`task` must be text. {_EXAMPLE}")
    tests = texts_in(fields, "tests")
    if not isinstance(id, str | int):
        raise InputError("`id` must be text or a whole number.")
    language = language_for(text, str(fields.get("language", "")) or None)
    return BatchLine(number, id, Task(text, language, tests))
