"""Finds the daemon of a home folder. Only its lock proves that it runs, since a file may be stale."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from edgecoder.core import codec
from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.files import back_up, read_state, write_private, write_state

_LOCK, _INFO, _TOKEN = "daemon.lock", "daemon.json", "token"
_INFO_FORMAT = 1
_START_SECONDS = 20
RESTART = "Restart the daemon, with Ctrl-C in its terminal, through its service or by ending its process"


class CannotCallDaemon(MissingError):
    """A daemon runs, but the files that a command needs in order to call it are of no use."""


@dataclass(frozen=True)
class DaemonInfo:
    pid: int
    url: str
    config: str


@contextmanager
def as_only_daemon(home: Path) -> Iterator[None]:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(home / _LOCK)
    try:
        lock.acquire(timeout=0.5)  # a command may be holding it for a moment, in is_running
    except Timeout:
        raise InputError(f"A daemon is already running for {home}. Stop it with `edgecoder node stop`.") from None
    try:
        (home / _INFO).unlink(missing_ok=True)
        yield
    finally:
        (home / _INFO).unlink(missing_ok=True)
        lock.release()


def announce(home: Path, info: DaemonInfo) -> None:
    write_state(home / _INFO, _INFO_FORMAT, asdict(info))


def announced(home: Path) -> DaemonInfo | None:
    """Return what a daemon last said of itself, whether or not it still runs."""
    try:
        return codec.load(DaemonInfo, read_state(home / _INFO, _INFO_FORMAT))
    except (ValueError, FileNotFoundError):
        return None


def token(home: Path) -> str:
    path = home / _TOKEN
    if not path.exists():
        write_private(path, secrets.token_urlsafe(32))
    text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not text or not text.isprintable() or "\N{REPLACEMENT CHARACTER}" in text:
        raise CannotCallDaemon(f"{path} is damaged. {RESTART}, and it makes a new one.")
    return text


def set_aside_damaged_token(home: Path) -> Path | None:
    try:
        token(home)
    except CannotCallDaemon:
        kept = back_up(home / _TOKEN, "damaged")
        (home / _TOKEN).unlink()
        return kept
    return None


def is_running(home: Path) -> bool:
    if not home.is_dir():
        return False
    try:
        with FileLock(home / _LOCK, timeout=0):
            return False
    except Timeout:
        return True


def find_daemon(home: Path) -> DaemonInfo | None:
    """If the daemon is still starting, this waits for it."""
    deadline = time.monotonic() + _START_SECONDS
    while is_running(home):
        try:
            return codec.load(DaemonInfo, read_state(home / _INFO, _INFO_FORMAT))
        except ValueError:
            raise CannotCallDaemon(f"{home / _INFO} is damaged. {RESTART}, and it writes a new one.") from None
        except FileNotFoundError:
            if time.monotonic() > deadline:
                raise CannotCallDaemon(
                    f"The daemon for {home} has not finished starting, or its {_INFO} is gone. Look at its output."
                ) from None
        time.sleep(0.05)
    return None
