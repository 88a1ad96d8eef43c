"""Reads the lines that ran from the profile of `go test -coverprofile`."""

import os
import re

from edgecoder.languages.go.modules import GoModules
from edgecoder.languages.toolchain import Lines, RepoFiles

_BLOCK = re.compile(r"^(.+):(\d{1,7})\.\d+,(\d{1,7})\.\d+ \d+ (\d+)$", re.M)


def read(profile: str, modules: GoModules, files: RepoFiles) -> Lines:
    """Go counts only functions' statements. So the other lines count as run, unless none of their package ran."""
    blocks = {(block[1], block[2], block[3], block[4] != "0") for block in _BLOCK.finditer(profile)}
    paths = {name: modules.path_of(name) for name in {block[0] for block in blocks}}
    lines: Lines = {}
    for name, first, last, has_run in blocks:
        if has_run and (path := paths[name]) and path in files.paths:
            lines.setdefault(path, set()).update(range(int(first), int(last) + 1))
    unused = {os.path.dirname(path) for path in paths.values() if path} - set(map(os.path.dirname, lines))
    for path in files.paths if lines else ():
        is_used = path.endswith(".go") and files.is_product(path) and os.path.dirname(path) not in unused
        if is_used and (declared := _outside_functions(files.text(path))):
            lines.setdefault(path, set()).update(declared)
    return lines


def _outside_functions(text: str) -> set[int]:
    numbers, is_inside = set(), False
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("func "):
            is_inside = not line.partition(" //")[0].rstrip().endswith("}")
        elif is_inside:
            is_inside = not line.startswith("}")
        elif line.strip():
            numbers.add(number)
    return numbers
