"""One model's attempts at one task: generate, extract, mend, gate, run, and again."""

import math
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace

from edgecoder.core.chat import ChatRequest, Delta
from edgecoder.core.config import Config
from edgecoder.core.events import Attempted, Emit, Spent
from edgecoder.core.task import Attempt, CheckCount, Outcome, Source, Tokens
from edgecoder.models.engines.base import EngineError, GenerationTimeout, PromptTooLarge, parameters_in, tier_of
from edgecoder.models.pool import Assignment, Generate, Report
from edgecoder.models.reply import ModelReply
from edgecoder.solve import prompts
from edgecoder.solve.extract import extract
from edgecoder.solve.mend import fingerprint, joined, mend
from edgecoder.solve.parsed_task import ParsedTask
from edgecoder.solve.policy import CUT_OFF, Sampling, next_move
from edgecoder.solve.repetition import Repetition
from edgecoder.solve.verifier import Verification, Verifier

_ENGINE_OUTCOMES: dict[type[EngineError], Outcome] = {PromptTooLarge: "too_large", GenerationTimeout: "timeout"}


@dataclass
class AttemptLoop:
    config: Config
    parsed: ParsedTask
    judge: Verifier
    assignment: Assignment
    generate: Generate
    source: Source
    emit: Emit
    _tokens: Tokens = field(default_factory=Tokens)
    _steps: int = 0
    _started: float = 0.0
    _seen: set[str] = field(default_factory=set)

    async def run(self) -> Report:
        language = self.parsed.task.language
        # Code that was never run, for want of a package at the peer, deserves its turn.
        self._seen = {fingerprint(old.code, language) for old in self.assignment.failed if old.outcome != "unchecked"}
        plan = await self._plan()
        handed_over = await self._handed_over()
        attempts: list[Attempt] = []
        while move := next_move(attempts, self.assignment.attempts, self.assignment.greedy_first, bool(handed_over)):
            self._started = time.monotonic()
            failed = attempts[-1] if move.step == "repair" else None if attempts else handed_over
            code, judged = await self._try(move, plan, failed)
            seconds = round(time.monotonic() - self._started, 2)
            node, model = self.source.node, self.source.model
            attempts.append(
                Attempt(node, model, move.step, judged.outcome, code, judged.detail, seconds, judged.checks)
            )
            self.emit(Attempted(attempts[-1]))
            if min(self._left) <= 0:
                break
        return Report(self.source, attempts, plan)

    @property
    def _left(self) -> tuple[float, float]:
        """Steps, and tokens."""
        budget = self.assignment.budget
        return (budget.steps or math.inf) - self._steps, (budget.tokens or math.inf) - self._tokens.completion_tokens

    async def _plan(self) -> str | None:
        steps, tokens = self._left
        if self.config.solve.plan in ("always", self.source.tier) and steps > 1 and tokens > 2 * prompts.PLAN_TOKENS:
            with suppress(EngineError):  # the first attempt will meet the same error, and report it
                return (await self._ask(prompts.plan_request(self.parsed), Repetition())).text.strip() or None
        return None

    async def _handed_over(self) -> Attempt | None:
        """The smaller model's best try, for a coordinator's first prompt."""
        if not (self.assignment.failed and self.assignment.greedy_first and self.source.tier == "coordinator"):
            return None
        if (size := parameters_in(self.source.model)) and tier_of(size) == "edge":
            return None  # a coordinator only by its setting: one so small copies what it is shown
        best = self.assignment.failed[0]
        if best.detail:
            return best
        # The error was withheld, since it could echo a secret. Running the redacted code gives a safe one.
        judged = await self.judge.judge(best.code)
        return Attempt(best.node, best.model, best.step, judged.outcome, best.code, judged.detail or best.outcome)

    async def _try(self, move: Sampling, plan: str | None, failed: Attempt | None) -> tuple[str, Verification]:
        config, given = self.config, self.assignment.given
        request = prompts.code_request(
            self.parsed, move, config.sandbox.gate, config.solve.max_tokens, plan, failed, given
        )
        repetition = Repetition()
        try:
            reply = await self._ask(request, repetition)
        except EngineError as error:
            if failed and isinstance(error, PromptTooLarge):
                return await self._try(move, plan, None)  # the task alone may still fit
            return "", self._without_running(_ENGINE_OUTCOMES.get(type(error), "engine_error"), str(error))
        if repetition.is_endless:
            return "", self._without_running("output_limit", "the model kept repeating itself, so it was stopped")
        code = extract(reply.text, request.messages[-1].content if move.begin_reply else "", self.parsed)
        if not code:
            return "", self._without_running("no_code", "the reply held no code")
        language = self.parsed.task.language
        code = mend(joined([given, code], language) if given else code, self.parsed)
        if (mark := fingerprint(code, language)) in self._seen:
            return code, self._without_running("duplicate", "the same code as an earlier attempt, so it was not run")
        self._seen.add(mark)
        judged = await self.judge.judge(code)
        if reply.was_cut and judged.outcome != "passed":
            return code, replace(judged, detail=judged.detail + CUT_OFF)
        return code, judged

    def _without_running(self, outcome: Outcome, detail: str) -> Verification:
        return Verification(outcome, detail, CheckCount(0, self.judge.total))

    async def _ask(self, request: ChatRequest, repetition: Repetition) -> ModelReply:
        reply, has_begun = ModelReply(), False
        request = replace(request, max_tokens=int(max(1, min(request.max_tokens or 1, self._left[1]))))
        try:
            async with aclosing(self.generate(request)) as events:
                async for event in events:
                    if not has_begun:  # an attempt's time leaves out the wait for a slot
                        self._started, has_begun = time.monotonic(), True
                    reply.take(event)
                    reply.tell_progress(self.source, self.emit)
                    repetition.read(event.text if isinstance(event, Delta) else "")
                    if repetition.is_endless:
                        break
        finally:
            if not reply.is_empty:
                self._tokens, self._steps = self._tokens + reply.tokens, self._steps + 1
                self.emit(Spent(self.source, reply.tokens))
        return reply
