"""A receipt is a signed statement of a task, its checks, its answer and its verdict. Any machine can test it."""

import base64
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from edgecoder.core import codec
from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.core.roles import is_foreign
from edgecoder.core.task import Agreement, CheckCount, Source, Task, Verdict
from edgecoder.jobs.audit import checked_history
from edgecoder.jobs.job import ON_A_REPOSITORY, Job
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import Conflict
from edgecoder.mesh.membership.identity import (
    IDENTITY_FILE,
    SIGNATURE_BYTES,
    Identity,
    is_signed,
    load_identity,
    node_id,
)
from edgecoder.mesh.membership.state import Membership
from edgecoder.mesh.transport.messages import RELEASE

RECEIPT_FORMAT = 1
MAX_RECEIPT_BYTES = 20_000_000
_LABEL = b"edgecoder receipt\0"


class Forged(EdgeCoderError):
    pass


@dataclass(frozen=True)
class Signer:
    name: str  # as it calls itself
    id: str
    public_key: str


@dataclass(frozen=True)
class Receipt:
    job: str
    finished: str
    task: Task
    code: str
    verdict: Verdict
    checks: CheckCount
    solved_by: Source
    node: Signer
    agreement: Agreement | None = None  # the first release did not compare answers


def _signed_bytes(receipt: dict[str, Any]) -> bytes:
    """Return the bytes to sign, which are the same however the file is indented or saved."""
    content = {key: value for key, value in receipt.items() if key != "signature"}
    return json.dumps(content, sort_keys=True, separators=(",", ":")).encode()


def issue(tx: LedgerTransaction, job: Job, identity: Identity) -> dict[str, Any]:
    history = checked_history(tx, job)
    ending = next((entry for entry in history if entry.seq == job.last), None)
    if job.kind in ON_A_REPOSITORY:
        raise Conflict("A job on a repository has no receipt, since its checks are the repository's own tests.")
    if job.kind == "batch":
        raise Conflict(f"A batch has no receipt. Its tasks do: edgecoder jobs list --batch {job.id[:12]}")
    if job.kind != "solve":
        raise Conflict(f"A {job.kind} has no receipt. Ask {job.origin}.")
    if ending is None or not (result := ending.data["result"]) or not result["code"]:
        raise Conflict(f"That job has no answer to vouch for: its status is {job.status}.")
    receipt = {
        "format": RECEIPT_FORMAT,
        "job": job.id,
        "finished": datetime.fromtimestamp(ending.at / 1000, UTC).isoformat(timespec="seconds"),
        "task": history[0].data["task"],
        **{key: result[key] for key in ("code", "verdict", "checks", "solved_by", "agreement") if key in result},
        "node": {
            "name": ending.data["node"],
            "id": identity.id,
            "public_key": base64.b64encode(identity.public_key).decode(),
        },
        "ledger": {"seq": ending.seq, "hash": ending.hash} | ({"role": ending.role} if ending.role else {}),
        "release": RELEASE,
    }
    signature = identity.sign(_LABEL, _signed_bytes(receipt))[:SIGNATURE_BYTES]
    return receipt | {"signature": base64.b64encode(signature).decode()}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse repeated keys, or a reader could be shown one value while the signature covers another."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")
    return fields


def read_receipt(text: str) -> Receipt:
    """Raises InputError if it is no receipt, and Forged if it is not as it was signed."""
    try:
        plain = json.loads(text, object_pairs_hook=_without_repeats)
        if plain["format"] > RECEIPT_FORMAT:
            raise InputError(f"This receipt is from a newer EdgeCoder (format {plain['format']}). Upgrade.")
        signer, signature, content = codec.load(Signer, plain["node"]), plain["signature"], _signed_bytes(plain)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        cause = {KeyError: f"it has no {error}", TypeError: "it is not a receipt's JSON"}.get(type(error), error)
        raise InputError(f"This is not a receipt: {cause}. Make one with `edgecoder jobs receipt ID`.") from None
    try:
        key = base64.b64decode(signer.public_key, validate=True)
        signature = base64.b64decode(signature, validate=True)
    except (ValueError, TypeError):
        key = signature = b""
    if (
        len(signature) != SIGNATURE_BYTES
        or node_id(key) != signer.id
        or not is_signed(key, _LABEL, signature + content)
    ):
        raise Forged("The signature does not match: this receipt has been changed. Its code was not run.")
    ending = plain.get("ledger")
    if isinstance(ending, dict) and is_foreign("finished", ending.get("role")):
        raise Forged("This receipt's verdict was written by a role that may not write one. Its code was not run.")
    try:
        return codec.load(Receipt, plain)
    except ValueError as error:
        raise InputError(f"This receipt is signed, but cannot be read: {error}. Ask its signer for another.") from None


def standing_of(signer: Signer, home: Path) -> tuple[str, str]:
    """Return `self`, `member`, `former_member` or `unknown`, and a name. A member's name comes from our roster."""
    if (home / IDENTITY_FILE).exists() and load_identity(home).id == signer.id:
        return "self", signer.name
    membership = Membership.load(home)
    if membership and (known := membership.roster.ever_admitted.get(signer.id)):
        return "member" if signer.id in membership.roster.members else "former_member", known.name
    return "unknown", signer.name
