"""Runs git outside the sandbox, so only its plumbing, and with every program that a repository can set turned off."""

import asyncio
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.sandbox.process import last_line

_NO_PROGRAMS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.splitIndex": "false",  # it would write beside the user's index
    "protocol.allow": "never",  # a partial clone fetches what it lacks
}
_KEPT = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_AUTHOR_", "GIT_COMMITTER_")


class GitError(EdgeCoderError):
    pass


@dataclass(frozen=True)
class Git:
    root: Path
    settings: Mapping[str, str] = field(default_factory=lambda: _NO_PROGRAMS)
    env: Mapping[str, str] = field(default_factory=dict)
    filters: frozenset[str] = frozenset()
    good_statuses: tuple[int, ...] = (0,)

    def with_env(self, **env: str) -> "Git":
        return replace(self, env={**self.env, **env})

    async def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        # An inherited GIT_DIR or GIT_INDEX_FILE would name another repository.
        env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_") or key.startswith(_KEPT)}
        env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        env |= {"GIT_CONFIG_COUNT": str(len(self.settings)), **self.env}
        for index, (key, value) in enumerate(self.settings.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            "git", "-C", str(self.root), *arguments, stdin=pipe, stdout=pipe, stderr=pipe, env=env
        )
        stdout, stderr = await process.communicate(stdin)
        if process.returncode not in self.good_statuses:
            said = stderr.decode(errors="replace")
            cause = next((line for line in said.split("\n") if line.startswith("fatal: ")), last_line(said))
            raise GitError(f"git {arguments[0]} failed: {cause.removeprefix('fatal: ')}")
        return stdout

    async def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(await self.run(*arguments, stdin=stdin)).removesuffix("\n")

    async def words(self, command: str, *arguments: str, paths: Iterable[str] = ()) -> list[str]:
        """Run a command that reads and prints names separated by NULs."""
        stdin = b"".join(os.fsencode(path) + b"\0" for path in paths)
        return os.fsdecode(await self.run(command, "-z", *arguments, stdin=stdin)).split("\0")[:-1]

    async def commit_named(self, name: str) -> str | None:
        try:
            return await self.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        except GitError:
            return None

    async def ignored(self, paths: Iterable[str]) -> set[str]:
        git = replace(self, good_statuses=(0, 1)).with_env(GIT_LITERAL_PATHSPECS="0")
        found = await git.words("check-ignore", "--stdin", paths=(f"./{path}" for path in paths))
        return {path.removeprefix("./") for path in found}

    async def filtered(self, paths: Iterable[str]) -> set[str]:
        """Return the paths that git stores through a program, such as LFS or git-crypt. We cannot commit those."""
        if not self.filters:
            return set()
        found = await self.words("check-attr", "--stdin", "filter", paths=paths)
        return {path for path, name in zip(found[::3], found[2::3], strict=True) if name in self.filters}


def need_git() -> None:
    if shutil.which("git") is None:
        raise MissingError("git is not installed. Install git 2.31 or newer.")


def check_release(version: str) -> None:
    """`version` is what `git version` prints."""
    release = version.split()[2]
    if tuple(map(int, release.split(".")[:2])) < (2, 31):  # it would ignore our settings, and run hooks
        raise MissingError(f"git {release} is too old. Install git 2.31 or newer.")


async def open_repository(folder: Path, has_flag: bool = True) -> Git:
    """`has_flag` says whether the user can name a folder with --repo."""
    need_git()
    advice = "name a git repository with --repo" if has_flag else "name a git repository"
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. {advice.capitalize()}.")
    check_release(await Git(folder).text("version"))
    try:
        git = Git(Path(await Git(folder).text("rev-parse", "--show-toplevel")).resolve())
    except GitError as error:
        if "not a git repository" in str(error):
            raise InputError(f"{folder} is not in a git repository. Run `git init` there, or {advice}.") from None
        raise InputError(f"{folder} cannot be used: {error}. Check that `git status` works there.") from None
    keys = await git.words("config", "--list", "--name-only")
    filters = frozenset(key.partition(".")[2].rpartition(".")[0] for key in keys if key.startswith("filter."))
    off = {"clean": "", "smudge": "", "process": "", "required": "false"}
    settings = {f"filter.{name}.{key}": value for name in filters for key, value in off.items()}
    return replace(git, settings=_NO_PROGRAMS | settings, filters=filters)
