"""Tells whether a job's process is alive. Each process holds a file lock, which is freed however it ends."""

import secrets
from pathlib import Path

from filelock import FileLock, Timeout


class Owners:
    def __init__(self, home: Path) -> None:
        self._folder = home / "owners"
        self._id = secrets.token_hex(8)
        self._lock = FileLock(self._folder / self._id, thread_local=False)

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

    def close(self) -> None:
        if self._lock.is_locked:
            (self._folder / self._id).unlink(missing_ok=True)
            self._lock.release()
