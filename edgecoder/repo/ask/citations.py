"""Reads a model's answer, and checks that each line it cites exists."""

import posixpath
import re
from collections import defaultdict

from edgecoder.models.structured import json_in
from edgecoder.repo.request import Citation
from edgecoder.repo.search.ranking import READABLE
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import is_code

_LINE = re.compile(r"(?::|(?P<quote>`?),? lines? )(?P<number>\d{1,9})(?:-\d+)?")
_NAME_START = re.compile(r"(?<![\w./-])\S")
_PLAIN_NAME = re.compile(r"(?<![\w./-])(?:[\w.-]+/)*[\w.-]+\.[A-Za-z]\w*$")
_LONGEST_PATH = 300


def read_answer(reply: str, index: Index) -> tuple[str, list[Citation], list[str]]:
    """Returns the answer, the citations that exist, and those that do not."""
    said, checker = json_in(reply), _CitationChecker(index)
    # Prose may quote an object that happens to have such a key.
    is_form = "answer" in said and ("sources" in said or bool(re.match(r"\s*(?:```\w*\s*)?\{", reply)))
    listed = said.get("sources")
    for label in listed[:20] if isinstance(listed, list) else []:
        name, _, lines = str(label).rpartition(":")
        checker.exists(name, lines.partition("-")[0])
    text = checker.checked((str(said["answer"]) if is_form else reply)[:20_000])
    return text.strip(), list(checker.found.values()), list(checker.wrong)


class _CitationChecker:
    def __init__(self, index: Index) -> None:
        self.found: dict[tuple[str, int], Citation] = {}
        self.wrong: dict[str, None] = {}
        self._index = index
        self._by_name = defaultdict[str, list[str]](list)
        for path in index.paths:
            self._by_name[posixpath.basename(path)].append(path)

    def checked(self, text: str) -> str:
        """Return the text, with a mark in place of each false citation."""
        parts, done = [], 0
        for line in _LINE.finditer(text):
            name = self._name_ending(text[max(done, line.start() - _LONGEST_PATH) : line.start()])
            if name and not self.exists(name, line["number"]):
                parts.append(f"{text[done : line.start() - len(name)]}[no such line]{line['quote'] or ''}")
            else:
                parts.append(text[done : line.end()])
            done = line.end()
        return "".join([*parts, text[done:]])

    def exists(self, name: str, number: str) -> bool:
        source = self._index.source(path) if (path := self._path_named(name)) else None
        if source and number.isascii() and number.isdigit() and 0 < (line := int(number[:9])) <= len(source.lines):
            cited = Citation(source.path, line, source.lines[line - 1].strip()[:200])
            self.found.setdefault((source.path, line), cited)
            return True
        self.wrong[f"{name}:{number}"[:200]] = None
        return False

    def _name_ending(self, text: str) -> str | None:
        """A path may hold spaces and brackets, so the longest that the repository has is the one meant."""
        endings = (text[start.start() :] for start in _NAME_START.finditer(text))
        known = (name for name in endings if name in self._index.paths or ("." in name and self._path_named(name)))
        if name := next(known, None):
            return name
        name = plain[0] if (plain := _PLAIN_NAME.search(text)) else ""  # it may be a host, with its port
        return name if "/" in name or is_code(name) or READABLE.search(name) else None

    def _path_named(self, name: str) -> str | None:
        name = name.removeprefix("./")
        paths = [path for path in self._by_name.get(posixpath.basename(name), ()) if f"/{path}".endswith(f"/{name}")]
        return name if name in paths else paths[0] if len(paths) == 1 else None
