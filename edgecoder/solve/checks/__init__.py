"""The user's checks, read from their tests and from the examples in the task."""

from edgecoder.core.errors import InputError
from edgecoder.core.task import Task
from edgecoder.solve.checks import javascript, python
from edgecoder.solve.checks.examples import find_examples
from edgecoder.solve.checks.suite import CheckSuite, TestSource
from edgecoder.solve.wording import Wording

__all__ = ["CheckSuite", "read_checks"]


def read_checks(task: Task, wording: Wording) -> tuple[CheckSuite, list[str]]:
    """The suite, and a note for each example that could not be read. Raises InputError for a broken test."""
    reader = python if task.language == "python" else javascript
    sources = [
        TestSource(f"test {number}" if len(task.tests) > 1 else "the test", text)
        for number, text in enumerate(task.tests, 1)
    ]
    try:
        suite = reader.read_suite(sources, wording)
        examples, notes = find_examples(task.text, task.language, wording, suite.targets)
        if examples:
            suite = reader.read_suite([*sources, TestSource("the examples", examples, shown=False)], wording)
    except RecursionError:
        raise InputError("A test is nested too deeply. Build its data in steps.") from None
    return suite, notes
