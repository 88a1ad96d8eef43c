"""Reads a model's answer, and checks that each line it cites exists."""

import re

from edgecoder.models.structured import json_in
from edgecoder.repo.request import Citation
from edgecoder.repo.search.ranking import READABLE
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import is_code

_CITED = re.compile(r"(?<![\w./-])((?:[\w.-]+/)*[\w.-]+\.[A-Za-z]\w*)(?::|,? line )(\d{1,9})(?:-\d+)?")


def read_answer(reply: str, index: Index) -> tuple[str, list[Citation], list[str]]:
    """Returns the answer, the citations that exist, and those that do not."""
    said = json_in(reply)
    text, listed = str(said["answer"]) if "answer" in said else reply, said.get("sources")
    found: dict[tuple[str, int], Citation] = {}
    wrong: dict[str, None] = {}

    def exists(name: str, number: str) -> bool:
        name = name.removeprefix("./")
        paths = [name] if name in index.paths else [path for path in index.paths if path.endswith(f"/{name}")]
        source = index.source(paths[0]) if len(paths) == 1 else None
        if source and number.isascii() and number.isdigit() and 0 < int(number[:9]) <= len(source.lines):
            line = int(number)
            found.setdefault((source.path, line), Citation(source.path, line, source.lines[line - 1].strip()[:200]))
            return True
        wrong[f"{name}:{number}"[:200]] = None
        return False

    for label in listed[:20] if isinstance(listed, list) else []:
        exists(*str(label).rpartition(":")[::2])

    def kept(cited: re.Match[str]) -> str:
        name = cited[1]  # it may be a host, with its port
        is_a_file = "/" in name or name in index.paths or is_code(name) or READABLE.search(name)
        return cited[0] if not is_a_file or exists(name, cited[2]) else "[no such line]"

    return _CITED.sub(kept, text[:20_000]).strip(), list(found.values()), list(wrong)
