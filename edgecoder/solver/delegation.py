"""Hands a task to one model at a time, here or on a peer, and runs again here whatever a peer wrote."""

import asyncio
import random
import time
from dataclasses import dataclass, field, replace

from edgecoder.core.config import Config
from edgecoder.core.events import Attempted, Event, Spent, Writing
from edgecoder.core.roles import emit_as
from edgecoder.core.task import Attempt, Outcome, Source, Step, Tier
from edgecoder.models.pool import (
    Assignment,
    Delivery,
    ModelPool,
    ModelRequirements,
    NobodyCan,
    NothingFits,
    broke_down,
)
from edgecoder.models.session import ModelSession
from edgecoder.solver.attempts import AttemptLoop
from edgecoder.solver.escalation import Turn
from edgecoder.solver.mend import fingerprint
from edgecoder.solver.parsed_task import ParsedTask
from edgecoder.solver.record import SETTLING, TaskRecord, merit
from edgecoder.solver.verifier import Verifier

_FAILURES_CARRIED = 3
_ENGINE_RETRIES = 3


@dataclass
class Delegator:
    config: Config
    pool: ModelPool
    session: ModelSession
    parsed: ParsedTask
    verifier: Verifier
    record: TaskRecord
    given: str = ""  # code that the answer builds on
    context: tuple[str, ...] = ()  # searched for secrets to redact from the task, and never sent
    draft: str = ""  # the answer of the job that this one continues
    refusals: list[NobodyCan] = field(default_factory=list)
    distrusted: set[str] = field(default_factory=set)  # workers that broke down, or claimed a false pass
    gave_code: set[Tier] = field(default_factory=set)
    heard_at: float = 0.0  # when a model was last seen at work

    async def work(self, need: ModelRequirements, turn: Turn) -> Source | None:
        """Spends the attempts, failing over from a model that breaks down or misleads. Returns the last one used."""
        author: Source | None = None
        retries = 0
        while True:
            try:
                delivery = await self._assign(replace(need, avoid=frozenset(self.distrusted)), turn)
            except NobodyCan as refusal:
                if need.place != "idle_peer":
                    self.refusals.append(refusal)
                return author
            is_settled = await self._accept(delivery)
            report, last = delivery.report, delivery.report.attempts[-1]
            rest = replace(turn, attempts=turn.attempts - len(report.attempts), greedy_first=False)
            if is_settled:
                author, turn = report.source, replace(rest, answers=turn.answers - 1)
                if min(turn.attempts, turn.answers) <= 0 or not self.record.answers:
                    return author
            elif last.outcome == "engine_error" and need.urgency == "batch" and retries < _ENGINE_RETRIES:
                retries += 1  # nobody waits on a batch, and the engine may only be restarting
                await asyncio.sleep(retries * random.uniform(0.5, 1.5))
            elif broke_down(last) or last.outcome in ("too_large", "passed"):  # such a pass has failed its recheck
                self._distrust(delivery, last)
            else:
                author, turn = report.source, rest
                # A peer that cannot run the checks stops after one candidate, so it is asked again.
                if turn.attempts <= 0 or last.outcome != "unchecked":
                    return author

    async def _assign(self, need: ModelRequirements, turn: Turn) -> Delivery:
        """Has one model make the attempts: in the loop here if it is this node's, or else in its peer's loop."""
        record, settings = self.record, self.config.solve
        if need.place == "idle_peer" and not self.session.has_spare:
            raise NobodyCan("The coordinator has what is left of the budget.")
        heard: list[Event] = []
        is_local = False

        def emit(event: Event) -> None:
            if isinstance(event, Spent | Attempted):
                heard.append(event)
            if isinstance(event, Writing | Attempted):
                self.heard_at = time.monotonic()
            record.emit(event)

        steps = turn.attempts if settings.plan == "never" else turn.attempts + 1
        async with self.session.share(steps, settings.max_tokens, emit) as share:
            # A second opinion is worth something only if its writer has seen no other answer.
            failed = () if record.answers else tuple(attempt for attempt, _ in record.ranked()[:_FAILURES_CARRIED])
            firsts = {attempt.model: attempt.outcome for attempt in reversed(record.attempts)}
            assignment = Assignment(
                self.parsed.task,
                turn.attempts,
                failed,
                turn.greedy_first,
                self.given,
                self.context,
                share.budget,
                turn.patience,
                self.draft,
                tuple(model for model, outcome in firsts.items() if outcome == "no_code"),
            )
            try:
                async with self.pool.assign(need, assignment, share.hear) as assigned:
                    if isinstance(assigned, Delivery):  # a peer has made the attempts
                        return assigned
                    is_local = True
                    heard.clear()
                    source, generate = assigned.placement.source, assigned.generate
                    loop = AttemptLoop(
                        self.config, self.parsed, self.verifier, assignment, generate, source, share.hear
                    )
                    return Delivery(assigned.placement, await loop.run())
            except asyncio.CancelledError:
                if self.session.is_stopping or is_local:
                    record.salvage(heard, is_local, was_for_coordinator=need.tier == "coordinator")
                raise

    async def _accept(self, delivery: Delivery) -> bool:
        """Returns whether one of its attempts passed here, or could not be checked."""
        record, report = self.record, delivery.report
        record.attempts += report.attempts
        record.plan = report.plan or record.plan
        record.routes.append(delivery.placement.reason)
        offered = [attempt for attempt in report.attempts if attempt.code]
        if offered:
            self.gave_code.add(report.source.tier)
        if delivery.placement.is_local:
            record.checked += [(attempt, report.source) for attempt in report.attempts]
            return report.attempts[-1].outcome in SETTLING
        codes = list(dict.fromkeys(attempt.code for attempt in sorted(offered, key=merit, reverse=True)))
        # Placeholders can make a right answer fail at the peer, so then each one gets its run here.
        try:
            for code in codes if delivery.redacted else codes[:1]:
                if await self.check_here(code, report.source) in SETTLING:
                    return True
        except asyncio.CancelledError:
            record.unverified += [(attempt, report.source) for attempt in offered]
            raise
        return False

    def _distrust(self, delivery: Delivery, last: Attempt) -> None:
        self.distrusted.add(delivery.placement.worker)
        node = delivery.report.source.node
        if last.outcome == "passed":
            cause = " It saw placeholders where the task has secrets." if delivery.redacted else ""
            self.record.note(f"{node} reported that its answer passed, but it fails here.{cause}")
        elif last.outcome == "too_large":
            self.refusals.append(NothingFits(f"{node}: {last.detail}"))

    async def check_here(self, code: str, author: Source, step: Step = "recheck") -> Outcome:
        started = time.monotonic()
        found = await self.verifier.judge(code)
        seconds, here = round(time.monotonic() - started, 2), self.config.node.name
        attempt = Attempt(here, author.model, step, found.outcome, code, found.detail, seconds, found.checks)
        self.record.attempts.append(attempt)
        self.record.checked.append((attempt, author))
        emit_as("evaluator", self.record.emit)(Attempted(attempt))
        return attempt.outcome

    async def recheck_unverified(self) -> None:
        """Runs the answers that are said to pass, or else the best attempt."""
        written = [entry for entry in self.record.unverified if entry[0].code]
        self.record.unverified.clear()
        passed = [entry for entry in written if entry[0].outcome == "passed"]
        if written and not passed and not self.record.settled:
            passed = [max(written, key=lambda entry: merit(entry[0]))]
        for attempt, author in passed:
            await self.check_here(attempt.code, author)

    async def recheck_unchanged_draft(self) -> None:
        """If the models would only write the draft again, it may do what was asked already. The user is told."""
        record, language = self.record, self.parsed.task.language

        def unchanged() -> list[tuple[Attempt, Source]]:
            mark = fingerprint(self.draft, language)
            return [entry for entry in record.checked if fingerprint(entry[0].code, language) == mark]

        repeats = await asyncio.to_thread(unchanged)
        if repeats and not record.settled:
            await self.check_here(repeats[-1][0].code, repeats[-1][1])
        if record.answers and {answer.code for answer in record.answers} <= {attempt.code for attempt, _ in repeats}:
            record.note("The answer has not changed, so it may lack what you added. A --test for that would show.")
