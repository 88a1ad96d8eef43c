"""A task, once read: what to write, and how it will be checked."""

from dataclasses import dataclass

from edgecoder.core.task import Task
from edgecoder.languages.checks import CheckSuite
from edgecoder.languages.interface import SolveLanguage
from edgecoder.languages.solvable import SOLVABLE
from edgecoder.languages.wording import Wording
from edgecoder.solver.checks import read_checks
from edgecoder.solver.checks.unasked_names import refuse_unasked_names
from edgecoder.solver.wording import read_wording


@dataclass(frozen=True)
class ParsedTask:
    task: Task
    wording: Wording
    suite: CheckSuite
    targets: tuple[str, ...]  # the names that the answer must define; none for a script
    notes: list[str]

    @property
    def language(self) -> SolveLanguage:
        return SOLVABLE[self.task.language]


def parse_task(task: Task) -> ParsedTask:
    """Raises InputError for a broken test."""
    wording = read_wording(task.text, task.language)
    suite, notes = read_checks(task, wording)
    refuse_unasked_names(task, suite.targets)
    stubbed = wording.stub.unwritten if wording.stub else ()
    return ParsedTask(task, wording, suite, tuple(dict.fromkeys([*stubbed, *suite.targets])), notes)
