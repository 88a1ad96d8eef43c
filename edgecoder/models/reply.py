"""A model's reply, gathered as it streams in."""

from dataclasses import dataclass, field

from edgecoder.core.chat import Delta, Done, Output, Thought, ToolCall
from edgecoder.core.task import Source, Tokens


@dataclass
class ModelReply:
    source: Source
    opening: str = ""  # the beginning that we wrote for the model, which `text` continues
    done: Done | None = None
    calls: list[ToolCall] = field(default_factory=list)
    _chunks: list[str] = field(default_factory=list)
    _thoughts: list[str] = field(default_factory=list)

    def add(self, event: Output) -> None:
        if isinstance(event, Done):
            self.done = event
        elif isinstance(event, ToolCall):
            self.calls.append(event)
        elif isinstance(event, Delta) and event.text:
            self._chunks.append(event.text)
        elif isinstance(event, Thought):
            self._thoughts.append(event.text)

    @property
    def text(self) -> str:
        """An engine can send half of a surrogate pair, which could not be stored."""
        return "".join(self._chunks).encode(errors="replace").decode()

    @property
    def thought(self) -> str:
        return "".join(self._thoughts).encode(errors="replace").decode()

    @property
    def tokens(self) -> Tokens:
        """Where the server has reported no usage, each chunk counts as one token."""
        done = self.done or Done()
        return Tokens(done.prompt_tokens, done.completion_tokens or len(self._chunks) + len(self._thoughts))

    @property
    def was_cut(self) -> bool:
        return bool(self.done and self.done.hit_limit)

    @property
    def only_thought(self) -> bool:
        """A limit ended the reply before its answer began."""
        return self.was_cut and bool(self._thoughts) and not self._chunks and not self.calls
