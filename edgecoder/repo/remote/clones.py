"""Keeps a clone of each URL, and brings it to the remote's latest commit for each job.

A clone's files never change under a job that uses them. If the remote has moved on meanwhile, the next job gets a
second clone. Nor is anything of the user's overwritten: a clone with their edits is passed over in the same way.
"""

import fcntl
import hashlib
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from edgecoder.core.errors import InputError
from edgecoder.core.files import remove
from edgecoder.repo.remote.url import RemoteUrl
from edgecoder.repo.remote.user_git import Say, UserGit
from edgecoder.repo.workspace.git import check_release, need_git

CLONES = "clones"
# This file marks a clone as ours. A command locks it while it uses the clone's files.
_MARK = ".git/edgecoder-clone"
_REMOTE_HEAD, _CHECKED_OUT = "refs/edgecoder/HEAD", "refs/edgecoder/checkout"
# The first is a pattern, so that a remote whose HEAD names no branch is no error.
_FETCHED = (f"+HEAD*:{_REMOTE_HEAD}*", "+refs/heads/*:refs/remotes/origin/*")


def is_clone(folder: Path) -> bool:
    return os.path.isfile(folder / _MARK)


def is_clone_of(folder: Path, url: RemoteUrl) -> bool:
    return is_clone(folder) and folder.name.startswith(clone_name_for(url))


def first_clone_of(folder: Path) -> Path:
    """Return the one folder that stands for all the clones of a URL. Any other folder stands for itself."""
    return folder.with_name(re.sub(r"(?<=-[0-9a-f]{12})-\d+$", "", folder.name)) if is_clone(folder) else folder


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """If the folder is a clone, keep its files as they are."""
    with ExitStack() as stack:
        if is_clone(folder):
            fcntl.flock(stack.enter_context((folder / _MARK).open()), fcntl.LOCK_SH)
        yield


def clone_name_for(url: RemoteUrl) -> str:
    address = url.plain.rstrip("/").removesuffix(".git")
    words = re.findall(r"\w+", re.split(r"[/:]", address)[-1], re.ASCII)
    return f"{'-'.join(words)[:40] or 'repository'}-{hashlib.sha256(address.encode()).hexdigest()[:12]}"


@dataclass(frozen=True)
class Clones:
    folder: Path
    url: RemoteUrl
    has_job: Callable[[Path], bool]  # whether an unfinished job is on that clone
    say: Say
    shows_progress: bool = False

    @contextmanager
    def latest(self) -> Iterator[Path]:
        """Yield a clone that is at the tip of the remote's default branch, and stays there meanwhile."""
        need_git()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        check_release(UserGit(self.folder).text("version"))
        name = clone_name_for(self.url)
        with ExitStack() as stack:
            with self._turn(self.folder / f"{name}.lock"):
                for number in count(1):
                    clone = self.folder / (name if number == 1 else f"{name}-{number}")
                    if not os.path.lexists(clone):
                        self._make(clone)
                    elif not self._update(clone):
                        continue
                    stack.enter_context(held(clone))
                    break
            yield clone

    @contextmanager
    def _turn(self, path: Path) -> Iterator[None]:
        lock = FileLock(path)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            self.say(f"Waiting for another command that is fetching {self.url.plain}.\n")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _git(self, folder: Path) -> UserGit:
        """A relative `core.hooksPath` would run the repository's own scripts, outside the sandbox."""
        return UserGit(folder, (*self.url.settings, ("core.hooksPath", os.devnull)))

    def _make(self, clone: Path) -> None:
        """The clone gets its name only when it is whole."""
        name = clone_name_for(self.url)
        remove(*self.folder.glob(f"{name}.partial-*"))
        draft = self.folder / f"{name}.partial-{uuid.uuid4().hex[:8]}"  # a killed command's git may still be writing
        self.say(f"Cloning {self.url.plain} into {clone}.\n")
        try:
            self._download(self.folder, "clone", "--no-checkout", "--origin=origin", "--", self.url.plain, str(draft))
            git = self._git(draft)
            self._check_out(git, self._tip(git, "HEAD"))
            for branch in git.text("for-each-ref", "--format=%(refname)", "refs/heads/").split():
                git.text("update-ref", "-d", branch)  # it would only fall behind the remote's
            (draft / _MARK).touch()
            draft.rename(clone)
        finally:
            remove(draft)

    def _update(self, clone: Path) -> bool:
        """Return whether the clone can be used."""
        git = self._git(clone)
        if problem := _why_not_ours(git):
            self.say(f"{clone} {problem}, so it is left alone. Delete it when you no longer need it.\n")
            return False
        self.say(f"Fetching {self.url.plain} into {clone}.\n")
        options = ("--prune", "--no-recurse-submodules", "--no-write-fetch-head")
        self._download(clone, "fetch", *options, "--", self.url.plain, *_FETCHED)
        tip = self._tip(git, _REMOTE_HEAD)
        if tip == git.commit_named("HEAD"):
            return True
        with (clone / _MARK).open() as mark:
            try:
                fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            if self.has_job(clone):
                return False
            self._check_out(git, tip)
        return True

    def _download(self, folder: Path, command: str, *arguments: str) -> None:
        noise = "--progress" if self.shows_progress else "--quiet"
        ran = self._git(folder).run(command, noise, *arguments, say=self.say)
        if ran.status:
            raise InputError(
                f"Cannot {command} {self.url.plain}: {ran.cause}. Check the URL, and that `git ls-remote` can read it."
            )

    def _tip(self, git: UserGit, head: str) -> str:
        """A new server's HEAD often names a branch that nobody has pushed."""
        branches = git.text("for-each-ref", "--format=%(refname)", "refs/remotes/origin/").split()
        usual = [f"refs/remotes/origin/{name}" for name in ("main", "master")]
        for name in (head, *usual, *(branches if len(branches) == 1 else ())):
            if tip := git.commit_named(name):
                return tip
        lack = "default branch" if branches else "commits"
        raise InputError(f"{self.url.plain} has no {lack}. Clone it yourself, and pass that folder as --repo.")

    def _check_out(self, git: UserGit, commit: str) -> None:
        ran = git.run("checkout", "--quiet", "--no-recurse-submodules", "--detach", commit, "--", say=self.say)
        if ran.status:
            raise InputError(f"Cannot check out {self.url.plain} in {git.folder}: {ran.cause}. Mend or delete that.")
        git.text("update-ref", _CHECKED_OUT, commit)


def _why_not_ours(git: UserGit) -> str | None:
    """Files that git does not track may stay, since installing a project's packages leaves some."""
    if not is_clone(git.folder) or (git.folder / ".git/index.lock").exists():
        return "is damaged, or git is at work in it"
    options = ("--porcelain", "--untracked-files=no", "--ignore-submodules")
    changes = git.run("--no-optional-locks", "--git-dir=.git", "status", *options)
    if changes.status:
        return "is damaged"
    if changes.output:
        return "has uncommitted changes"
    if not git.run("for-each-ref", "--count=1", "--contains=HEAD").output:
        return "has commits that are on no branch"
    return None
