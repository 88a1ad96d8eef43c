"""Runs given code against checks, with no model. `verify` and the MCP tool `run_checks` share it."""

import re

from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit
from edgecoder.core.task import MAX_TASK_BYTES, Task, Verdict
from edgecoder.languages.names import LanguageName
from edgecoder.languages.wording import Wording
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.checks import read_checks
from edgecoder.solver.outline import outline_if_valid
from edgecoder.solver.parsed_task import ParsedTask
from edgecoder.solver.verifier import Verification, open_verifier


def task_for_code(code: str, language: LanguageName, tests: list[str]) -> ParsedTask:
    """The code stands in for a task's wording. Examples in it are its author's claims, so they are not checks."""
    if not code.strip():
        raise InputError("The code is empty. Give the source that the tests are to run.")
    if code.lstrip().startswith("```"):
        raise InputError("The code is in a Markdown fence. Give the source alone.")
    if sum(len(text.encode(errors="replace")) for text in (code, *tests)) > MAX_TASK_BYTES:
        raise InputError("The code and its tests are over the limit of 1 MB. Pass only the part that matters.")
    pieces = outline_if_valid(code, language) or ()
    defined = tuple(name for piece in pieces if piece.kind == "definition" for name in sorted(piece.binds))
    wording = Wording(frozenset(re.findall(r"[\w$]+", code)), defined, frozenset(), None)
    task = Task("Pass the checks.", language, tests)
    suite, notes = read_checks(task, wording)
    return ParsedTask(task, wording, suite, tuple(suite.targets), notes)


async def check_code(
    code: str, parsed: ParsedTask, sandboxes: Sandboxes, python: str | None, emit: Emit
) -> tuple[Verification, list[str]]:
    verifier = await open_verifier(parsed, sandboxes, python, emit)
    return await verifier.judge(code), verifier.notes


def verdict_of(checked: Verification) -> Verdict:
    if checked.outcome == "passed":
        return Verdict.VERIFIED if checked.checks.total else Verdict.RAN
    return Verdict.UNCHECKED if checked.outcome == "unchecked" else Verdict.FAILED
