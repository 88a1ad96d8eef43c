"""The ways of answering that use no checks. They get the loop's prompt and extraction, and no gate."""

from dataclasses import dataclass, field, replace

from edgecoder.core.chat import ChatRequest
from edgecoder.core.config import Config
from edgecoder.core.events import Emit
from edgecoder.core.task import Attempt, Budget, Outcome, Source
from edgecoder.languages.script import run_script
from edgecoder.models.pool import Generate, NothingFits
from edgecoder.models.session import ModelSession
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver import prompts
from edgecoder.solver.extract import extract
from edgecoder.solver.mend import mend
from edgecoder.solver.parsed_task import ParsedTask
from edgecoder.solver.sampling import Sampling

# A whole reply holds prose too, so a low max_tokens that suits the loop must not apply to it.
_LEAST_ROOM = 1024
_FIRST = Sampling("generate", 0.0, begin_reply=False)
_REPAIR = Sampling("repair", 0.2, begin_reply=False)


@dataclass(frozen=True)
class Baseline:
    config: Config
    sandboxes: Sandboxes
    parsed: ParsedTask
    source: Source
    generate: Generate
    emit: Emit
    python: str | None
    attempts: list[Attempt] = field(default_factory=list)

    async def ask_once(self) -> str:
        return await self._write(_FIRST, None, None)

    async def plan_and_repair(self) -> tuple[str, bool]:
        """Returns the last code that was written, and whether running it by itself gave exit status 0."""
        plan = (await self._ask(replace(prompts.plan_request(self.parsed), max_tokens=self._room))).strip()
        kept, failed = "", None
        for _ in range(self.config.solve.attempts):
            move = _REPAIR if self.attempts else _FIRST
            code = await self._write(move, plan, failed)
            outcome, detail = await self._run(code)
            failed = Attempt(self.source.node, self.source.model, move.step, outcome, code, detail)
            self.attempts.append(failed)
            kept = code or kept
            if outcome == "passed":
                return code, True
        return kept, False

    @property
    def _room(self) -> int:
        return max(_LEAST_ROOM, self.config.solve.max_tokens)

    async def _run(self, code: str) -> tuple[Outcome, str]:
        if not code:
            return "no_code", "the reply held no code"
        run = await run_script(self.sandboxes, code, self.parsed.task.language, "off", self.python, self.emit)
        if run.outcome == "ok":
            return "passed", ""
        return run.outcome, run.stderr[-1000:].strip() or run.outcome

    async def _write(self, move: Sampling, plan: str | None, failed: Attempt | None) -> str:
        reply = await self._ask(prompts.code_request(self.parsed, move, "standard", self._room, plan, failed, ""))
        code = extract(reply, "", self.parsed)
        return code and mend(code, self.parsed)

    async def _ask(self, request: ChatRequest) -> str:
        try:
            return (await ModelSession(Budget(), self.emit).ask(self.generate, request, self.source)).text
        except NothingFits:
            return ""
