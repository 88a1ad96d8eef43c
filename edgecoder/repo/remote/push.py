"""Pushes one job's branch: that ref and no other, and never by force, whatever the user's settings say."""

import os
from dataclasses import dataclass
from typing import Literal

from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.core.text import list_some
from edgecoder.repo.remote.clones import is_clone
from edgecoder.repo.remote.url import url_in, without_credentials
from edgecoder.repo.remote.user_git import GitRun, Say, UserGit
from edgecoder.repo.workspace.deliver import UNCOMMITTED_SUBJECT

PushStatus = Literal["created", "updated", "unchanged"]

_NAMES_TOLD = 5
# The flags that begin the lines of `git push --porcelain`.
_STATUSES: dict[str, PushStatus] = {"*": "created", " ": "updated", "=": "unchanged"}


@dataclass(frozen=True)
class Destination:
    git: UserGit  # with the settings for this push
    target: str  # a remote's name, a URL without its password, or a folder
    url: str  # for showing
    is_named: bool = False

    @property
    def has_already(self) -> list[str]:
        """The arguments for `rev-list` that leave out what the remote is known to have."""
        if self.is_named:
            return ["--not", f"--remotes={self.target}/*"]
        return ["--not", "--remotes=origin/*"] if is_clone(self.git.folder) else []


def destination_for(git: UserGit, branch: str, typed: str | None) -> Destination:
    if is_clone(git.folder) and not os.path.isabs(git.run("config", "--path", "core.hooksPath").output or os.sep):
        git = git.with_settings(("core.hooksPath", os.devnull))  # those would be the repository's own scripts
    remotes = git.text("remote").splitlines()
    chosen = _usual_remote(git, branch, remotes) if typed is None else typed
    if chosen in remotes:
        urls = git.text("remote", "get-url", "--push", "--all", "--", chosen).splitlines()
        git = git.with_settings((f"remote.{chosen}.mirror", "false"))
        return Destination(git, chosen, without_credentials(", ".join(urls)), is_named=True)
    if url := url_in(chosen):
        return Destination(git.with_settings(*url.settings), url.plain, url.plain)
    folder = os.path.abspath(os.path.join(git.folder if typed is None else "", os.path.expanduser(chosen)))
    if chosen and os.path.isdir(folder):
        return Destination(git, folder, folder)
    raise InputError(f"{git.folder} has no remote {without_credentials(chosen)!r}. {_advice(remotes)}")


def _usual_remote(git: UserGit, branch: str, remotes: list[str]) -> str:
    """Choose as `git push` does. A job's branch seldom has settings, so those of the current branch count too."""
    branches = [branch, git.run("symbolic-ref", "--quiet", "HEAD").output.removeprefix("refs/heads/")]
    push_remotes, upstreams = (
        [f"branch.{name}.{key}" for name in branches if name] for key in ("pushRemote", "remote")
    )
    # A default for all of the user's repositories would name a remote that our clone lacks.
    default = [] if is_clone(git.folder) and remotes == ["origin"] else ["remote.pushDefault"]
    for key in (*push_remotes, *default, *upstreams):
        if (name := git.setting(key)) not in ("", "."):
            return name
    if "origin" in remotes or len(remotes) == 1:
        return "origin" if "origin" in remotes else remotes[0]
    raise InputError(f"{git.folder} has {'several remotes' if remotes else 'no remote'}. {_advice(remotes)}")


def _advice(remotes: list[str]) -> str:
    return f"Give --remote {'one of ' + list_some(remotes, _NAMES_TOLD) + ', or ' if remotes else ''}a URL."


def tip_to_push(git: UserGit, branch: str, commit: str, allows_moved: bool) -> str:
    tip = git.commit_named(f"refs/heads/{branch}")
    if not tip:
        raise InputError(f"The branch {branch} is gone from {git.folder}. To restore it: git branch {branch} {commit}")
    if tip != commit and not allows_moved:
        raise InputError(
            f"The branch {branch} has moved since the job, from {commit[:12]} to {tip[:12]}, so the verdict is not "
            "about what it holds now. To push it as it is, add --allow-moved."
        )
    return tip


def refuse_uncommitted_work(to: Destination, branch: str, tip: str) -> None:
    """A job commits the user's uncommitted files below its change. They may never have been meant to leave."""
    search = ("--basic-regexp", f"--grep=^{UNCOMMITTED_SUBJECT}$")
    paths: set[str] = set()
    for commit in to.git.text("rev-list", *search, tip, *to.has_already, "--").split():
        paths.update(
            to.git.text("diff-tree", "-z", "-r", "--root", "--name-only", "--no-commit-id", commit).split("\0")
        )
    if names := sorted(paths - {""}):
        raise InputError(
            f"The branch {branch} also holds your uncommitted work, in {list_some(names, _NAMES_TOLD)}. "
            "To push that too, add --allow-uncommitted. Or commit or stash it, and run the fix again."
        )


def count_unpushed(to: Destination, commit: str) -> int:
    """Count the commits up to this one that the remote is not known to have. For a URL, that cannot be told."""
    return int(to.git.text("rev-list", "--count", commit, *to.has_already, "--")) if to.has_already else 0


def push_branch(to: Destination, branch: str, tip: str, say: Say) -> PushStatus:
    """With both sides of the refspec given, git uses none of the remote's own."""
    ref = f"refs/heads/{branch}"
    options = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")
    git = to.git.with_settings(("advice.pushUpdateRejected", "false"))  # it would say to pull into this branch
    ran = git.run("push", *options, "--", to.target, f"{tip}:{ref}", say=say)
    lines = (line.split("\t", 2) for line in ran.output.split("\n"))
    results = [(line[0], line[2]) for line in lines if len(line) == 3 and line[1].endswith(f":{ref}")]
    if ran.status:
        raise EdgeCoderError(_why_not_pushed(to, branch, ran, [said for flag, said in results if flag == "!"]))
    statuses = {_STATUSES.get(flag, "updated") for flag, _ in results}  # one for each of the remote's URLs
    return next((status for status in _STATUSES.values() if status in statuses), "updated")


def _why_not_pushed(to: Destination, branch: str, ran: GitRun, refusals: list[str]) -> str:
    if not refusals:
        return f"Cannot push to {to.url}: {ran.cause}. Mend what git reports, or choose another --remote."
    if refusals[0].startswith("[rejected]"):
        return (
            f"{to.url} has other commits on {branch}, and EdgeCoder never pushes by force. "
            f"Merge them into that branch in {to.git.folder}, and push again with --allow-moved."
        )
    reason = without_credentials(refusals[0].partition("] ")[2] or refusals[0])
    return f"{to.url} refused {branch} {reason}. Ask for the right to push it, or give a fork as --remote."
