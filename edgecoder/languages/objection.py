"""What the gate has against a piece of code."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["standard", "strict"]

PROCESSES = "it starts or signals processes"
NETWORK = "it uses the network"
NATIVE = "it calls native code"
EVALUATES = "it runs text as code"
INTERNALS = "it reaches into the interpreter"
TESTING = "the answer must not include or alter tests"
NO_IMPORTS = "the strict gate allows no imports"
NO_FILES = "the strict gate allows no files"
MOCKABLE = (NETWORK, PROCESSES)


@dataclass(frozen=True)
class Objection:
    outcome: Literal["syntax_error", "refused"]
    message: str
    line: int
    missing: str | None = None
    reason: str | None = None


def refuse(line: int, what: str, why: str) -> Objection:
    return Objection("refused", f"line {line}: {what} is not allowed: {why}", line, reason=why)


def no_such_module(line: int, module: str) -> Objection:
    message = f"line {line}: there is no module named {module!r} here; use the standard library"
    return Objection("refused", message, line, missing=module)


def by_name(groups: dict[str, str]) -> dict[str, str]:
    """Turn {reason: "space-separated names"} into {name: reason}."""
    return {name: reason for reason, names in groups.items() for name in names.split()}
