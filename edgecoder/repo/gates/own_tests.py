"""A continued job's files hold what earlier jobs wrote. Only the user's own tests may verify it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgecoder.core.text import list_some
from edgecoder.repo.gates.support import support_changes
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.workspace import Workspace

_NAMES_TOLD = 3


@dataclass(frozen=True)
class OwnTests:
    run: TestRun | None = None  # None where no model touched the tests, or where they can prove nothing
    doubt: str = ""  # why they are no proof


async def own_tests(done: Change, after: Index, wanted: Sequence[TestOutcome], workspace: Workspace) -> OwnTests:
    """Run the tests as the user left them on the files `after`. Those that are `wanted` must pass there."""
    if not done.files:
        return OwnTests()
    own, roles = done.before, replace(workspace.roles, index=done.before)
    earlier = await asyncio.to_thread(support_changes, done, roles)
    if earlier.touched:
        paths = list_some(earlier.touched, _NAMES_TOLD)
        return OwnTests(doubt=f"A model changed the tests in {paths} in an earlier job, so they are no proof.")
    if not (earlier.restored or earlier.in_doubt):
        return OwnTests()
    whole = await asyncio.to_thread(support_changes, Change(own, after), roles)
    files = after.with_overlay(whole.restored | {path: own.data(path) for path in earlier.in_doubt})
    traced = [file.path for file in Change(done.after, after).code]
    run = await workspace.suite.run("your own tests", files, (), traced)
    passes = {each.test for each in run.passes}
    if unproven := [each.test for each in wanted if each.test not in passes]:
        paths = list_some([*earlier.restored, *earlier.in_doubt], _NAMES_TOLD)
        return OwnTests(doubt=f"{unproven[0]} rests on what a model wrote in {paths} earlier, so it is no proof.")
    return OwnTests(run)
