"""Follows a test command into the make rules and shell scripts that it runs."""

import os
import re

from edgecoder.repo.workspace.index import Index

_RULES = re.compile(r"(?:^|/)(?:\w*[mM]akefile|[jJ]ustfile)$")
_MAKES = re.compile(r"(?:\b(?:g?make|just)\b|\$\(MAKE\))([^\n;&|]*)")
_RULE = re.compile(r"^([\w-][\w. -]*):(?!=)(.*)((?:\n[ \t].*)*)", re.M)
_WORD = re.compile(r"[\w.-]+")
_DEEPEST = 5


def with_its_scripts(command: str, index: Index, follows_scripts: bool = True) -> str:
    """Return the command, followed by the text of those rules and scripts."""
    rules = [rule for path in filter(_RULES.search, index.paths) for rule in _RULE.findall(index.text(path))]
    found = {command: None}
    for _ in range(_DEEPEST):
        text = "\n".join(found)
        words = set(_WORD.findall(text))
        for asked in _MAKES.findall(text):
            targets = {word for word in _WORD.findall(asked) if not word.startswith("-")}
            chosen = [rule for rule in rules if not targets.isdisjoint(rule[0].split())] if targets else rules[:1]
            found |= {f"make {needs}{recipe}" if needs.strip() else recipe: None for _, needs, recipe in chosen}
        for path in (path for path in index.paths if follows_scripts and os.path.basename(path) in words):
            if path.endswith(".sh") or re.match(r"#!.*\b(?:ba|z|da)?sh\b", index.text(path)):
                found[re.sub(r"(?m)^\s*#.*", "", index.text(path))] = None
    return "\n".join(found)
