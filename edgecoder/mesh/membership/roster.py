"""Membership is a pure function of a grow-only set of signed records.

- Rosters merge by union, so the order of arrival never matters.
- A revocation counts if its signer was ever admitted. More records can therefore never undo one.
- An admission counts if its signer is a member, or is revoked and every such revocation keeps the invitee.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from edgecoder.mesh.membership.identity import SIGNATURE_BYTES, Identity, is_signed, key_in, node_id
from edgecoder.mesh.transport.wire import Refusal, pack, unpack

MAX_RECORDS = 2000
_MAX_RECORD_BYTES = 16_000
_LABEL = b"edgecoder roster record 1\0"


@dataclass(frozen=True)
class Record:
    """`kind` is found, admit or revoke. Other kinds are kept and passed on, for newer nodes."""

    kind: str
    mesh: str
    signer: bytes
    certificate: bytes = b""
    name: str = ""
    node: str = ""
    keep: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    certificate: bytes
    public_key: bytes


@dataclass(frozen=True)
class _Entry:
    record: Record
    by: str
    admitted: Member | None


def _mesh_id(founding: bytes) -> str:
    return hashlib.sha256(founding).hexdigest()[:32]


@lru_cache(maxsize=2 * MAX_RECORDS)
def _read(signed: bytes) -> _Entry:
    record = unpack(Record, signed[SIGNATURE_BYTES:])
    if not is_signed(record.signer, _LABEL, signed):
        raise Refusal("forged", "a roster record has a bad signature")
    admitted = None
    if record.kind in ("found", "admit"):
        try:
            key = key_in(record.certificate)
        except ValueError:
            raise Refusal("malformed", "a roster record holds a bad certificate") from None
        admitted = Member(node_id(key), record.name, record.certificate, key)
    return _Entry(record, node_id(record.signer), admitted)


@dataclass(frozen=True)
class Roster:
    mesh: str
    records: frozenset[bytes] = frozenset()

    @staticmethod
    def found(founder: Identity, name: str) -> "Roster":
        signed = founder.sign(_LABEL, pack(Record("found", "", founder.public_key, founder.certificate, name)))
        return Roster(_mesh_id(signed)).merge([signed])

    def admit(self, by: Identity, certificate: bytes, name: str) -> "Roster":
        return self.merge([by.sign(_LABEL, pack(Record("admit", self.mesh, by.public_key, certificate, name)))])

    def revoke(self, by: Identity, node: str, keep: Iterable[str]) -> "Roster":
        record = Record("revoke", self.mesh, by.public_key, node=node, keep=sorted(keep))
        return self.merge([by.sign(_LABEL, pack(record))])

    def merge(self, records: Iterable[bytes]) -> "Roster":
        """Raises Refusal if any record is forged or from another mesh."""
        new = set(records) - self.records
        if len(new) + len(self.records) > MAX_RECORDS or any(len(signed) > _MAX_RECORD_BYTES for signed in new):
            raise Refusal("too_large", f"a roster holds at most {MAX_RECORDS} records; start a new mesh")
        for signed in new:
            record = _read(signed).record
            if (_mesh_id(signed) if record.kind == "found" else record.mesh) != self.mesh:
                raise Refusal("not_member", "a roster record belongs to another mesh")
        return Roster(self.mesh, self.records | new) if new else self

    def admissions_of_members(self, records: Iterable[bytes]) -> list[bytes]:
        """Select the records that are safe to take from a stranger: those that admit nodes which count as members."""
        offered = [signed for signed in set(records) - self.records if len(signed) <= _MAX_RECORD_BYTES]
        admissions = [signed for signed in offered[:MAX_RECORDS] if _read(signed).record.kind == "admit"]
        trial = self.merge(admissions)
        return [signed for signed in admissions if _read(signed).by in trial._standing and trial._counts(_read(signed))]

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(pack(sorted(self.records))).digest()

    @cached_property
    def ever_admitted(self) -> dict[str, Member]:
        return self._reach(lambda entry: True)

    @cached_property
    def members(self) -> dict[str, Member]:
        return {id: member for id, member in self._standing.items() if id not in self.revoked}

    @cached_property
    def revoked(self) -> dict[str, set[str]]:
        """Map each revoked node to those of its invitees that stay."""
        kept: dict[str, set[str]] = {}
        for entry in self._entries:
            if entry.record.kind == "revoke" and entry.by in self.ever_admitted:
                keep = set(entry.record.keep)
                kept[entry.record.node] = kept.get(entry.record.node, keep) & keep
        return kept

    def invitees(self, node: str) -> list[Member]:
        """List the node's invitees that still count. Revoked ones are included, since their invitees depend on them."""
        admitted = {e.admitted.id for e in self._entries if e.admitted and e.by == node and e.admitted.id != node}
        return [self._standing[id] for id in sorted(admitted & self._standing.keys())]

    def proof_of_revocations(self) -> list[bytes]:
        """Return the records that show a node that it was removed: revocations, and their signers' admissions."""
        entries = {signed: _read(signed) for signed in self.records}
        grounds = {signed for signed, entry in entries.items() if entry.record.kind == "revoke"}
        signers: set[str] = set()
        while unproven := {entries[signed].by for signed in grounds} - signers:
            signers |= unproven
            grounds |= {signed for signed, entry in entries.items() if entry.admitted and entry.admitted.id in unproven}
        return sorted(grounds)

    @cached_property
    def _entries(self) -> list[_Entry]:
        return [_read(signed) for signed in sorted(self.records)]

    @cached_property
    def _standing(self) -> dict[str, Member]:
        return self._reach(self._counts)

    def _counts(self, entry: _Entry) -> bool:
        return entry.by not in self.revoked or bool(entry.admitted and entry.admitted.id in self.revoked[entry.by])

    def _reach(self, counts: Callable[[_Entry], bool]) -> dict[str, Member]:
        admitted_by: dict[str, list[Member]] = {}
        waiting: list[Member] = []
        for entry in self._entries:
            if entry.admitted and entry.record.kind == "found":
                waiting.append(entry.admitted)
            elif entry.admitted and counts(entry):
                admitted_by.setdefault(entry.by, []).append(entry.admitted)
        reached: dict[str, Member] = {}
        while waiting:
            member = waiting.pop()
            reached.setdefault(member.id, member)
            waiting += admitted_by.pop(member.id, [])
        return reached
