"""A batch, as its command follows it."""

import asyncio
import signal
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgecoder.cli.batch_file import Line
from edgecoder.cli.common import print_json
from edgecoder.cli.display import Display
from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.core.task import Options
from edgecoder.core.text import plural
from edgecoder.node import client


@dataclass
class BatchWatch:
    lines: list[Line]
    display: Display
    detach: bool
    tally: Counter[str]
    lacking: dict[str, None] = field(default_factory=dict)
    _job: str = ""
    _ended: set[int] = field(default_factory=set)

    def run(self, options: Options, config: Path | None) -> None:
        for number in (signal.SIGHUP, signal.SIGTERM):  # neither a closed terminal nor a shutdown cancels a batch
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        id = uuid.uuid4().hex
        tasks, ids = [line.task for line in self.lines], [line.id for line in self.lines]
        arguments = {"tasks": tasks, "task_ids": ids, "options": options, "detach": self.detach, "text": id}
        try:
            asyncio.run(client.call("batch", config, arguments, self.display, self._heard, needs_daemon=self.detach))
        except (KeyboardInterrupt, OSError):
            with suppress(EdgeCoderError):
                job = asyncio.run(client.call("cancel", config, {"text": self._job or id}))
                self.display.line(f"Cancelled. To go on from here: edgecoder jobs retry {job['id'][:12]}")
            raise
        except MissingError as error:
            kept = f"\nA daemon will finish the batch. Then run: edgecoder jobs export {self._job} --results" * bool(
                self._job
            )
            raise MissingError(f"{error}{kept}") from None

    def sum_up(self) -> None:
        for reason in list(self.lacking)[:3]:
            self.display.line(reason, "red")
        if self.lacking:
            self.display.line(f"When that is mended: edgecoder jobs retry {self._job}")
        counts = [plural(n, kind) if kind == "bad line" else f"{n} {kind}" for kind, n in self.tally.most_common() if n]
        self.display.line(", ".join(counts))

    def _heard(self, item: dict[str, Any]) -> None:
        if "job" in item:
            self._job = item["job"]["id"][:12]
            opening = (
                f"This is job {self._job}"
                if item["is_new"]
                else f"Going on with job {self._job}, which has the same tasks"
            )
            self.display.line(f"{opening}. Its Results stay at: edgecoder jobs export {self._job} --results")
            if self.detach:
                print_json(item["job"])
                return
        elif item["index"] not in self._ended:  # one that is retried meanwhile ends twice
            self._ended.add(item["index"])
            self._report(self.lines[item["index"]], item["result"], item["status"])
        self.display.bar("Solving", len(self._ended), len(self.lines), f"{len(self._ended)} of {len(self.lines)}")

    def _report(self, line: Line, result: dict[str, Any], status: int) -> None:
        if status == InputError.exit_status:
            self.tally["bad line"] += 1
            self.display.line(f"line {line.number}: {result['notes'][0]}", "red")
            return
        self.tally[result["verdict"]] += 1
        if status == MissingError.exit_status:
            self.lacking[result["notes"][0]] = None
        self.display.pause()
        print_json(result)
