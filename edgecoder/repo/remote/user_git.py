"""Runs git as the user would: with their settings, credential helpers and ssh agent, and their terminal for prompts."""

import os
import re
import select
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgecoder.repo.remote.url import without_credentials
from edgecoder.repo.workspace.git import GitError

# Is given each line that git or the server says. A line that ends in a carriage return is progress.
Say = Callable[[str], None]

# These would name another repository, as they do inside a hook.
_OF_ONE_REPOSITORY = re.compile(
    r"GIT_(?:DIR|COMMON_DIR|(?:IMPLICIT_)?WORK_TREE|(?:INDEX|GRAFT|SHALLOW)_FILE|PREFIX|NAMESPACE|CONFIG"
    r"|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES)"
)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)")
_POLL_SECONDS = 0.1
_SECONDS_TO_STOP = 5


@dataclass(frozen=True)
class GitRun:
    status: int
    output: str
    cause: str  # of a failure


@dataclass(frozen=True)
class UserGit:
    folder: Path
    settings: Sequence[tuple[str, str]] = ()

    def with_settings(self, *settings: tuple[str, str]) -> "UserGit":
        return replace(self, settings=(*self.settings, *settings))

    def text(self, *arguments: str) -> str:
        """Raises GitError."""
        ran = self.run(*arguments)
        if ran.status:
            raise GitError(f"git {arguments[0]} failed: {ran.cause}")
        return ran.output

    def setting(self, key: str) -> str:
        return self.run("config", "--get", key).output

    def commit_named(self, name: str) -> str:
        """Return an empty string if there is none."""
        return self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}").output

    def run(self, *arguments: str, say: Say | None = None) -> GitRun:
        command, said = ["git", "-C", str(self.folder), *arguments], []
        with (
            tempfile.TemporaryFile() as output,
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, env=self._environment()
            ) as process,
        ):
            try:
                for line in _lines_from(process):
                    said.append(line := without_credentials(line))
                    if say:
                        say(line)
                process.wait()
            finally:
                _stop(process)
            output.seek(0)
            return GitRun(process.returncode, os.fsdecode(output.read()).removesuffix("\n"), _cause_in(said))

    def _environment(self) -> dict[str, str]:
        env = {key: value for key, value in os.environ.items() if not _OF_ONE_REPOSITORY.fullmatch(key)}
        theirs = int(count) if (count := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
        for index, (key, value) in enumerate(self.settings, theirs):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return env | {"GIT_CONFIG_COUNT": str(theirs + len(self.settings))}


def _lines_from(process: subprocess.Popen[bytes]) -> Iterator[str]:
    """Stop when git does, since a shared ssh connection can keep the pipe open long after."""
    assert process.stderr
    pipe, rest = process.stderr.fileno(), b""
    while True:
        has_ended = process.poll() is not None
        if select.select([pipe], [], [], 0 if has_ended else _POLL_SECONDS)[0]:
            if not (more := os.read(pipe, 1 << 16)):
                break
            rest += more
            whole = max(rest.rfind(b"\r"), rest.rfind(b"\n")) + 1
            yield from (line.decode(errors="replace") for line in _LINE.findall(rest[:whole]))
            rest = rest[whole:]
        elif has_ended:
            break
    if rest:
        yield rest.decode(errors="replace") + "\n"


def _stop(process: subprocess.Popen[bytes]) -> None:
    """git removes its lock files if it is asked to stop, and not if it is killed."""
    process.terminate()
    try:
        process.wait(_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()


def _cause_in(said: list[str]) -> str:
    lines = [line.strip() for line in said if line.strip()] or ["it gave no reason"]
    first = next((line for line in lines if line.startswith(("fatal: ", "error: "))), lines[-1])
    return first.removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
