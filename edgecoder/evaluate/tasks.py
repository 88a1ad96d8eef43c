"""Tasks with their hidden tests."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files

from edgecoder.core.task import Task
from edgecoder.evaluate.trial import digest
from edgecoder.languages.names import DEFAULT_LANGUAGE


@dataclass(frozen=True)
class EvalTask:
    id: str
    task: Task  # all that a model may see
    hidden_tests: tuple[str, ...]
    reference: str | None = None  # a whole solution, to show that the hidden tests can be passed here

    @cached_property
    def key(self) -> str:
        return digest([self.id, self.task, self.hidden_tests])[:16]


def built_in() -> list[EvalTask]:
    listed = tomllib.loads(files("edgecoder.evaluate").joinpath("built_in.toml").read_text(encoding="utf-8"))
    return [
        EvalTask(
            id, Task(each["task"], each.get("language", DEFAULT_LANGUAGE), [each["tests"]]), (each["hidden_tests"],)
        )
        for id, each in listed.items()
    ]


def only(problems: Sequence[EvalTask], parity: str | None) -> list[EvalTask]:
    """Keeps the odd or even tasks, by the digit that ends each id. If an id has none, tasks are numbered from 1."""
    digits = [problem.id[-1] for problem in problems if re.fullmatch("[0-9]", problem.id[-1:])]
    numbers = map(int, digits) if len(digits) == len(problems) else range(1, len(problems) + 1)
    numbered = zip(numbers, problems, strict=True)
    return [problem for number, problem in numbered if parity in (None, "odd" if number % 2 else "even")]
