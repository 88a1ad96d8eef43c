"""Small helpers for wording messages."""

from collections.abc import Sequence


def plural(count: int, noun: str) -> str:
    """Return "1 check" or "2 checks". The noun must form its plural with "s"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def list_some(names: Sequence[str], most: int) -> str:
    """Join the first `most` names and count the rest: "a, b, c and 3 more"."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def printable(text: str) -> str:
    """Put text on one line by escaping whatever cannot be seen. Its spaces stay, since in a value they matter."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
