"""Issues one-time codes, and the proofs by which two nodes show that they hold the same one."""

import hmac
import re
import secrets
import time

from edgecoder.core.config import MeshConfig
from edgecoder.core.errors import InputError
from edgecoder.mesh.transport.addresses import is_address
from edgecoder.mesh.transport.wire import pack

LIFETIME_SECONDS = 600

# Crockford's alphabet. 16 letters are 80 bits: a proof can be attacked offline, so fewer would not do.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LENGTH = 16
_MISREADINGS = str.maketrans("OIL", "011")


def read_code(typed: str) -> str:
    code = re.sub(r"[\s-]", "", typed).upper().translate(_MISREADINGS)
    if len(code) != _LENGTH or not set(code) <= set(_ALPHABET):
        raise InputError(
            "That is not an invitation code. It looks like 7Q2M-K9XD-4TWB-R6HC; get one with `edgecoder mesh invite`."
        )
    return code


def read_invitation(typed: str) -> tuple[str, str | None]:
    """Parse CODE or CODE@HOST:PORT."""
    code, at, address = typed.strip().partition("@")
    if at and not is_address(address):
        address = f"{address}:{MeshConfig().port}"
        if not is_address(address):
            raise InputError("After the @ goes the inviter's HOST:PORT, as `edgecoder mesh invite` prints it.")
    return read_code(code), address or None


def proof(code: str, role: str, joiner: bytes, inviter: bytes, *more: object) -> bytes:
    """A proof covers both certificates, so a machine in the middle cannot reuse it with its own."""
    return hmac.digest(code.encode(), pack(["edgecoder join", role, joiner, inviter, *more]), "sha256")


def _now() -> float:
    """This clock runs on while a laptop sleeps, and ignores changes to the time of day."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Invites:
    def __init__(self) -> None:
        self._expiry: dict[str, float] = {}

    def issue(self) -> str:
        code = "".join(secrets.choice(_ALPHABET) for _ in range(_LENGTH))
        self._expiry[code] = _now() + LIFETIME_SECONDS
        return "-".join(re.findall("....", code))

    def open_codes(self) -> list[str]:
        self._expiry = {code: expiry for code, expiry in self._expiry.items() if expiry > _now()}
        return list(self._expiry)

    def redeem(self, given: bytes, joiner: bytes, inviter: bytes) -> str | None:
        for code in self.open_codes():
            if hmac.compare_digest(given, proof(code, "joiner", joiner, inviter)):
                del self._expiry[code]
                return code
        return None
