"""Shows events on standard error as lines, with a live progress line if it is a terminal."""

import time
from pathlib import Path
from typing import Self

from rich import progress
from rich.console import Console
from rich.text import Text

from edgecoder.cli.common import escape_controls, one_line
from edgecoder.cli.disputes import dispute_lines
from edgecoder.core.events import Attempted, Escalated, Event, Notice, Progress, Writing
from edgecoder.core.task import Attempt, Result, Verdict
from edgecoder.core.text import plural
from edgecoder.jobs.agreement import describe_agreement
from edgecoder.languages.names import NAMES

_VERDICT_STYLES = {"verified": "bold green", "ran": "bold yellow", "failed": "bold red", "unchecked": "bold yellow"}
_RERUNS = {"recheck": "run again", "assemble": "assembled"}  # these steps generate no new code


class Display:
    def __init__(self, with_clock: bool = False) -> None:
        self._console = Console(stderr=True, soft_wrap=True)
        self._live = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[amount]}"),
            progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._row = self._live.add_task("", amount="")
        self._label = ""
        self._tenths_shown = -1
        self._attempts = 0
        self._shown_notices: set[str] = set()
        self._with_clock = with_clock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.pause()

    def __call__(self, event: Event) -> None:
        match event:
            case Notice(text) | Escalated(text=text):
                self._shown_notices.add(text)
                self.line(text)
            case Progress(label, done, total):
                self.bar(label, done, total, f"{done / 1e6:.0f} of {total / 1e6:.0f} MB")
            case Writing(node, model, tokens):
                self._update_live(f"{node} ({model})", None, 0, plural(tokens, "token") if tokens else "reading")
            case Attempted(attempt):
                self._attempt(attempt)

    def line(self, text: str, style: str = "") -> None:
        self.pause()
        clock = time.strftime("%H:%M:%S ") if self._with_clock else ""
        self._console.print(Text(clock + escape_controls(text), style))

    def pause(self) -> None:
        if self._live.live.is_started:
            self._live.stop()

    def bar(self, label: str, done: int, total: int, amount: str) -> None:
        tenths = 10 * done // max(total, 1)
        if not self._console.is_interactive and (label, tenths) != (self._label, self._tenths_shown):
            self._label, self._tenths_shown = label, tenths
            self.line(f"{label} [{'#' * tenths:<10}] {amount}")
        self._update_live(label, total, done, amount)
        if done >= total:
            self.pause()

    def verdict(self, result: Result, out: Path | None = None) -> None:
        checks = f"{result.checks.passed} of {plural(result.checks.total, 'check')} passed"
        source = f" Written by {result.solved_by.model} on {result.solved_by.node}." if result.solved_by else ""
        failed = f"no attempt passed. For the best one, {checks}." if result.checks.total else "no attempt ran cleanly."
        texts = {
            Verdict.VERIFIED: f"{checks} in this node's sandbox.{source}",
            Verdict.RAN: f"it ran cleanly, but there were no checks.{source} Add some with --test.",
            Verdict.FAILED: failed,
            Verdict.UNCHECKED: f"the code could not be checked.{source}\n{result.notes[-1] if result.notes else ''}",
        }
        text = texts[result.verdict] if result.code else "no model gave any code."
        self.labelled(result.verdict.value, text)
        if {attempt.outcome for attempt in result.attempts} - {"duplicate"} == {"syntax_error"}:
            self.line(f"Nothing parsed as {result.language}. Choose with --lang: {', '.join(NAMES)}.")
        if result.verdict is Verdict.VERIFIED and result.checks.total < 3:
            self.line("So few checks are weak evidence. Read the code, or add more.", "dim")
        self._agreement(result, out)

    def labelled(self, verdict: str, text: str) -> None:
        self.pause()
        self._console.print(Text.assemble((verdict, _VERDICT_STYLES[verdict]), ": ", escape_controls(text)))

    def has_shown(self, note: str) -> bool:
        return note in self._shown_notices

    def _agreement(self, result: Result, out: Path | None) -> None:
        agreement = result.agreement
        if sentence := describe_agreement(agreement):
            self.line(sentence, {"agreed": "", "disputed": "yellow", "alone": "dim"}[agreement.status])
        if agreement.disputes:
            first, *others = agreement.disputes
            self.line("\n".join(dispute_lines(result.id, first, out)))
            if others:
                self.line(f"For {plural(len(others), 'more such input')}: edgecoder jobs show {result.id[:12]}", "dim")

    def _update_live(self, label: str, total: int | None, done: int, amount: str) -> None:
        if not self._console.is_interactive:
            return
        if label != self._label:
            self._label = label
            self._live.remove_task(self._row)
            self._row = self._live.add_task(one_line(label), total=total, amount=amount)
        self._live.update(self._row, completed=done, amount=amount)
        self._live.start()

    def _attempt(self, attempt: Attempt) -> None:
        what, how = _RERUNS.get(attempt.step), ""
        if what is None:
            self._attempts += 1
            what, how = f"attempt {self._attempts}", f"{attempt.model}, {attempt.step}, "
        part = f" for {attempt.part}" if attempt.part else ""
        checks = f", {attempt.checks.passed}/{attempt.checks.total} checks" if attempt.checks.total else ""
        head = one_line(f"{what}{part} on {attempt.node} ({how}{attempt.seconds:.1f} s):")
        outcome = attempt.outcome.replace("_", " ")
        self.pause()
        self._console.print(Text.assemble(f"{head} ", (outcome, "green" if outcome == "passed" else "red"), checks))
        if attempt.detail and attempt.outcome != "unchecked":
            self.line(f"  {one_line(attempt.detail)}", "dim")
