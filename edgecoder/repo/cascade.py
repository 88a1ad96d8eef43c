"""Asks a model for a repository job, following `next_stage`, and shortens each prompt until it fits."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, replace

from edgecoder.core.chat import ChatRequest, Output
from edgecoder.core.errors import EdgeCoderError, MissingError
from edgecoder.core.events import Aside, Escalated
from edgecoder.core.roles import emit_as
from edgecoder.core.task import Options, Source, Tier
from edgecoder.models.offer import Offer
from edgecoder.models.pool import ModelRequirements, ModelStreams, NobodyCan, NothingFits, Placement, without_problems
from edgecoder.models.reply import ModelReply
from edgecoder.models.session import ModelSession
from edgecoder.solver.escalation import Action, CascadeOptions, StageResult, next_stage
from edgecoder.solver.record import TaskRecord

# Characters of context beside the code itself. A small model does worse with more, and a laptop reads slowly.
_ROOMS: dict[Tier, tuple[int, ...]] = {"edge": (2400, 800, 0), "coordinator": (9000, 2400, 800, 0)}

Prompt = Callable[[int], ChatRequest]  # builds a request with that many characters of context


class BudgetEnded(Exception):
    pass


@dataclass
class RepoCascade:
    pool: ModelStreams
    options: Options
    policy: CascadeOptions
    session: ModelSession
    record: TaskRecord
    context: tuple[str, ...] = ()  # added to that of every request
    secret_holders: Callable[[], tuple[str, ...]] = tuple  # likewise, if a request may go to a peer

    def __post_init__(self) -> None:
        self.last_source: Source | None = None
        self._history: list[StageResult] = []
        self._edge_error: EdgeCoderError | None = None
        self._problems: list[str] | None = None
        self._pinned: Offer | None = None
        first = next_stage(self._history, self.policy)
        assert first
        self._stage = first
        self._failures = 0  # in this stage
        self._earlier_attempts = len(self.record.attempts)

    @property
    def tier(self) -> Tier:
        return "coordinator" if self._stage.asks_coordinator else "edge"

    async def prepare(self) -> list[str]:
        """Returns what is wrong with this node's models."""
        if self._problems is None:
            self._problems = await self.pool.prepare(self.options.model, self.record.emit)
        return self._problems

    def pin(self, model: Offer) -> None:
        """From now on only this model is asked, or another coordinator that calls tools if it goes away."""
        self._pinned = model

    async def ask(self, prompt: Prompt) -> ModelReply:
        """If no model answers, the next stage's is asked. Raises BudgetEnded, NothingFits or another EdgeCoderError."""
        await self.prepare()
        while True:
            try:
                return await self._ask_until_it_fits(prompt)
            except EdgeCoderError as error:
                if self._pinned:
                    raise
                self._fail_over(error)

    async def ask_once(
        self, request: ChatRequest, on_event: Callable[[Placement | Output], None] | None = None
    ) -> ModelReply:
        if self.session.used_up:
            raise BudgetEnded
        holders = await asyncio.to_thread(self.secret_holders) if self.options.escalate else ()
        request = replace(request, context=tuple(dict.fromkeys([*request.context, *self.context, *holders])))
        reply = await self.session.ask(self._stream, request, on_placed=self._note_route, on_event=on_event)
        is_larger = self._stage.asks_coordinator or self._pinned is not None
        self.record.escalated |= is_larger and self.record.escalation_reason is not None
        for problem in self._problems or ():
            self.record.note(problem)
        if reply.was_cut:
            when = " while it was still thinking" if reply.only_thought else ""
            self.record.note(f"A reply from {reply.source.model} reached its limit of tokens{when}.")
        return reply

    def count_failure(self) -> None:
        """A strategy calls this before it tries again, so that the job escalates when the stage's attempts are used."""
        self._failures += 1
        if self._stage.attempts and self._failures >= self._stage.attempts:
            self.end_stage("no attempt passed")

    def end_stage(self, why: str, error: EdgeCoderError | None = None) -> bool:
        """Goes on to the next stage, and returns whether there is one. If not, the same models are asked as before."""
        result = StageResult(
            self._stage,
            answered_by=self.last_source.tier if self.last_source else None,
            is_unavailable=error is not None,
            is_too_large=isinstance(error, NothingFits),
            attempts=self._failures,
            outcomes=tuple(attempt.outcome for attempt in self.record.attempts[self._earlier_attempts :]),
        )
        stage = next_stage([*self._history, result], self.policy)
        # A retry of a model that still answers changes nothing, and would rule out a later escalation.
        if stage is None or (error is None and stage.action is Action.RETRY):
            return False
        self._history.append(result)
        self._stage, self._failures, self._earlier_attempts = stage, 0, len(self.record.attempts)
        if stage.reason:
            self.record.escalation_reason = stage.reason
            emit_as("coordinator", self.record.emit)(Escalated(stage.reason, f"Escalating: {why}."))
        return True

    def _fail_over(self, error: EdgeCoderError) -> None:
        said, was_coordinator = without_problems(error, self._problems or ()), self._stage.asks_coordinator
        if not was_coordinator:
            self._edge_error = error
        if self.end_stage(f"the first model failed. {said}".rstrip("."), error):
            if was_coordinator and self.record.escalation_reason:
                self.record.note(f"No coordinator could be reached. {said}")
        elif isinstance(error, NobodyCan) and not isinstance(error, NothingFits):
            reasons = self._problems or [str(self._edge_error or error)]
            raise MissingError(f"No model could take the job. {' '.join(reasons)}") from None
        else:
            raise error

    async def _ask_until_it_fits(self, prompt: Prompt) -> ModelReply:
        *larger, smallest = (self._pinned.context, *_ROOMS["edge"]) if self._pinned else _ROOMS[self.tier]
        for room in larger:
            try:
                return await self.ask_once(prompt(room))
            except NothingFits:
                continue
        return await self.ask_once(prompt(smallest))

    def _stream(self, request: ChatRequest) -> AsyncGenerator[Placement | Output]:
        return self.pool.stream([replace(need, abilities=request.needs) for need in self._needs()], request)

    def _needs(self) -> list[ModelRequirements]:
        options = self.options
        allowed = ModelRequirements("solve", "anywhere" if options.escalate else "here")
        if self._pinned:
            others = [] if options.model else [replace(allowed, tier="coordinator")]
            return [replace(allowed, model=self._pinned.name), *others]
        if self._stage.asks_coordinator:
            return [replace(allowed, tier="coordinator")]
        if options.model:
            return [replace(allowed, model=options.model)]
        here = ModelRequirements("solve", "here")
        return [here, ModelRequirements("solve")] if options.escalate else [here]

    def _note_route(self, placement: Placement) -> None:
        source = placement.source
        if not placement.is_local and source != self.last_source:
            self.record.emit(Aside(f"Sent to {source.node} ({source.model}), redacted."))
        self.last_source = source
        if self.record.routes[-1:] != [placement.reason]:
            self.record.routes.append(placement.reason)
