"""A run's folder. Its name follows from the setup, so results made with other models or settings never mix."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from edgecoder.core import codec
from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.files import read_state, write_state
from edgecoder.evaluate.trial import EvalSetup, TrialAnswer, digest
from edgecoder.evaluate.ways import Way

FORMAT = 1


@dataclass(frozen=True)
class Scored:
    task_id: str
    task_key: str  # a task that is edited gets a new one
    way: Way
    is_right: bool
    fault: str | None
    answer: TrialAnswer


def cannot_keep(folder: Path, error: OSError) -> MissingError:
    return MissingError(
        f"Cannot write in {folder}: {error.strerror}. The answers there are kept. "
        "Mend that, and the same command resumes the run."
    )


class Results:
    """Each trial is one line, on disk before the next begins. If a crash tears a line, its trial is run again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "results.jsonl"
        self._scored: dict[tuple[str, Way], Scored] = {}
        lines = self._path.read_bytes().split(b"\n") if self._path.exists() else [b""]
        self._separator = "\n" if lines[-1] else ""
        for line in lines:
            with suppress(ValueError):
                scored = codec.load(Scored, json.loads(line))
                self._scored[scored.task_key, scored.way] = scored

    def get(self, task_key: str, way: Way) -> Scored | None:
        return self._scored.get((task_key, way))

    def add(self, scored: Scored) -> None:
        size = self._path.stat().st_size if self._path.exists() else 0
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"{self._separator}{json.dumps(codec.dump(scored))}\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            with suppress(OSError):
                os.truncate(self._path, size)
            raise cannot_keep(self.folder, error) from None
        self._separator = ""
        self._scored[scored.task_key, scored.way] = scored


@contextmanager
def open_results(parent: Path, name: str, setup: EvalSetup) -> Iterator[Results]:
    folder = parent / f"{name}-{digest(setup)[:8]}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another `edgecoder eval` is writing to {folder}. Wait for it to end, or stop it.") from None
    try:
        with suppress(FileNotFoundError, ValueError):
            read_state(folder / "setup.json", FORMAT)  # refuses a newer format
        write_state(folder / "setup.json", FORMAT, codec.dump(setup))
        yield Results(folder)
    finally:
        lock.release()


def kept_apart(results: Results, name: str, setup: EvalSetup) -> str | None:
    """Says why the latest other run of this set is not resumed."""
    others = [
        path
        for path in results.folder.parent.glob("*/setup.json")
        if path.parent != results.folder and path.parent.name.rpartition("-")[0] == name
    ]
    with suppress(ValueError, InputError):
        latest = max(others, key=lambda path: path.stat().st_mtime)
        old = codec.load(EvalSetup, read_state(latest, FORMAT))
        changes = {
            "other models": old.models != setup.models,
            "other settings": old.settings != setup.settings,
            "another version of the solver": old.solver != setup.solver,
            f"replay {'on' if old.replays else 'off'}": old.replays != setup.replays,
            "another effort": old.effort != setup.effort,
            "another interpreter": old.python != setup.python,
            "another recording, seed or delay": old.recorded != setup.recorded,
        }
        made_with = " and ".join(change for change, is_there in changes.items() if is_there)
        return f"The results in {latest.parent} were made with {made_with}, so they are kept apart."
    return None
