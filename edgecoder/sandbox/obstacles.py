"""Recognises a project's test that failed because the sandbox denied it something."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class SandboxDenial:
    needs: str  # ends the sentence "It needs ..."
    signs: tuple[str, ...]  # patterns that must all be in the failure's text
    is_certain: bool = True  # if not, right code might do without it


_USE_BUBBLEWRAP = 'which the native sandbox does not allow. Use bubblewrap: install it, and set backend = "auto"'
_DENIED = r"Operation not permitted|Permission denied|\bEPERM\b|\bEACCES\b"
_SOCKET = r"\bsocket\.\w+|\b(?:listen|connect|bind) E[A-Z]+|urlopen error|NewConnectionError"
_WITHOUT_NAMESPACES = (
    SandboxDenial(f"a terminal, {_USE_BUBBLEWRAP}", (r"out of pty devices",)),
    SandboxDenial(f"a terminal, {_USE_BUBBLEWRAP}", (_DENIED, r"openpty|forkpty|/dev/(?:ptmx|tty)")),
    SandboxDenial(f"a socket, {_USE_BUBBLEWRAP}", (_DENIED, _SOCKET)),
    SandboxDenial(f"shared memory, {_USE_BUBBLEWRAP}", (_DENIED, r"SemLock|shm_open")),
)
_NO_NETWORK = SandboxDenial(
    "the network, which no sandbox allows",
    (r"Network is unreachable|failure in name resolution|\bENETUNREACH\b|\bEAI_AGAIN\b",),
    is_certain=False,
)
NO_SERVER = SandboxDenial(
    "a server, and none was listening. The sandbox has a loopback of its own, so the tests or --test-cmd must start it",
    (r"Connection refused|ConnectionRefusedError|connection refused|\bECONNREFUSED\b",),
    is_certain=False,
)


def obstacle_in(failure: str, backend: str) -> SandboxDenial | None:
    known = (_NO_NETWORK, NO_SERVER) if backend == "bubblewrap" else (*_WITHOUT_NAMESPACES, _NO_NETWORK)
    return next((each for each in known if all(re.search(sign, failure) for sign in each.signs)), None)
