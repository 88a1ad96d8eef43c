"""Takes each proposal through the gates, records it as an attempt, and knows the best so far."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from edgecoder.core.agents import AgentName
from edgecoder.core.events import Attempted, Event, Gated, Notice, Spent
from edgecoder.core.roles import acting_as
from edgecoder.core.task import Attempt, CheckCount, Outcome
from edgecoder.core.text import plural
from edgecoder.repo.gates.runner import LIMITS, GateReport, GateRunner
from edgecoder.repo.strategies.base import Candidate, Draft, Proposal
from edgecoder.repo.strategies.omissions import settle
from edgecoder.repo.workspace.conventions import file_to_edit
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import whole_file, words_in
from edgecoder.repo.workspace.source import SourceFile
from edgecoder.repo.workspace.tree import Escapes
from edgecoder.solver.record import TaskRecord

# The outcome of an attempt that fails each gate. For any other gate it is "refused".
_OUTCOMES: dict[str, Outcome] = {
    "syntax": "syntax_error",
    "imports": "name_error",
    "target tests": "wrong_answer",
    "suite": "wrong_answer",
    "lint": "error",
    "types": "error",
    "coverage": "error",
    "new tests": "wrong_answer",
    "mutants": "wrong_answer",
}


@dataclass
class Candidates:
    gates: GateRunner
    record: TaskRecord
    all: list[Candidate] = field(default_factory=list)
    unjudged: Index | None = None  # work in progress, to show if the job ends before it is proposed
    unjudged_by: AgentName = "builtin"
    last: Proposal | None = None
    _seen: set[int] = field(default_factory=set)

    @property
    def best(self) -> Candidate | None:
        def rank(at: int) -> tuple[bool, bool, float, int]:
            report, is_built_up = self.all[at].report, self.all[at].proposal.agent != "workflow"
            has_passed, score, smallness = report.merit
            review = report.found.get("review")
            # An agent builds on its earlier tries, so of two that are as good the later holds more of its work.
            return has_passed, bool(review and review.status == "passed"), score, at if is_built_up else smallness

        return self.all[max(range(len(self.all)), key=rank)] if self.all else None

    @property
    def has_passed(self) -> bool:
        return bool(self.best and not self.best.report.failed)

    def still_failing_there(self) -> list[TestOutcome]:
        """The tests that run the best candidate's new lines, and fail."""
        best = self.best
        return list(filter(best.is_run_by, best.report.run.failures)) if best and best.report.run else []

    async def judge(self, proposal: Proposal) -> Candidate | None:
        """Judges the drafts until one passes, and records the best of them."""
        self.last = proposal
        with acting_as("evaluator"):
            found = await self._judge(proposal)
        self.unjudged = None  # only now, since the time can run out in the gates
        return found

    async def _judge(self, proposal: Proposal) -> Candidate | None:
        if not proposal.drafts:
            detail = "no file was changed" if proposal.is_exact else "the reply held no usable code"
            self._record(proposal, "", "no_code", detail)
            return None
        paths = proposal.drafts[0].index.overlay
        self._seen.add(await asyncio.to_thread(fingerprint, proposal.base, paths))  # a draft that changes nothing
        judged: list[Candidate] = []
        for draft in proposal.drafts:
            try:
                settled, report = await settle(draft, partial(self._judge_once, proposal.is_exact))
            except Escapes as error:
                self._record(proposal, draft.code, "refused", str(error))
                return None
            if report:
                judged.append(Candidate(proposal, settled.code, report))
            if report and not report.failed:
                self._tell_of_kept_code(settled)
                break
        if not judged:
            detail = "the same as code that has been tried, so it was not run"
            self._record(proposal, proposal.drafts[0].code, "duplicate", detail)
            return None
        found = max(judged, key=lambda each: each.report.merit[:2])
        self.all.append(found)
        report, failed = found.report, found.report.failed
        detail = f"{failed.name}: {failed.detail}" if failed else ""
        self._record(proposal, found.code, _outcome(report), detail, report.checks)
        files = [] if failed or proposal.is_exact else report.change.files
        edits = {file.path: (self.gates.workspace.index.digest(file.path), file.new.text) for file in files}
        self.record.emit(Gated(report.gates, report.score, edits))
        return found

    async def _judge_once(self, is_exact: bool, draft: Draft) -> GateReport | None:
        overlay = draft.index.overlay
        mark = (
            hash(frozenset(overlay.items())) if is_exact else await asyncio.to_thread(fingerprint, draft.index, overlay)
        )
        if mark in self._seen:
            return None
        self._seen.add(mark)
        return await self.gates.judge(draft.index)

    def _tell_of_kept_code(self, draft: Draft) -> None:
        if count := sum(bool(line.code) for each in draft.omissions for line in each.lines):
            self.record.emit(Notice(f"Kept {plural(count, 'line')} that the reply left out or copied wrongly."))

    async def judge_again_in_genius_mode(self) -> None:
        """When nothing else has passed, a change that only broke mechanic mode's limits gets its turn."""
        too_large = [each for each in self.all if each.report.failed and each.report.failed.name in LIMITS]
        self.gates.mode.widens_freely = True
        self._seen.clear()
        for each in too_large if self.gates.mode.may_widen else ():
            if not self.has_passed:
                again = replace(each.proposal, drafts=[Draft(each.index, each.code)], step="recheck")
                await self.judge(replace(again, started=time.monotonic()))

    async def recheck(self, past: Sequence[Event]) -> None:
        """Judges again the last change that passed before a crash, unless its files have changed since."""
        author, code, passed = None, "", None
        for event in past:
            if isinstance(event, Spent):
                author = event.source
            elif isinstance(event, Attempted):
                code = event.attempt.code
            elif isinstance(event, Gated) and event.edits and author:
                passed = event.edits, author, code
        if passed is None:
            return
        base, (edits, author, code) = self.gates.workspace.index, passed
        if all(base.digest(path) == was for path, (was, _) in edits.items()):
            sources = {path: file_to_edit(base, path) for path in edits}
            after = base.with_overlay({path: sources[path].rewritten(text) for path, (_, text) in edits.items()})
            place = whole_file(next(iter(sources.values())))
            await self.judge(Proposal([Draft(after, code)], base, author, "recheck", place, time.monotonic()))

    def _record(
        self, proposal: Proposal, code: str, outcome: Outcome, detail: str, checks: CheckCount | None = None
    ) -> None:
        author, seconds = proposal.author, round(time.monotonic() - proposal.started, 2)
        checks = checks if checks and checks.total else CheckCount(0, len(self.gates.targets))
        part = proposal.place.name or proposal.place.path or None
        attempt = Attempt(author.node, author.model, proposal.step, outcome, code, detail, seconds, checks, part)
        self.record.attempts.append(attempt)
        self.record.emit(Attempted(attempt))


def fingerprint(index: Index, paths: Iterable[str]) -> int:
    """Files that differ only in layout or comments have the same fingerprint."""
    sources = (index.source(path) or SourceFile(path, "") for path in sorted(paths))
    return hash(tuple((each.path, *words_in(each.tree)) for each in sources))


def _outcome(report: GateReport) -> Outcome:
    if report.failed is None:
        return "passed"
    is_slow = any(each.status == "timeout" for each in report.targets)
    return "timeout" if is_slow else _OUTCOMES.get(report.failed.name, "refused")
