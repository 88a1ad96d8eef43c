"""The Python API: `edgecoder.solve` and `edgecoder.asolve`."""

import asyncio
import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec

from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.task import Budget, Effort, Options, Result, Task, language_for
from edgecoder.languages.names import LanguageName
from edgecoder.node import client

P = ParamSpec("P")
StrPath = str | os.PathLike[str]


async def asolve(
    task: Task | str,
    *,
    tests: Sequence[str] = (),
    language: LanguageName | None = None,
    model: str | None = None,
    attempts: int | None = None,
    escalate: bool = True,
    split: bool = False,
    python: StrPath | None = None,
    config: StrPath | None = None,
    max_steps: int | None = None,
    max_tokens: int | None = None,
    max_seconds: float | None = None,
    effort: Effort | None = None,
) -> Result:
    """Solve one task, through the daemon if one is running.

    A task that no model can solve gives a Result with the verdict `failed`. Bad input, or a machine that
    lacks a model, raises EdgeCoderError. Cancelling stops the work on every node.
    """
    if isinstance(task, str):
        task = Task(task, language_for(task, language), tests)
    elif tests or language not in (None, task.language):
        raise InputError("Give the tests and the language inside the Task, or pass the task as text.")
    budget = Budget(max_steps, max_tokens, max_seconds)
    interpreter = os.fspath(python) if python else None
    options = Options(model, attempts, escalate, interpreter, split, budget, effort).anchored()
    plain = await client.call("solve", Path(config) if config else None, {"tasks": [task], "options": options})
    return codec.load(Result, plain)


def _with_signature_of(source: Callable[P, object]) -> Callable[[Callable[..., Result]], Callable[P, Result]]:
    """Let type checkers and `help` see the parameters that a function passes on to `source`."""

    def decorate(function: Callable[..., Result]) -> Callable[P, Result]:
        function.__annotations__ = source.__annotations__
        function.__dict__["__signature__"] = inspect.signature(source)
        return function

    return decorate


@_with_signature_of(asolve)
def solve(*args: Any, **kwargs: Any) -> Result:
    """Run `asolve` from code that is not asynchronous."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise InputError("An event loop is running, as in a notebook. Use `await edgecoder.asolve(...)`.")
    return asyncio.run(asolve(*args, **kwargs))
