"""Records work done for peers, and plain editor traffic. For the latter it keeps counts and timings, never text."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from edgecoder.core.chat import CallDelta, Delta, Done, Output, Thought
from edgecoder.core.events import Emit
from edgecoder.core.task import Source
from edgecoder.core.tracing import TRACE, Routed, Sent, Trace
from edgecoder.jobs import transitions
from edgecoder.jobs.runner import JobRunner
from edgecoder.jobs.transaction import Change
from edgecoder.jobs.transitions import Submission
from edgecoder.models.pool import Assignment, Placement, Report

E = TypeVar("E", bound=Placement | Output)


def _chunks_in(event: Placement | Output) -> int:
    if isinstance(event, Delta) and event.parts:
        return len(event.parts)
    return 1 if isinstance(event, Delta | Thought | CallDelta) and event.text else 0


@dataclass(frozen=True)
class TrafficRecorder:
    runs: JobRunner

    async def serve(
        self, assignment: Assignment, requester: str, trace: str, work: Callable[[Emit], Awaitable[Report]], emit: Emit
    ) -> Report:
        asked = Submission("subtask", requester, assignment.task, trace=trace)

        async def recorded(emit: Emit) -> tuple[Report, Change]:
            report = await work(emit)
            has_passed = report.attempts[-1].outcome == "passed"
            return report, lambda tx: transitions.finish(tx, asked.id, "succeeded" if has_passed else "failed")

        return await self.runs.run_attended(asked, recorded, emit)

    def relay(self, events: AsyncGenerator[Output], requester: str, source: Source) -> AsyncGenerator[Output]:
        return self._counted(events, {"route": "peer", "requester": requester, "source": asdict(source)})

    def count(self, events: AsyncGenerator[E], route: str) -> AsyncGenerator[E]:
        return self._counted(events, {"route": route})

    async def _counted(self, events: AsyncGenerator[E], facts: dict[str, Any]) -> AsyncGenerator[E]:
        started = time.monotonic()
        facts = {"source": None, "sent": [], "outcome": "cancelled", "tokens": None, "wait": None, **facts}

        def note(event: Routed | Sent) -> None:
            if isinstance(event, Routed):
                facts["source"] = asdict(event.source)
            else:
                facts["sent"].append({"node": event.node, "bytes": event.bytes, "secrets": event.secrets})

        chunks = 0
        TRACE.set(Trace("", note, None))  # each stream has a task of its own
        try:
            async with aclosing(events):
                async for event in events:
                    if facts["wait"] is None and event != Delta(""):
                        facts["wait"] = round(time.monotonic() - started, 4)
                    chunks += _chunks_in(event)
                    if isinstance(event, Done):
                        tokens = {"prompt_tokens": event.prompt_tokens, "completion_tokens": event.completion_tokens}
                        facts |= {"outcome": "ok", "tokens": tokens}
                    yield event
        except Exception as error:
            facts["outcome"] = type(error).__name__  # its message could quote the prompt
            raise
        finally:
            # The engine's count comes last, so a reply that was stopped has none. A chunk is then taken for a token.
            if chunks and not (facts["tokens"] and facts["tokens"]["completion_tokens"]):
                facts["tokens"] = (facts["tokens"] or {"prompt_tokens": 0}) | {"completion_tokens": chunks}
            facts["seconds"] = round(time.monotonic() - started, 4)
            self.runs.ledger.write_later(lambda tx: tx.append("", "traffic", facts), low_priority=True)
