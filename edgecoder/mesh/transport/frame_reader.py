"""Reads the frames of a peer's reply as our events, with the secrets restored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from edgecoder.core.chat import CallDelta, ChatRequest, Done, Output, Thought, ToolCall, Vector, new_call_id
from edgecoder.mesh.transport.messages import Frame
from edgecoder.mesh.transport.outbound import RedactedRequest, restored_call
from edgecoder.mesh.transport.wire import Refusal
from edgecoder.models.engines.joining import as_one
from edgecoder.models.written_calls import arguments_in


@dataclass
class _RestoredCall:
    name: str
    restore: Callable[[str, bool], str]
    id: str = field(default_factory=new_call_id)
    texts: list[str] = field(default_factory=list)

    def add(self, text: str, is_last: bool) -> Iterator[CallDelta]:
        if (restored := self.restore(text, is_last)) or not self.texts:
            self.texts.append(restored)
            yield CallDelta(self.id, self.name, restored)

    def whole(self) -> ToolCall:
        """The call is read from its deltas, so that the two agree whatever the peer sent."""
        if (arguments := arguments_in("".join(self.texts))) is None:
            raise Refusal("malformed", "its tool call's arguments are not JSON")
        return ToolCall(self.name, arguments, self.id)


class FrameReader:
    """Its methods raise Refusal."""

    def __init__(self, redacted: RedactedRequest) -> None:
        self._redactor, request = redacted.redactor, redacted.work
        is_json = isinstance(request, ChatRequest) and bool(request.schema)
        self._restore_text = self._redactor.stream_restorer(in_json=is_json)
        self._restore_thought = self._redactor.stream_restorer()
        self._calls: dict[str, _RestoredCall] = {}  # the unfinished ones, by the peer's ids

    def read(self, frame: Frame) -> Iterator[Output]:
        yield from self._texts(frame, ends_text=bool(frame.call or frame.call_delta))
        if delta := frame.call_delta:
            if delta.id not in self._calls:
                name, restore = self._redactor.restore(delta.name), self._redactor.stream_restorer(in_json=True)
                self._calls[delta.id] = _RestoredCall(name, restore)
            yield from self._calls[delta.id].add(delta.text, is_last=False)
        if frame.call and (streamed := self._calls.pop(frame.call.id, None)):
            yield from streamed.add("", is_last=True)
            yield streamed.whole()
        elif frame.call:
            yield restored_call(frame.call, self._redactor.restore)
        if frame.vector is not None:
            yield Vector(frame.vector)

    def finish(self, done: Done) -> Iterator[Output]:
        if self._calls and not done.hit_limit:
            raise Refusal("malformed", "its tool call never ended")
        yield from self._texts(Frame(), ends_text=True)
        yield done

    def _texts(self, frame: Frame, ends_text: bool) -> Iterator[Output]:
        if thought := self._restore_thought(frame.thought or "", ends_text or bool(frame.text)):
            yield Thought(thought)
        *earlier, last = frame.parts or [frame.text or ""]
        restored = [*(self._restore_text(part, False) for part in earlier), self._restore_text(last, ends_text)]
        if parts := list(filter(None, restored)):
            yield as_one(parts)
