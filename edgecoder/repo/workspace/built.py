"""Notices tests that run built output, such as `dist/`, which a change to the source does not reach."""

import os
import re
from collections.abc import Collection

from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import is_test

_BUILT = re.compile(r"((?:[^/]+/)*?)(dist|build|out|lib)/(.+)")


def run_in_place_of_source(paths: list[str], ran: Collection[str], index: Index) -> dict[str, str]:
    """Of these files that ran, return those that were built from a folder of which nothing ran, with that folder."""
    matches = [match for path in paths if not is_test(path) and (match := _BUILT.fullmatch(path))]
    stems: dict[str, set[str]] = {}
    for source in {f"{match[1]}src/" for match in matches}:
        is_used = any(path.startswith(source) for path in ran)
        stems[source] = set() if is_used else {_stem(path) for path in index.paths if path.startswith(source)}
    # `dist` may hold a bundle under any name. The others are also names for folders of source.
    return {
        match[0]: source
        for match in matches
        if stems[source := f"{match[1]}src/"]
        and (match[2] == "dist" or _stem(match[3]) in stems[source] - {"__init__"})
    }


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]
