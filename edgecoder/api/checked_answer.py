"""The loop's answer as a chat reply: the code in a fence, one line on what was checked and where, and any dispute."""

import asyncio
import re
import textwrap
from collections.abc import Callable

from edgecoder.api.dialects.base import Reply
from edgecoder.core.chat import ChatRequest, Delta, Done, Output, Thought
from edgecoder.core.events import Attempted, Escalated, Event, Notice, UnreadExample
from edgecoder.core.task import Dispute, Options, Result, Verdict
from edgecoder.core.text import plural, printable
from edgecoder.jobs.agreement import describe_agreement
from edgecoder.jobs.service import Jobs
from edgecoder.models.pool import NothingFits, Placement
from edgecoder.models.tokens import likely_tokens
from edgecoder.solver.message_parts import MessageParts
from edgecoder.solver.verifier import TYPE_ERROR, TYPES_UNCHECKED

_UNREAD = " Some of your examples could not be read, and were not checked."


async def answer_with_loop(
    jobs: Jobs, parts: MessageParts, reply: Reply, add: Callable[[Placement | Output], None]
) -> None:
    has_unread = parts.has_unread_checks

    def emit(event: Event) -> None:
        nonlocal has_unread
        has_unread = has_unread or isinstance(event, UnreadExample)
        if reply.shows_thoughts and (line := _progress(event)):
            add(Thought(f"{line}\n\n"))

    result = await jobs.solve(await asyncio.to_thread(parts.task), Options(), emit, "editor")
    if result.escalation_reason == "too_large" and not result.code:
        raise NothingFits(" ".join(result.notes[-1:]))
    if result.solved_by:
        add(Placement(result.solved_by, "", True, " ".join(result.routes[-1:])))
    reply.extra = {"edgecoder": result.to_dict()}
    add(Delta(as_markdown(result, jobs.solver.config.node.name, has_unread)))
    # Editors read the prompt's count as the conversation's size, so report the request's own, not a sum over attempts.
    assert isinstance(reply.request, ChatRequest)
    add(Done(likely_tokens(reply.request), (result.usage.edge + result.usage.coordinator).completion_tokens))


def as_markdown(result: Result, here: str, has_unread: bool = False) -> str:
    unread = _UNREAD if has_unread else ""
    if not result.code:
        return f"Failed: no model gave any code.{unread}"
    line = f"{_verdict(result, here)} {describe_agreement(result.agreement)}".rstrip() + unread
    questions = [_question(result.id, dispute) for dispute in result.agreement.disputes[:1]]
    return "\n\n".join([_fenced(result.code, result.language), line, *questions])


def _question(job_id: str, dispute: Dispute) -> str:
    lines = [f"What should {_span(printable(dispute.call))} give?", ""]
    for number, (outcome, check) in enumerate(zip(dispute.outcomes, dispute.checks, strict=True), 1):
        # Editors offer to apply each fenced block, so a check gets one only if it needs one.
        shown = f" {_span(check)}" if check.isprintable() else "\n" + textwrap.indent(_fenced(check), "   ")
        lines.append(f"{number}. {_span(printable(outcome))}{' (this answer)' if number == 1 else ''}:{shown}")
    command = f"edgecoder solve --continue {job_id[:12]} --test CHECK"
    return "\n".join([*lines, "", f"Ask again with the right check added, or run `{command}`."])


def _verdict(result: Result, here: str) -> str:
    total, source = result.checks.total, result.solved_by
    checks = f"{result.checks.passed} of {plural(total, 'check')} passed"
    where = f"in the sandbox on {_literal(here)}"
    sentences = {
        Verdict.VERIFIED: f"Verified: {checks} {where}.",
        Verdict.RAN: f"Ran cleanly {where}, but there were no checks.",
        Verdict.FAILED: f"Failed: for this, the best attempt, {checks if total else 'the run went wrong'} {where}.",
        Verdict.UNCHECKED: f"Unchecked: the code could not be checked. {_literal(' '.join(result.notes[-1:]))}",
    }
    ended = f" The budget of {result.budget_ended} ran out." if result.budget_ended else ""
    written = f" Written by {_literal(source.model)} on {_literal(source.node)}." if source else ""
    types = [f" {_escaped(note)}" for note in result.notes if note.startswith((TYPES_UNCHECKED, TYPE_ERROR))]
    return sentences[result.verdict] + ended + written + "".join(types)


def _progress(event: Event) -> str | None:
    match event:
        case Notice(text) | Escalated(text=text):
            return _escaped(text)
        case Attempted(attempt):
            who = "Run again" if attempt.step == "recheck" else f"Attempt by {_literal(attempt.model)}"
            detail = f" {_literal(attempt.detail)}" if attempt.detail else ""
            return f"{who} on {_literal(attempt.node)}: {attempt.outcome.replace('_', ' ')}.{detail}"
    return None


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, _longest_backticks(code) + 1)
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"


def _literal(text: str) -> str:
    """Editors render Markdown, and would fetch an image that a peer's name or a program's output spelt."""
    return _span(" ".join(text.split()))


def _span(line: str) -> str:
    marks = "`" * (_longest_backticks(line) + 1)
    return f"{marks} {line} {marks}" if "`" in line else f"`{line}`"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&]", r"\\\g<0>", " ".join(text.split()))
