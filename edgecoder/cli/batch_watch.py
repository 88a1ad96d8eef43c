"""Submits a batch, and prints its progress and results as they arrive."""

import asyncio
import signal
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgecoder.cli.batch_file import BatchLine
from edgecoder.cli.common import call_node, print_json
from edgecoder.cli.display import Display
from edgecoder.cli.streams import OutputError
from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.core.task import Options
from edgecoder.core.text import list_some, plural, printable
from edgecoder.node import client

_BAD_LINE = "bad line"
_DISPUTES_NAMED = 10
_FAILURES_NAMED = 20


@dataclass
class BatchWatch:
    lines: list[BatchLine]
    display: Display
    detach: bool
    # Tasks count by verdict, or as cancelled. Bad lines are entered first, so that they lead the summary in a tie.
    _tally: Counter[str] = field(default_factory=lambda: Counter({_BAD_LINE: 0}))
    _missing: dict[str, None] = field(default_factory=dict)  # messages about what this machine lacks, each once
    _disputed: list[str] = field(default_factory=list)  # a line for each task whose answers differ
    _failed: dict[int, str] = field(default_factory=dict)  # the user's ids, by place in the batch
    _job: str = ""
    _ended: set[int] = field(default_factory=set)

    @property
    def exit_status(self) -> int:
        if self._tally[_BAD_LINE]:
            return InputError.exit_status
        if self._missing:
            return MissingError.exit_status
        return 1 if any(self._tally[kind] for kind in ("failed", "unchecked", "cancelled")) else 0

    def reject_line(self, problem: str) -> None:
        self._tally[_BAD_LINE] += 1
        self.display.line(problem, "red")

    def run(self, options: Options, config: Path | None) -> None:
        for number in (signal.SIGHUP, signal.SIGTERM):  # neither a closed terminal nor a shutdown cancels a batch
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        id = uuid.uuid4().hex
        tasks, ids = [line.task for line in self.lines], [line.id for line in self.lines]
        arguments = {"tasks": tasks, "task_ids": ids, "options": options, "detach": self.detach, "text": id}
        try:
            asyncio.run(client.call("batch", config, arguments, self.display, self._on_item, needs_daemon=self.detach))
        except (KeyboardInterrupt, OSError, OutputError):
            with suppress(EdgeCoderError):
                job = call_node("cancel", config, text=self._job or id)
                self.display.line(f"Cancelled. To go on from here: edgecoder jobs retry {job['id'][:12]}")
            raise
        except MissingError as error:
            if not self._job:
                raise
            advice = f"A daemon will finish the batch. Then run: edgecoder jobs export {self._job} --results"
            raise MissingError(f"{error}\n{advice}") from None

    def report_stored(self, answer: dict[str, Any], total: int) -> None:
        """Report a task of a batch that another command submitted."""
        if answer["index"] not in self._ended:
            self._ended.add(answer["index"])
            self._report(f"task {answer['result']['task_id']}", answer)
            self.display.bar("Solving", len(self._ended), total, f"{len(self._ended)} of {total}")

    def print_summary(self, job: str = "") -> None:
        for reason in list(self._missing)[:3]:
            self.display.line(reason, "red")
        if self._missing:
            self.display.line(f"When that is mended: edgecoder jobs retry {job[:12] or self._job}")
        counts = [plural(n, kind) if kind == _BAD_LINE else f"{n} {kind}" for kind, n in self._tally.most_common() if n]
        if self._failed:
            ids = [id for _, id in sorted(self._failed.items())]
            self.display.line(f"Failed: {list_some(ids, _FAILURES_NAMED)}", "red")
        for line in self._disputed[:_DISPUTES_NAMED]:
            self.display.line(line, "yellow")
        disputed = f" ({len(self._disputed)} disputed)" if self._disputed else ""
        self.display.line(", ".join(counts) + disputed)

    def _on_item(self, item: dict[str, Any]) -> None:
        if "job" in item:
            self._job = id = item["job"]["id"][:12]
            opening = f"This is job {id}" if item["is_new"] else f"Going on with job {id}, which has the same tasks"
            self.display.line(f"{opening}. Its Results stay at: edgecoder jobs export {self._job} --results")
            if self.detach:
                print_json(item["job"])
                return
        elif item["index"] not in self._ended:  # a task that is retried meanwhile ends twice
            self._ended.add(item["index"])
            self._report(f"line {self.lines[item['index']].number}", item)
        self.display.bar("Solving", len(self._ended), len(self.lines), f"{len(self._ended)} of {len(self.lines)}")

    def _report(self, name: str, answer: dict[str, Any]) -> None:
        result, status = answer["result"], answer["status"]
        if status == InputError.exit_status:
            self.reject_line(f"{name}: {result['notes'][0]}")
            return
        ending = "cancelled" if answer.get("cancelled") else result["verdict"]  # an older daemon does not say
        self._tally[ending] += 1
        if ending == "failed":
            self._failed[answer["index"]] = printable(str(result["task_id"]))
        if status == MissingError.exit_status:
            self._missing[result["notes"][0]] = None
        if result.get("agreement", {}).get("status") == "disputed":
            advice = f"To choose: edgecoder jobs show {result['id'][:12]}"
            self._disputed.append(f"{printable(name)}: answers that pass differ on other inputs. {advice}")
        self.display.pause()
        print_json(result)
