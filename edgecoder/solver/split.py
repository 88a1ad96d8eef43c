"""`--split`: a coordinator divides a task into functions that can be written apart, and then assembled."""

import asyncio
import keyword
import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from edgecoder.core import codec
from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.core.events import Attempted, Event, Notice
from edgecoder.core.roles import acting_as, emit_as
from edgecoder.core.task import Attempt, Source, Task
from edgecoder.models.pool import ModelRequirements, Urgency
from edgecoder.models.structured import ReplySchema, constrained, json_in
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver import prompts
from edgecoder.solver.escalation import Turn
from edgecoder.solver.mend import joined
from edgecoder.solver.outline import outline
from edgecoder.solver.parsed_task import ParsedTask, parse_task
from edgecoder.solver.record import TaskRecord
from edgecoder.solver.verifier import open_verifier

if TYPE_CHECKING:
    from edgecoder.solver.cascade import Cascade

_MOST_PARTS = 6
_MOST_TESTS_TRIED = 100
_Name = Annotated[str, constrained(pattern="^[A-Za-z_][A-Za-z0-9_]{0,40}$")]


class Part(ReplySchema):
    name: _Name
    parameters: Annotated[list[_Name], constrained(maxItems=6)]
    description: Annotated[str, constrained(maxLength=400)]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.parameters)}): {self.description}"


class Split(ReplySchema):
    parts: Annotated[list[Part], constrained(minItems=1, maxItems=_MOST_PARTS)]


class UselessSplit(Exception):
    """The message says why."""


async def solve_in_parts(whole: "Cascade", sandboxes: Sandboxes, urgency: Urgency) -> None:
    """If the split does not settle the task, the record gets a note that says why."""
    record, parsed = whole.delegator.record, whole.delegator.parsed
    need = ModelRequirements(urgency, "anywhere" if whole.options.escalate else "here", tier="coordinator")
    try:
        parts = _independent(await _ask_for_parts(whole, need), parsed)
        record.plan = "\n".join(map(str, parts))
        emit_as("planner", record.emit)(
            Notice(f"Split into {len(parts)} parts: {', '.join(part.name for part in parts)}.")
        )
        for_a_part = ModelRequirements("batch", need.place, model=whole.options.model)
        async with asyncio.TaskGroup() as group:
            solving = [group.create_task(_solve_part(part, whole, sandboxes, for_a_part)) for part in parts]
        written = [task.result() for task in solving]
        code = await asyncio.to_thread(joined, [attempt.code for attempt, _ in written], parsed.task.language)
        if parsed.targets and set(parsed.targets) <= {part.name for part in parts}:
            await whole.delegator.check_here(code, written[-1][1], "assemble")
        else:
            attempts = whole.options.attempts or whole.delegator.config.solve.attempts
            await replace(whole.delegator, given=code).work(need, Turn(attempts))
        if not record.settled:
            raise UselessSplit("the assembled parts do not pass")
    except* (UselessSplit, EdgeCoderError) as group_error:
        cause = str(group_error.exceptions[0]).rstrip(".")
        record.note(f"The split was of no use ({cause}), so the task is solved whole.")


async def _ask_for_parts(whole: "Cascade", need: ModelRequirements) -> list[Part]:
    request = prompts.split_request(whole.delegator.parsed, Split.model_json_schema(), prompts.SPLIT_TOKENS)
    generate, routes = partial(whole.delegator.pool.stream, [need]), whole.delegator.record.routes
    async with whole.delegator.session.share(1, prompts.SPLIT_TOKENS, whole.delegator.record.emit) as share:
        with acting_as("planner"):
            reply = await share.ask(generate, request, on_placed=lambda placement: routes.append(placement.reason))
    try:
        return codec.load(Split, json_in(reply.text)).parts
    except (ValueError, RecursionError):
        fault = "reached its limit of tokens" if reply.was_cut else "was not a list of parts"
        raise UselessSplit(f"the coordinator's reply {fault}") from None


def _independent(listed: list[Part], parsed: ParsedTask) -> list[Part]:
    parts = list({part.name: part for part in listed}.values())
    if not all(re.fullmatch(r"[A-Za-z_]\w*", part.name) and not keyword.iskeyword(part.name) for part in parts):
        raise UselessSplit("a part has no usable name")
    # A part that calls another is not independent. If the task asks for it, it is written last.
    names = {part.name for part in parts}
    if len(parsed.targets) == 1:
        parts = [part for part in parts if part.name not in parsed.targets]
    parts = [part for part in parts if not names & set(re.findall(r"(\w+)\(", part.description)) - {part.name}]
    if not 2 <= len(parts) <= _MOST_PARTS:
        raise UselessSplit(f"it has {len(parts)} independent parts, and 2 to {_MOST_PARTS} are needed")
    return parts


async def _solve_part(
    part: Part, whole: "Cascade", sandboxes: Sandboxes, need: ModelRequirements
) -> tuple[Attempt, Source]:
    def emit(event: Event) -> None:
        if isinstance(event, Attempted):
            event = replace(event, attempt=replace(event.attempt, part=part.name))
        whole.delegator.record.emit(event)

    parsed = replace(await asyncio.to_thread(_task_for, part, whole.delegator.parsed), targets=(part.name,))
    verifier = await open_verifier(parsed, sandboxes, whole.options.python, emit)
    record = TaskRecord(emit, routes=whole.delegator.record.routes)
    try:
        await whole.for_part(parsed, verifier, record).run(need)
    finally:
        whole.delegator.record.attempts += [replace(attempt, part=part.name) for attempt in record.attempts]
    if not record.settled:
        raise UselessSplit(f"no model could write {part.name}")
    return record.ranked()[0]


def _task_for(part: Part, whole: ParsedTask) -> ParsedTask:
    """A part's task has those of the user's tests that need no other function."""
    task = whole.task
    text = f"Write the function {part}"
    tests: list[str] = []
    if part.name in whole.targets:
        statements = [p.text for test in task.tests if not test[:1].isspace() for p in outline(test, task.language)]
        mentioning = [statement for statement in statements if part.name in statement][:_MOST_TESTS_TRIED]
        tests = [
            statement for statement in mentioning if _needs_only(part.name, Task(text, task.language, [statement]))
        ]
    return parse_task(Task(text, task.language, tests))


def _needs_only(name: str, task: Task) -> bool:
    try:
        return parse_task(task).targets == (name,)
    except InputError:
        return False
