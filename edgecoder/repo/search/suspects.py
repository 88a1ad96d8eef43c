"""Finds the places where a change is likeliest to belong, including a function that has yet to be written."""

import asyncio
from dataclasses import replace

from edgecoder.repo.goal import Goal
from edgecoder.repo.search.locate import Suspect, locate
from edgecoder.repo.search.missing_names import at_the_end, place_to_add
from edgecoder.repo.search.nearness import NOTHING_NEAR, Nearness
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.roles import Roles
from edgecoder.repo.workspace.source import is_product
from edgecoder.repo.workspace.workspace import Workspace


async def find_suspects(
    workspace: Workspace,
    index: Index,
    goal: Goal,
    failures: list[TestOutcome],
    run: TestRun,
    nearness: Nearness = NOTHING_NEAR,
) -> list[Suspect]:
    can_run_alone = any(each.path in index.paths and not each.is_group for each in failures)
    language = workspace.project.language
    if can_run_alone and language and language.repo.covers_by_process:
        # Only a run of their own shows what the failing tests ran.
        alone = await workspace.suite.run("the failing tests alone", index, failures, None)
        again = {each.test: each.lines for each in alone.failures}
        failures = [replace(each, lines=again.get(each.test) or each.lines) for each in failures]
    suspects = await asyncio.to_thread(locate, index, goal, failures, run.passes, nearness)
    suspects = await asyncio.to_thread(_without_support, suspects, workspace.roles)
    new = next(filter(None, (place_to_add(failure, goal, workspace, index) for failure in failures[:5])), None)
    if new is None and goal.new_name and goal.intent == "feature" and not failures:
        paths = [*filter(is_product, goal.files), *(each.place.path for each in suspects), *index.code]
        new = at_the_end(paths[0], goal.new_name, index) if paths else None
    return [Suspect(new, 10), *suspects] if new else suspects


def _without_support(suspects: list[Suspect], roles: Roles) -> list[Suspect]:
    """A failed assertion points at the helper that made it. What may be a helper is tried last."""
    known = [each.place for each in suspects if each.place.path in roles.index.paths]
    support = {place for place in known if roles.of(place.path) == "support" or roles.is_helper(place)}
    in_doubt = {place for place in known if roles.of(place.path) == "in doubt"}
    return sorted((each for each in suspects if each.place not in support), key=lambda each: each.place in in_doubt)
