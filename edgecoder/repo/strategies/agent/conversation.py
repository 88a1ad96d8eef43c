"""The agent's conversation, which is condensed before it fills the model's window."""

from dataclasses import dataclass, field, replace

from edgecoder.core.chat import ChatRequest, Message, Tool, ToolCall
from edgecoder.models.tokens import likely_tokens
from edgecoder.repo.excerpts import shortened
from edgecoder.repo.strategies.agent.schemas import LEFT_OUT, TOOLS, headline
from edgecoder.repo.strategies.agent.tools import LONGEST_LINE

_LONGEST_REPLY = 16_384
_FULL, _AFTER_CONDENSING = 0.9, 0.6  # far apart, since the engine must read a condensed conversation afresh
_KEPT_WHOLE = 2  # turns
_SHORT = 300  # characters
_MOST_RECALLED = 40


@dataclass
class Conversation:
    """A turn is the model's reply with all that answered it: its calls' results, or a message of ours."""

    system: str
    task: str
    window: int
    effort: str | None = None
    turns: list[list[Message]] = field(default_factory=list)
    tools: tuple[Tool, ...] = TOOLS
    _forgotten: list[str] = field(default_factory=list)  # a line for each call of the turns that were dropped
    _scale: float = 1.0  # of the engine's count of tokens to our estimate

    @property
    def reply_tokens(self) -> int:
        return min(_LONGEST_REPLY, self.window // 4)

    @property
    def last_reply(self) -> str:
        return self.turns[-1][0].content

    def add(self, reply: Message, results: list[str]) -> None:
        answers = (Message("tool", text, call_id=call.id) for call, text in zip(reply.calls, results, strict=True))
        self.turns.append([reply, *answers])

    def tell(self, text: str) -> None:
        self.turns[-1].append(Message("user", text))

    def request(self) -> ChatRequest:
        room = self.window - self.reply_tokens
        if self._tokens() > _FULL * room:
            self._condense(_AFTER_CONDENSING * room)
        return self._request()

    def calibrate(self, request: ChatRequest, prompt_tokens: int) -> None:
        """An engine may leave what it had cached out of its count, so only a higher count is believed."""
        self._scale = max(self._scale, min(3.0, prompt_tokens / likely_tokens(request)))

    def shrink(self) -> bool:
        """Condense further, after the engine has refused a request as too long. Return whether that was possible."""
        before = self._tokens()
        self.window = min(self.window, round(before))
        self._condense(_AFTER_CONDENSING * before)
        return self._tokens() < before

    def _request(self) -> ChatRequest:
        recalled = "\n".join(self._forgotten[-_MOST_RECALLED:])
        edits = ", whose edits are still in place" if self.tools == TOOLS else ""
        task = self.task + (f"\n\nYour earlier calls{edits}:\n{recalled}" if recalled else "")
        messages = (Message("system", self.system), Message("user", task), *(m for turn in self.turns for m in turn))
        return ChatRequest(messages, self.reply_tokens, tools=self.tools, effort=self.effort)

    def _tokens(self) -> float:
        request = self._request()
        return self._scale * (likely_tokens(request) + sum(len(each.thought) for each in request.messages) / 4)

    def _condense(self, tokens: float) -> None:
        for at in range(len(self.turns) - _KEPT_WHOLE):
            if self._tokens() > tokens:
                self.turns[at] = list(map(_brief, self.turns[at]))
        while self._tokens() > tokens and len(self.turns) > 1:
            self._forgotten += map(headline, self.turns.pop(0)[0].calls)
        # A result can be asked for again, and the goal cannot, so the task is cut last.
        for cuts_task, least in ((False, max(_SHORT, self.window // 64)), (True, _SHORT)):
            room = 2 * self.window
            while self._tokens() > _FULL * (self.window - self.reply_tokens) and (room := room // 2) > least:
                self.task = shortened(self.task, room, room) if cuts_task else self.task
                self.turns = [[_cut(message, room) for message in turn] for turn in self.turns]


def _brief(message: Message) -> Message:
    if message.role == "tool" and len(message.content) > _SHORT:
        return replace(message, content="[Left out to save room. Call it again if you need it.]")
    return _cut(message, 2 * _SHORT)


def _cut(message: Message, room: int) -> Message:
    def cut(call: ToolCall) -> ToolCall:
        long = {name for name, value in call.arguments.items() if len(str(value)) > room}
        return replace(call, arguments=call.arguments | dict.fromkeys(long, LEFT_OUT))

    text = message.content and (shortened(message.content, room, LONGEST_LINE) or LEFT_OUT)
    return replace(message, content=text, thought="", calls=tuple(map(cut, message.calls)))
