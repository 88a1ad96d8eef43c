"""Counts one trial's tokens and calls from its events, including those of a peer that was stopped."""

from edgecoder.core.events import Attempted, Emit, Escalated, Event, Spent, Writing
from edgecoder.core.task import Tier, Tokens, Usage
from edgecoder.evaluate.trial import EvalModel


class PeerCalls:
    """Follows a peer's loop. If the peer is stopped while `is_writing`, it has begun a call that it never reports."""

    def __init__(self, listener: Emit) -> None:
        self.begun = 0
        self.is_writing = True
        self._listener = listener

    def hear(self, event: Event) -> None:
        match event:
            case Spent():
                self.begun, self.is_writing = self.begun + 1, False
            case Writing():
                self.is_writing = True
            case Attempted(attempt):
                self.is_writing = attempt.outcome != "passed"
        self._listener(event)


class UsageCounter:
    def __init__(self, coordinator: EvalModel | None, listener: Emit) -> None:
        self.has_escalated = False
        self._coordinator = coordinator.source if coordinator else None
        self._listener = listener
        self._ended: list[Spent] = []
        # A peer that is stopped, because another answer passed first, never reports what it had written.
        self._under_way: list[Spent] = []

    def hear(self, event: Event) -> None:
        coordinator = self._coordinator
        match event:
            case Escalated():
                self.has_escalated = True
            case Spent(source):
                self._ended.append(event)
                if source == coordinator:
                    self._under_way = []
            case Writing(node, model, tokens):
                self._listener(event)
                if coordinator and (node, model) == (coordinator.node, coordinator.model):
                    self._under_way = [Spent(coordinator, Tokens(0, tokens))]

    @property
    def spent(self) -> list[Spent]:
        return self._ended + self._under_way

    @property
    def usage(self) -> Usage:
        return Usage(self._tokens("edge"), self._tokens("coordinator"))

    def _tokens(self, tier: Tier) -> Tokens:
        return sum((each.tokens for each in self.spent if each.source.tier == tier), Tokens())
