"""Tells whether a job's process is alive. Each process holds a file lock, which is freed however it ends."""

import secrets
from collections.abc import Collection
from pathlib import Path

from filelock import FileLock, Timeout

from edgecoder.jobs.suspects import SuspectRecord, suspects_in

_RECORD = ".executing"


class Owners:
    def __init__(self, home: Path) -> None:
        self._folder = home / "owners"
        self._id = secrets.token_hex(8)
        self._lock = FileLock(self._folder / self._id, thread_local=False)
        self.record = SuspectRecord(self._folder / f"{self._id}{_RECORD}")

    def own_id(self) -> str:
        if not self._lock.is_locked:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire()
        return self._id

    def is_alive(self, owner: str) -> bool:
        path = self._folder / Path(owner).name
        if owner == self._id or not path.is_file():
            return owner == self._id
        try:
            with FileLock(path, timeout=0):
                path.unlink(missing_ok=True)
        except Timeout:
            return True
        return False

    def suspects(self, dead_owner: str) -> list[str] | None:
        return suspects_in(self._folder / f"{Path(dead_owner).name}{_RECORD}")

    def forget_the_dead(self, but: Collection[str]) -> None:
        for record in self._folder.glob(f"*{_RECORD}"):
            if record.stem not in but and not self.is_alive(record.stem):
                record.unlink(missing_ok=True)

    def close(self) -> None:
        self.record.close()
        if self._lock.is_locked:
            (self._folder / self._id).unlink(missing_ok=True)
            self._lock.release()
