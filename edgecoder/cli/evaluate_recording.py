"""Reads a file of recorded replies, and the options that say how to serve them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgecoder.cli.batch_file import fields_of
from edgecoder.cli.evaluate_input import refuse_bad_lines, text_of
from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.task import Tier
from edgecoder.evaluate.recording import RecordedRow, Recording, choose_tiers
from edgecoder.evaluate.trial import RecordedSetup, digest

MAX_RECORDING_BYTES = 100_000_000
_EXAMPLE = 'Write it as {"task_id": "a", "model": "coder:7b", "temperature": 0, "replies": ["def add(a, b): ..."]}'


@dataclass(frozen=True)
class RecordingOptions:
    file: Path
    named: dict[Tier, list[str]]
    seed: int | None
    delays: dict[Tier, float]

    def open(self, task_ids: Sequence[str]) -> tuple[Recording, RecordedSetup]:
        rows = read_recording(self.file)
        recording = Recording(rows)
        if not (models := recording.models_for(task_ids)):
            raise InputError(
                f"{self.file} has no replies to these tasks. Its ids are such as {rows[0].task_id!r}. "
                "Name the task set that it was recorded on."
            )
        tiers = choose_tiers(models, self.named)
        return recording, RecordedSetup(digest(rows)[:16], tiers, self.seed, self.delays)


def read_recording(path: Path) -> list[RecordedRow]:
    rows: list[RecordedRow] = []
    seen: dict[tuple[str, str, float], int] = {}
    bad = []
    text = text_of(path, MAX_RECORDING_BYTES)
    if text.lstrip().startswith("["):
        raise InputError(f"{path} is a JSON array. Write one object on each line, with no brackets around them.")
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                rows.append(row := _row_of(line))
                if (first := seen.setdefault((row.task_id.casefold(), row.model, row.temperature), number)) != number:
                    raise InputError(f"line {first} has the same task, model and temperature. Keep one row for them.")
        except InputError as error:
            bad.append(f"line {number}: {error}")
    refuse_bad_lines(path, bad)
    if not rows:
        raise InputError(f"{path} has no replies. Write one JSON object on each line.")
    return rows


def _row_of(line: str) -> RecordedRow:
    fields = fields_of(line, _EXAMPLE)
    if isinstance(fields.get("task_id"), int):
        fields["task_id"] = str(fields["task_id"])
    try:
        row = codec.load(RecordedRow, fields)
    except ValueError as error:
        raise InputError(f"{error}. {_EXAMPLE}") from None
    if not (row.task_id.strip() and row.model.strip() and 0 <= row.temperature < math.inf):
        raise InputError(f"it needs a task, a model, and a temperature of 0 or more. {_EXAMPLE}")
    replies = [reply.replace("\r\n", "\n").encode(errors="replace").decode() for reply in row.replies]
    return RecordedRow(row.task_id.strip(), row.model.strip().lower(), row.temperature, replies)
