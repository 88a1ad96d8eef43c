"""The lines that a Node process ran, from the file that NODE_V8_COVERAGE makes it write."""

import json
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

from edgecoder.repo.workspace.outcomes import Lines
from edgecoder.repo.workspace.outline import places_in
from edgecoder.repo.workspace.source import SourceFile, lines_of


def lines_run(report: str, root: str, source_at: Callable[[str], SourceFile | None]) -> Lines:
    prefix = f"file://{root}/"
    try:
        scripts = {unquote(script["url"]): script["functions"] for script in json.loads(report)["result"]}
        sources = {url: source_at(url.removeprefix(prefix)) for url in scripts if url.startswith(prefix)}
        return {source.path: _lines(source, scripts[url]) for url, source in sources.items() if source}
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}  # the process was stopped as it wrote


def _lines(source: SourceFile, functions: list[dict[str, Any]]) -> set[int]:
    """A line ran if its first character did. Offsets count UTF-16 units, and an inner range overrules an outer."""
    lines, ranges = lines_of(source.saved), [span for function in functions for span in function["ranges"]]
    if abs(max(span["endOffset"] for span in ranges) - len(source.saved.encode("utf-16-le")) // 2) > 1:
        # The runner compiled it first, so only the functions' names still mean anything.
        called = {each["functionName"].rpartition(".")[2] for each in functions if each["ranges"][0]["count"]}
        places = (place for place in places_in(source) if place.kind != "function" or place.own_name in called)
        return {line for place in places for line in range(place.start, place.end + 1)}
    starts = accumulate((len(line.encode("utf-16-le")) // 2 for line in lines), initial=0)
    firsts = [start + len(line) - len(line.lstrip()) for start, line in zip(starts, lines, strict=False)]
    has_run = [False] * len(lines)
    for span in sorted(ranges, key=lambda span: (span["startOffset"], -span["endOffset"])):
        first, end = bisect_left(firsts, span["startOffset"]), bisect_left(firsts, span["endOffset"])
        has_run[first:end] = [span["count"] > 0] * (end - first)
    return {number for number, line in enumerate(lines, 1) if has_run[number - 1] and line.strip()}
