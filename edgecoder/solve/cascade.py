"""A task's way up: the first model, then a coordinator with idle peers beside it, then more tries."""

import asyncio
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from edgecoder.core.config import Config
from edgecoder.core.events import Attempted, Emit, Escalated, Event, Spent
from edgecoder.core.task import Attempt, Budget, Options, Source, Tier
from edgecoder.models.pool import (
    Assignment,
    Delivery,
    Generate,
    ModelPool,
    ModelRequirements,
    NobodyCan,
    NothingFits,
    Report,
    without_problems,
)
from edgecoder.models.session import ModelSession
from edgecoder.solve.attempts import AttemptLoop
from edgecoder.solve.parsed_task import ParsedTask
from edgecoder.solve.policy import broke_down, escalation_reason, merit
from edgecoder.solve.record import TaskRecord
from edgecoder.solve.verifier import Verifier

_FAILURES_CARRIED = 3
_ENGINE_RETRIES = 3
_ATTEMPTS_WHEN_SPREAD = 2
_REASONS = {
    "attempts_exhausted": "no attempt passed",
    "outside_subset": "the gate refused every attempt",
    "timeout": "every attempt ran out of time",
    "too_large": "the task does not fit the first model's window",
    "no_local_model": "there is no working model here",
}


@dataclass
class Cascade:
    config: Config
    pool: ModelPool
    parsed: ParsedTask
    judge: Verifier
    options: Options
    record: TaskRecord
    emit: Emit
    session: ModelSession
    given: str = ""
    context: tuple[str, ...] = ()
    problems: Sequence[str] = ()  # with this node's models
    refusals: list[NobodyCan] = field(default_factory=list)
    _heard_from: set[Tier] = field(default_factory=set)  # tiers that gave code since the escalation began
    _unreliable: set[str] = field(default_factory=set)

    async def climb(self, first: ModelRequirements) -> None:
        options, record, settings = self.options, self.record, self.config.solve
        budget = options.attempts or settings.attempts
        spread = first.urgency == "batch" and not options.attempts
        # From a split that was of no use, or from before a crash.
        earlier, judged_earlier = len(record.attempts), len(record.judged)
        started_on = await self.work(first, min(budget, _ATTEMPTS_WHEN_SPREAD) if spread else budget)
        own = [attempt for attempt, _ in record.judged[judged_earlier:]]
        used = sum(attempt.step != "recheck" for attempt in record.attempts[earlier:])
        if record.settled or (started_on is None and first.model and not self._too_large()):
            return
        if options.escalate and not (started_on and started_on.tier == "coordinator"):
            record.escalation_reason = "too_large" if self._too_large() else escalation_reason(own)
            if await self._escalate(first, budget) or record.settled:
                return
        if started_on is None and options.escalate and first.place == "here":
            first, used = replace(first, place="anywhere"), 0  # a peer's small model is better than none
        elif started_on is None:
            return
        if (more := (options.attempts or max(budget, settings.attempts_alone)) - used) > 0:
            await self.work(first, more, greedy_first=not used)

    def _too_large(self) -> bool:
        return any(isinstance(refusal, NothingFits) for refusal in self.refusals)

    async def _escalate(self, first: ModelRequirements, budget: int) -> bool:
        """Whether a coordinator worked on the task. The first answer that passes here cancels the rest."""
        record = self.record
        assert record.escalation_reason
        self.emit(Escalated(record.escalation_reason, f"Escalating: {_REASONS[record.escalation_reason]}."))
        was_hard = record.escalation_reason == "attempts_exhausted" and first.urgency != "batch"
        self._heard_from.clear()
        idle = ModelRequirements("batch", "idle_peer")
        coordinator = asyncio.create_task(self.work(ModelRequirements(first.urgency, tier="coordinator"), budget))
        running = {coordinator} | {
            asyncio.create_task(self.work(idle, min(budget, _ATTEMPTS_WHEN_SPREAD), greedy_first=False))
            for _ in range(self.config.solve.samplers if was_hard else 0)
        }
        try:
            while running and not record.settled:
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                worked = [task.result() for task in done]
                record.escalated = record.escalated or any(worked) or bool(self._heard_from)
                if coordinator in done and not coordinator.result() and "coordinator" not in self._heard_from:
                    why = without_problems(self.refusals[-1], self.problems)
                    record.note(f"No coordinator could be reached. {why}")
                if coordinator.done() and coordinator.result():
                    break  # a slow sampler must not hold up the answer
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        return not coordinator.cancelled() and coordinator.result() is not None

    async def work(self, need: ModelRequirements, budget: int, greedy_first: bool = True) -> Source | None:
        """Spend the attempts, moving on from a model that breaks down or misleads. None if none would do."""
        worked_by: Source | None = None
        retries = 0
        while True:
            try:
                delivery = await self._deliver(replace(need, avoid=frozenset(self._unreliable)), budget, greedy_first)
            except NobodyCan as refusal:
                if need.place != "idle_peer":
                    self.refusals.append(refusal)
                return worked_by
            report = delivery.report
            await self._accept(delivery)
            last = report.attempts[-1]
            if self.record.settled:
                return report.source
            if last.outcome == "engine_error" and need.urgency == "batch" and retries < _ENGINE_RETRIES:
                retries += 1  # nobody waits on a batch, and the engine may only be restarting
                await asyncio.sleep(retries * random.uniform(0.5, 1.5))
                continue
            if broke_down(last) or last.outcome in ("too_large", "passed"):
                self._distrust(delivery, last)
                continue
            worked_by, budget, greedy_first = report.source, budget - len(report.attempts), False
            # A peer that cannot run the checks stops after one candidate.
            if budget <= 0 or last.outcome != "unchecked":
                return worked_by

    async def _deliver(self, need: ModelRequirements, attempts: int, greedy_first: bool) -> Delivery:
        settings = self.config.solve
        if need.place == "idle_peer" and not self.session.has_spare:
            raise NobodyCan("The coordinator has what is left of the budget.")
        async with self.session.grant(attempts + (settings.plan != "never"), settings.max_tokens) as grant:
            failed = tuple(attempt for attempt, _ in self.record.ranked()[:_FAILURES_CARRIED])
            budget = Budget(grant.steps, grant.tokens, grant.seconds)
            assignment = Assignment(self.parsed.task, attempts, failed, greedy_first, self.given, self.context, budget)
            heard: list[Event] = []
            is_local = False

            def emit(event: Event) -> None:
                heard.extend([event] * isinstance(event, Spent | Attempted))
                if isinstance(event, Spent):
                    self.record.tokens[event.source.tier] += event.tokens
                self.session.charge(grant, event)
                self.emit(event)

            async def locally(generate: Generate, source: Source) -> Report:
                nonlocal is_local
                is_local, heard[:] = True, []
                return await AttemptLoop(self.config, self.parsed, self.judge, assignment, generate, source, emit).run()

            try:
                return await self.pool.work(need, assignment, locally, emit)
            except asyncio.CancelledError:
                if self.session.is_stopping:
                    self._salvage(heard, is_local, need)
                raise

    def _salvage(self, heard: list[Event], is_local: bool, need: ModelRequirements) -> None:
        """The budget ran out before a report came."""
        record, source = self.record, None
        for event in heard:
            if isinstance(event, Spent):
                source = event.source
                record.escalated |= need.tier == "coordinator" and record.escalation_reason is not None
            elif isinstance(event, Attempted) and source:
                record.attempts.append(event.attempt)
                (record.judged if is_local else record.unjudged).append((event.attempt, source))

    def _distrust(self, delivery: Delivery, last: Attempt) -> None:
        self._unreliable.add(delivery.placement.worker)
        node = delivery.report.source.node
        if last.outcome == "passed":
            cause = " It saw placeholders where the task has secrets." if delivery.redacted else ""
            self.record.note(f"{node} reported that its answer passed, but it fails here.{cause}")
        elif last.outcome == "too_large":
            self.refusals.append(NothingFits(f"{node}: {last.detail}"))

    async def _accept(self, delivery: Delivery) -> None:
        record, report = self.record, delivery.report
        record.attempts += report.attempts
        record.plan = report.plan or record.plan
        record.routes.append(delivery.placement.reason)
        self._heard_from.update(report.source.tier for attempt in report.attempts if attempt.code)
        if delivery.placement.is_local:
            record.judged += [(attempt, report.source) for attempt in report.attempts]
            return
        offered = [attempt for attempt in report.attempts if attempt.code]
        codes = list(dict.fromkeys(attempt.code for attempt in sorted(offered, key=merit, reverse=True)))
        # Placeholders can make a right answer fail at the peer, so then each one gets its run here.
        try:
            for code in codes if delivery.redacted else codes[:1]:
                await self.recheck(code, report.source)
                if record.settled:
                    return
        except asyncio.CancelledError:
            record.unjudged += [(attempt, report.source) for attempt in offered]
            raise

    async def recheck(self, code: str, source: Source) -> None:
        started = time.monotonic()
        judged = await self.judge.judge(code)
        seconds, here = round(time.monotonic() - started, 2), self.config.node.name
        attempt = Attempt(here, source.model, "recheck", judged.outcome, code, judged.detail, seconds, judged.checks)
        self.record.attempts.append(attempt)
        self.record.judged.append((attempt, source))
        self.emit(Attempted(attempt))

    async def recheck_the_best_unjudged(self) -> None:
        written = [entry for entry in self.record.unjudged if entry[0].code]
        self.record.unjudged.clear()
        if written and not self.record.settled:
            attempt, source = max(written, key=lambda entry: merit(entry[0]))
            await self.recheck(attempt.code, source)
