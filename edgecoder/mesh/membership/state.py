"""Keeps this node's identity, roster and peers' addresses in its home folder."""

import base64
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.files import read_state, write_state
from edgecoder.mesh.membership.identity import IDENTITY_FILE, Identity, create_identity, load_identity
from edgecoder.mesh.membership.roster import Roster
from edgecoder.mesh.transport.wire import Refusal

ROSTER_FILE, ROSTER_FORMAT = "roster.json", 1
ADDRESSES_FILE, ADDRESSES_FORMAT = "addresses.json", 1


def own_identity(home: Path) -> Identity:
    return load_identity(home) if (home / IDENTITY_FILE).exists() else create_identity(home)


def forget_mesh(home: Path) -> None:
    """Delete the key too: a revoked key can never return, and a copied one is not ours alone."""
    for name in (ROSTER_FILE, ADDRESSES_FILE, IDENTITY_FILE):
        (home / name).unlink(missing_ok=True)


def _read_roster(home: Path) -> Roster | None:
    path = home / ROSTER_FILE
    if not path.exists():
        return None
    try:
        state = read_state(path, ROSTER_FORMAT)
        return Roster(state["mesh"]).merge(map(base64.b64decode, state["records"]))
    except (OSError, ValueError, KeyError, TypeError, Refusal) as error:
        raise InputError(
            f"Cannot use {path}: {error}. Restore it, or run `edgecoder node new-identity` and join again."
        ) from None


class Membership:
    def __init__(self, home: Path, identity: Identity, roster: Roster) -> None:
        self.home = home
        self.identity = identity
        self.id = identity.id
        self.roster = roster
        self._is_saved = True
        self.listeners: list[Callable[[Roster], None]] = []  # each is given the roster as it was before

    @staticmethod
    def load(home: Path) -> "Membership | None":
        roster = _read_roster(home)
        return Membership(home, load_identity(home), roster) if roster else None

    @property
    def is_member(self) -> bool:
        return self.id in self.roster.members

    def merge(self, records: Iterable[bytes]) -> None:
        self.adopt(self.roster.merge(records))

    def adopt(self, roster: Roster) -> None:
        """The roster takes effect even if the disk is full. The next heartbeat then tries to save it again."""
        if roster.records != self.roster.records:
            before, self.roster, self._is_saved = self.roster, roster, False
            for listener in self.listeners:
                listener(before)
        if not self._is_saved:
            with suppress(OSError):
                self.save()

    def save(self) -> None:
        # The file may know more: from before we joined again, or from a command beside the daemon.
        stored = _read_roster(self.home)
        if stored and stored.mesh == self.roster.mesh and not stored.records <= self.roster.records:
            self.merge(stored.records)
        encoded = [base64.b64encode(signed).decode() for signed in sorted(self.roster.records)]
        write_state(self.home / ROSTER_FILE, ROSTER_FORMAT, {"mesh": self.roster.mesh, "records": encoded})
        self._is_saved = True

    def remembered_addresses(self) -> dict[str, list[str]]:
        with suppress(OSError, ValueError, KeyError):  # only hints: they can be learnt again
            return codec.load(dict[str, list[str]], read_state(self.home / ADDRESSES_FILE, ADDRESSES_FORMAT)["nodes"])
        return {}

    def remember_addresses(self, addresses: dict[str, list[str]]) -> None:
        write_state(self.home / ADDRESSES_FILE, ADDRESSES_FORMAT, {"nodes": addresses})
