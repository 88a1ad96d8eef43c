"""Runs the job of `solve`, and a further one for each dispute that the user settles with a key."""

import asyncio
import string
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecoder.cli.display import Display
from edgecoder.cli.keypress import PATIENCE_SECONDS, ask_for_key, can_ask
from edgecoder.core import codec
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.task import Options, Result, Task
from edgecoder.node import client


@dataclass
class SolveRun:
    """It holds the latest Result, so that an answer outlives whatever goes wrong after it."""

    display: Display
    config: Path | None
    out: Path | None
    plain: dict[str, Any]
    is_reported: bool = False

    @staticmethod
    def start(task: Task, options: Options, display: Display, config: Path | None, out: Path | None) -> "SolveRun":
        return SolveRun(display, config, out, _solve(task, options, config, display))

    @property
    def result(self) -> Result:
        return codec.load(Result, self.plain)

    def report(self) -> None:
        if not self.is_reported:
            self.is_reported = True
            self.display.verdict(self.result, self.out)

    def settle_disputes(self) -> None:
        while (disputes := self.result.agreement.disputes) and can_ask():
            self.report()
            checks = dict(zip(string.digits[1:], disputes[0].checks, strict=False))
            question = f"Press a number to make it a check. Enter keeps this answer, as does {PATIENCE_SECONDS} s."
            if (key := ask_for_key(question, "".join(checks))) is None:
                return
            self.display.line(f"Going on with outcome {key} as a check.")
            try:
                self._continue_with(checks[key])
            except (EdgeCoderError, KeyboardInterrupt):
                self.display.line("That job did not end, so this is the answer from before the check.", "red")
                raise

    def _continue_with(self, check: str) -> None:
        from edgecoder.core.config import home
        from edgecoder.jobs.continuing_task import finished_task
        from edgecoder.jobs.ledger import reading

        with reading(home()) as tx:
            earlier = finished_task(tx, self.result.id)
        self.plain, self.is_reported = _solve(*earlier.sequel("", [check]), self.config, self.display), False


def _solve(task: Task, options: Options, config: Path | None, display: Display) -> dict[str, Any]:
    plain: dict[str, Any] = asyncio.run(client.call("solve", config, {"tasks": [task], "options": options}, display))
    display.pause()
    return plain
