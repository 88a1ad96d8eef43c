"""One candidate at a time: ask, splice, take it through the gates, and write down what happened."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from edgecoder.core.events import Attempted, Gated
from edgecoder.core.task import Attempt, CheckCount, Outcome, Step
from edgecoder.core.task import Source as Author
from edgecoder.repo.cascade import RepoCascade, WriterReply
from edgecoder.repo.gates.runner import GateReport, GateRunner
from edgecoder.repo.strategies.workflow.grafts import grafts, with_line
from edgecoder.repo.strategies.workflow.prompts import Briefing, EditRequest, fix_request
from edgecoder.repo.strategies.workflow.splice import code_blocks, splice
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place, parse, whole_file, words_in
from edgecoder.repo.workspace.source import SourceFile
from edgecoder.repo.workspace.tree import Escapes

_SHORT_FUNCTION = 10
_OUTCOMES: dict[str, Outcome] = {
    "syntax": "syntax_error",
    "imports": "name_error",
    "target tests": "wrong_answer",
    "suite": "wrong_answer",
    "lint": "error",
    "types": "error",
    "coverage": "error",
}


@dataclass(frozen=True)
class Draft:
    """A model's code in its place, not yet judged."""

    index: Index
    code: str
    author: Author
    place: Place
    is_blind: bool = False


@dataclass(frozen=True)
class Candidate:
    draft: Draft
    report: GateReport

    @property
    def index(self) -> Index:
        return self.report.change.after

    def is_run_by(self, test: TestOutcome) -> bool:
        return any(test.lines.get(file.path, set()).intersection(file.added) for file in self.report.change.code)


def digest(data: bytes | None) -> str:
    return hashlib.sha256(data or b"").hexdigest()


@dataclass
class Drafter:
    goal: str
    cascade: RepoCascade
    gates: GateRunner
    keeps_headers: bool
    candidates: list[Candidate] = field(default_factory=list)
    _seen: set[int] = field(default_factory=set)
    _cannot_continue: set[str] = field(default_factory=set)  # tiers whose server starts its reply afresh
    _copiers: set[str] = field(default_factory=set)  # tiers whose model gave back the very code that it was shown
    _started: float = 0.0

    @property
    def best(self) -> Candidate | None:
        return max(self.candidates, key=lambda each: each.report.merit, default=None)

    @property
    def has_passed(self) -> bool:
        return bool(self.best and not self.best.report.failed)

    def still_failing_there(self) -> list[TestOutcome]:
        best = self.best
        return list(filter(best.is_run_by, best.report.run.failures)) if best and best.report.run else []

    @property
    def begins_replies(self) -> bool:
        return self.cascade.tier not in self._cannot_continue

    def is_worth(self, move: EditRequest) -> bool:
        if move.blind_from:
            return self.begins_replies
        is_slow = move.place.end - move.place.body > _SHORT_FUNCTION
        return not (is_slow and move.lines and self.begins_replies and self.cascade.tier in self._copiers)

    async def attempt(
        self, move: EditRequest, base: Index, failure: TestOutcome | None, step: Step
    ) -> Candidate | None:
        drafts = await self.drafts(move, base, failure, step)
        return await self.judge(drafts, step) if drafts else None

    async def drafts(self, move: EditRequest, base: Index, failure: TestOutcome | None, step: Step) -> list[Draft]:
        """The ways to use one reply."""
        briefing = Briefing(self.goal, base, failure, self.begins_replies, self.keeps_headers)
        self._started = time.monotonic()
        reply = await self.cascade.ask(partial(fix_request, briefing, move))
        source = base.source(move.place.path) or SourceFile(move.place.path, "")
        found = []
        for text, code in await asyncio.to_thread(readings_of, source, move, reply):
            with suppress(UnicodeEncodeError):  # the file's encoding has no such character
                after = base.with_overlay({source.path: source.rewritten(text)})
                found.append(Draft(after, code, reply.source, move.place, bool(move.blind_from)))
        if found:
            paths = list(found[0].index.overlay)
            self._seen.add(unchanged := _fingerprint(base, paths))
            if not move.blind_from and _fingerprint(found[0].index, paths) == unchanged:
                self._copiers.add(self.cascade.tier)
            return found
        if not reply.text[:1].isspace():
            self._cannot_continue.add(self.cascade.tier)
        self._record(Draft(base, "", reply.source, move.place), step, "no_code", "the reply held no usable code")
        return []

    async def judge(self, drafts: list[Draft], step: Step) -> Candidate | None:
        """Until one passes. The best of them is the attempt."""
        judged: list[Candidate] = []
        for draft in drafts:
            if (mark := _fingerprint(draft.index, list(draft.index.overlay))) in self._seen:
                continue
            self._seen.add(mark)
            try:
                judged.append(Candidate(draft, await self.gates.judge(draft.index)))
            except Escapes as error:
                self._record(draft, step, "refused", str(error))
                return None
            if not judged[-1].report.failed:
                break
        if not judged:
            self._record(drafts[0], step, "duplicate", "the same as code that has been tried, so it was not run")
            return None
        self.candidates.append(best := max(judged, key=lambda each: each.report.merit[:2]))
        report, failed = best.report, best.report.failed
        self._record(
            best.draft, step, _outcome(report), f"{failed.name}: {failed.detail}" if failed else "", report.checks
        )
        self._announce(report)
        return best

    def _announce(self, report: GateReport) -> None:
        files = [] if report.failed else report.change.files
        edits = {file.path: (digest(self.gates.workspace.index.data(file.path)), file.new.text) for file in files}
        self.cascade.emit(Gated(report.gates, report.score, edits))

    async def recheck(self, edits: dict[str, tuple[str, str]], author: Author, code: str) -> Candidate | None:
        """A change that passed before a crash, if the files that it is for have not changed since."""
        base = self.gates.workspace.index
        if any(digest(base.data(path)) != was for path, (was, _) in edits.items()):
            return None
        sources = {path: base.source(path) or SourceFile(path, "") for path in edits}
        after = base.with_overlay({path: sources[path].rewritten(text) for path, (_, text) in edits.items()})
        self._started = time.monotonic()
        return await self.judge([Draft(after, code, author, whole_file(next(iter(sources.values()))))], "recheck")

    def _record(
        self, draft: Draft, step: Step, outcome: Outcome, detail: str, checks: CheckCount | None = None
    ) -> None:
        author, seconds = draft.author, round(time.monotonic() - self._started, 2)
        checks = checks if checks and checks.total else CheckCount(0, len(self.gates.targets))
        part = draft.place.name or draft.place.path
        attempt = Attempt(author.node, author.model, step, outcome, draft.code, detail, seconds, checks, part)
        self.cascade.record.attempts.append(attempt)
        self.cascade.emit(Attempted(attempt))


