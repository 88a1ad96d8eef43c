"""From a Task to a Result. The path to a model is this file, `delegation.py`, `attempts.py` and `models/session.py`.

The cascade carries out the stages that `escalation.next_stage` chooses.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgecoder.core.config import Config
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit, Escalated, Event, UnreadExample
from edgecoder.core.task import BudgetName, EscalationReason, Options, Result, Source, Task
from edgecoder.models.pool import ModelPool, ModelRequirements, NothingFits, Urgency, without_problems
from edgecoder.models.session import ModelSession
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.comparison import Comparer
from edgecoder.solver.delegation import Delegator
from edgecoder.solver.escalation import CascadeOptions, Stage, StageResult, Turn, next_stage, options_for_task
from edgecoder.solver.parsed_task import ParsedTask, parse_task
from edgecoder.solver.record import TaskRecord
from edgecoder.solver.split import solve_in_parts
from edgecoder.solver.track_record import track_record
from edgecoder.solver.verifier import Verifier, open_verifier
from edgecoder.solver.vote import count_votes

_ANNOUNCEMENTS: dict[EscalationReason, str] = {
    "attempts_exhausted": "Escalating: no attempt passed.",
    "outside_subset": "Escalating: the gate refused every attempt.",
    "timeout": "Escalating: every attempt ran out of time.",
    "too_large": "Escalating: the task does not fit the first model's window.",
    "no_local_model": "Escalating: there is no working model here.",
    "second_opinion": "Asking a coordinator for a second opinion.",
    "edge_skipped": "Starting with a coordinator: lately, this node's own model has cost more time than it saved.",
}


@dataclass(frozen=True)
class SolveOrder:
    id: str
    task: Task
    options: Options
    urgency: Urgency = "solve"
    is_attended: bool = True  # a person is waiting, so time spent in a queue counts against the budget
    past: Sequence[Event] = ()  # the events of a job that resumes
    latest: Sequence[Result] = ()  # of this node's other tasks


@dataclass(frozen=True)
class Solver:
    config: Config
    sandboxes: Sandboxes
    pool: ModelPool

    async def solve(self, order: SolveOrder, emit: Emit) -> Result:
        options = replace(order.options, effort=order.options.effort or self.config.solve.effort)
        urgency, earlier = order.urgency, options.follows
        parsed = await asyncio.to_thread(parse_task, order.task)
        verifier = await open_verifier(parsed, self.sandboxes, options.python, emit)
        record = TaskRecord.after(order.past, emit)
        for note in parsed.notes:
            record.note(note, UnreadExample)
        # A batch has prepared the models once, for all its tasks.
        problems = [] if urgency == "batch" else await self.pool.prepare(options.model, emit)
        session = ModelSession(self.config.jobs.budget(options.budget), emit, order.past, order.is_attended)
        draft = earlier.draft if earlier else ""
        delegator = Delegator(self.config, self.pool, session, parsed, verifier, record, draft=draft)
        cascade = Cascade(delegator, options, Comparer(parsed, verifier), problems, order.latest)

        for answer in earlier.answers if earlier else ():
            await delegator.check_here(answer.code, answer.source)
        await delegator.recheck_unverified()
        if not record.settled:
            async with session.running():
                if options.split:
                    await solve_in_parts(cascade, self.sandboxes, urgency)
                if not record.settled:
                    is_spread = options.escalate and (urgency == "batch" or options.model is not None)
                    first = ModelRequirements(urgency, "anywhere" if is_spread else "here", model=options.model)
                    await cascade.run(first)
        if session.ended:
            await delegator.recheck_unverified()
        if draft and not (earlier and earlier.answers):
            await delegator.recheck_unchanged_draft()
        await cascade.compare(is_last=True)

        ended = None if record.settled else session.ended or session.used_up
        cascade.explain(ended)
        for note in verifier.notes:
            record.note(note)
        result = record.result(order.id, order.task.language, verifier, session.usage, ended)
        return replace(result, follows=earlier.id if earlier else None)


@dataclass
class Cascade:
    delegator: Delegator
    options: Options
    comparer: Comparer
    problems: Sequence[str] = ()  # what is wrong with this node's models
    latest: Sequence[Result] = ()

    async def run(self, first: ModelRequirements) -> None:
        record, policy = self.delegator.record, await self._policy(first)
        history: list[StageResult] = []
        while stage := next_stage(history, policy):
            # The record may hold attempts from a split that was of no use, or from before a crash.
            earlier, checked_earlier = len(record.attempts), len(record.checked)
            if stage.asks_coordinator:
                author = await self._escalate(stage, first)
            else:
                need = replace(first, place="anywhere") if stage.asks_peers else first
                author = await self.delegator.work(need, stage.turn)
            await self.compare()
            made = [attempt for attempt in record.attempts[earlier:] if attempt.step != "recheck"]
            alongside = sum(not author or attempt.model != author.model for attempt in made) if stage.alongside else 0
            result = StageResult(
                stage,
                answered_by=author.tier if author else None,
                is_unavailable=author is None,
                is_too_large=any(isinstance(refusal, NothingFits) for refusal in self.delegator.refusals),
                is_settled=record.settled,
                attempts=len(made) - alongside,
                attempts_alongside=alongside,
                outcomes=tuple(attempt.outcome for attempt, _ in record.checked[checked_earlier:]),
                vote=record.vote,
            )
            history.append(result)

    async def compare(self, is_last: bool = False) -> None:
        record = self.delegator.record
        if len(record.answers) < 2 and (is_last or self.options.effort == "quick"):
            record.vote = count_votes(record.answers)  # it takes no run to say that an answer is alone
        else:
            record.vote = await self.comparer.vote(record.answers)

    async def _policy(self, first: ModelRequirements) -> CascadeOptions:
        config, pool = self.delegator.config, self.delegator.pool
        needs_to_know = self.options.effort == "thorough" or (self.latest and first.place == "here")
        edge = await pool.offers(replace(first, tier="edge")) if needs_to_know and self.options.escalate else []
        past = track_record(self.latest, config.node.name, edge[0].name) if edge else None
        return options_for_task(config, self.options, first, has_edge=bool(edge), past=past)

    async def _escalate(self, stage: Stage, first: ModelRequirements) -> Source | None:
        """A coordinator works, and the first model and idle peers may work beside it."""
        delegator, record = self.delegator, self.delegator.record
        need = ModelRequirements(first.urgency, tier="coordinator")
        if stage.is_optional and (delegator.session.used_up or not await delegator.pool.offers(need)):
            return None
        if stage.reason:
            record.escalation_reason = stage.reason
            record.emit(Escalated(stage.reason, _ANNOUNCEMENTS[stage.reason]))
        delegator.gave_code.clear()
        coordinator = asyncio.create_task(delegator.work(need, stage.turn))
        edge = replace(first, tier="edge")
        beside = {asyncio.create_task(delegator.work(edge, stage.alongside))} if stage.alongside else set()
        idle_peer, sampling = ModelRequirements("batch", "idle_peer"), Turn(stage.sampler_attempts, greedy_first=False)
        samplers = {asyncio.create_task(delegator.work(idle_peer, sampling)) for _ in range(stage.samplers)}
        running = {coordinator} | beside | samplers
        patience, delegator.heard_at = delegator.config.solve.generation_timeout, time.monotonic()
        try:
            while running and not (stage.first_pass_wins and record.settled):
                # A busy peer's queue can take half an hour, which is too long to keep back an answer that has passed.
                is_limited = record.answers and first.urgency != "batch"
                left = delegator.heard_at + patience - time.monotonic() if is_limited else None
                if left is not None and left <= 0:
                    record.note(f"No second opinion came in {patience:g} s (generation_timeout under [solve]).")
                    break
                done, running = await asyncio.wait(running, timeout=left, return_when=asyncio.FIRST_COMPLETED)
                authors = {task: task.result() for task in done}
                gave_code = delegator.gave_code - {"edge"} if stage.alongside else delegator.gave_code
                record.escalated |= any(authors.get(task) for task in (coordinator, *samplers)) or bool(gave_code)
                if coordinator in done and not coordinator.result() and "coordinator" not in delegator.gave_code:
                    why = without_problems(delegator.refusals[-1], self.problems)
                    record.note(f"No coordinator could be reached. {why}")
                waits = bool(running & beside) and (stage.awaits_alongside or not record.settled)
                if coordinator.done() and (coordinator.result() or record.settled) and not waits:
                    break  # a slow sampler must not hold up the answer
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        return None if coordinator.cancelled() else coordinator.result()

    def for_part(self, parsed: ParsedTask, verifier: Verifier, record: TaskRecord) -> "Cascade":
        """A cascade for one part of a split task, which draws on the same budget."""
        whole = self.delegator
        context = (whole.parsed.task.text, *whole.parsed.task.tests)
        delegator = Delegator(whole.config, whole.pool, whole.session, parsed, verifier, record, context=context)
        return Cascade(delegator, replace(self.options, effort="quick"), Comparer(parsed, verifier))

    def explain(self, ended: BudgetName | None) -> None:
        """Notes why the work fell short. Raises MissingError if no model could be asked at all."""
        record, budget = self.delegator.record, self.delegator.session.budget
        if ended:
            limit = {"steps": budget.steps, "tokens": budget.tokens, "time": f"{budget.seconds:g} s"}[ended]
            outcome = ". This is the best attempt so far." if record.ranked() else " before a whole answer was written."
            record.note(f"The budget of {ended} ({limit}) ran out{outcome}")
        elif all(attempt.outcome in ("engine_error", "too_large") for attempt in record.attempts):
            too_large = [refusal for refusal in self.delegator.refusals if isinstance(refusal, NothingFits)]
            if not too_large:
                reasons = [*self.problems, *(attempt.detail for attempt in record.attempts)]
                reasons = reasons or list(map(str, self.delegator.refusals[-1:]))
                raise MissingError(f"No model could take the task. {' '.join(dict.fromkeys(reasons))}")
            record.note(f"The task is too long. {too_large[-1]} Shorten it, or raise a model's `context`.")
        for problem in self.problems:
            record.note(problem)
