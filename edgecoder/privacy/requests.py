"""Redacts every text in a chat, in the order of the prompt, so that a longer chat keeps its placeholders."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from edgecoder.core.chat import ChatRequest, Message, Tool, ToolCall
from edgecoder.privacy.answers import answered_secrets
from edgecoder.privacy.redactor import Redactor

_LONGEST_SETTING = 4000
# A rewrite takes a text, and whether a model wrote it.
Rewrite = Callable[[str, bool], str]


def with_strings(value: Any, change: Callable[[str], str], change_key: Callable[[str], str] | None = None) -> Any:
    if isinstance(value, dict):
        return {(change_key or change)(key): with_strings(item, change, change_key) for key, item in value.items()}
    if isinstance(value, list):
        return [with_strings(item, change, change_key) for item in value]
    return change(value) if isinstance(value, str) else value


def redact_chat(chat: ChatRequest, redactor: Redactor) -> ChatRequest:
    texts: list[str] = []
    replies: set[int] = set()

    def collect(text: str, is_reply: bool) -> str:
        if text:
            if is_reply:
                replies.add(len(texts))
            texts.append(text)
        return text

    _changed(chat, collect)
    # A file may be read in pieces, by a tool or into the user's messages.
    contents = {id(message.content) for message in chat.messages if message.role in ("tool", "user")}
    pieces = [index for index, text in enumerate(texts) if id(text) in contents and index not in replies]
    redacted = redactor.redact([*texts, *chat.context, *answered_secrets(chat.messages)], replies, pieces)
    if redacted[: len(texts)] == texts:
        return replace(chat, context=())
    safe = iter(redacted)
    return _changed(replace(chat, context=()), lambda text, _: text and next(safe))


def _changed(chat: ChatRequest, change: Rewrite) -> ChatRequest:
    def plain(text: str) -> str:
        return change(text, False)

    def written(text: str) -> str:
        return change(text, True)

    tools = [Tool(plain(t.name), plain(t.description), with_strings(t.parameters, plain)) for t in chat.tools]
    return replace(
        chat,
        tools=tuple(tools),
        messages=tuple(_changed_message(message, plain, written) for message in chat.messages),
        stop=tuple(map(plain, chat.stop)),
        schema=with_strings(chat.schema, plain),
    )


def _changed_message(message: Message, plain: Callable[[str], str], written: Callable[[str], str]) -> Message:
    thought, content = written(message.thought), (written if message.role == "assistant" else plain)(message.content)
    calls = []
    for call in message.calls:
        for setting in _settings(call.arguments):
            plain(setting)  # never sent: it shows that the value is a secret
        calls.append(ToolCall(plain(call.name), with_strings(call.arguments, written, plain), plain(call.id)))
    return replace(message, thought=thought, content=content, calls=tuple(calls), call_id=plain(message.call_id))


def _settings(value: Any) -> Iterator[str]:
    """Write each object's short fields as one text, in which the rules can see a value beside its name."""
    if isinstance(value, dict):
        fields = {key: item for key, item in value.items() if isinstance(item, str) and len(item) <= _LONGEST_SETTING}
        yield json.dumps(fields, ensure_ascii=False)
    elif all(isinstance(item, str) and len(item) <= _LONGEST_SETTING for item in value):
        yield json.dumps(value, ensure_ascii=False)
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            yield from _settings(item)
