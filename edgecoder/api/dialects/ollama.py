"""Ollama's chat, generate and embed requests."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from edgecoder.api.body import RequestModel
from edgecoder.api.dialects import base, ollama_context
from edgecoder.api.dialects.base import Many, Texts
from edgecoder.api.dialects.ollama_reply import (
    OllamaChatReply,
    OllamaEmbedReply,
    OllamaGenerateReply,
    OllamaVectorReply,
    stamped,
)
from edgecoder.core.chat import ChatRequest, EmbedRequest, FillRequest, Image, Message, Role, ToolCall
from edgecoder.core.errors import InputError

_MEDIA_TYPES = {"/9j/": "image/jpeg", "R0lG": "image/gif", "UklG": "image/webp"}  # by how their base64 begins
_PROMPT_ALONE = re.compile(r"\{\{-?\s*\.Prompt\s*-?\}\}")
_NO_TIME = re.compile(r"[+-]?(?:[0.]+[a-zµ]{0,2})")


@dataclass(frozen=True)
class EmptyRequest:
    """A request with nothing in it asks Ollama to load the model, or to unload it."""

    model: str
    body: dict[str, Any]  # of the reply
    loads: bool = False


class NamedModel(RequestModel):
    model: str = Field(default="", max_length=1000)
    name: str = Field(default="", max_length=1000)  # what older clients send


class _Options(base.SamplingFields):
    num_predict: int | None = None
    repeat_penalty: float | None = None
    stop: Texts = []

    def settings(self) -> dict[str, Any]:
        sampling = self.sampling() | self.model_dump(include={"repeat_penalty"}, exclude_none=True)
        if self.seed == -1:  # a random one
            del sampling["seed"]
        return {
            "max_tokens": base.token_limit(self.num_predict),
            "temperature": self.temperature,
            "stop": tuple(filter(None, self.stop)),
            "sampling": sampling,
        }


class _OllamaRequest(RequestModel):
    model: str = Field(max_length=1000)
    stream: bool = True
    format: Literal["", "json"] | dict[str, Any] = ""
    options: _Options = _Options()
    think: bool | str | None = None
    keep_alive: float | str | None = None

    def _chat(self, messages: list[Message], **more: Any) -> ChatRequest:
        schema = self.format if isinstance(self.format, dict) else {}
        named = {True: "medium", False: "none"}[self.think] if isinstance(self.think, bool) else self.think
        return ChatRequest(
            tuple(messages),
            schema=None if self.format == "" else schema or {"type": "object"},
            effort=base.read_effort(named),
            **self.options.settings(),
            **more,
        )

    def _empty(self, **content: Any) -> EmptyRequest:
        unloads = bool(_NO_TIME.fullmatch(str(self.keep_alive)))
        body = stamped(self.model, **content, done=True, done_reason="unload" if unloads else "load")
        return EmptyRequest(self.model, body, loads=not unloads)


def _images(encoded: list[str]) -> tuple[Image, ...]:
    texts = ["".join(text.split()) for text in encoded]
    return tuple(
        base.read_image(text) if ":" in text else Image(_MEDIA_TYPES.get(text[:4], "image/png"), text) for text in texts
    )


class _OllamaFunction(RequestModel):
    """A tool that is offered, or a past call to one."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    arguments: dict[str, Any] | str = {}


class _OllamaTool(RequestModel):
    id: str = ""
    function: _OllamaFunction


class _OllamaMessage(RequestModel):
    role: Annotated[Role, BeforeValidator(base.read_role)]
    content: str = ""
    thinking: str = ""
    images: Many[str] = []
    tool_calls: Many[_OllamaTool] = []
    tool_name: str = ""
    tool_call_id: str = ""


class _OpenCalls:
    """Matches results to calls. Ollama's clients may give an id, the tool's name, or nothing but the order."""

    def __init__(self, calls: tuple[ToolCall, ...] = ()) -> None:
        self._waiting = dict.fromkeys(call.id for call in calls)
        self._by_name: dict[str, list[str]] = {}
        for call in reversed(calls):
            self._by_name.setdefault(call.name, []).append(call.id)

    def answered_by(self, result: _OllamaMessage) -> str:
        id, named = result.tool_call_id, self._by_name.get(result.tool_name, [])
        while id not in self._waiting and named:
            id = named.pop()
        if id not in self._waiting:
            id = next(iter(self._waiting), result.tool_call_id)
        self._waiting.pop(id, None)
        return id


