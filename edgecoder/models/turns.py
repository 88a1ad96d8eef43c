"""Rewrites a conversation so that a family's chat template accepts it and drops none of it.

A message stays where it is, and earlier ones never change as later ones are added, so the engine's prompt cache holds.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from edgecoder.core.chat import Message, Tool, ToolCall
from edgecoder.core.config import Family

_ACKNOWLEDGED = Message("assistant", "Noted.")


def fit_turns(messages: Sequence[Message], family: Family) -> tuple[Message, ...]:
    fitted = list(messages)
    if family.system != "anywhere":
        fitted = _with_one_system_message(fitted, keeps_role=family.system == "first")
    if not family.shows_calls:
        fitted = list(map(_with_calls_as_text, fitted))
    if not family.shows_text_with_calls:
        fitted = [part for message in fitted for part in _with_text_apart(message)]
    if family.one_call_a_turn:
        fitted = list(_with_single_calls(fitted))
    if family.thought_or_text:
        fitted = [_with_text_as_thought(m) if m.calls and m.thought and m.content else m for m in fitted]
    if family.call_id_length:
        fitted = [_with_short_ids(message, family.call_id_length) for message in fitted]
    return tuple(_alternating(fitted) if family.alternates else fitted)


def fit_tools(tools: tuple[Tool, ...], family: Family) -> tuple[Tool, ...]:
    if not family.arrays_need_items:
        return tools
    return tuple(replace(tool, parameters=_with_items(tool.parameters)) for tool in tools)


def _with_items(shape: Any) -> Any:
    """An empty `items` allows anything, so the schema means what it did."""
    if isinstance(shape, list):
        return list(map(_with_items, shape))
    if not isinstance(shape, dict):
        return shape
    inner = {key: _with_items(value) for key, value in shape.items()}
    return {"items": {}} | inner if shape.get("type") == "array" else inner


def _with_one_system_message(messages: list[Message], keeps_role: bool) -> list[Message]:
    leading = list(takewhile(lambda message: message.role == "system", messages))
    rest = messages[len(leading) :]
    # Some templates also refuse a conversation in which the user has not spoken.
    is_system = keeps_role and any(message.role in ("user", "system") for message in rest)
    text = "\n\n".join(message.content for message in leading)
    fitted = [Message("system" if is_system else "user", text)] if leading else []
    waiting: list[Message] = []  # nothing may come between a call and its result
    for message in rest:
        if message.role == "system":
            waiting.append(replace(message, role="user", content=f"<system>\n{message.content}\n</system>"))
        elif message.role == "tool":
            fitted.append(message)
        else:
            fitted += [*waiting, message]
            waiting = []
    return fitted + waiting


def _with_calls_as_text(message: Message) -> Message:
    if message.role == "tool":
        text = f"<tool_response>\n{message.content}\n</tool_response>"
        return replace(message, role="user", content=text, call_id="")
    if not message.calls:
        return message
    calls = (json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False) for call in message.calls)
    parts = [message.content, *(f"<tool_call>\n{call}\n</tool_call>" for call in calls)]
    return replace(message, content="\n".join(filter(None, parts)), calls=())


def _with_text_apart(message: Message) -> list[Message]:
    if not (message.calls and message.content):
        return [message]
    return [replace(message, calls=()), Message("assistant", "", calls=message.calls)]


def _with_single_calls(messages: list[Message]) -> Iterator[Message]:
    """Give each of a turn's calls a turn of its own, just before its result."""
    turn, unanswered = Message("assistant", ""), list[ToolCall]()
    for message in messages:
        if message.role == "tool" and unanswered:
            call = next((call for call in unanswered if call.id == message.call_id), unanswered[0])
            unanswered.remove(call)
            yield replace(turn, calls=(call,))
            turn = Message("assistant", "")
        elif unanswered:
            yield from (replace(turn, calls=(call,)) for call in unanswered)
            unanswered = []
        if len(message.calls) > 1:
            turn, unanswered = message, list(message.calls)
        else:
            yield message
    yield from (replace(turn, calls=(call,)) for call in unanswered)


def _with_text_as_thought(message: Message) -> Message:
    return replace(message, content="", thought=f"{message.thought}\n\n{message.content}")


def _with_short_ids(message: Message, length: int) -> Message:
    def short(id: str) -> str:
        return id and hashlib.sha256(id.encode(errors="replace")).hexdigest()[:length]

    calls = tuple(replace(call, id=short(call.id)) for call in message.calls)
    return replace(message, calls=calls, call_id=short(message.call_id))


def _alternating(messages: list[Message]) -> Iterator[Message]:
    """Join neighbours of one role. The user speaks first, and again only once the assistant has answered in words."""
    runs: list[list[Message]] = []
    for message in messages:
        last = runs[-1][-1] if runs else Message("system", "")
        if message.role == "assistant" and not (message.content or message.calls):
            continue
        if message.role == last.role != "tool" and runs:
            runs[-1].append(message)
            continue
        if message.role == "assistant" and last.role == "system":
            runs.append([Message("user", "Begin.")])
        elif message.role == "user" and (last.role == "tool" or last.calls):
            runs.append([_ACKNOWLEDGED])
        runs.append([message])
    for run in runs:
        yield replace(
            run[0],
            content="\n\n".join(message.content for message in run if message.content),
            images=tuple(image for message in run for image in message.images),
            calls=tuple(call for message in run for call in message.calls),
        )
