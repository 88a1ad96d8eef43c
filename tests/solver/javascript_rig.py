"""Judges JavaScript answers in a real sandbox."""

import pytest

from edgecoder.core.events import ignore
from edgecoder.core.task import Task
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.verifier import open_verifier
from tests.conftest import shared_sandbox

FAILED = ("wrong_answer", "error", "name_error", "syntax_error")


def sampled(cases):
    """Each case starts Node several times, so only every third runs by default."""
    rows = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [pytest.param(*row, marks=pytest.mark.long if at % 3 else ()) for at, row in enumerate(rows)]


async def verifier_for(*tests, text="Write add(a, b), each(xs, f), evens(n), root(x) or isEven(n)"):
    sandboxes, _ = await shared_sandbox("javascript")
    return await open_verifier(parse_task(Task(text, "javascript", tests)), sandboxes, None, ignore)


async def judged(code, *tests, **wording):
    return await (await verifier_for(*tests, **wording)).judge(code)
