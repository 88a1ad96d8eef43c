"""From a Task to a Result. The path to a model is this file, then `attempts.py`, then `models/session.py`.

The cascade carries out the stages that `escalation.next_stage` chooses, and runs again here whatever a peer wrote.
"""

import asyncio
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from edgecoder.core.config import Config
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Attempted, Emit, Escalated, Event, Spent, UnreadExample
from edgecoder.core.task import Attempt, BudgetName, EscalationReason, Options, Result, Source, Step, Task, Tier
from edgecoder.models.pool import (
    Assignment,
    Delivery,
    ModelPool,
    ModelRequirements,
    NobodyCan,
    NothingFits,
    Urgency,
    broke_down,
    without_problems,
)
from edgecoder.models.session import ModelSession
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.attempts import AttemptLoop
from edgecoder.solver.escalation import Stage, StageResult, next_stage, options_for_task
from edgecoder.solver.parsed_task import ParsedTask, parse_task
from edgecoder.solver.record import TaskRecord, merit
from edgecoder.solver.split import solve_in_parts
from edgecoder.solver.verifier import Verifier, open_verifier

_FAILURES_CARRIED = 3
_ENGINE_RETRIES = 3
_REASONS: dict[EscalationReason, str] = {
    "attempts_exhausted": "no attempt passed",
    "outside_subset": "the gate refused every attempt",
    "timeout": "every attempt ran out of time",
    "too_large": "the task does not fit the first model's window",
    "no_local_model": "there is no working model here",
}


@dataclass(frozen=True)
class SolveOrder:
    id: str
    task: Task
    options: Options
    urgency: Urgency = "solve"
    is_attended: bool = True  # a person is waiting, so time spent in a queue counts against the budget
    past: Sequence[Event] = ()  # the events of a job that resumes


@dataclass(frozen=True)
class Solver:
    config: Config
    sandboxes: Sandboxes
    pool: ModelPool

    async def solve(self, order: SolveOrder, emit: Emit) -> Result:
        options, urgency = order.options, order.urgency
        parsed = await asyncio.to_thread(parse_task, order.task)
        verifier = await open_verifier(parsed, self.sandboxes, options.python, emit)
        record = TaskRecord.after(order.past, emit)
        for note in parsed.notes:
            record.note(note, UnreadExample)
        # A batch has prepared the models once, for all its tasks.
        problems = [] if urgency == "batch" else await self.pool.prepare(options.model, emit)
        session = ModelSession(self.config.jobs.budget(options.budget), emit, order.past, order.is_attended)
        cascade = Cascade(self.config, self.pool, options, session, parsed, verifier, record, problems)

        await cascade.recheck_best_unverified()
        async with session.running():
            if options.split and not record.settled:
                await solve_in_parts(cascade, self.sandboxes, urgency)
            if not record.settled:
                is_spread = options.escalate and (urgency == "batch" or options.model is not None)
                await cascade.run(ModelRequirements(urgency, "anywhere" if is_spread else "here", model=options.model))
        if session.ended:
            await cascade.recheck_best_unverified()

        ended = None if record.settled else session.ended or session.used_up
        cascade.explain(ended)
        for note in verifier.notes:
            record.note(note)
        return record.result(order.id, order.task.language, verifier, session.usage, ended)


