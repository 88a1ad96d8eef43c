"""Runs `edgecoder eval`, shows its progress, and reports even if it is interrupted."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edgecoder.cli.common import one_line, print_err, print_result
from edgecoder.cli.display import Display
from edgecoder.cli.evaluate_recording import RecordingOptions
from edgecoder.cli.evaluate_table import by_reason, summary_text
from edgecoder.cli.task_set_file import read_task_set
from edgecoder.core import codec
from edgecoder.core.config import home, load_config
from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.events import ignore
from edgecoder.core.files import write_private
from edgecoder.core.task import Options
from edgecoder.core.text import plural
from edgecoder.evaluate.chart import chart
from edgecoder.evaluate.results import Scored, cannot_keep, kept_apart, open_results
from edgecoder.evaluate.run import EvalRun
from edgecoder.evaluate.sandboxes import PinnedSandboxes
from edgecoder.evaluate.summary import Summary
from edgecoder.evaluate.tasks import EvalTask, built_in, only
from edgecoder.evaluate.trial import EvalSetup, EvalSurvey, Trial, TrialAnswer
from edgecoder.evaluate.ways import Way, why_skipped
from edgecoder.languages.names import DEFAULT_LANGUAGE
from edgecoder.languages.solvable import interpreter_for
from edgecoder.node import client


@dataclass(frozen=True)
class _Answerer:
    """A node with its models, or a recording."""

    setup: EvalSetup
    ask: Callable[[str, Trial], Awaitable[TrialAnswer]]  # given the task's id too
    remarks: list[str]
    without_recording: int = 0


@dataclass(frozen=True)
class Evaluation:
    file: Path | None
    ways: list[Way]
    parity: str | None
    limit: int | None
    needs_checks: bool
    replays: bool
    out: Path | None
    config: Path | None
    options: Options  # only its effort and its interpreter apply
    recording: RecordingOptions | None

    def run(self, as_json: bool) -> None:
        tasks = only(read_task_set(self.file) if self.file else built_in(), self.parity)
        with Display() as display:
            if self.recording:
                asyncio.run(self._run_recorded(self.recording, tasks, display, as_json))
            else:
                asyncio.run(self._run_live(tasks, display, as_json))

    @property
    def _name(self) -> str:
        if self.file is None:
            return "built-in"
        return re.sub(r"\W+", "-", self.file.name.partition(".")[0])[:40].strip("-") or "tasks"

    async def _run_live(self, tasks: list[EvalTask], display: Display, as_json: bool) -> None:
        async with client.connected("eval", self.config, display) as call:

            async def ask(task_id: str, trial: Trial) -> TrialAnswer:
                return codec.load(TrialAnswer, await call({"trial": trial}))

            survey = codec.load(EvalSurvey, await call({}))
            setup = replace(survey.setup, replays=self.replays)
            await self._score(_Answerer(setup, ask, survey.remarks), tasks, display, as_json)

    async def _run_recorded(
        self, recording: RecordingOptions, tasks: list[EvalTask], display: Display, as_json: bool
    ) -> None:
        # It imports the mesh, which is slow, and a daemon's callers need none of it.
        from edgecoder.evaluate.recorded_runner import RecordedRunner

        config = load_config(self.config)
        async with aclosing(PinnedSandboxes(config.sandbox, self.options.python, starts_ahead=True)) as sandboxes:
            runner = RecordedRunner(config, sandboxes, *recording.open([task.id for task in tasks]))
            recorded = [task for task in tasks if runner.has(task.id)]
            if not recorded:
                raise InputError("No task has replies from both tiers. Choose others with --edge and --coordinator.")
            answerer = _Answerer(runner.setup, partial(runner.answer, listener=ignore), [], len(tasks) - len(recorded))
            await self._score(answerer, recorded, display, as_json)

    async def _score(self, answerer: _Answerer, tasks: list[EvalTask], display: Display, as_json: bool) -> None:
        setup = replace(answerer.setup, effort=self.options.effort, python=self.options.python)
        skipped = {way: why for way in self.ways if (why := why_skipped(way, setup.models, bool(setup.recorded)))}
        ways = [way for way in self.ways if way not in skipped]
        remarks = [*map(one_line, answerer.remarks), *by_reason(skipped, "Skipping")]
        if not ways:
            raise MissingError("\n".join(["There is no way left to try.", *remarks]))
        for remark in remarks:
            display.line(remark, "yellow")
        if setup.python:
            await interpreter_for(DEFAULT_LANGUAGE).find(setup.python)  # a wrong path is not any one task's fault
        with open_results((self.out or home() / "eval").absolute(), self._name, setup) as results:
            title = self._name + (f" ({self.parity})" if self.parity else "")
            eval_run = EvalRun(title, setup, ways, skipped, results, display, answerer.without_recording)
            display.line("Checking that the tasks can be scored here.")
            await eval_run.choose(tasks, self.limit, self.needs_checks)
            _show_plan(eval_run, kept_apart(results, self._name, setup), display)
            try:
                await eval_run.run(answerer.ask, partial(_show_answer, display, len(eval_run.graders)))
            finally:
                display.pause()
                _report(eval_run.summary(), results.folder, as_json)


def _show_plan(eval_run: EvalRun, apart: str | None, display: Display) -> None:
    tasks, ways = len(eval_run.graders), len(eval_run.ways)
    kept = tasks * ways - eval_run.unanswered
    if apart and not kept:
        display.line(apart, "yellow")
    resuming = f" Resuming: {kept} of {tasks * ways} answers are there already." if kept else ""
    display.line(f"{plural(tasks, 'task')} in {plural(ways, 'way')}.{resuming} Ctrl-C stops, and keeps what is done.")


def _show_answer(display: Display, tasks: int, place: int, scored: Scored) -> None:
    answer = scored.answer
    claim = [] if answer.claim == "none" else [answer.claim.replace("exited_0", "exit status 0")]
    replayed = [f"{answer.replayed} of {answer.generations} replayed"] if answer.replayed else []
    agreement = [] if answer.agreement == "alone" else [answer.agreement]
    facts = ", ".join([*claim, *agreement, f"{answer.seconds:.1f} s", *replayed])
    text = f"[{place}/{tasks}] {scored.task_id}, {scored.way}: {'right' if scored.is_right else 'wrong'} ({facts})"
    display.line(one_line(text), "green" if scored.is_right else "")


def _report(summary: Summary, folder: Path, as_json: bool) -> None:
    plain = codec.dump(summary)
    try:
        if summary.ways:
            write_private(folder / "summary.json", json.dumps(plain, indent=1) + "\n")
            write_private(folder / "chart.svg", chart(summary))
    except OSError as error:
        raise cannot_keep(folder, error) from None
    finally:
        print_result(as_json, plain, summary_text(summary))
    if summary.ways:
        print_err(f"The chart is {folder / 'chart.svg'}, and each answer is in results.jsonl beside it.")
    if summary.tasks_scored < summary.tasks_chosen:
        print_err("The run is not finished. The same command resumes it.")
