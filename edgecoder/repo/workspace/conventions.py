"""How a repository lays out and saves its files, for lines and files that are new."""

import configparser
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import PurePosixPath

from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import SourceFile, indent_of

_NEIGHBOURS_READ = 5
_MOST_GLOBS = 100
_LINE_ENDS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}
_OPENS_BLOCK = (":", "{")


def indent_step(lines: Iterable[str]) -> str:
    """Return the usual indentation of one level, or "" if no line opens a block."""
    steps: Counter[str] = Counter()
    for above, line in pairwise(line for line in lines if line.strip()):
        outer, inner = indent_of(above), indent_of(line)
        if above.rstrip().endswith(_OPENS_BLOCK) and inner.startswith(outer) and inner != outer:
            steps[inner.removeprefix(outer)] += 1
    return max(steps, key=steps.__getitem__, default="")


def indent_step_for(index: Index, path: str) -> str:
    """The file's own habit comes first, then .editorconfig, then its neighbours. "" means that none says."""
    if own := indent_step(index.text(path).split("\n")):
        return own
    settings = _editorconfig(index, path)
    size = settings.get("indent_size", "")
    if settings.get("indent_style") == "tab":
        return "\t"
    if re.fullmatch("[1-8]", size):
        return " " * int(size)
    usual = indent_step(line for source in _neighbours(index, path) for line in source.lines)
    return "" if usual == "\t" and settings.get("indent_style") == "space" else usual


def file_to_edit(index: Index, path: str) -> SourceFile:
    """A file that is new or empty is saved as .editorconfig says, or else as its neighbours are.

    .gitattributes needs no reading here, since git applies it to the commit and to the checkout.
    """
    if (source := index.source(path)) and source.data:
        return source
    settings = _editorconfig(index, path)
    ends = Counter(source.line_end for source in _neighbours(index, path) if "\n" in source.text)
    end = _LINE_ENDS.get(settings.get("end_of_line", "")) or max(ends, key=ends.__getitem__, default="\n")
    return SourceFile(path, "", "utf-8-sig" if settings.get("charset") == "utf-8-bom" else "utf-8", None, end)


def _neighbours(index: Index, path: str) -> list[SourceFile]:
    ending, folder = posixpath.splitext(path)[1], posixpath.dirname(path)
    alike = [other for other in index.paths if other != path and posixpath.splitext(other)[1] == ending]
    beside = [other for other in alike if posixpath.dirname(other) == folder and index.snapshot.sizes.get(other)]
    alike.sort(key=lambda other: -len(posixpath.commonpath([other, path])))
    return [source for other in (beside or alike)[:_NEIGHBOURS_READ] if (source := index.source(other))]


def _editorconfig(index: Index, path: str) -> dict[str, str]:
    """A nearer file overrides a farther one, and a later section an earlier one."""
    settings: dict[str, str] = {}
    for folder in PurePosixPath(path).parents:
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        lines = index.text(str(folder / ".editorconfig")).split("\n")
        try:
            parser.read_file(["[/]", *map(str.strip, lines)])
        except configparser.Error:
            continue
        for section in reversed(parser.sections()):
            if _is_named(str(PurePosixPath(path).relative_to(folder)), section):
                settings = {key: (value or "").lower() for key, value in parser[section].items()} | settings
        if (parser["/"].get("root") or "").lower() == "true":
            break
    return settings


def _is_named(path: str, section: str) -> bool:
    globs = [section]
    for _ in range(_MOST_GLOBS):
        if not globs:
            break
        glob = globs.pop()
        if choice := re.search(r"\{([^{}]*)\}", glob):
            globs += [glob[: choice.start()] + each + glob[choice.end() :] for each in choice[1].split(",")]
        elif "**/" in glob and fnmatchcase(path, glob.replace("**/", "").lstrip("/")):
            return True
        elif "/" not in glob and "**" not in glob:
            if fnmatchcase(posixpath.basename(path), glob):
                return True
        elif fnmatchcase(path, glob.lstrip("/")) and ("**" in glob or path.count("/") == glob.lstrip("/").count("/")):
            return True
    return False
