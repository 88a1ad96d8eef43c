"""Derives a job's state from its ledger entries. This module does no I/O."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from edgecoder.core.errors import InputError

Status = Literal["queued", "running", "cancelling", "waiting_human", "succeeded", "failed", "cancelled", "dead"]
ENDED: tuple[Status, ...] = ("succeeded", "failed", "cancelled", "dead")
UNENDED: tuple[Status, ...] = ("queued", "running", "cancelling", "waiting_human")
STATUSES = (*UNENDED, *ENDED)
ON_A_REPOSITORY = ("fix", "review", "ask")
NO_HASH = "0" * 64
_PAUSED = -1  # as a job's `not_before`. It stays `queued`, since programs know only the statuses above

# An entry that changes a job's status may follow only these statuses.
_MAY_FOLLOW: dict[str, tuple[Status, ...]] = {
    "started": ("queued",),
    "requeued": ("running",),
    "asked": ("running",),
    "answered": ("waiting_human",),
    "cancel_requested": ("queued", "running", "waiting_human"),
    "paused": ("queued", "running"),
    "resumed": ("queued", "running"),
    "finished": UNENDED,
    "revived": ("failed", "cancelled", "dead"),
}


def statuses_named(names: list[str]) -> list[Status]:
    """Parse status names. One string may hold several, separated by commas."""
    wanted = {name.strip().lower() for each in names for name in each.split(",")} - {""}
    if wanted - set(STATUSES):
        raise InputError(f"A status is one of: {', '.join(STATUSES)}.")
    return [status for status in STATUSES if status in wanted]


@dataclass(frozen=True)
class Entry:
    seq: int
    at: int  # Unix milliseconds
    job: str  # empty for editor traffic, and for the ledger's own notes
    trace: str
    kind: str
    body: str  # JSON. It holds the role too, so that the hash covers that and the first release can check it.
    hash: str = ""

    @cached_property
    def _content(self) -> tuple[str | None, dict[str, Any]]:
        data = dict(json.loads(self.body))
        return data.pop("role", None), data

    @property
    def role(self) -> str | None:
        """None for an entry from a release that recorded no roles."""
        return self._content[0]

    @property
    def data(self) -> dict[str, Any]:
        return self._content[1]

    def hash_after(self, previous: str) -> str:
        fields = json.dumps([previous, self.seq, self.at, self.job, self.trace, self.kind, self.body], default=repr)
        return hashlib.sha256(fields.encode()).hexdigest()

    def to_dict(self) -> dict[str, Any]:
        head = {"seq": self.seq, "at": self.at / 1000, "job": self.job or None, "trace": self.trace or None}
        return head | {"kind": self.kind, "role": self.role, "data": self.data, "hash": self.hash}


@dataclass(frozen=True)
class Job:
    first: int  # the entry that submitted it
    id: str
    kind: str
    trace: str
    parent: str
    summary: str
    origin: str
    key: str | None  # the Idempotency-Key
    fingerprint: str  # a hash of the request
    created: int
    updated: int
    status: Status = "queued"
    owner: str = ""  # the process that runs it
    not_before: int = 0
    errors: int = 0
    crashes: int = 0
    escalated: bool = False
    last: int | None = None  # the entry that ended it
    verdict: str | None = None
    error: str | None = None

    @property
    def is_paused(self) -> bool:
        return self.not_before == _PAUSED and self.status in ("queued", "running")

    def allows(self, kind: str) -> bool:
        return kind not in _MAY_FOLLOW or self.status in _MAY_FOLLOW[kind]


def submitted_by(entry: Entry) -> Job:
    data = entry.data
    facts = (data["parent"], data["summary"], data["origin"], data["key"], data["fingerprint"])
    return Job(entry.seq, entry.job, data["kind"], entry.trace, *facts, entry.at, entry.at)


def after(job: Job, entry: Entry) -> Job:
    data = entry.data
    changes: dict[str, Any]
    match entry.kind:
        case "started":
            changes = {"status": "running", "owner": data["owner"], "error": None}
        case "requeued":
            changes = {"status": "queued", "owner": "", "not_before": _PAUSED if job.is_paused else data["not_before"]}
            if data["cause"] == "error":
                changes |= {"errors": job.errors + 1, "error": data["text"]}
            elif data["cause"] == "crash":
                changes["crashes"] = job.crashes + 1
        case "asked":
            changes = {"status": "waiting_human", "owner": ""}
        case "answered":
            changes = {"status": "queued"} | ({"not_before": 0} if job.not_before == _PAUSED else {})
        case "paused" | "resumed":
            changes = {"not_before": _PAUSED if entry.kind == "paused" else 0}
        case "cancel_requested":
            changes = {"status": "cancelling"}
        case "escalated":
            changes = {"escalated": True}
        case "finished":
            changes = {"status": data["status"], "owner": "", "last": entry.seq, "error": data["error"]}
            if result := data["result"]:
                changes |= {"verdict": result["verdict"], "escalated": result["escalated"]}
        case "revived":
            changes = {"status": "queued", "errors": 0, "crashes": 0, "not_before": 0, "escalated": False}
            changes |= dict.fromkeys(("last", "verdict", "error"))
        case _:
            return job
    return replace(job, updated=entry.at, **changes)
