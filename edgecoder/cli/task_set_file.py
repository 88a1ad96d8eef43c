"""Reads a task set from JSON Lines: in HumanEval's format, in MBPP+'s, or in a batch's with `hidden_tests`."""

import builtins
import re
from pathlib import Path
from typing import Any

from edgecoder.cli.batch_file import MAX_BATCH_BYTES, BatchLine, read_fields, read_lines, texts_in
from edgecoder.cli.evaluate_input import refuse_bad_lines, text_of
from edgecoder.core.errors import InputError
from edgecoder.core.task import Task
from edgecoder.evaluate.tasks import EvalTask
from edgecoder.languages.names import DEFAULT_LANGUAGE

_EVALPLUS_MARK = "def assertion(out, exp, atol):"
# Three of MBPP+'s tests end with this line, and never assert its result.
_UNASSERTED = "        exact_match = exp == (out is not None)\n"
_EVALPLUS_TABLE = re.compile(r"^( *(?:inputs|results) = )(\[.*\])$", re.M)


def read_task_set(path: Path) -> list[EvalTask]:
    """One bad line refuses the file: a score for part of a set would pass for the whole set's."""
    problems: list[EvalTask] = []

    def read(number: int, written: dict[str, Any]) -> BatchLine:
        fields = written
        if "prompt" in written and "task" not in written:
            fields = _from_mbpp(written) if "test_list" in written else _from_human_eval(written)
        line = read_fields(number, fields)
        hidden, solution = texts_in(fields, "hidden_tests"), fields.get("solution")
        if not hidden:
            raise InputError('there is nothing to score with. Add "hidden_tests": ["assert add(1, 1) == 2"].')
        if not isinstance(solution, str | None):
            raise InputError("`solution` must be text.")
        id = str(line.id).strip()
        hidden_tests = tuple(map(_with_tables_quoted, Task(line.task.text, line.task.language, hidden).tests))
        problems.append(EvalTask(id, line.task, hidden_tests, solution if solution else None))
        return BatchLine(number, id, line.task)

    _, bad = read_lines(text_of(path, MAX_BATCH_BYTES), read)
    refuse_bad_lines(path, bad)
    if not problems:
        raise InputError(f"{path} has no tasks. Write one JSON object on each line.")
    return problems


def _with_tables_quoted(test: str) -> str:
    """Leaves EvalPlus's tables of values for the sandbox to parse. Analysing them as code would take minutes."""
    if _EVALPLUS_MARK not in test:
        return test
    return _EVALPLUS_TABLE.sub(lambda table: f"{table[1]}eval({table[2]!r})", test)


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


def _from_mbpp(fields: dict[str, Any]) -> dict[str, Any]:
    """MBPP's own assertions are the visible checks, and EvalPlus's `test` is the hidden one."""
    prompt, test, number = fields["prompt"], fields.get("test"), str(fields.get("task_id", "")).strip()
    if not isinstance(prompt, str) or not isinstance(test, str):
        raise InputError("MBPP+'s format needs `prompt` and `test`, as text. Plain MBPP has no hidden tests.")
    imports, visible = texts_in(fields, "test_imports"), texts_in(fields, "test_list")
    # Checks that call `sum` are taken to mean Python's own, unless the task asks for one.
    headers = re.findall(r"^def ((\w+)\(.*\))", str(fields.get("code", "")), re.M)
    shadowing = {name: header for header, name in headers if hasattr(builtins, name)}
    hidden = "".join(f"from solution import {name}\n" for name in shadowing) + test
    return {
        **({"id": f"Mbpp/{number}" if number.isdecimal() else number} if number else {}),
        "task": " ".join([prompt, *(f"Define {header}." for header in shadowing.values())]),
        "language": DEFAULT_LANGUAGE,
        "tests": "\n".join([*imports, *visible]) if visible else [],
        "hidden_tests": hidden.replace(f"{_UNASSERTED}\n\n", f"{_UNASSERTED}    assert exact_match\n\n\n"),
        "solution": fields.get("code"),
    }
