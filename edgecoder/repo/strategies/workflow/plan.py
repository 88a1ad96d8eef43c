"""Genius mode: a plan that may span files, carried out one place at a time and judged as a whole."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.events import Notice
from edgecoder.core.roles import acting_as
from edgecoder.models.structured import ReplySchema, constrained, json_in
from edgecoder.repo.excerpts import failure_shown, fenced, goal_shown, shortened, system_message
from edgecoder.repo.goal import Goal
from edgecoder.repo.search.locate import Suspect
from edgecoder.repo.strategies.base import Draft, Proposal
from edgecoder.repo.strategies.workflow.drafter import Drafter, moved
from edgecoder.repo.strategies.workflow.prompts import EditRequest
from edgecoder.repo.workspace.conventions import file_to_edit
from edgecoder.repo.workspace.editing.omissions import Omission
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import carried_over

_MOST_PLACES = 16
_SUSPECTS_OFFERED = 6
_PLAN_TOKENS = 900


async def follow_a_plan(
    drafter: Drafter, goal: Goal, suspects: list[Suspect], base: Index, failure: TestOutcome | None, temperature: float
) -> AsyncIterator[Proposal]:
    """Yields an empty proposal for each step that gave no code, and then the other steps as one change."""
    likely = [suspect.place for suspect in suspects[:_SUSPECTS_OFFERED]]
    users = [user for place in (*goal.places, likely[0]) if place.name for user in base.using(place.own_name)]
    places = {place.label: place for place in [*dict.fromkeys([*goal.places, *likely, *users])][:_MOST_PLACES]}
    with acting_as("planner"):
        reply = await drafter.cascade.ask(lambda room: _request(goal, places, base, failure, temperature, room))
    given = json_in(reply.text).get("steps")
    steps = {
        places[step["place"]]: " ".join(str(step.get("change", "")).split())
        for step in (given if isinstance(given, list) else [])
        if isinstance(step, dict) and str(step.get("place")) in places
    }
    if not steps:
        drafter.cascade.record.emit(Notice("The model gave no usable plan, so the places are tried one by one."))
        return
    plan = drafter.cascade.record.plan = "\n".join(f"{n}. {p.label}: {c}" for n, (p, c) in enumerate(steps.items(), 1))
    drafter.cascade.record.emit(Notice(f"Plan:\n{plan}"))
    done: list[Proposal] = []
    for place, change in steps.items():
        index, code = done[-1].drafts[0].index if done else base, "".join(each.drafts[0].code for each in done)
        so_far = f"\n\nDone so far:\n{fenced(code, place.path)}" if done else ""
        edit = EditRequest(
            moved(place, index, base), temperature / 2, advice=f"The change to make here: {change}{so_far}"
        )
        proposal = await drafter.propose(edit, index, failure, "generate")
        if proposal.drafts:
            done.append(proposal)
        else:
            yield proposal
    if done:
        yield replace(done[-1], drafts=[await asyncio.to_thread(_assembled, done)], base=base, step="assemble")


def _assembled(steps: list[Proposal], meant: Sequence[Omission] = ()) -> Draft:
    """Join the steps into one draft, in which what any of them left out can still be removed."""
    drafts = [step.drafts[0] for step in steps]
    index = drafts[-1].index
    for step, draft in zip(steps, drafts, strict=True):
        if draft.without and (own := [each for each in draft.omissions if each in meant]):
            path = step.place.path
            text = carried_over(draft.index.text(path), draft.without(own).index.text(path), index.text(path))
            index = index.with_overlay({path: file_to_edit(index, path).rewritten(text)}) if text else index
    left = [each for draft in drafts for each in draft.omissions if each not in meant]
    without = partial(_assembled, steps) if left and not meant else None
    return Draft(index, "\n".join(draft.code for draft in drafts), left, without)


def _request(
    goal: Goal, places: dict[str, Place], index: Index, failure: TestOutcome | None, temperature: float, room: int
) -> ChatRequest:
    shown = (
        f"{label}\n{fenced(shortened(index.text_of(place), room // len(places)) or '(not shown)', place.path)}"
        if place.kind != "new"
        else f"{label}\n(to be written)"
        for label, place in places.items()
    )
    parts = [goal_shown(goal.with_story, room), failure_shown(failure, index, room // 4) if failure else "", *shown]
    parts.append(
        "List the places above that must change, definitions before their users, and no others. Reply in JSON, with a "
        "list of `steps`. Each has a heading from above as its `place`, and says what to `change` there."
    )

    class PlanStep(ReplySchema):
        place: Annotated[str, constrained(enum=list(places))]
        change: Annotated[str, constrained(maxLength=200)]

    class Plan(ReplySchema):
        steps: Annotated[list[PlanStep], constrained(minItems=1, maxItems=len(places))]

    paths = list(dict.fromkeys(place.path for place in places.values()))
    system = system_message("You plan changes to a code base.", index, paths[0], room)
    messages = (system, Message("user", "\n\n".join(filter(None, parts))))
    whole = tuple(map(index.text, [*paths, *([failure.path] if failure else [])]))
    return ChatRequest(messages, _PLAN_TOKENS, temperature, schema=Plan.model_json_schema(), context=whole)
