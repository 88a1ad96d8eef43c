"""One step of a tool loop: ask the model, and run its calls. The agent and the loop that only reads both take these."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from edgecoder.core.chat import ChatRequest, Message, ToolCall
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Notice
from edgecoder.models.offer import Offer
from edgecoder.models.pool import NothingFits
from edgecoder.models.reply import ModelReply
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.strategies.agent.conversation import Conversation
from edgecoder.repo.strategies.agent.schemas import headline, no_tool, storable
from edgecoder.repo.strategies.agent.tools import Toolbox
from edgecoder.repo.workspace.index import Index

MOST_REPEATS = 3  # steps in a row, each of which only repeats earlier calls
_MOST_FAULTS = 3  # an engine fails a request when it cannot parse the model's call, so asking again often works
_MOST_CALLS = 30
_MOST_RESULT = 20_000  # characters
_REPEATED = "\n[You have made this call before, with the same result. Try something else, or end your turn.]"
_NOT_RUN = "\n[Your reply was too long, so the calls after this one were not run.]"


def room_for_a_result(model: Offer) -> int:
    """A token is three or four characters, so this is a sixth of the window."""
    return min(_MOST_RESULT, model.context * 6 // 10)


def only_repeat(results: Sequence[str]) -> bool:
    return all(result.endswith(_REPEATED) for result in results)


@dataclass
class Stepper:
    cascade: RepoCascade
    conversation: Conversation
    tools: Toolbox
    base: Index  # the files before any change
    on_change: Callable[[Index], None] = lambda files: None
    quoted: tuple[str, ...] = ()  # other texts that the conversation quotes from
    call_ids: set[str] = field(default_factory=set)
    _made: Counter[str] = field(default_factory=Counter)  # each call, since the files last changed

    async def ask(self, at_first: Callable[[ChatRequest], ChatRequest] = lambda request: request) -> ModelReply:
        """`at_first` alters the request for the first try alone, since a server may refuse what it asks for."""
        faults, is_first = 0, True
        while True:
            # A result may hold part of a secret, which only its whole file shows to be one.
            whole = (index.text(path) for path in self.tools.seen for index in (self.base, self.tools.files))
            request = replace(self.conversation.request(), context=tuple({*self.quoted, *whole}))
            request, is_first = at_first(request) if is_first else request, False
            try:
                reply = await self.cascade.ask_once(request)
            except NothingFits:
                if not self.conversation.shrink():
                    raise
            except EdgeCoderError as error:
                if (faults := faults + 1) >= _MOST_FAULTS:
                    raise
                self._say(f"{error} Asking again.")
            else:
                self.conversation.calibrate(request, reply.tokens.prompt_tokens)
                return reply

    async def act_on(self, reply: ModelReply) -> tuple[Message, list[str]]:
        """Run the reply's calls. Return it with their results, as they now stand in the conversation."""
        calls = tuple(storable(call, self.call_ids) for call in reply.calls[:_MOST_CALLS])
        results = [await self._call(call) for call in calls]
        if calls and (reply.was_cut or reply.calls[_MOST_CALLS:]):
            results[-1] += _NOT_RUN
        message = Message("assistant", reply.text or ("" if calls else "..."), calls=calls, thought=reply.thought)
        self.conversation.add(message, results)
        return message, results

    async def _call(self, call: ToolCall) -> str:
        self._say(f"  {headline(call)}")
        before, offered = self.tools.files, self.conversation.tools
        is_offered = any(tool.name == call.name for tool in offered)
        result = await self.tools.call(call) if is_offered else f"Error: {no_tool(call.name, offered)}"
        if self.tools.files is not before:
            self.on_change(self.tools.files)
            self._made.clear()
        if result.startswith("Error: "):
            self._say(f"    {result.partition(chr(10))[0][:200]}")
        key = json.dumps([call.name, call.arguments], sort_keys=True)
        self._made[key] += 1
        # Twice is no circle: the first result may have been condensed away.
        return result + _REPEATED if self._made[key] > 2 else result

    def _say(self, text: str) -> None:
        self.cascade.record.emit(Notice(text))
