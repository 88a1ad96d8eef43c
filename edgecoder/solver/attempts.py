"""One model's attempts at one task: generate, extract, mend, verify, and again. It runs on the model's own node."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from edgecoder.core.config import Config
from edgecoder.core.events import Attempted, Emit
from edgecoder.core.roles import acting_as, emit_as
from edgecoder.core.task import Attempt, CheckCount, Outcome, Source
from edgecoder.models.engines.base import EngineError, GenerationTimeout, PromptTooLarge, parameters_in, tier_of
from edgecoder.models.pool import Assignment, Generate, Report
from edgecoder.models.reply import ModelReply
from edgecoder.models.session import ModelSession
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver import prompts
from edgecoder.solver.extract import extract
from edgecoder.solver.mend import fingerprint, joined, mend
from edgecoder.solver.parsed_task import ParsedTask, parse_task
from edgecoder.solver.repetition import Repetition
from edgecoder.solver.sampling import Sampling, next_sampling
from edgecoder.solver.verifier import Verification, Verifier, open_verifier

_ENGINE_OUTCOMES: dict[type[EngineError], Outcome] = {PromptTooLarge: "too_large", GenerationTimeout: "timeout"}
_CUT_OFF = " (the reply was cut off by the budget, or by max_tokens under [solve])"
_ONLY_THOUGHT = "the model was still thinking when the budget of tokens, or its window, ran out"


@dataclass
class AttemptLoop:
    config: Config
    parsed: ParsedTask
    verifier: Verifier
    assignment: Assignment
    generate: Generate
    source: Source
    emit: Emit

    def __post_init__(self) -> None:
        # It counts from zero, as it must on a peer. `emit` charges each reply to the job's own session.
        self._session = ModelSession(self.assignment.budget, self.emit)
        self._was_cut = False
        self._max_tokens = self.config.solve.max_tokens
        self._seen: set[str] = set()

    async def run(self) -> Report:
        for old in self.assignment.failed:
            if old.outcome != "unchecked":  # code that a peer could not run does not count as a duplicate
                self._seen.add(await asyncio.to_thread(fingerprint, old.code, self.parsed.task.language))
        if self.assignment.draft:  # it may still pass the checks, but the task asks for a change
            self._seen.add(await asyncio.to_thread(fingerprint, self.assignment.draft, self.parsed.task.language))
        plan = await self._plan()
        handed_over = await self._handed_over()
        attempts: list[Attempt] = []
        while sampling := next_sampling(attempts, self.assignment, self.source.model, bool(handed_over), self._was_cut):
            started, shown = time.monotonic(), None
            if not attempts:
                shown = handed_over
            elif sampling.step == "repair":
                shown = attempts[-1]
            code, verification = await self._attempt(sampling, plan, shown)
            # An attempt's time leaves out the wait for a slot.
            seconds = round(time.monotonic() - max(started, self._session.answered_at), 2)
            outcome, detail, checks = verification.outcome, verification.detail, verification.checks
            attempts.append(
                Attempt(self.source.node, self.source.model, sampling.step, outcome, code, detail, seconds, checks)
            )
            emit_as("evaluator", self.emit)(Attempted(attempts[-1]))
            if self._session.used_up:
                break
        return Report(self.source, attempts, plan)

    async def _attempt(self, sampling: Sampling, plan: str | None, shown: Attempt | None) -> tuple[str, Verification]:
        """`shown` is a failed attempt for the prompt to include."""
        config, given, draft = self.config, self.assignment.given, self.assignment.draft
        gate = config.sandbox.gate
        request = prompts.code_request(self.parsed, sampling, gate, self._max_tokens, plan, shown, given, draft)
        repetition = Repetition()
        try:
            with acting_as("builder"):
                reply = await self._session.ask(self.generate, request, self.source, stop_when=repetition.read)
        except EngineError as error:
            if shown and isinstance(error, PromptTooLarge):
                return await self._attempt(sampling, plan, None)  # the task alone may still fit
            return "", self._not_run(_ENGINE_OUTCOMES.get(type(error), "engine_error"), str(error))
        self._was_cut = reply.was_cut
        if repetition.is_endless:
            return "", self._not_run("output_limit", "the model kept repeating itself, so it was stopped")
        if reply.only_thought:
            return "", self._not_run("output_limit", _ONLY_THOUGHT)
        if reply.was_cut and self.source.tier == "coordinator" and "max_tokens" not in config.solve.model_fields_set:
            self._max_tokens *= 4  # the default suits a small model, whose long replies are seldom right
        code, whole, mark = await asyncio.to_thread(self._read, reply)
        if not code:
            return "", self._not_run("no_code", "the reply held no code" + (_CUT_OFF if reply.was_cut else ""))
        if mark in self._seen:
            return code, self._not_run("duplicate", "the same code as an earlier attempt, so it was not run")
        self._seen.add(mark)
        verification = await self.verifier.judge(code)
        # What we took for a demonstration may have been needed, and our guess must not fail a right answer.
        if whole != code and verification.outcome in ("wrong_answer", "error", "name_error"):
            as_written = await self.verifier.judge(whole)
            if as_written.outcome == "passed":
                return whole, as_written
        if reply.was_cut and verification.outcome != "passed":
            return code, replace(verification, detail=verification.detail + _CUT_OFF)
        return code, verification

    def _read(self, reply: ModelReply) -> tuple[str, str, str]:
        """Return the reply's code without its demonstration, the code with it, and the first one's fingerprint."""
        given, language = self.assignment.given, self.parsed.task.language
        code = extract(reply.text, reply.opening, self.parsed)
        if not code:
            return "", "", ""
        code = joined([given, code], language) if given else code
        mended = mend(code, self.parsed)
        return mended, mend(code, self.parsed, keeps_demo=True), fingerprint(mended, language)

    def _not_run(self, outcome: Outcome, detail: str) -> Verification:
        return Verification(outcome, detail, CheckCount(0, self.verifier.total))

    async def _plan(self) -> str | None:
        session, request = self._session, prompts.plan_request(self.parsed)
        can_afford = session.steps_left > 1 and session.tokens_left > 2 * prompts.PLAN_TOKENS
        if self.config.solve.plan in ("always", self.source.tier) and can_afford:
            # The first attempt will meet the same error, and report it.
            with suppress(EngineError), acting_as("planner"):
                return (await session.ask(self.generate, request, self.source, Repetition().read)).text.strip() or None
        return None

    async def _handed_over(self) -> Attempt | None:
        """The smaller model's best attempt, which a coordinator is shown in its first prompt."""
        if not (self.assignment.failed and self.assignment.greedy_first and self.source.tier == "coordinator"):
            return None
        if (size := parameters_in(self.source.model)) and tier_of(size) == "edge":
            return None  # it is a coordinator only by its setting, and one so small copies what it is shown
        best = self.assignment.failed[0]
        if best.detail:
            return best
        # The error was withheld, since it could echo a secret. Running the redacted code gives a safe one.
        again = await self.verifier.judge(best.code)
        return Attempt(best.node, best.model, best.step, again.outcome, best.code, again.detail or best.outcome)


async def work_for_peer(
    config: Config, sandboxes: Sandboxes, assignment: Assignment, generate: Generate, source: Source, emit: Emit
) -> Report:
    """It has no ModelPool, so a peer's task can never be passed on, let alone in a circle."""
    parsed = await asyncio.to_thread(parse_task, assignment.task)
    verifier = await open_verifier(parsed, sandboxes, None, emit)
    return await AttemptLoop(config, parsed, verifier, assignment, generate, source, emit).run()
