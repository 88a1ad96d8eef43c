"""Asks a model to rewrite one place, and turns its reply into a proposal."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from edgecoder.core.task import Step, Tier
from edgecoder.models.reply import ModelReply
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.strategies.base import Draft, Proposal
from edgecoder.repo.strategies.candidates import fingerprint
from edgecoder.repo.strategies.workflow.grafts import grafts, with_line
from edgecoder.repo.strategies.workflow.prompts import Briefing, EditRequest, fix_request
from edgecoder.repo.strategies.workflow.splice import code_blocks, splice
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place, whole_file
from edgecoder.repo.workspace.source import SourceFile, parse

_SHORT_FUNCTION = 10


@dataclass
class Drafter:
    goal: str
    cascade: RepoCascade
    keeps_headers: bool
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
        briefing = Briefing(self.goal, base, failure, begins_reply, self.keeps_headers)
        reply = await self.cascade.ask(partial(fix_request, briefing, edit))
        source = base.source(edit.place.path) or SourceFile(edit.place.path, "")
        drafts = []
        for text, code in await asyncio.to_thread(_readings, source, edit, reply):
            with suppress(UnicodeEncodeError):  # the file's encoding has no such character
                drafts.append(Draft(base.with_overlay({source.path: source.rewritten(text)}), code))
        if drafts:
            paths = drafts[0].index.overlay
            if not edit.blind_from and fingerprint(drafts[0].index, paths) == fingerprint(base, paths):
                self._copiers.add(self.cascade.tier)
        elif not reply.text[:1].isspace():
            self._cannot_continue.add(self.cascade.tier)
        return Proposal(drafts, base, reply.source, step, edit.place, started)


def _readings(source: SourceFile, edit: EditRequest, reply: ModelReply) -> list[tuple[str, str]]:
    """The ways to use a reply, the likeliest first. Each is the file's new text, paired with the new code alone."""
    place, whole = edit.place, splice(source, edit.place, code_blocks(reply.text, reply.opening, source))
    as_written = [whole] if whole else []

    def paired(texts: list[str]) -> list[tuple[str, str]]:
        return [(text, place.text_in(SourceFile(source.path, text))) for text in texts]

    rest = reply.text.removeprefix(reply.opening)  # some servers echo the opening
    if edit.blind_from and rest[:1].isspace() and "```" not in rest.lstrip()[:3]:
        written = rest.lstrip("\n").partition("\n```")[0] + "\n"
        texts = grafts(source, edit.blind_from, place.end, written, list(edit.lines))
        texts[1:1] = with_line(source, edit.blind_from, written)
        is_sound = whole and not reply.was_cut and not parse(whole[0], source.language).has_error
        return paired(texts) + as_written if is_sound or not texts else paired(texts)
    if whole and edit.lines:
        return as_written + paired(grafts(source, place.start, place.end, whole[1], list(edit.lines)))
    return as_written


def moved(place: Place, index: Index, earlier: Index | None = None) -> Place:
    """Finds a place again after its file was edited. A place with no name is found by its text in `earlier`."""
    source, places = index.source(place.path), index.places(place.path)
    if source is None:
        return place
    alike = [each for each in places if each.name == place.name and place.kind != "file"]
    if earlier and not place.name:
        alike = [each for each in alike if index.text_of(each) == earlier.text_of(place)]
    if place.kind == "new" and not alike:
        shift = len(source.lines) - len(was.lines) if earlier and (was := earlier.source(place.path)) else 0
        return replace(place, start=place.start + shift, end=place.end + shift)
    renamed = [each for each in places if each.holds(place.start) and place.kind == "function"]
    return min(alike or renamed, key=lambda each: abs(each.start - place.start), default=whole_file(source))
