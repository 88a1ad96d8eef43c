"""From a Task to a Result, for the node's own user and for its peers."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgecoder.core.config import Config
from edgecoder.core.errors import EdgeCoderError, MissingError
from edgecoder.core.events import Attempted, Emit, Event, Notice, Spent
from edgecoder.core.task import Attempt, Options, Result, Source, Task
from edgecoder.models.pool import Assignment, Generate, ModelPool, ModelRequirements, NothingFits, Report, Urgency
from edgecoder.models.session import ModelSession
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solve.attempts import AttemptLoop
from edgecoder.solve.cascade import Cascade
from edgecoder.solve.mend import joined
from edgecoder.solve.parsed_task import ParsedTask, parse_task
from edgecoder.solve.record import TaskRecord
from edgecoder.solve.split import Part, UselessSplit, ask_for_parts, task_for
from edgecoder.solve.verifier import Verifier, open_verifier


async def work_for_peer(
    config: Config, sandboxes: Sandboxes, assignment: Assignment, generate: Generate, source: Source, emit: Emit
) -> Report:
    """It has no crew, so a peer's task can never be passed on, let alone in a circle."""
    parsed = await asyncio.to_thread(parse_task, assignment.task)
    judge = await open_verifier(parsed, sandboxes, None, emit)
    return await AttemptLoop(config, parsed, judge, assignment, generate, source, emit).run()


@dataclass(frozen=True)
class SolveOrder:
    id: str
    task: Task
    options: Options
    urgency: Urgency = "solve"
    is_attended: bool = True
    past: Sequence[Event] = ()  # of a job that resumes


@dataclass(frozen=True)
class Solver:
    config: Config
    sandboxes: Sandboxes
    pool: ModelPool

    async def solve(self, order: SolveOrder, emit: Emit) -> Result:
        """A batch has prepared the crew once, for all its tasks."""
        task, options, urgency = order.task, order.options, order.urgency
        parsed = await asyncio.to_thread(parse_task, task)
        judge = await open_verifier(parsed, self.sandboxes, options.python, emit)
        record = TaskRecord.after(order.past, emit)
        for note in parsed.notes:
            record.note(note)
        problems = [] if urgency == "batch" else await self.pool.prepare(options.model, emit)
        if judge.skipped:
            record.note(f"{judge.skipped} of the tests are marked to be skipped or to fail, and are not counted.")
        spent = [event for event in order.past if isinstance(event, Spent)]
        seconds = sum(attempt.seconds for attempt in record.attempts)
        session = ModelSession(self.config.jobs.budget(options.budget), spent, seconds, order.is_attended)
        cascade = Cascade(self.config, self.pool, parsed, judge, options, record, emit, session, problems=problems)
        await cascade.recheck_the_best_unjudged()
        async with session.running():
            if options.split and not record.settled:
                await self._solve_in_parts(cascade, urgency)
            if not record.settled:
                spread = options.escalate and (urgency == "batch" or options.model is not None)
                await cascade.climb(ModelRequirements(urgency, "anywhere" if spread else "here", model=options.model))
        if session.ended:
            await cascade.recheck_the_best_unjudged()
        ended = None if record.settled else session.ended or session.used_up
        if ended:
            outcome = ". This is the best attempt so far." if record.ranked() else " before a whole answer was written."
            record.note(f"The budget of {session.allowed(ended)} ran out{outcome}")
        elif all(attempt.outcome in ("engine_error", "too_large") for attempt in record.attempts):
            self._explain_silence(cascade)
        for problem in problems:
            record.note(problem)
        return record.result(order.id, task.language, judge, ended)

    def _explain_silence(self, cascade: Cascade) -> None:
        if too_large := [refusal for refusal in cascade.refusals if isinstance(refusal, NothingFits)]:
            cascade.record.note(f"The task is too long. {too_large[-1]} Shorten it, or raise a model's `context`.")
            return
        reasons = [*cascade.problems, *(attempt.detail for attempt in cascade.record.attempts)]
        reasons = reasons or list(map(str, cascade.refusals[-1:]))
        raise MissingError(f"No model could take the task. {' '.join(dict.fromkeys(reasons))}")

    async def _solve_in_parts(self, whole: Cascade, urgency: Urgency) -> None:
        record = whole.record
        need = ModelRequirements(urgency, "anywhere" if whole.options.escalate else "here", tier="coordinator")
        try:
            parts = await ask_for_parts(self.pool, need, whole.parsed, record, whole.session)
            record.plan = "\n".join(map(str, parts))
            whole.emit(Notice(f"Split into {len(parts)} parts: {', '.join(part.name for part in parts)}."))
            async with asyncio.TaskGroup() as group:
                solving = [group.create_task(self._solve_part(part, whole, need)) for part in parts]
            written = [task.result() for task in solving]
            code = joined([attempt.code for attempt, _ in written], whole.parsed.task.language)
            if whole.parsed.targets and set(whole.parsed.targets) <= {part.name for part in parts}:
                await self._check_assembled(code, written[-1][1], whole.judge, record)
            else:
                await replace(whole, given=code).work(need, whole.options.attempts or self.config.solve.attempts)
            if not record.settled:
                raise UselessSplit("the assembled parts do not pass")
        except* (UselessSplit, EdgeCoderError) as group_error:
            cause = str(group_error.exceptions[0]).rstrip(".")
            record.note(f"The split was of no use ({cause}), so the task is solved whole.")

    async def _solve_part(self, part: Part, whole: Cascade, need: ModelRequirements) -> tuple[Attempt, Source]:
        def emit(event: Event) -> None:
            if isinstance(event, Attempted):
                event = Attempted(replace(event.attempt, part=part.name))
            whole.emit(event)

        parsed: ParsedTask = replace(task_for(part, whole.parsed), targets=(part.name,))
        judge = await open_verifier(parsed, self.sandboxes, whole.options.python, emit)
        record = TaskRecord(emit, tokens=whole.record.tokens, routes=whole.record.routes)
        try:
            context = (whole.parsed.task.text, *whole.parsed.task.tests)
            cascade = Cascade(
                self.config, self.pool, parsed, judge, whole.options, record, emit, whole.session, context=context
            )
            await cascade.climb(ModelRequirements("batch", need.place, model=whole.options.model))
        finally:
            whole.record.attempts += [replace(attempt, part=part.name) for attempt in record.attempts]
        if not record.settled:
            raise UselessSplit(f"no model could write {part.name}")
        return record.ranked()[0]

    async def _check_assembled(self, code: str, source: Source, judge: Verifier, record: TaskRecord) -> None:
        judged = await judge.judge(code)
        here = self.config.node.name
        attempt = Attempt(here, source.model, "assemble", judged.outcome, code, judged.detail, checks=judged.checks)
        record.attempts.append(attempt)
        record.judged.append((attempt, source))
        record.emit(Attempted(attempt))
