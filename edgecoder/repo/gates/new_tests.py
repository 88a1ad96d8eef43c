"""Tells new tests in an old file, which a fix may add, from a change to the tests that were there."""

import re
from collections import Counter

from edgecoder.languages.registry import language_of
from edgecoder.languages.syntax import field, text_of, walk
from edgecoder.repo.workspace.change import FileChange
from edgecoder.repo.workspace.outline import places_in
from edgecoder.repo.workspace.source import SourceFile, is_unparsed


def only_adds_tests(file: FileChange) -> bool:
    """No line goes, and no test or helper gains a line or is defined again."""
    if not language_of(file.path) or not removes_nothing(file):
        return False
    old, new = _definitions(file.old), _definitions(file.new)
    names = {name for name, _ in old if name}
    return not old - new and not any(name in names for name, _ in new - old)


def removes_nothing(file: FileChange) -> bool:
    """Imports may change, and the last entry of a list may gain a comma."""
    language = language_of(file.path)
    if file.is_deleted or not file.old.text:
        return False
    if language is None:
        return is_unparsed(file.path) and not file.removed
    imports = [
        place
        for place in places_in(file.old)
        if re.match(language.repo.outlining.import_statement, place.text_in(file.old).strip())
    ]
    removed = (line for line in file.removed if not any(place.holds(line) for place in imports))
    gone = Counter(file.old.lines[line - 1].strip().rstrip(",") for line in removed)
    gone -= Counter(file.new.lines[line - 1].strip().rstrip(",") for line in file.added)
    return not any(gone)


def _definitions(source: SourceFile) -> Counter[tuple[str, str]]:
    """Return the name and text of each function, and of each test that is a call."""
    found = Counter((p.name, p.text_in(source).strip()) for p in places_in(source) if p.kind == "function")
    if callee := source.language.repo.outlining.test_call:
        found.update(("", text_of(node)) for node in walk(source.tree) if re.fullmatch(callee, field(node, "function")))
    return found
