"""Runs `edgecoder eval`, shows its progress, and reports even if it is interrupted."""

import asyncio
import json
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edgecoder.cli.common import one_line, print_err, print_result
from edgecoder.cli.display import Display
from edgecoder.cli.evaluate_table import by_reason, summary_text
from edgecoder.cli.task_set_file import read_task_set
from edgecoder.core import codec
from edgecoder.core.config import home
from edgecoder.core.errors import MissingError
from edgecoder.core.files import write_private
from edgecoder.core.text import plural
from edgecoder.evaluate.chart import chart
from edgecoder.evaluate.results import Scored, cannot_keep, kept_apart, open_results
from edgecoder.evaluate.run import EvalRun
from edgecoder.evaluate.summary import Summary
from edgecoder.evaluate.tasks import EvalTask, built_in, only
from edgecoder.evaluate.trial import EvalSurvey, Trial, TrialAnswer
from edgecoder.evaluate.ways import Way, why_skipped
from edgecoder.node import client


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

    def run(self, as_json: bool) -> None:
        tasks = only(read_task_set(self.file) if self.file else built_in(), self.parity)
        with Display() as display:
            asyncio.run(self._run(tasks, display, as_json))

    @property
    def _name(self) -> str:
        if self.file is None:
            return "built-in"
        return re.sub(r"\W+", "-", self.file.name.partition(".")[0])[:40].strip("-") or "tasks"

    async def _run(self, tasks: list[EvalTask], display: Display, as_json: bool) -> None:
        async with client.connected("eval", self.config, display) as call:

            async def ask(trial: Trial) -> TrialAnswer:
                return codec.load(TrialAnswer, await call({"trial": trial}))

            survey = codec.load(EvalSurvey, await call({}))
            setup = replace(survey.setup, replays=self.replays)
            skipped = {way: reason for way in self.ways if (reason := why_skipped(way, setup.models))}
            ways = [way for way in self.ways if way not in skipped]
            remarks = [*map(one_line, survey.remarks), *by_reason(skipped, "Skipping")]
            if not ways:
                raise MissingError("\n".join(["There is no way left to try.", *remarks]))
            for remark in remarks:
                display.line(remark, "yellow")
            with open_results((self.out or home() / "eval").absolute(), self._name, setup) as results:
                title = self._name + (f" ({self.parity})" if self.parity else "")
                eval_run = EvalRun(title, setup, ways, skipped, results, display)
                display.line("Checking that the tasks can be scored here.")
                await eval_run.choose(tasks, self.limit, self.needs_checks)
                _show_plan(eval_run, kept_apart(results, self._name, setup), display)
                try:
                    await eval_run.run(ask, partial(_show_answer, display, len(eval_run.graders)))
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
    facts = ", ".join([*claim, f"{answer.seconds:.1f} s", *replayed])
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
