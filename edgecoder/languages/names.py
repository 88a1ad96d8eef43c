"""What the languages are called. This is where a language is registered.

Each name here has a folder beside this file, which defines `LANGUAGE`. This module imports nothing of ours, so that
core/task.py and the command line can use it.
"""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple


class Naming(NamedTuple):
    title: str
    aliases: tuple[str, ...]  # accepted in place of the name, and as a file ending
    mention: str  # a pattern that finds the language in prose
    extends: "LanguageName | None" = None  # the language whose code is also valid in this one
    goes_to_peers: bool = True  # if not, a peer lends only its model, and the attempts run on the task's own node


# The languages of `solve`.
LanguageName = Literal["python", "javascript", "typescript"]
NAMES: dict[LanguageName, Naming] = {
    "python": Naming("Python", ("py",), r"(?i)\bpython"),
    "javascript": Naming(
        "JavaScript", ("js", "mjs", "cjs"), r"(?i:\b(?:javascript|(?<![./])js|node\.?js)\b)|\b(?:in|for) Node\b"
    ),
    # An older peer would refuse the name, and a newer one may lack the tsc by which this node will judge the answer.
    "typescript": Naming(
        "TypeScript",
        ("ts", "mts", "cts"),
        r"(?i:(?<!not )(?<!no )(?<!without )\btypescript\b)|\b(?:[Ii]n|[Aa]) TS\b",
        extends="javascript",
        goes_to_peers=False,
    ),
}
DEFAULT_LANGUAGE: LanguageName = "python"
ANY_TITLE = " or ".join(", ".join(naming.title for naming in NAMES.values()).rsplit(", ", 1))

# The languages of repository jobs. Each name that is added here serves repositories only.
RepoLanguageName = Literal[LanguageName, "go", "rust"]
# A result's language. A project in none of those is "other".
ResultLanguageName = Literal[RepoLanguageName, "other"]


def language_named(word: str) -> LanguageName | None:
    """Return the language for a name, an alias or a file ending."""
    word = word.strip().lstrip(".").lower()
    return next((name for name, naming in NAMES.items() if word in (name, *naming.aliases)), None)


def languages_mentioned(text: str) -> set[LanguageName]:
    """Of a language and one that extends it, only one counts: "TypeScript for Node.js" names one language."""
    found = {name for name, naming in NAMES.items() if re.search(naming.mention, text)}
    for name, naming in NAMES.items():
        if name in found and naming.extends and naming.extends in found:
            is_asked_for = re.search(rf"(?i)\b(?:in|into|to) {naming.title}", text)
            is_base_named = NAMES[naming.extends].title.lower() in text.lower()
            found.remove(name if is_base_named and not is_asked_for else naming.extends)
    return found


def narrowed(name: LanguageName | None, others: Collection[LanguageName | None]) -> LanguageName | None:
    """Return the one of the others that extends this language, if any does, or else the language itself."""
    return next((other for other in others if other and name and NAMES[other].extends == name), name)
