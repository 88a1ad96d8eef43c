"""Starts the daemon apart from the terminal, and waits until it answers."""

import http.client
import os
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from edgecoder.core.errors import EdgeCoderError, error_for
from edgecoder.node import locator

OUTPUT_FILE = "daemon.log"
_MOST_OUTPUT_BYTES = 10_000_000
_START_SECONDS = 120
_STOP_SECONDS = 10
_POLL_SECONDS = 0.05
_LINES_QUOTED = 20


@dataclass(frozen=True)
class StartedDaemon:
    pid: int
    url: str
    log: Path
    said: str  # what it printed as it started


def daemon_command(config_file: Path | None) -> list[str]:
    chosen = ["--config", str(config_file.absolute())] if config_file else []
    return [sys.executable, "-P", "-m", "edgecoder", "node", "start", *chosen]


def start_in_background(home: Path, config_file: Path | None) -> StartedDaemon:
    """Raises the daemon's own error if it cannot start. If this fails or is interrupted, no daemon is left behind."""
    log = home / OUTPUT_FILE
    with locator.as_only_daemon(home):  # a running daemon's output is not ours to move or add to
        if log.exists() and log.stat().st_size > _MOST_OUTPUT_BYTES:
            log.replace(f"{log}.1")
    with open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        begins_at = output.tell()
        process = subprocess.Popen(
            daemon_command(config_file), stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        url = _await_answer(home, process)
    except BaseException:
        _stop(process)
        raise
    said = log.read_bytes()[begins_at:].decode(errors="replace").strip()
    if url is None:
        raise _failure(process.returncode, said, log)
    return StartedDaemon(process.pid, url, log, said)


def _await_answer(home: Path, process: subprocess.Popen[bytes]) -> str | None:
    """Return the daemon's URL, or None if it has exited."""
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None:
        # Another command may have started a daemon at the same moment.
        if (daemon := locator.announced(home)) and daemon.pid == process.pid and _answers(daemon.url):
            return daemon.url
        if time.monotonic() > deadline:
            raise EdgeCoderError(
                f"The daemon did not answer within {_START_SECONDS} s, and was stopped. Read {home / OUTPUT_FILE}."
            )
        time.sleep(_POLL_SECONDS)
    return None


def _answers(url: str) -> bool:
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=5)
    with suppress(OSError, http.client.HTTPException), closing(connection):
        connection.request("GET", "/health")
        connection.getresponse().read()
        return True
    return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def _failure(status: int, said: str, log: Path) -> EdgeCoderError:
    _, has_error, message = f"\n{said}".partition("\nerror: ")
    if has_error:
        return error_for(status, message)
    ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    last_lines = said.splitlines()[-_LINES_QUOTED:]
    return error_for(status, "\n".join([f"The daemon {ending} as it started. Its output is in {log}.", *last_lines]))