@dataclass
class Cascade:
    config: Config
    pool: ModelPool
    options: Options
    session: ModelSession
    parsed: ParsedTask
    verifier: Verifier
    record: TaskRecord
    problems: Sequence[str] = ()  # what is wrong with this node's models
    given: str = ""  # code that the answer builds on
    context: tuple[str, ...] = ()  # searched for secrets to redact from the task, and never sent
    refusals: list[NobodyCan] = field(default_factory=list)
    distrusted: set[str] = field(default_factory=set)  # workers that broke down, or claimed a false pass
    _gave_code: set[Tier] = field(default_factory=set)  # the tiers that gave code since the escalation began

    async def run(self, first: ModelRequirements) -> None:
        record, options = self.record, options_for_task(self.config, self.options, first)
        history: list[StageResult] = []
        while stage := next_stage(history, options):
            assert stage.attempts
            # The record may hold attempts from a split that was of no use, or from before a crash.
            earlier, checked_earlier = len(record.attempts), len(record.checked)
            if stage.asks_coordinator:
                author = await self._escalate(stage, first.urgency)
            else:
                need = replace(first, place="anywhere") if stage.asks_peers else first
                author = await self.work(need, stage.attempts, stage.greedy_first)
            result = StageResult(
                stage,
                answered_by=author.tier if author else None,
                is_unavailable=author is None,
                is_too_large=any(isinstance(refusal, NothingFits) for refusal in self.refusals),
                is_settled=record.settled,
                attempts=sum(attempt.step != "recheck" for attempt in record.attempts[earlier:]),
                outcomes=tuple(attempt.outcome for attempt, _ in record.checked[checked_earlier:]),
            )
            history.append(result)

    async def _escalate(self, stage: Stage, urgency: Urgency) -> Source | None:
        """A coordinator works with idle peers beside it. The first answer that passes here cancels the rest."""
        record = self.record
        assert stage.reason and stage.attempts
        record.escalation_reason = stage.reason
        record.emit(Escalated(stage.reason, f"Escalating: {_REASONS[stage.reason]}."))
        self._gave_code.clear()
        coordinator = asyncio.create_task(self.work(ModelRequirements(urgency, tier="coordinator"), stage.attempts))
        idle_peer = ModelRequirements("batch", "idle_peer")
        running = {coordinator} | {
            asyncio.create_task(self.work(idle_peer, stage.sampler_attempts, greedy_first=False))
            for _ in range(stage.samplers)
        }
        try:
            while running and not record.settled:
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                authors = [task.result() for task in done]
                record.escalated = record.escalated or any(authors) or bool(self._gave_code)
                if coordinator in done and not coordinator.result() and "coordinator" not in self._gave_code:
                    why = without_problems(self.refusals[-1], self.problems)
                    record.note(f"No coordinator could be reached. {why}")
                if coordinator.done() and coordinator.result():
                    break  # a slow sampler must not hold up the answer
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        return None if coordinator.cancelled() else coordinator.result()

    async def work(self, need: ModelRequirements, attempts: int, greedy_first: bool = True) -> Source | None:
        """Spends the attempts, failing over from a model that breaks down or misleads. Returns the last one used."""
        author: Source | None = None
        retries = 0
        while True:
            try:
                delivery = await self._assign(replace(need, avoid=frozenset(self.distrusted)), attempts, greedy_first)
            except NobodyCan as refusal:
                if need.place != "idle_peer":
                    self.refusals.append(refusal)
                return author
            await self._accept(delivery)
            report, last = delivery.report, delivery.report.attempts[-1]
            if self.record.settled:
                return report.source
            if last.outcome == "engine_error" and need.urgency == "batch" and retries < _ENGINE_RETRIES:
                retries += 1  # nobody waits on a batch, and the engine may only be restarting
                await asyncio.sleep(retries * random.uniform(0.5, 1.5))
            elif broke_down(last) or last.outcome in ("too_large", "passed"):  # such a pass has failed its recheck
                self._distrust(delivery, last)
            else:
                author, attempts, greedy_first = report.source, attempts - len(report.attempts), False
                # A peer that cannot run the checks stops after one candidate, so it is asked again.
                if attempts <= 0 or last.outcome != "unchecked":
                    return author

    async def _assign(self, need: ModelRequirements, attempts: int, greedy_first: bool) -> Delivery:
        """Has one model make the attempts: in the loop here if it is this node's, or else in its peer's loop."""
        record, settings = self.record, self.config.solve
        if need.place == "idle_peer" and not self.session.has_spare:
            raise NobodyCan("The coordinator has what is left of the budget.")
        heard: list[Event] = []
        is_local = False

        def emit(event: Event) -> None:
            if isinstance(event, Spent | Attempted):
                heard.append(event)
            record.emit(event)

        steps = attempts if settings.plan == "never" else attempts + 1
        async with self.session.share(steps, settings.max_tokens, emit) as share:
            failed = tuple(attempt for attempt, _ in record.ranked()[:_FAILURES_CARRIED])
            task, budget = self.parsed.task, share.budget
            assignment = Assignment(task, attempts, failed, greedy_first, self.given, self.context, budget)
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
                if self.session.is_stopping:
                    record.salvage(heard, is_local, was_for_coordinator=need.tier == "coordinator")
                raise

    async def _accept(self, delivery: Delivery) -> None:
        record, report = self.record, delivery.report
        record.attempts += report.attempts
        record.plan = report.plan or record.plan
        record.routes.append(delivery.placement.reason)
        offered = [attempt for attempt in report.attempts if attempt.code]
        if offered:
            self._gave_code.add(report.source.tier)
        if delivery.placement.is_local:
            record.checked += [(attempt, report.source) for attempt in report.attempts]
            return
        codes = list(dict.fromkeys(attempt.code for attempt in sorted(offered, key=merit, reverse=True)))
        # Placeholders can make a right answer fail at the peer, so then each one gets its run here.
        try:
            for code in codes if delivery.redacted else codes[:1]:
                await self.check_here(code, report.source)
                if record.settled:
                    return
        except asyncio.CancelledError:
            record.unverified += [(attempt, report.source) for attempt in offered]
            raise

    def _distrust(self, delivery: Delivery, last: Attempt) -> None:
        self.distrusted.add(delivery.placement.worker)
        node = delivery.report.source.node
        if last.outcome == "passed":
            cause = " It saw placeholders where the task has secrets." if delivery.redacted else ""
            self.record.note(f"{node} reported that its answer passed, but it fails here.{cause}")
        elif last.outcome == "too_large":
            self.refusals.append(NothingFits(f"{node}: {last.detail}"))

    async def check_here(self, code: str, author: Source, step: Step = "recheck") -> None:
        started = time.monotonic()
        found = await self.verifier.judge(code)
        seconds, here = round(time.monotonic() - started, 2), self.config.node.name
        attempt = Attempt(here, author.model, step, found.outcome, code, found.detail, seconds, found.checks)
        self.record.attempts.append(attempt)
        self.record.checked.append((attempt, author))
        self.record.emit(Attempted(attempt))

    async def recheck_best_unverified(self) -> None:
        written = [entry for entry in self.record.unverified if entry[0].code]
        self.record.unverified.clear()
        if written and not self.record.settled:
            attempt, author = max(written, key=lambda entry: merit(entry[0]))
            await self.check_here(attempt.code, author)

    def for_part(self, parsed: ParsedTask, verifier: Verifier, record: TaskRecord) -> "Cascade":
        """A cascade for one part of a split task, which draws on the same budget."""
        context = (self.parsed.task.text, *self.parsed.task.tests)
        return Cascade(self.config, self.pool, self.options, self.session, parsed, verifier, record, context=context)

    def explain(self, ended: BudgetName | None) -> None:
        """Notes why the work fell short. Raises MissingError if no model could be asked at all."""
        record, budget = self.record, self.session.budget
        if ended:
            limit = {"steps": budget.steps, "tokens": budget.tokens, "time": f"{budget.seconds:g} s"}[ended]
            outcome = ". This is the best attempt so far." if record.ranked() else " before a whole answer was written."
            record.note(f"The budget of {ended} ({limit}) ran out{outcome}")
        elif all(attempt.outcome in ("engine_error", "too_large") for attempt in record.attempts):
            too_large = [refusal for refusal in self.refusals if isinstance(refusal, NothingFits)]
            if not too_large:
                reasons = [*self.problems, *(attempt.detail for attempt in record.attempts)]
                reasons = reasons or list(map(str, self.refusals[-1:]))
                raise MissingError(f"No model could take the task. {' '.join(dict.fromkeys(reasons))}")
            record.note(f"The task is too long. {too_large[-1]} Shorten it, or raise a model's `context`.")
        for problem in self.problems:
            record.note(problem)
