"""Proposes a line for a project's context.md when the same thing keeps happening there.

Later agents take that file as advice, so a lesson holds no word that a model chose. It is one of the sentences
here, and may name a test file that is in the user's tree, or a command that the user typed.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from edgecoder.core.config import PROJECT_FILE, home
from edgecoder.core.errors import InputError
from edgecoder.core.task import Gate
from edgecoder.insights.ended_job import EndedJob
from edgecoder.insights.history import grouped
from edgecoder.insights.insight import Insight, id_for
from edgecoder.insights.wording import ids, project_name, shown
from edgecoder.repo.project_context import ContextFile

_LATEST, _FEWEST, _SHARE = 20, 3, 0.3
_LONGEST_COMMAND = 120
# A wrong answer or a syntax error teaches nothing about the project, so those gates have no lesson.
_BY_GATE = {
    "suite": "Changes here often break other tests. Read a function's callers first, and run the whole suite.",
    "lint": "Changes here often fail the project's linter. Follow its settings, and run it before you finish.",
    "types": "Changes here often fail the project's type checker. Annotate new code, and run it before you finish.",
    "tests untouched": "Leave this project's existing tests and their settings as they are, unless the goal says so.",
    "signatures": "Keep the names and parameters of this project's existing functions as they are.",
    "size": "Keep changes here small. Edit only the lines that the goal needs.",
    "imports": "Import only modules that this project already has or depends on.",
    "placeholders": "Write each change in full. A placeholder or a TODO in place of code is refused.",
    "secrets": "Never write a key, a token or a password into this project's files.",
    "new tests": "A change here needs a new test that fails without the change and passes with it.",
    "coverage": "Change the code that the tests really run. Changes here often land in code that they never reach.",
    "mutants": "New tests here must assert exact results, so that they fail when the code is wrong.",
}
_TEST_FILE = re.compile(r"\w[\w.-]{0,80}(?:/\w[\w.-]{0,80}){0,10}(?=:)", re.ASCII)
_ADVICE = "Add the lesson to this project's context.md, which later agents read: `edgecoder insights --accept {}`."


def lessons(jobs: list[EndedJob]) -> Iterator[Insight]:
    fixes = (job for job in jobs if job.kind == "fix" and job.first_model)
    for project, alike in grouped(fixes, lambda job: job.project).items():
        if project and is_repository(project):
            latest = alike[:_LATEST]
            found = [*_from_gates(project, latest), *_from_test_command(project, latest)]
            known = _context_of(project) if found else ""
            # The ledger forgets a decision in time, and the file does not.
            yield from (each for each in found if each.lesson and each.lesson not in known)


def is_repository(project: str) -> bool:
    return os.path.exists(os.path.join(project, ".git"))


def _context_of(project: str) -> str:
    try:
        return ContextFile.of(Path(project), home()).read()
    except (InputError, OSError):  # accepting the lesson reports this
        return ""


def _from_gates(project: str, latest: list[EndedJob]) -> Iterator[Insight]:
    """Only a job's first failure counts, since later ones come from trying to mend it."""
    for gate, failed in grouped((job for job in latest if job.failed_gates), lambda j: j.failed_gates[0].name).items():
        if gate not in _BY_GATE or not _recurs(failed, latest):
            continue
        lesson = _BY_GATE[gate]
        evidence = [
            f'In {len(failed)} of the last {len(latest)} fixes, "{gate}" was the first gate to refuse a change.'
        ]
        for path, broken in grouped(failed, lambda job: _broken_file(job.failed_gates[0], project)).items():
            if path and _recurs(broken, latest) and 2 * len(broken) > len(failed):
                lesson = (
                    f"Changes here often break the tests in {path}. Read them first, and run them before you finish."
                )
                evidence.append(f"{len(broken)} of those broke a test in {path}.")
        if detail := failed[0].failed_gates[0].detail:
            evidence.append(f"The latest finding: {shown(detail)}")
        title = f'Changes to {project_name(project)} keep failing the "{gate}" gate.'
        id = id_for("lesson", project, lesson)
        yield Insight(id, "lesson", title, evidence, _ADVICE.format(id), ids(failed), project, lesson)


def _broken_file(gate: Gate, project: str) -> str | None:
    found = _TEST_FILE.match(gate.detail) if gate.name == "suite" else None
    return found[0] if found and os.path.isfile(os.path.join(project, found[0])) else None


def _from_test_command(project: str, latest: list[EndedJob]) -> Iterator[Insight]:
    passed = (job for job in latest if job.status == "succeeded" and not job.is_follow_up)
    for command, given in grouped(passed, lambda job: job.test_command).items():
        if command and _is_plain(command) and _recurs(given, latest):
            lesson = f"Run this project's tests with: {command.strip()}"
            id = id_for("lesson", project, lesson)
            title = f"You keep giving the same test command for {project_name(project)}."
            evidence = [f"{len(given)} of the last {len(latest)} fixes were given it with --test-cmd, and succeeded."]
            advice = f"{_ADVICE.format(id)} To stop typing it, set `test_command` in the project's {PROJECT_FILE}."
            yield Insight(id, "lesson", title, evidence, advice, ids(given), project, lesson)


def _is_plain(command: str) -> bool:
    """A variable that is set on a command line may be a secret."""
    return command.isprintable() and len(command) <= _LONGEST_COMMAND and not re.search(r"(?:^|\s)\w+=", command)


def _recurs(jobs: list[EndedJob], among: list[EndedJob]) -> bool:
    return len(jobs) >= max(_FEWEST, _SHARE * len(among))
