"""Redacts and signs work for a peer. A user's text has no other way to reach one."""

import secrets
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

from edgecoder.core.chat import ChatRequest, EmbedRequest, FillRequest, Request, ToolCall
from edgecoder.core.errors import InputError
from edgecoder.core.task import Attempt, Task
from edgecoder.core.tracing import TRACE, about_to_send
from edgecoder.mesh.membership.peer import Peer
from edgecoder.mesh.membership.state import Membership
from edgecoder.mesh.transport.envelope import seal
from edgecoder.mesh.transport.messages import Subtask
from edgecoder.mesh.transport.wire import Refusal
from edgecoder.models.fill import split_at_marks
from edgecoder.models.pool import Assignment, Urgency
from edgecoder.models.written_calls import arguments_in
from edgecoder.privacy.memory import SecretMemory
from edgecoder.privacy.redactor import Redactor
from edgecoder.privacy.requests import redact_chat, with_strings

_FIELDS = {Assignment: "assignment", ChatRequest: "chat", FillRequest: "fill", EmbedRequest: "embed"}
# One for the process, since nothing in a request whose history was condensed says which conversation it continues.
_MEMORY = SecretMemory()


@dataclass(frozen=True)
class RedactedRequest:
    """Only `redact` makes one, and nothing else can be sealed as a subtask."""

    redactor: Redactor
    work: Assignment | Request

    async def sealed(
        self, membership: Membership, peer: Peer, model: str, urgency: Urgency, seconds: float, traceparent: str
    ) -> bytes:
        trace = TRACE.get()
        route = (peer.protocol, membership.roster.mesh, membership.id, peer.member.id, peer.epoch)
        subtask = Subtask(*route, secrets.token_bytes(16), seconds, urgency, model, trace=trace.id if trace else "")
        content: dict[str, Any] = {_FIELDS[type(self.work)]: self.work}
        sealed = seal(membership.identity, replace(subtask, traceparent=traceparent, **content))
        await about_to_send(peer.name, model, self.redactor.counts["secrets"], len(sealed), self.work)
        return sealed


def redact(work: Assignment | Request) -> RedactedRequest:
    redactor = Redactor(_MEMORY, _scope(work))
    match work:
        case Assignment():
            return RedactedRequest(redactor, _redact_assignment(work, redactor))
        case ChatRequest():
            return RedactedRequest(redactor, redact_chat(work, redactor))
        case FillRequest():
            return RedactedRequest(redactor, _redact_fill(work, redactor))
        case EmbedRequest():
            # Each text is redacted alone, so that its vector does not depend on its neighbours.
            texts = tuple(Redactor().redact([text])[0] for text in work.texts)
            return RedactedRequest(redactor, replace(work, texts=texts))


def _scope(work: Assignment | Request) -> Hashable:
    """A job has an id. An agent keeps its first message, the instructions, even when it condenses the rest."""
    if (trace := TRACE.get()) and trace.id:
        return trace.id
    return hash(work.messages[0].content) if isinstance(work, ChatRequest) and work.messages else object()


def _redact_fill(fill: FillRequest, redactor: Redactor) -> FillRequest:
    """Redact the prompt and the suffix as one text, since the cursor may stand in the middle of a secret."""
    parts = split_at_marks(fill.prompt)
    *parts[::2], suffix = redactor.redact_joined([*parts[::2], fill.suffix])
    return replace(fill, prompt="".join(parts), suffix=suffix, stop=tuple(redactor.redact(fill.stop)))


def _redact_assignment(work: Assignment, redactor: Redactor) -> Assignment:
    task = work.task
    failures = [text for attempt in work.failed for text in (attempt.code, attempt.detail)]
    texts = [task.text, work.given, work.draft, *task.tests, *failures, *work.context]
    text, given, draft, *rest = redactor.redact(texts)
    tests, failures = rest[: len(task.tests)], rest[len(task.tests) :][: len(failures)]
    # An error's text can hold an altered secret, and a model's code a miscopied one, so both may be dropped.
    has_secrets = bool(redactor.counts["secrets"])
    failed = tuple(
        replace(attempt, code=code, detail="" if has_secrets else detail)
        for attempt, code, detail in zip(work.failed, failures[::2], failures[1::2], strict=True)
        if not redactor.holds_a_fragment(code)
    )
    try:
        task, draft = Task(text, task.language, tests), "" if redactor.holds_a_fragment(draft) else draft
        turn = Assignment(task, work.attempts, failed, work.greedy_first, given, (), work.budget, work.patience, draft)
        return replace(turn, no_opening_for=work.no_opening_for)
    except InputError:
        raise Refusal("too_large", "with its placeholders, the task is over the limit") from None


def restored(attempt: Attempt, restore: Callable[[str], str], node: str, model: str) -> Attempt:
    """Restore an attempt's secrets, and credit it to the peer that we called, whatever name it wrote."""
    return replace(attempt, node=node, model=model, code=restore(attempt.code), detail=restore(attempt.detail))


def restored_call(call: ToolCall, restore: Callable[[str], str]) -> ToolCall:
    """Restore a call's secrets and give it an id of our own, like every call that an editor gets."""
    if (arguments := arguments_in(call.arguments)) is None:
        raise Refusal("malformed", "its tool call's arguments are not JSON")
    return ToolCall(restore(call.name), with_strings(arguments, restore))
