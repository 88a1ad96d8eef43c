"""Reads a task set from JSON Lines, in HumanEval's format or in a batch's with `hidden_tests`."""

import gzip
import zlib
from pathlib import Path
from typing import Any

from edgecoder.cli.batch_file import MAX_BATCH_BYTES, BatchLine, read_fields, read_lines, texts_in
from edgecoder.cli.common import read_input
from edgecoder.core.errors import InputError
from edgecoder.core.files import read_stream
from edgecoder.core.task import Task
from edgecoder.evaluate.tasks import EvalTask
from edgecoder.languages.names import DEFAULT_LANGUAGE

_MOST_PROBLEMS_SHOWN = 5


def read_task_set(path: Path) -> list[EvalTask]:
    """One bad line refuses the file: a score for part of a set would pass for the whole set's."""
    problems: list[EvalTask] = []

    def read(number: int, written: dict[str, Any]) -> BatchLine:
        fields = _from_human_eval(written) if "prompt" in written and "task" not in written else written
        line = read_fields(number, fields)
        hidden, solution = texts_in(fields, "hidden_tests"), fields.get("solution")
        if not hidden:
            raise InputError('there is nothing to score with. Add "hidden_tests": ["assert add(1, 1) == 2"].')
        if not isinstance(solution, str | None):
            raise InputError("`solution` must be text.")
        id = str(line.id).strip()
        hidden_tests = tuple(Task(line.task.text, line.task.language, hidden).tests)
        problems.append(EvalTask(id, line.task, hidden_tests, solution if solution else None))
        return BatchLine(number, id, line.task)

    _, bad = read_lines(_text_of(path), read)
    if bad:
        more = [f"and {len(bad) - _MOST_PROBLEMS_SHOWN} more"] if len(bad) > _MOST_PROBLEMS_SHOWN else []
        raise InputError("\n".join([f"{path} cannot be used.", *bad[:_MOST_PROBLEMS_SHOWN], *more]))
    if not problems:
        raise InputError(f"{path} has no tasks. Write one JSON object on each line.")
    return problems


def _text_of(path: Path) -> str:
    if path.suffix.lower() != ".gz":
        return read_input(path, MAX_BATCH_BYTES)
    try:
        with gzip.open(path) as stream:
            return read_stream(stream, str(path), MAX_BATCH_BYTES)  # type: ignore[arg-type]
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. Check the file.") from None


def _from_human_eval(fields: dict[str, Any]) -> dict[str, Any]:
    """HumanEval-X has no `entry_point`, since its tests start themselves, and its ids begin with the language."""
    prompt, test, entry, body = (fields.get(key, "") for key in ("prompt", "test", "entry_point", "canonical_solution"))
    if not all(isinstance(text, str) for text in (prompt, test, entry, body)) or not test.strip():
        raise InputError("HumanEval's format needs `prompt` and `test`, as text. The batch format calls it `task`.")
    family, slash, _ = str(fields.get("task_id", "")).partition("/")
    language = fields.get("language") or (family if slash and not entry else DEFAULT_LANGUAGE)
    return {
        **({"id": fields["task_id"]} if "task_id" in fields else {}),
        "task": prompt,
        "language": language,
        "hidden_tests": f"{test}\ncheck({entry})\n" if entry and "def check(" in test else test,
        "solution": body and prompt + body,
    }
