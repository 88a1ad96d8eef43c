"""A coordinator's division of a task into functions that can be written apart."""

import json
import keyword
import re
from contextlib import aclosing
from dataclasses import dataclass

from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.events import Spent, Writing
from edgecoder.core.task import Task
from edgecoder.models.pool import ModelPool, ModelRequirements, Placement
from edgecoder.models.reply import ModelReply
from edgecoder.models.session import ModelSession
from edgecoder.solve import prompts
from edgecoder.solve.outline import outline
from edgecoder.solve.parsed_task import ParsedTask, parse_task
from edgecoder.solve.record import TaskRecord

_MOST_PARTS = 6
_MOST_TESTS_TRIED = 100
_NAME = {"type": "string", "pattern": "^[A-Za-z_][A-Za-z0-9_]{0,40}$"}
_PART = {
    "type": "object",
    "properties": {
        "name": _NAME,
        "parameters": {"type": "array", "items": _NAME, "maxItems": 6},
        "description": {"type": "string", "maxLength": 400},
    },
    "required": ["name", "parameters", "description"],
    "additionalProperties": False,
}
SCHEMA = {
    "type": "object",
    "properties": {"parts": {"type": "array", "items": _PART, "minItems": 1, "maxItems": _MOST_PARTS}},
    "required": ["parts"],
    "additionalProperties": False,
}


class UselessSplit(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Part:
    name: str
    parameters: list[str]
    description: str

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.parameters)}): {self.description}"


async def ask_for_parts(
    pool: ModelPool, need: ModelRequirements, parsed: ParsedTask, record: TaskRecord, session: ModelSession
) -> list[Part]:
    """Raises UselessSplit, or what `ModelPool.stream` raises."""
    reply = ModelReply()
    async with (
        session.grant(1, prompts.SPLIT_TOKENS) as grant,
        aclosing(pool.stream([need], prompts.split_request(parsed, SCHEMA, grant.tokens))) as events,
    ):
        async for event in events:
            if isinstance(event, Placement):
                source = event.source
                session.charge(grant, Writing(source.node, source.model, 0))
                record.routes.append(event.reason)
            else:
                reply.take(event)
        spent = Spent(source, reply.tokens)
        record.tokens[source.tier] += spent.tokens
        session.charge(grant, spent)
        record.emit(spent)
    try:
        listed = codec.load(list[Part], json.loads(reply.text)["parts"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UselessSplit("the coordinator's reply was not a list of parts") from None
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


def task_for(part: Part, whole: ParsedTask) -> ParsedTask:
    """The part's own task, with those of the user's tests that need nothing else."""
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