def readings_of(source: SourceFile, move: EditRequest, reply: WriterReply) -> list[tuple[str, str]]:
    """Each the file's new text, and the code at the place."""
    place, whole = move.place, splice(source, move.place, code_blocks(reply.text, reply.opening, source))
    rest = reply.text.removeprefix(reply.opening)  # some servers echo the opening
    if move.blind_from and rest[:1].isspace() and "```" not in rest.lstrip()[:3]:
        written = rest.lstrip("\n").partition("\n```")[0] + "\n"
        parts = grafts(source, move.blind_from, place.end, written, list(move.lines))
        parts[1:1] = with_line(source, move.blind_from, written)
        first, last = (
            [],
            [whole] if whole and not reply.was_cut and not parse(whole[0], source.language).has_error else [],
        )
    else:
        parts = grafts(source, place.start, place.end, whole[1], list(move.lines)) if whole and move.lines else []
        first, last = [whole] if whole else [], []
    grafted = [(text, place.text_in(SourceFile(source.path, text))) for text in parts]
    return [*first, *grafted, *last] or ([whole] if whole else [])


def _fingerprint(index: Index, paths: Sequence[str]) -> int:
    sources = (index.source(path) or SourceFile(path, "") for path in sorted(paths))
    return hash(tuple((each.path, *words_in(parse(each.text, each.language))) for each in sources))


def _outcome(report: GateReport) -> Outcome:
    if report.failed is None:
        return "passed"
    is_slow = any(each.status == "timeout" for each in report.targets)
    return "timeout" if is_slow else _OUTCOMES.get(report.failed.name, "refused")


def moved(place: Place, index: Index, earlier: Index | None = None) -> Place:
    """The same place in a file that has been edited. One with no name is known by its text in `earlier`."""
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