class OllamaChat(_OllamaRequest):
    messages: Many[_OllamaMessage] = []
    tools: Many[_OllamaTool] = []

    def reply(self) -> OllamaChatReply | EmptyRequest:
        if not self.messages:
            return self._empty(message={"role": "assistant", "content": ""})
        functions = [tool.function for tool in self.tools]
        tools = tuple(base.build_tool(each.name, each.description, each.parameters) for each in functions)
        request = self._chat(self._history(), tools=tools)
        return OllamaChatReply(self.model, request, self.stream, bool(tools), shows_thoughts=self.think is not False)

    def _history(self) -> list[Message]:
        history, open_calls = [], _OpenCalls()
        for turn, given in enumerate(self.messages):
            # An id that we make up is the same in every request, so that the engine's prompt cache still matches.
            calls = tuple(
                base.past_tool_call(call.function.name, call.function.arguments, call.id or f"call_{turn}_{index}")
                for index, call in enumerate(given.tool_calls)
            )
            open_calls = _OpenCalls(calls) if given.role == "assistant" else open_calls
            call_id = open_calls.answered_by(given) if given.role == "tool" else ""
            history.append(Message(given.role, given.content, _images(given.images), calls, call_id, given.thinking))
        return history


class OllamaGenerate(_OllamaRequest):
    prompt: str = ""
    suffix: str = ""
    system: str = ""
    template: str = ""
    raw: bool = False
    images: Many[str] = []
    context: list[int] = Field(default=[], fail_fast=True)

    def reply(self) -> OllamaGenerateReply | EmptyRequest:
        if not (self.prompt or self.suffix):
            return self._empty(response="")
        if self.raw and (self.template or self.system or self.context):
            raise InputError("A raw prompt cannot have `template`, `system` or `context`. Leave them out.")
        if self.template and not _PROMPT_ALONE.fullmatch(self.template.strip()):
            raise InputError("A custom `template` is not supported. Fill it in yourself, and send it with `raw`.")
        if self.raw or self.template or self.suffix:
            return OllamaGenerateReply(self.model, self._fill(), self.stream, shows_thoughts=False)
        earlier = ollama_context.decode(self.context)
        system = [Message("system", self.system)] if self.system else []
        turns = [Message("assistant" if index % 2 else "user", text) for index, text in enumerate(earlier)]
        request = self._chat([*system, *turns, Message("user", self.prompt, _images(self.images))])
        return OllamaGenerateReply(
            self.model, request, self.stream, shows_thoughts=self.think is not False, turns=[*earlier, self.prompt]
        )

    def _fill(self) -> FillRequest:
        if self.images or self.format != "":
            raise InputError("`images` and `format` cannot be used with `raw`, `template` or `suffix`. Leave them out.")
        # In Ollama, only the model's own template places a suffix.
        return FillRequest(self.prompt, "" if self.raw or self.template else self.suffix, **self.options.settings())


class OllamaEmbed(RequestModel):
    model: str = Field(max_length=1000)
    input: Annotated[Texts, BeforeValidator(lambda given: [] if given == "" else given)] = Field([], max_length=2048)
    dimensions: int = Field(default=0, ge=0, le=100_000)
    truncate: bool = True

    def reply(self) -> OllamaEmbedReply | EmptyRequest:
        if not self.input:
            return EmptyRequest(self.model, {"model": self.model, "embeddings": []})
        request = EmbedRequest(tuple(self.input), self.dimensions or None)
        return OllamaEmbedReply(self.model, request, count=len(self.input), truncates=self.truncate)


class OllamaEmbeddings(RequestModel):
    """The older route, which takes one text."""

    model: str = Field(max_length=1000)
    prompt: str = ""

    def reply(self) -> OllamaVectorReply | EmptyRequest:
        if not self.prompt:
            return EmptyRequest(self.model, {"embedding": []})
        return OllamaVectorReply(self.model, EmbedRequest((self.prompt,)), count=1)
