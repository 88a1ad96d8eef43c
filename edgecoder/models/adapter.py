"""Fits each chat request to the model's family, and its reply to the caller. It learns what the table does not say."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from enum import Enum

from edgecoder.core.chat import ChatRequest, Delta, Done, Output, Request, Thought
from edgecoder.core.config import Family
from edgecoder.core.events import Emit
from edgecoder.models.answer import AnswerReader, Duties
from edgecoder.models.engines.base import Engine, ModelInfo, Rejected
from edgecoder.models.engines.joining import split_until
from edgecoder.models.thinking import THINKING_TOKENS
from edgecoder.models.turns import fit_tools, fit_turns

_STRICTEST = {
    "system": "first",
    "alternates": True,
    "one_call_a_turn": True,
    "call_id_length": 9,
    "arrays_need_items": True,
}
_PING_TOKENS = 4  # a request this short only loads the model, or sees that it is there
_ROOMY_TOKENS = 4096
# Tokenizers such as Qwen's and Llama 3's make one token of these and the line break after them.
_JOINED_TO_NEWLINE = (":", '"""', "'''", "{")


class Concession(Enum):
    """What we give up for an engine that has refused a request."""

    TURNS = "its turns are made to alternate, with one system message"
    EFFORT = "it is not told how hard to think"
    OPENING = "it is not given the beginning of its reply"
    CALLS = "its earlier tool calls are shown to it as text"


class _ThinksUnasked(Exception):
    pass


def _shows_thinking(first: Output, sent: ChatRequest) -> bool:
    """Some servers hide the thinking. Then the limit is reached with nothing to show, as it is by a long call."""
    if isinstance(first, Done):
        return first.hit_limit and not sent.tools and first.completion_tokens >= (sent.max_tokens or 0) > _PING_TOKENS
    return isinstance(first, Thought) and bool(first.text.strip())


class Adapter:
    """An Engine that wraps another."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.conceded: set[Concession] = set()
        self._info: ModelInfo | None = None
        # Each of these three holds values of `ChatRequest.effort`.
        self._refused: set[str | None] = set()
        self._thinks_at: set[str | None] = set()
        self._is_opened: dict[str | None, bool | None] = {}

    @property
    def family(self) -> Family:
        return self.engine.family

    async def describe(self) -> ModelInfo:
        self._info = await self.engine.describe()
        return self._info

    async def fetch(self, emit: Emit) -> None:
        await self.engine.fetch(emit)

    async def close(self) -> None:
        await self.engine.close()

    def stream(self, request: Request) -> AsyncGenerator[Output]:
        return self._chat(request) if isinstance(request, ChatRequest) else self.engine.stream(request)

    async def _chat(self, request: ChatRequest) -> AsyncGenerator[Output]:
        info = self._info or await self.describe()
        if request.opening and request.effort is None:
            request = replace(request, effort="none")  # a reply that has begun cannot begin with thinking
        # One odd conversation must not cost every later one the template's own form of a call.
        known = self.conceded - {Concession.EFFORT, Concession.CALLS}
        if request.effort in self._refused:
            known.add(Concession.EFFORT)
        untried = [known, *(known | {each} for each in Concession), set(Concession)]
        refused: list[tuple[ChatRequest, Rejected]] = []
        while untried:
            sent, duties = self._fit(request, info, untried[0])
            if any(sent == earlier for earlier, _ in refused):
                del untried[0]
                continue
            reader = AnswerReader(request, self.family, duties, self._opens_thought(sent, info))
            has_begun = False
            try:
                async with aclosing(self.engine.stream(sent)) as events:
                    async for arrived in events:
                        for event in split_until(arrived, reader.passes_text):
                            if reader.passes_text() and isinstance(event, Delta):
                                reader.stray_end.read(event.text)
                                yield event
                                continue
                            for read in list(reader.read(event)) or [Delta("")]:
                                if not has_begun and _shows_thinking(read, sent):
                                    self._notice_thinking(sent, info)
                                has_begun = has_begun or not (
                                    isinstance(read, Delta | Thought) and not read.text.strip()
                                )
                                if isinstance(read, Done):
                                    self._learn(request, sent, untried[0], reader)
                                yield read
                                if isinstance(read, Done):
                                    return
                return
            except _ThinksUnasked:
                continue
            except Rejected as refusal:
                if has_begun:
                    raise
                refused.append((sent, refusal))
        raise refused[0][1]

    def _fit(self, request: ChatRequest, info: ModelInfo, conceded: set[Concession]) -> tuple[ChatRequest, Duties]:
        family = self.family
        if Concession.TURNS in conceded:
            family = family.model_copy(update=_STRICTEST | ({"system": "none"} if family.system == "none" else {}))
        # A template that takes no tools drops or refuses the calls that another model made earlier in the session.
        if Concession.CALLS in conceded or "tools" not in info.abilities:
            family = family.model_copy(update={"shows_calls": False})
        effort = None if Concession.EFFORT in conceded else request.effort
        thinks = self._thinks(effort, info)
        messages, opening = list(request.messages), request.opening
        drops_opening = bool(opening) and (thinks or Concession.OPENING in conceded) and len(messages) > 1
        ends_code_line = opening.startswith("```") and opening.endswith(_JOINED_TO_NEWLINE)
        adds_newline = family.joins_newline and ends_code_line and not drops_opening
        if drops_opening:
            messages.pop()
        elif adds_newline:
            messages[-1] = replace(messages[-1], content=opening + "\n")
        limit = request.max_tokens
        # A caller that asked for thinking has left room for it.
        gets_room = thinks and request.effort in (None, "none") and limit is not None and limit > _PING_TOKENS
        if gets_room and limit:
            limit += THINKING_TOKENS if request.thinking_tokens is None else request.thinking_tokens
        # Other servers have settings of their own, which the user may have chosen.
        advised = dict(family.sampling) if info.engine == "embedded" and request.temperature is None else {}
        temperature = advised.pop("temperature", request.temperature)
        if thinks and request.effort == "none" and temperature == 0:
            temperature = family.sampling.get("temperature", 0.6)  # greedy thinking goes round in circles
        stops_here = thinks or drops_opening
        sent = replace(
            request,
            messages=fit_turns(messages, family) or request.messages,
            tools=fit_tools(request.tools, family),
            effort=effort,
            max_tokens=limit,
            stop=() if stops_here else request.stop,
            temperature=temperature,
            sampling=advised | request.sampling,
        )
        stop, max_pieces = request.stop if stops_here else (), request.max_tokens if gets_room else None
        return sent, Duties(stop, max_pieces, opening if drops_opening else "", adds_newline)

    def _thinks(self, effort: str | None, info: ModelInfo) -> bool:
        if self.family.thinking == "always" or effort in self._thinks_at:
            return True
        return effort != "none" and "thinking" in info.abilities

    def _notice_thinking(self, sent: ChatRequest, info: ModelInfo) -> None:
        """Raises _ThinksUnasked if the request should be sent again, now that we know to leave room."""
        if not self._thinks(sent.effort, info):
            self._thinks_at.add(sent.effort)
            is_tight = sent.effort in (None, "none") and _PING_TOKENS < (sent.max_tokens or 0) < _ROOMY_TOKENS
            if is_tight or sent.stop:
                raise _ThinksUnasked

    def _opens_thought(self, sent: ChatRequest, info: ModelInfo) -> bool | None:
        """Only a server that was started without a reasoning parser leaves us a thought that has no opening tag."""
        is_free_text = not (sent.schema or sent.must_call or sent.opening)
        if not is_free_text:
            return False
        # Ollama has such a parser only for a model that it knows to think.
        is_parsed = info.engine == "embedded" or (info.engine == "ollama" and "thinking" in info.abilities)
        if is_parsed or not (self.family.opens_thought and self._thinks(sent.effort, info)):
            return self._is_opened.get(sent.effort, False)
        is_sure = self.family.thinking == "always" and info.engine == "openai"
        return self._is_opened.get(sent.effort, True if is_sure else None)

    def _learn(self, request: ChatRequest, sent: ChatRequest, conceded: set[Concession], reader: AnswerReader) -> None:
        self.conceded |= conceded
        if Concession.EFFORT in conceded:
            self._refused.add(request.effort)
        if reader.stray_end.has_seen and not reader.has_thought and self.family.thinking != "never":
            self._is_opened[sent.effort] = True
            self._thinks_at.add(sent.effort)
        elif self._info and self._opens_thought(sent, self._info) is not False:
            self._is_opened[sent.effort] = reader.thoughts.is_opened
