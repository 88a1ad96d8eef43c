"""What every backend shares: it takes files and an entry point, and returns an outcome."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from edgecoder.core.config import SandboxConfig

RunOutcome = Literal["ok", "error", "syntax_error", "refused", "timeout", "memory", "output_limit"]
Input = bytes | Awaitable[bytes]  # a run's time counts from when its input is known


@dataclass(frozen=True)
class Limits:
    seconds: float = 4.0
    memory_mb: int = 256
    tasks: int = 50  # processes and threads together
    disk_mb: int = 16
    output_bytes: int = 1_000_000


@dataclass(frozen=True)
class Program:
    """The files are read-only to the program. It starts in an empty scratch folder."""

    files: Mapping[str, str]
    entry: str
    stdin: Input = b""
    waits_for_input: bool = False  # it is our own, and does nothing until its input ends, so it may be started ahead


@dataclass(frozen=True)
class Run:
    outcome: RunOutcome
    backend: str | None
    exit_code: int | None
    stdout: str
    stderr: str
    seconds: float


@dataclass(frozen=True)
class Runtime:
    """An interpreter that has been found, and how to start it."""

    executable: str
    flags: tuple[str, ...]  # "{memory_mb}" stands for the memory limit
    env: Mapping[str, str] = field(default_factory=dict)
    readable: tuple[str, ...] = ()
    packages: frozenset[str] = frozenset()  # what can be imported beyond the standard library
    lent_modules: tuple[tuple[str, str], ...] = ()  # the names and paths of our own modules that a harness needs
    reserve_mb: int = 0  # address space that it maps without using, which is allowed on top of the limit

    def command(self, entry: str, limits: Limits) -> list[str]:
        return [self.executable, *(flag.format(memory_mb=limits.memory_mb) for flag in self.flags), entry]


@dataclass(frozen=True, kw_only=True, eq=False)
class Interpreter:
    """All that the sandbox is told about a language: how to find its interpreter, on the host or in an image."""

    name: str  # for messages, and for the image's tag
    find: Callable[[str | None], Awaitable[Runtime]]  # is given the user's path, if any; raises MissingError
    takes_path: bool  # whether --python applies to it
    probe: tuple[str, str]  # the name and text of a program that prints "confined" if it cannot read the path at %s
    dockerfile: Path
    base_image: Callable[[SandboxConfig], str | None]  # reads the setting that replaces the Dockerfile's BASE
    in_image: Runtime


def environment(scratch: str, extra: Mapping[str, str]) -> dict[str, str]:
    """Return the program's whole environment. Nothing comes from the host."""
    return {
        **extra,
        "HOME": scratch,
        "TMPDIR": scratch,
        "OPENSSL_CONF": "/dev/null",  # some interpreters exit if they may not read the system's
        "MALLOC_ARENA_MAX": "2",
        "OPENBLAS_NUM_THREADS": "1",
        "NO_COLOR": "1",
    }


class Sandbox(Protocol):
    """A sandbox is one backend, set up for one interpreter."""

    name: str
    runtime: Runtime

    def gaps(self) -> list[str]:
        """List what this backend cannot enforce on this platform."""

    async def run(self, program: Program, limits: Limits) -> Run: ...
