"""What the languages are called. This is where a language is registered.

Each name here has a folder beside this file, which defines `LANGUAGE`. This module imports nothing of ours, so that
core/task.py and the command line can use it.
"""

import re
from typing import Literal, NamedTuple


class Naming(NamedTuple):
    title: str
    aliases: tuple[str, ...]  # accepted in place of the name, and as a file ending
    mention: str  # a pattern that finds the language in prose


# The languages of `solve`. Only these names go to a peer, which may be older and refuse any other.
LanguageName = Literal["python", "javascript"]
NAMES: dict[LanguageName, Naming] = {
    "python": Naming("Python", ("py",), r"(?i)\bpython"),
    "javascript": Naming(
        "JavaScript", ("js", "mjs", "cjs"), r"(?i:\b(?:javascript|(?<![./])js|node\.?js)\b)|\b(?:in|for) Node\b"
    ),
}
DEFAULT_LANGUAGE: LanguageName = "python"
ANY_TITLE = " or ".join(naming.title for naming in NAMES.values())

# The languages of repository jobs. Each name that is added here serves repositories only.
RepoLanguageName = Literal[LanguageName, "typescript", "go", "rust"]
# A result's language. A project in none of those is "other".
ResultLanguageName = Literal[RepoLanguageName, "other"]


def language_named(word: str) -> LanguageName | None:
    """Return the language for a name, an alias or a file ending."""
    word = word.strip().lstrip(".").lower()
    return next((name for name, naming in NAMES.items() if word in (name, *naming.aliases)), None)


def languages_mentioned(text: str) -> set[LanguageName]:
    return {name for name, naming in NAMES.items() if re.search(naming.mention, text)}
