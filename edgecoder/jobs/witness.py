"""Notes the ledger's last entry in a file beside it. A ledger that has lost its end is valid in itself."""

import os
import re
from contextlib import suppress
from pathlib import Path

SUFFIX = "-head"  # so that `jobs.sqlite*` names it too

# An entry's number and hash.
Head = tuple[int, str]


def witnessed(ledger: Path) -> Head | None:
    """Call this before reading the ledger, which may then be ahead of the note but never behind it."""
    with suppress(OSError), open(f"{ledger}{SUFFIX}", "rb") as note:
        if found := re.match(rb"(\d{18}) ([0-9a-f]{64})\n", note.read(100)):
            return int(found[1]), found[2].decode()
    return None


def witness(ledger: Path, head: Head) -> None:
    """Call this once the entry is on disk. The note is only evidence, so it is not worth a second wait for the disk."""
    with suppress(OSError):
        note = os.open(f"{ledger}{SUFFIX}", os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(note, f"{head[0]:018} {head[1]}\n".encode())
        finally:
            os.close(note)
