"""The seam: files and an entry point in, an outcome out."""

from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from edgecoder.core.task import Language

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
    """An interpreter, as the program sees it."""

    language: Language
    executable: str
    readable: tuple[str, ...] = ()
    # Python: folders of installed packages, and the names that can be imported from them.
    package_folders: tuple[str, ...] = ()
    packages: frozenset[str] = frozenset()
    # Python: where pytest and its dependencies are, for an interpreter that lacks them.
    lent_modules: tuple[tuple[str, str], ...] = ()

    def command(self, entry: str, limits: Limits) -> list[str]:
        if self.language == "javascript":
            return [self.executable, f"--max-old-space-size={limits.memory_mb}", "--v8-pool-size=2", entry]
        return [self.executable, "-s", "-B", "-u", *([] if self.package_folders else ["-S"]), entry]


def environment(scratch: str) -> dict[str, str]:
    """All that the program sees. Nothing comes from the host."""
    return {
        "HOME": scratch,
        "TMPDIR": scratch,
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",  # so that a pass on one node is a pass on the next
        "OPENSSL_CONF": "/dev/null",  # Node exits if it may not read the system's
        "MALLOC_ARENA_MAX": "2",
        "OPENBLAS_NUM_THREADS": "1",
        "NO_COLOR": "1",
    }


class Sandbox(Protocol):
    """One backend with one interpreter."""

    name: str
    runtime: Runtime

    def gaps(self) -> list[str]:
        """What this backend cannot enforce on this platform."""

    async def run(self, program: Program, limits: Limits) -> Run: ...
