"""Keeps this node's identity, roster and peers' addresses in its home folder."""

import base64
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.files import NewerFormat, back_up, read_state, write_state
from edgecoder.mesh.membership.identity import IDENTITY_FILE, Identity, create_identity, load_identity
from edgecoder.mesh.membership.roster import Roster
from edgecoder.mesh.transport.wire import Refusal

ROSTER_FILE, ROSTER_FORMAT = "roster.json", 1
ADDRESSES_FILE, ADDRESSES_FORMAT = "addresses.json", 1
_DAMAGED = "damaged"


def own_identity(home: Path) -> Identity:
    """A member whose key is missing is told so. With a new key it would be a stranger to its own mesh."""
    had_one = (home / IDENTITY_FILE).exists() or (home / ROSTER_FILE).exists()
    return load_identity(home) if had_one else create_identity(home)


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
        roster = Roster(state["mesh"]).merge(map(base64.b64decode, state["records"]))
        if not roster.ever_admitted:
            raise ValueError("it names no member")
    except (OSError, ValueError, KeyError, TypeError, Refusal) as error:
        raise InputError(
            f"Cannot use {path}: {error}. Restore it, or run `edgecoder node new-identity` and join again."
        ) from None
    return roster


def _read_addresses(home: Path) -> dict[str, list[str]]:
    """Raises ValueError if the file is damaged."""
    try:
        return codec.load(dict[str, list[str]], read_state(home / ADDRESSES_FILE, ADDRESSES_FORMAT).get("nodes"))
    except FileNotFoundError:
        return {}


def addresses_advice(home: Path) -> list[str]:
    damaged = list(home.glob(f"{ADDRESSES_FILE}.{_DAMAGED}*"))
    try:
        _read_addresses(home)
    except (OSError, ValueError, NewerFormat):
        damaged.append(home / ADDRESSES_FILE)
    return [
        f"{path} cannot be read, so peers' addresses are being learnt again. Delete it, and if a peer stays offline, "
        "run `edgecoder mesh join CODE@ADDRESS` with a new code from that peer."
        for path in damaged[:1]
    ]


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
        """The roster takes effect even if it cannot be saved. The next heartbeat then tries again."""
        if roster.records != self.roster.records:
            before, self.roster, self._is_saved = self.roster, roster, False
            for listener in self.listeners:
                listener(before)
        if not self._is_saved:
            with suppress(OSError, InputError):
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
        with suppress(OSError, ValueError, NewerFormat):  # only hints: they can be learnt again
            return _read_addresses(self.home)
        return {}

    def remember_addresses(self, addresses: dict[str, list[str]]) -> None:
        try:
            _read_addresses(self.home)
        except (ValueError, NewerFormat):
            back_up(self.home / ADDRESSES_FILE, _DAMAGED)
        write_state(self.home / ADDRESSES_FILE, ADDRESSES_FORMAT, {"nodes": addresses})
