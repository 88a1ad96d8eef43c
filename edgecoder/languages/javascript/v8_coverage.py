"""Reads the lines that a Node process ran, from the file that NODE_V8_COVERAGE makes it write."""

import json
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from edgecoder.languages.toolchain import Coverage


def read(report: str, copy: Path, saved_lines: Callable[[str], list[str] | None]) -> Coverage:
    prefix, coverage = f"file://{copy}/", Coverage()
    try:
        scripts = {unquote(script["url"]): script["functions"] for script in json.loads(report)["result"]}
        for url, functions in scripts.items():
            path = url.removeprefix(prefix)
            if path == url or (lines := saved_lines(path)) is None:
                continue
            ranges = [span for function in functions for span in function["ranges"]]
            if abs(max(span["endOffset"] for span in ranges) - len("".join(lines).encode("utf-16-le")) // 2) > 1:
                # The runner compiled it first, so only the functions' names still mean anything.
                called = (each["functionName"] for each in functions if each["ranges"][0]["count"])
                coverage.functions[path] = {name.rpartition(".")[2] for name in called}
            else:
                coverage.lines[path] = _lines_run(lines, ranges)
    except (ValueError, LookupError, TypeError, RecursionError):
        return Coverage()  # the process was stopped as it wrote
    return coverage


def _lines_run(lines: list[str], ranges: list[dict[str, Any]]) -> set[int]:
    """A line ran if its first character did. Offsets count UTF-16 units, and an inner range overrules an outer."""
    starts = accumulate((len(line.encode("utf-16-le")) // 2 for line in lines), initial=0)
    firsts = [start + len(line) - len(line.lstrip()) for start, line in zip(starts, lines, strict=False)]
    has_run = [False] * len(lines)
    for span in sorted(ranges, key=lambda span: (span["startOffset"], -span["endOffset"])):
        first, end = bisect_left(firsts, span["startOffset"]), bisect_left(firsts, span["endOffset"])
        has_run[first:end] = [span["count"] > 0] * (end - first)
    return {number for number, line in enumerate(lines, 1) if has_run[number - 1] and line.strip()}
