"""The user's checks, read from their tests and from the examples in the task."""

from edgecoder.core.errors import InputError
from edgecoder.core.task import Task
from edgecoder.languages.checks import CheckSuite, TestSource
from edgecoder.languages.solvable import SOLVABLE
from edgecoder.languages.wording import Wording
from edgecoder.solver.checks.examples import find_examples


def read_checks(task: Task, wording: Wording) -> tuple[CheckSuite, list[str]]:
    """Return the suite, and a note for each example that could not be read. Raises InputError for a broken test."""
    language = SOLVABLE[task.language]
    sources = [
        TestSource(f"test {number}" if len(task.tests) > 1 else "the test", text)
        for number, text in enumerate(task.tests, 1)
    ]
    try:
        suite = language.solve.read_suite(sources, wording)
        examples, notes = find_examples(task.text, language, wording, suite.targets)
        if examples:
            suite = language.solve.read_suite([*sources, TestSource("the examples", examples)], wording)
    except RecursionError:
        raise InputError("A test is nested too deeply. Build its data in steps.") from None
    return suite, notes
