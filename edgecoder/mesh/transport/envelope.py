"""Signs and opens subtasks and outcomes. The signature is checked before a byte is parsed."""

import hashlib
import secrets
from dataclasses import dataclass

from edgecoder.mesh.membership.identity import SIGNATURE_BYTES, Identity, is_signed
from edgecoder.mesh.membership.roster import Member
from edgecoder.mesh.transport.messages import Outcome, Subtask
from edgecoder.mesh.transport.wire import (
    MAX_MESSAGE_BYTES,
    MAX_SUBTASK_BYTES,
    PROTOCOLS,
    Refusal,
    pack,
    shaped,
    too_large,
    unpack,
)

SUBTASK_LABEL = b"edgecoder subtask\0"
_OUTCOME_LABEL = b"edgecoder outcome\0"
_LIMITS = {SUBTASK_LABEL: MAX_SUBTASK_BYTES, _OUTCOME_LABEL: MAX_MESSAGE_BYTES}
_IDS_PER_EPOCH = 100_000


@dataclass(frozen=True)
class _Versioned:
    protocol: int


def seal(identity: Identity, message: Subtask | Outcome) -> bytes:
    label = SUBTASK_LABEL if isinstance(message, Subtask) else _OUTCOME_LABEL
    sealed = identity.sign(label, pack(message))
    if len(sealed) > _LIMITS[label]:
        raise too_large(_LIMITS[label])
    return sealed


def request_hash(sealed: bytes) -> bytes:
    return hashlib.sha256(sealed).digest()


def _verified(signer: Member, label: bytes, sealed: bytes) -> bytes:
    if len(sealed) > _LIMITS[label]:
        raise too_large(_LIMITS[label])
    if not is_signed(signer.public_key, label, sealed):
        raise Refusal("forged", "the signature does not match the message")
    return sealed[SIGNATURE_BYTES:]


def open_outcome(sealed: bytes, worker: Member, request: bytes) -> Outcome:
    outcome = unpack(Outcome, _verified(worker, _OUTCOME_LABEL, sealed))
    if outcome.request != request_hash(request):
        raise Refusal("forged", "the outcome is for another request")
    return outcome


class Inbox:
    """Accepts each subtask once, with no clock: a subtask names our random epoch, and we keep that epoch's ids."""

    def __init__(self, mesh: str, recipient: str) -> None:
        self._mesh = mesh
        self._recipient = recipient
        self._new_epoch()

    def open(self, sealed: bytes, sender: Member) -> Subtask:
        plain = unpack(object, _verified(sender, SUBTASK_LABEL, sealed), MAX_SUBTASK_BYTES)
        if (protocol := shaped(_Versioned, plain).protocol) not in PROTOCOLS:
            raise Refusal("version", f"the subtask uses protocol {protocol}; this node speaks {list(PROTOCOLS)}")
        subtask = shaped(Subtask, plain)
        if (subtask.mesh, subtask.sender, subtask.recipient) != (self._mesh, sender.id, self._recipient):
            raise Refusal("forged", "the subtask names another mesh, sender or recipient")
        if subtask.epoch != self.epoch:
            raise Refusal("stale", "the subtask was made for an earlier run of this node")
        if subtask.id in self._seen:
            raise Refusal("replayed", "this subtask was received before")
        self._seen.add(subtask.id)
        if len(self._seen) >= _IDS_PER_EPOCH:
            self._new_epoch()
        return subtask

    def _new_epoch(self) -> None:
        self.epoch = secrets.token_bytes(16)
        self._seen: set[bytes] = set()
