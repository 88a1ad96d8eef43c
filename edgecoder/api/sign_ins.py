"""Single-use codes that sign a browser in. Other users can see a browser's command line, so no link holds the token."""

import secrets
import time

_LIFETIME_SECONDS = 300


class SignIns:
    def __init__(self) -> None:
        self._expiries: dict[str, float] = {}

    def issue(self) -> str:
        self._expiries = {code: expiry for code, expiry in self._expiries.items() if expiry > time.monotonic()}
        self._expiries[code := secrets.token_urlsafe(24)] = time.monotonic() + _LIFETIME_SECONDS
        return code

    def redeem(self, code: str) -> bool:
        return self._expiries.pop(code, 0.0) > time.monotonic()
