"""Turns what an engine streams into thoughts, an answer and tool calls, whatever the engine has left mixed."""

from collections.abc import Iterator
from dataclasses import dataclass

from edgecoder.core.chat import CallDelta, ChatRequest, Delta, Done, Output, Thought, ToolCall
from edgecoder.core.config import Family
from edgecoder.models.structured import json_in
from edgecoder.models.tagged_calls import TaggedCallReader
from edgecoder.models.thinking import StrayEndWatcher, ThoughtReader, partial_mark
from edgecoder.models.tokens import likely_tokens
from edgecoder.models.written_calls import CallReader


@dataclass(frozen=True)
class Duties:
    """What we do to the answer ourselves, because the engine was not asked to."""

    stop: tuple[str, ...] = ()  # an engine would match these in the thinking too
    max_pieces: int | None = None  # an engine would count the thinking too
    opening: str = ""  # left out of the prompt, so the model may write it itself
    newline: bool = False  # added to the opening, so the answer must begin with it


class AnswerReader:
    def __init__(self, request: ChatRequest, family: Family, duties: Duties, is_opened: bool | None) -> None:
        self.thoughts = ThoughtReader(is_opened)
        self.stray_end = StrayEndWatcher()
        self._request = request
        self._names = [tool.name for tool in request.tools] if "json" in family.calls else []
        self._opening, self._newline = duties.opening, duties.newline
        self._stop, self._pieces_left = duties.stop, duties.max_pieces
        self._reads_calls = bool(request.tools) and (request.must_call or not request.schema)
        self._tagged = TaggedCallReader(request.tools, family.calls)
        self._written = CallReader(self._names)
        self._held = ""
        self._pieces = 0
        self._thought: list[str] = []  # kept only where it may prove to hold the JSON or the call that was asked for
        self.has_thought = self._has_answer = self._has_call = False
        self._in_call = False

    def passes_text(self) -> bool:
        """From here on, text needs no reading at all."""
        has_duties = self._opening or self._newline or self._stop or self._pieces_left is not None
        return self._has_answer and not has_duties and not self._reads_calls

    def read(self, event: Output) -> Iterator[Output]:
        """The caller stops at the first Done, which may come before the engine's own."""
        self._pieces += 1
        was_in_call, self._in_call = self._in_call, isinstance(event, CallDelta)
        self._has_call |= isinstance(event, CallDelta | ToolCall)
        if was_in_call and self._in_call:  # its first delta released all that was held
            yield event
        elif isinstance(event, Delta):
            yield from self._sorted(self.thoughts.read(event.text))
        elif isinstance(event, Thought):
            self.thoughts.engine_thinks_apart(event.text)
            yield from self._sorted([event])
        else:
            was_cut = isinstance(event, Done) and event.hit_limit
            yield from self._sorted(self.thoughts.finish(was_cut))
            yield from self._flush(event)

    def _sorted(self, events: list[Thought | Delta]) -> Iterator[Output]:
        for event in events:
            if isinstance(event, Delta):
                yield from self._answer(event.text)
                continue
            self.has_thought = True
            if self._request.schema or self._reads_calls:
                self._thought.append(event.text)
            yield event

    def _answer(self, text: str) -> Iterator[Output]:
        self._has_answer = True
        self.stray_end.read(text)
        if self._pieces_left is not None:
            self._pieces_left -= 1
            if self._pieces_left < 0:
                yield from self._flush(self._own_ending(hit_limit=True))
                return
        text, self._held = self._held + text, ""
        if self._newline:
            text, self._newline = text if text.startswith(("\n", "```")) else f"\n{text}", False
        if self._opening:
            if self._opening.startswith(text):
                self._held = text
                return
            # The stops were chosen for a reply that goes on from the opening.
            self._stop = self._stop if text.startswith(self._opening) else ()
            text, self._opening = text.removeprefix(self._opening), ""
        found = [at for stop in self._stop if (at := text.find(stop)) >= 0]
        end = min(found) if found else partial_mark(text, self._stop)
        text, self._held = text[:end], "" if found else text[end:]
        if text := self._written.read(self._tagged.read(text)) if self._reads_calls else text:
            yield Delta(text)
        if found:
            yield from self._flush(self._own_ending(hit_limit=False))

    def _flush(self, event: Output) -> Iterator[Output]:
        """Release all that is held, and then pass the event on."""
        is_done = isinstance(event, Done)
        was_cut = isinstance(event, Done) and event.hit_limit
        text, self._held = "" if self._held == self._opening else self._held, ""
        calls: list[ToolCall] = []
        if self._reads_calls:
            text, calls = self._calls_in(text, was_cut)
        if is_done and not (self._has_answer or self._has_call or was_cut):
            thought = "".join(self._thought).strip()
            if self._reads_calls:  # a model can end its turn with a call, and forget to close its thought first
                prose, calls = self._calls_in(thought, was_cut)
                calls = calls if thought.startswith(prose.rstrip()) else []
            elif thought.startswith(("{", "[", "```json")) and json_in(thought):
                text = thought  # LM Studio can give a reply that follows a schema as reasoning
        if text.strip() or (text and is_done and not calls):  # blank lines before a call are no reply
            yield Delta(text)
        yield from calls
        yield event

    def _calls_in(self, last_text: str, was_cut: bool) -> tuple[str, list[ToolCall]]:
        """Return the text that is left, and the calls."""
        text = self._tagged.read(last_text)
        rest, tagged_calls = self._tagged.finish(was_cut)
        text = self._written.read(text + rest)
        rest, calls = self._written.finish()
        self._written = CallReader(self._names)
        return text + rest, calls + tagged_calls

    def _own_ending(self, hit_limit: bool) -> Done:
        return Done(likely_tokens(self._request), self._pieces, hit_limit)
