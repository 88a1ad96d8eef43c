"""Asks a model to rewrite one place, and turns its reply into a proposal."""

import asyncio
import time
from dataclasses import dataclass, field, replace

from edgecoder.core.chat import ChatRequest
from edgecoder.core.task import Step, Tier
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.strategies.base import Draft, Proposal
from edgecoder.repo.strategies.candidates import fingerprint
from edgecoder.repo.strategies.workflow.prompts import Briefing, EditRequest, fix_request
from edgecoder.repo.strategies.workflow.reply_reading import ReplyReading
from edgecoder.repo.workspace.alignment import matches
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place, whole_file

_SHORT_FUNCTION = 10
_MOST_VERBOSE = 4


@dataclass
class Drafter:
    goal: str
    cascade: RepoCascade
    keeps_headers: bool
    _verbosity: int = 1  # grows when a reply is cut off in the middle of its code
    _cannot_continue: set[Tier] = field(default_factory=set)  # tiers whose server starts its reply afresh
    _copiers: set[Tier] = field(default_factory=set)  # tiers whose model gave back the very code that it was shown

    def is_worth_asking(self, edit: EditRequest) -> bool:
        begins_replies = self.cascade.tier not in self._cannot_continue
        if edit.blind_from:
            return begins_replies
        is_slow = edit.place.end - edit.place.body > _SHORT_FUNCTION
        return not (is_slow and edit.lines and begins_replies and self.cascade.tier in self._copiers)

    async def propose(self, edit: EditRequest, base: Index, failure: TestOutcome | None, step: Step) -> Proposal:
        begins_reply, started = self.cascade.tier not in self._cannot_continue, time.monotonic()
        briefing, shown = Briefing(self.goal, base, failure, begins_reply, self.keeps_headers, self._verbosity), ""

        def prompt(room: int) -> ChatRequest:
            nonlocal shown
            request = fix_request(briefing, edit, room)
            shown = "\n".join(message.content for message in request.messages)
            return request

        reply = await self.cascade.ask(prompt)
        reading = ReplyReading(base, edit, reply, shown, has_failure=failure is not None)
        drafts = await asyncio.to_thread(reading.drafts)
        if reading.is_cut_short and not edit.blind_from:
            self._verbosity = min(2 * self._verbosity, _MOST_VERBOSE)
        elif not drafts and not reply.text[:1].isspace():
            self._cannot_continue.add(self.cascade.tier)
        if drafts and not edit.blind_from and await asyncio.to_thread(_is_a_copy, drafts[0], base):
            self._copiers.add(self.cascade.tier)
        return Proposal(drafts, base, reply.source, step, edit.place, started)


def _is_a_copy(draft: Draft, base: Index) -> bool:
    paths = draft.index.overlay
    return not draft.omissions and fingerprint(draft.index, paths) == fingerprint(base, paths)


def moved(place: Place, index: Index, earlier: Index) -> Place:
    """Find a place of `earlier` again, after its file was edited."""
    source, was = index.source(place.path), earlier.source(place.path)
    if source is None:
        return place
    if place.kind == "file":
        return whole_file(source)
    above = [pair for pair in matches(was.lines if was else [], source.lines) if pair[0] < place.start]
    start = place.start + (above[-1][1] - above[-1][0] if above else 0)
    places = index.places(place.path)
    alike = [each for each in places if place.name and each.name == place.name]
    if place.kind == "new" and not alike:
        return replace(place, start=min(start, len(source.lines) + 1), end=min(start - 1, len(source.lines)))
    # It has no name, or was renamed.
    there = [each for each in places if each.end >= start and each.kind == place.kind][:1]
    return min(alike or there, key=lambda each: abs(each.start - start), default=whole_file(source))
