"""What the conversation asks of a model: to read a message that no rule does, and to answer plain talk."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass, replace
from functools import partial

from edgecoder.conversation.history import ToldReply
from edgecoder.conversation.reader import reading_in, request_to_read
from edgecoder.conversation.rules import Reading
from edgecoder.core.chat import ChatRequest, Message, Output
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Emit, ignore
from edgecoder.core.task import Budget
from edgecoder.jobs.traffic import TrafficRecorder
from edgecoder.models.capable import is_capable
from edgecoder.models.families import Families
from edgecoder.models.pool import ModelRequirements, ModelStreams, NothingFits, Placement
from edgecoder.models.reply import ModelReply
from edgecoder.models.session import ModelSession
from edgecoder.repo.excerpts import shortened

_ANY = ModelRequirements("interactive")
_BEST_FIRST = [replace(_ANY, tier="coordinator"), replace(_ANY, tier="edge")]
_ROOM_A_TURN = 1500
_ROLE = (
    "You are EdgeCoder, a coding assistant on the user's own machines. This message is plain talk, so answer it "
    "briefly, in the user's language. In this reply you cannot see their code or their jobs, and you can do nothing "
    "to either, so never say that you have."
)


@dataclass(frozen=True)
class ConversationModel:
    pool: ModelStreams
    traffic: TrafficRecorder
    families: Families

    async def read(self, text: str, projects: Collection[str], emit: Emit) -> Reading | None:
        """Return None if the model is unsure, or if none answers."""
        try:
            await self.pool.prepare(None, emit)
            reply = await self._ask(request_to_read(text))
        except EdgeCoderError:
            return None
        offers = [offer for offer in await self.pool.offers(_BEST_FIRST[0]) if offer.name == reply.source.model]
        return reading_in(reply.text, text, projects, any(is_capable(offer, self.families) for offer in offers))

    async def talk(self, text: str, earlier: list[tuple[str, str]], emit: Emit) -> ToldReply:
        """`earlier` are messages with their replies."""
        await self.pool.prepare(None, emit)
        cut = partial(shortened, room=_ROOM_A_TURN, longest_line=_ROOM_A_TURN)
        past = [
            turn for said, told in earlier for turn in (Message("user", cut(said)), Message("assistant", cut(told)))
        ]
        whole = tuple(text for exchange in earlier for text in exchange)
        try:
            reply = await self._ask(
                ChatRequest((Message("system", _ROLE), *past, Message("user", text)), context=whole)
            )
        except NothingFits:
            reply = await self._ask(ChatRequest((Message("system", _ROLE), Message("user", text)), context=whole))
        return ToldReply(reply.text.strip() or "The model said nothing.", by=reply.source.model)

    async def _ask(self, request: ChatRequest) -> ModelReply:
        def stream(request: ChatRequest) -> AsyncGenerator[Placement | Output]:
            return self.traffic.count(self.pool.stream(_BEST_FIRST, request), "conversation")

        # The record of traffic belongs to the running task, so each request has its own.
        return await asyncio.create_task(ModelSession(Budget(tokens=2000), ignore).ask(stream, request))
