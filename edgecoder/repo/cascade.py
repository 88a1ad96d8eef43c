"""A job's way to its models. It keeps the budget, and shrinks a prompt until it fits."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from edgecoder.core.chat import ChatRequest
from edgecoder.core.errors import EdgeCoderError, MissingError
from edgecoder.core.events import Aside, Emit, Escalated, Spent
from edgecoder.core.task import BudgetName, EscalationReason, Options, Source, Tier
from edgecoder.models.pool import ModelPool, ModelRequirements, NobodyCan, NothingFits, Placement, without_problems
from edgecoder.models.reply import ModelReply
from edgecoder.solve.record import TaskRecord

# Characters of context beside the code itself. A small model does worse with more, and a laptop reads slowly.
_ROOMS: dict[Tier, tuple[int, ...]] = {"edge": (2400, 800, 0), "coordinator": (9000, 2400, 800, 0)}

Prompt = Callable[[int], ChatRequest]


class BudgetEnded(Exception):
    pass


@dataclass(frozen=True)
class WriterReply:
    text: str
    opening: str
    source: Source
    was_cut: bool


@dataclass
class RepoCascade:
    pool: ModelPool
    options: Options
    record: TaskRecord
    emit: Emit
    steps: int  # left
    tokens: int
    tier: Tier = "edge"
    last_source: Source | None = field(default=None, init=False)
    _failed: set[Tier] = field(default_factory=set, init=False)
    _edge_error: EdgeCoderError | None = field(default=None, init=False)
    _problems: list[str] | None = field(default=None, init=False)

    @property
    def used_up(self) -> BudgetName | None:
        return "steps" if self.steps <= 0 else "tokens" if self.tokens <= 0 else None

    def _needs(self) -> Sequence[ModelRequirements]:
        options = self.options
        if self.tier == "coordinator":
            return [ModelRequirements("solve", "anywhere" if options.escalate else "here", tier="coordinator")]
        if options.model:
            return [ModelRequirements("solve", "anywhere" if options.escalate else "here", model=options.model)]
        return [ModelRequirements("solve", "here"), *([ModelRequirements("solve")] if options.escalate else [])]

    def escalate(self, reason: EscalationReason, why: str) -> bool:
        is_strongest = "coordinator" in (self.tier, self.last_source and self.last_source.tier)
        if is_strongest or not self.options.escalate or "coordinator" in self._failed:
            return False
        self.tier, self.record.escalation_reason = "coordinator", reason
        self.emit(Escalated(reason, f"Escalating: {why}."))
        return True

    async def ask(self, prompt: Prompt) -> WriterReply:
        """Of the other tier, if this one cannot answer. Raises BudgetEnded, NothingFits or another EdgeCoderError."""
        if self._problems is None:
            self._problems = await self.pool.prepare(self.options.model, self.emit)
        while not self.used_up:
            try:
                reply = await self._fitted(prompt)
            except EdgeCoderError as error:
                self._turn_elsewhere(error)
                continue
            self.record.escalated |= self.tier == "coordinator" and self.record.escalation_reason is not None
            for problem in self._problems:
                self.record.note(problem)
            return reply
        raise BudgetEnded

    def _turn_elsewhere(self, error: EdgeCoderError) -> None:
        is_too_large = isinstance(error, NothingFits)
        said = without_problems(error, self._problems or ())
        if self.tier == "edge":
            self._edge_error = error
            self._failed.update([] if is_too_large else ["edge"])
            why = f"the first model failed. {said}".rstrip(".")
            if self.escalate("too_large" if is_too_large else "no_local_model", why):
                return
        else:
            self._failed.add("coordinator")
            if "edge" not in self._failed:
                if self.record.escalation_reason:
                    self.record.note(f"No coordinator could be reached. {said}")
                self.tier = "edge"
                return
        if isinstance(error, NobodyCan) and not is_too_large:
            reasons = self._problems or [str(self._edge_error or error)]
            raise MissingError(f"No model could take the job. {' '.join(reasons)}") from None
        raise error

    async def _fitted(self, prompt: Prompt) -> WriterReply:
        *larger, smallest = _ROOMS[self.tier]
        for room in larger:
            try:
                return await self._stream(prompt(room))
            except NothingFits:
                continue
        return await self._stream(prompt(smallest))

    async def _stream(self, request: ChatRequest) -> WriterReply:
        request = replace(request, max_tokens=min(request.max_tokens or self.tokens, self.tokens))
        source, reply = None, ModelReply()
        try:
            async with aclosing(self.pool.stream(self._needs(), request)) as events:
                async for event in events:
                    if isinstance(event, Placement):
                        if not event.is_local and event.source != self.last_source:
                            self.emit(Aside(f"Sent to {event.source.node} ({event.source.model}), redacted."))
                        source = self.last_source = event.source
                        self.record.routes += [event.reason] * (self.record.routes[-1:] != [event.reason])
                    else:
                        reply.take(event)
                    if source:
                        reply.tell_progress(source, self.emit)
        finally:
            if source:
                self.steps, self.tokens = self.steps - 1, self.tokens - reply.tokens.completion_tokens
                self.record.tokens[source.tier] += reply.tokens
                self.emit(Spent(source, reply.tokens))
        assert source
        return WriterReply(reply.text, request.opening, source, reply.was_cut)
