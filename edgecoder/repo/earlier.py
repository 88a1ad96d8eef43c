"""What a continued `fix` starts from: the earlier jobs' branch, a failed job's change, and their story."""

import asyncio
import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from edgecoder.core.errors import InputError
from edgecoder.core.events import Kept
from edgecoder.core.text import list_some
from edgecoder.repo.excerpts import shortened
from edgecoder.repo.request import Chain, Unfinished
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.git import Git, GitError
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.snapshot import at_commit, take_snapshot
from edgecoder.repo.workspace.take import is_same, merged

_NAMES_TOLD = 20
_LINKS_TOLD = 10
_MOST_TOLD = 1000  # characters, of one goal or summary


@dataclass(frozen=True)
class Earlier:
    """For a job that continues none, `done` changes nothing and the rest is empty."""

    done: Change  # from the user's own files to those that this job starts with
    base: str | None = None  # the commit that the whole chain's change starts from
    kept: Index | None = None  # those files with a failed job's best change in place
    story: str = ""  # for the models
    context: tuple[str, ...] = field(default=(), repr=False)  # whole files, by which secrets in the story are known


async def starting_point(git: Git, folder: Path, chain: Chain | None, note: Callable[[str], None]) -> Earlier:
    """Copy the files that the job starts with into the folder."""
    snapshot = await take_snapshot(git, folder)
    if chain is None:
        return Earlier(Change(index := Index(snapshot), index))
    base, own = None, {}
    if tip := await _tip(git, chain, note):
        snapshot = await at_commit(snapshot, tip)
        base = await _base(git, chain, tip)
        own = await _before_the_jobs(git, chain, base, tip)
    index = Index(snapshot)
    done = Change(index.with_overlay({path: data for path, data in own.items() if path not in snapshot.frozen}), index)
    kept = await _with_kept(git, index, chain.unfinished) if chain.unfinished else None
    changes = [done, Change(index, kept or index)]
    quoted = await asyncio.to_thread(lambda: [side.text for c in changes for f in c.files for side in (f.old, f.new)])
    return Earlier(done, base, kept, _story(chain, *changes), tuple(quoted))


def to_keep(change: Change) -> Kept:
    """Return what the ledger holds of a failed job's change."""
    sides = {file.path: (change.before.data(file.path), change.after.data(file.path)) for file in change.files}
    return Kept({path: (_encoded(old), _encoded(new)) for path, (old, new) in sides.items()})


def _encoded(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


async def _tip(git: Git, chain: Chain, note: Callable[[str], None]) -> str | None:
    last = next((link for link in reversed(chain.links) if link.commit), None)
    if last is None:
        return None
    if tip := await git.commit_named(f"refs/heads/{last.branch}"):
        note(f"This job goes on from the branch {last.branch}, and sees no later edits in your working tree.")
        return tip
    if tip := await git.commit_named(str(last.commit)):
        note(f"The branch {last.branch} is gone, so this job goes on from its commit, {tip[:12]}.")
        return tip
    raise InputError(f"{git.root} lacks the branch {last.branch}. Name its repository with --repo, or run a new `fix`.")


async def _base(git: Git, chain: Chain, tip: str) -> str:
    """The user may have amended or rebased the branch."""
    first = next(link.commit for link in chain.links if link.commit)
    try:
        return await git.text("merge-base", "--end-of-options", chain.base or f"{first}^", tip)
    except GitError:
        raise InputError("The earlier job's branch no longer leads back to where it began. Run a new `fix`.") from None


async def _before_the_jobs(git: Git, chain: Chain, base: str, tip: str) -> dict[str, bytes | None]:
    """Return each file that a job changed, as it was before the first job that did."""
    own: dict[str, bytes | None] = {}
    for commit in (link.commit for link in chain.links if link.commit):
        span = (f"{commit}^", commit) if await git.commit_named(commit) else (base, tip)
        words = await git.words("diff-tree", "-r", "--no-renames", "--ignore-submodules", *span)
        for entry, path in zip(words[::2], words[1::2], strict=True):
            blob = entry.split()[2]
            if path not in own:
                own[path] = await git.run("cat-file", "--filters", f"--path={path}", blob) if blob.strip("0") else None
    return own


async def _with_kept(git: Git, index: Index, unfinished: Unfinished) -> Index | None:
    """The user may have edited the same files since, and their edits stay."""
    overlay: dict[str, bytes | None] = {}
    for path, sides in unfinished.edits.items():
        old, new = (None if side is None else base64.b64decode(side) for side in sides)
        now = index.data(path)
        if is_same(now, new):
            continue
        is_ours = path not in index.snapshot.frozen
        if is_ours and now == old:
            overlay[path] = new
        elif is_ours and old and new and now and (both := await merged(git, old, new, now)) is not None:
            overlay[path] = both
        else:
            raise InputError(
                f"{path} has been edited since, in a way that conflicts with the failed job's change. "
                "Undo that edit, or run a new `fix`."
            )
    return index.with_overlay(overlay) if overlay else None


def _story(chain: Chain, done: Change, kept: Change) -> str:
    def brief(text: str) -> str:
        return shortened(text, _MOST_TOLD, _MOST_TOLD).strip()

    def paths(change: Change) -> str:
        return list_some([file.path for file in change.files], _NAMES_TOLD)

    lines = []
    for link in chain.links[-_LINKS_TOLD:]:
        asked = "An earlier question" if link.is_question else "An earlier goal, which is met and must stay so"
        lines.append(f"{asked}: {brief(link.goal)}")
        if link.summary:
            lines.append(f"Its {'answer' if link.is_question else 'summary'}: {brief(link.summary)}")
    if done.files:
        lines.append(f"That work is in place. It changed {paths(done)}.")
    if unfinished := chain.unfinished:
        lines.append("An earlier try at this goal failed." + (f" It changed {paths(kept)}." if kept.files else ""))
        lines += [f"- {brief(finding)}" for finding in unfinished.findings]
        if unfinished.summary:
            lines.append(f"Its summary: {brief(unfinished.summary)}")
    return "\n".join(lines)
