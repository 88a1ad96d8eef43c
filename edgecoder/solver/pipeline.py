"""From a Task to a Result, for the node's own user and for its peers."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgecoder.config import Config
from edgecoder.errors import EdgeCoderError, MissingError
from edgecoder.events import Attempted, Emit, Event, Notice, Spent
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.brief import Brief, read_brief
from edgecoder.solver.crew import Assignment, Crew, Generate, Need, NothingFits, Report, Urgency
from edgecoder.solver.judge import Judge, open_judge
from edgecoder.solver.ladder import Ladder
from edgecoder.solver.loop import Loop
from edgecoder.solver.mend import joined
from edgecoder.solver.meter import Meter
from edgecoder.solver.record import Record
from edgecoder.solver.split import Part, UselessSplit, ask_for_parts, brief_for
from edgecoder.task import Attempt, Options, Result, Source, Task


async def work_for_peer(
    config: Config, sandboxes: Sandboxes, assignment: Assignment, generate: Generate, source: Source, emit: Emit
) -> Report:
    """It has no crew, so a peer's task can never be passed on, let alone in a circle."""
    brief = await asyncio.to_thread(read_brief, assignment.task)
    judge = await open_judge(brief, sandboxes, None, emit)
    return await Loop(config, brief, judge, assignment, generate, source, emit).run()


@dataclass(frozen=True)
class Order:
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
    crew: Crew

    async def solve(self, order: Order, emit: Emit) -> Result:
        """A batch has prepared the crew once, for all its tasks."""
        task, options, urgency = order.task, order.options, order.urgency
        brief = await asyncio.to_thread(read_brief, task)
        judge = await open_judge(brief, self.sandboxes, options.python, emit)
        record = Record.after(order.past, emit)
        for note in brief.notes:
            record.note(note)
        problems = [] if urgency == "batch" else await self.crew.prepare(options.model, emit)
        if judge.skipped:
            record.note(f"{judge.skipped} of the tests are marked to be skipped or to fail, and are not counted.")
        spent = [event for event in order.past if isinstance(event, Spent)]
        seconds = sum(attempt.seconds for attempt in record.attempts)
        meter = Meter(self.config.jobs.budget(options.budget), spent, seconds, order.is_attended)
        ladder = Ladder(self.config, self.crew, brief, judge, options, record, emit, meter, problems=problems)
        await ladder.recheck_the_best_unjudged()
        async with meter.running():
            if options.split and not record.settled:
                await self._solve_in_parts(ladder, urgency)
            if not record.settled:
                spread = options.escalate and (urgency == "batch" or options.model is not None)
                await ladder.climb(Need(urgency, "anywhere" if spread else "here", model=options.model))
        if meter.ended:
            await ladder.recheck_the_best_unjudged()
        ended = None if record.settled else meter.ended or meter.used_up
        if ended:
            outcome = ". This is the best attempt so far." if record.ranked() else " before a whole answer was written."
            record.note(f"The budget of {meter.allowed(ended)} ran out{outcome}")
        elif all(attempt.outcome in ("engine_error", "too_large") for attempt in record.attempts):
            self._explain_silence(ladder)
        for problem in problems:
            record.note(problem)
        return record.result(order.id, task.language, judge, ended)

    def _explain_silence(self, ladder: Ladder) -> None:
        if too_large := [refusal for refusal in ladder.refusals if isinstance(refusal, NothingFits)]:
            ladder.record.note(f"The task is too long. {too_large[-1]} Shorten it, or raise a model's `context`.")
            return
        reasons = [*ladder.problems, *(attempt.detail for attempt in ladder.record.attempts)]
        reasons = reasons or list(map(str, ladder.refusals[-1:]))
        raise MissingError(f"No model could take the task. {' '.join(dict.fromkeys(reasons))}")

    async def _solve_in_parts(self, whole: Ladder, urgency: Urgency) -> None:
        record = whole.record
        need = Need(urgency, "anywhere" if whole.options.escalate else "here", tier="coordinator")
        try:
            parts = await ask_for_parts(self.crew, need, whole.brief, record, whole.meter)
            record.plan = "\n".join(map(str, parts))
            whole.emit(Notice(f"Split into {len(parts)} parts: {', '.join(part.name for part in parts)}."))
            async with asyncio.TaskGroup() as group:
                solving = [group.create_task(self._solve_part(part, whole, need)) for part in parts]
            written = [task.result() for task in solving]
            code = joined([attempt.code for attempt, _ in written], whole.brief.task.language)
            if whole.brief.targets and set(whole.brief.targets) <= {part.name for part in parts}:
                await self._check_assembled(code, written[-1][1], whole.judge, record)
            else:
                await replace(whole, given=code).work(need, whole.options.attempts or self.config.solve.attempts)
            if not record.settled:
                raise UselessSplit("the assembled parts do not pass")
        except* (UselessSplit, EdgeCoderError) as group_error:
            cause = str(group_error.exceptions[0]).rstrip(".")
            record.note(f"The split was of no use ({cause}), so the task is solved whole.")

    async def _solve_part(self, part: Part, whole: Ladder, need: Need) -> tuple[Attempt, Source]:
        def emit(event: Event) -> None:
            if isinstance(event, Attempted):
                event = Attempted(replace(event.attempt, part=part.name))
            whole.emit(event)

        brief: Brief = replace(brief_for(part, whole.brief), targets=(part.name,))
        judge = await open_judge(brief, self.sandboxes, whole.options.python, emit)
        record = Record(emit, tokens=whole.record.tokens, routes=whole.record.routes)
        try:
            context = (whole.brief.task.text, *whole.brief.task.tests)
            ladder = Ladder(
                self.config, self.crew, brief, judge, whole.options, record, emit, whole.meter, context=context
            )
            await ladder.climb(Need("batch", need.place, model=whole.options.model))
        finally:
            whole.record.attempts += [replace(attempt, part=part.name) for attempt in record.attempts]
        if not record.settled:
            raise UselessSplit(f"no model could write {part.name}")
        return record.ranked()[0]

    async def _check_assembled(self, code: str, source: Source, judge: Judge, record: Record) -> None:
        judged = await judge.judge(code)
        here = self.config.node.name
        attempt = Attempt(here, source.model, "assemble", judged.outcome, code, judged.detail, checks=judged.checks)
        record.attempts.append(attempt)
        record.judged.append((attempt, source))
        record.emit(Attempted(attempt))
