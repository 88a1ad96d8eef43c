"""Refuses an operating system that cannot run EdgeCoder, before an import of a Unix-only module would."""

import sys

from edgecoder.core.errors import MissingError


def require_unix() -> None:
    if sys.platform == "win32":
        raise MissingError(
            "EdgeCoder does not run on Windows itself. Use WSL2: run 'wsl --install', and install it there."
        )
