"""The daemon's log: one JSON object a line, with no task's text, and with secrets removed from all other text."""

import io
import json
import logging
import os
import traceback
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from edgecoder.core.tracing import TRACE
from edgecoder.jobs.job import Entry, Job
from edgecoder.privacy.redactor import Redactor

LOG_FILE = "log.jsonl"
_MOST_BYTES, _OLD_FILES = 10_000_000, 2
# These fields of a ledger entry never hold a user's or a model's words.
_LOGGABLE = {"status", "cause", "seconds", "source", "tokens", "node", "model", "secrets", "bytes", "route", "outcome"}

LOG = logging.getLogger("edgecoder")


class _PrivateFileHandler(RotatingFileHandler):
    def _open(self) -> io.TextIOWrapper:
        return open(self.baseFilename, "a", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600))

    def handleError(self, record: logging.LogRecord) -> None:
        """Stay silent: the ledger reports a full disk."""


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at, trace = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"), TRACE.get()
        line: dict[str, Any] = {"time": at, "level": record.levelname.lower(), "trace": (trace and trace.id) or None}
        if fields := getattr(record, "fields", None):
            line |= fields
        else:
            line |= {"event": "message", "text": Redactor().redact([record.getMessage()])[0]}
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = type(error).__name__  # its message could quote a prompt
            line["stack"] = Redactor().redact(traceback.format_tb(error.__traceback__))
        return json.dumps(line)


def start_logging(home: Path) -> None:
    file = _PrivateFileHandler(home / LOG_FILE, maxBytes=_MOST_BYTES, backupCount=_OLD_FILES, delay=True)
    file.setFormatter(_JsonFormatter())
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    terminal.addFilter(lambda record: not record.name.startswith("zeroconf"))  # it warns of every blocked multicast
    logging.basicConfig(handlers=[file, terminal], format="%(message)s")
    LOG.setLevel(logging.INFO)


def log_entry(entry: Entry, job: Job | None) -> None:
    # A batch's tasks are submitted, revived and given up by the thousand, and the batch's own line says so.
    is_bulk = job and job.parent and entry.kind in ("submitted", "revived", "finished") and not job.verdict
    if entry.kind not in ("notice", "used") and not is_bulk:
        data = entry.data.get("attempt") or entry.data
        head = {"event": entry.kind, "trace": entry.trace or None, "job": entry.job or None, "seq": entry.seq}
        LOG.info(entry.kind, extra={"fields": head | {key: data[key] for key in sorted(_LOGGABLE & data.keys())}})
