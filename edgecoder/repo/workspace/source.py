"""Source files: which are code and which are tests, and their text apart from how it is saved."""

import io
import re
import tokenize
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from tree_sitter import Node

from edgecoder.languages.interface import Language
from edgecoder.languages.names import DEFAULT_LANGUAGE
from edgecoder.languages.other import OTHER_ENDING, OTHER_TESTS
from edgecoder.languages.registry import FILE_ENDING, LANGUAGES, in_any_language, language_of
from edgecoder.languages.syntax import parse_tree
from edgecoder.repo.workspace.alignment import differences, gaps, matches

MAX_SOURCE_BYTES = 1_000_000
_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?|__mocks__|__snapshots__|testdata)/"
    rf"|(?:^|/)(?:conftest|tests?|test[-_][^/]*|[^/]*[-_.](?:tests?|spec)(?:-d)?)\.{FILE_ENDING}$"
    rf"|(?-i:{OTHER_TESTS})",
    re.I,
)
_UNPARSED = re.compile(rf"\.{OTHER_ENDING}$", re.I)
_PUNCTUATION = re.compile(r"([!-/:-@[-`{-~])")
_TEST_SETUP = re.compile(in_any_language(lambda language: language.repo.test_setup))


@lru_cache(maxsize=64)
def parse(text: str, language: Language) -> Node:
    return parse_tree(text, language.grammar)


def is_test(path: str) -> bool:
    own = language.repo.test_files if (language := language_of(path)) else ""
    return bool(re.search(own, path) if own else _TEST.search(path))


def is_test_setup(path: str) -> bool:
    """Tell whether this code decides which tests run, or how."""
    return bool(_TEST_SETUP.search(path)) or path.rpartition("/")[2].startswith("conftest.")


def is_product(path: str) -> bool:
    """Tell whether a fix may change this code: it is neither a test, nor something that decides which tests run."""
    return bool(language_of(path)) and not is_test(path) and not _TEST_SETUP.search(path) and ".min." not in path


def is_unparsed(path: str) -> bool:
    """Tell whether this is source in a language that has no parser here."""
    return bool(_UNPARSED.search(path))


def is_code(path: str) -> bool:
    return bool(language_of(path)) or is_unparsed(path)


def has_workflow(path: str) -> bool:
    """Tell whether the workflow can edit this file. The agent can edit any."""
    return bool(SourceFile(path, "").language.repo.workflow)


def lines_of(text: str) -> list[str]:
    """Split into lines that keep their ends. Unlike splitlines, this does not break at a form feed."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


@dataclass(frozen=True)
class SourceFile:
    path: str
    saved: str  # with the file's own line ends, and U+FFFD for bytes that its encoding does not allow
    encoding: str = "utf-8"
    data: bytes | None = field(default=None, repr=False)  # what it was read from
    default_line_end: str = "\n"  # for a file that has none yet

    @staticmethod
    def of(path: str, data: bytes) -> "SourceFile | None":
        """Return None if the data is not text that can be written back as it was."""
        language = language_of(path)
        declares = data if language and language.repo.declares_encoding else data[:3]  # only a BOM, in other files
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(declares.decode(errors="replace").encode()).readline)[0]
            saved = data.decode(encoding, errors="replace")
        except (SyntaxError, UnicodeError, LookupError):
            return None
        is_text = "\0" not in saved and all(saved.count(end) == data.count(end.encode()) for end in "\r\n")
        return SourceFile(path, saved, encoding, data) if is_text else None

    @cached_property
    def text(self) -> str:
        return self.saved.replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self.text)

    @property
    def language(self) -> Language:
        return language_of(self.path) or LANGUAGES[DEFAULT_LANGUAGE]

    @property
    def tree(self) -> Node:
        return parse(self.text, self.language)

    @cached_property
    def test_lines(self) -> set[int]:
        """The lines of the tests that lie in this file of the product."""
        inline = None if is_test(self.path) else self.language.repo.inline_tests
        return {line for lines in inline.lines(self.text) for line in lines} if inline else set()

    @cached_property
    def line_end(self) -> str:
        ends = Counter(re.findall(r"\r\n?|\n", self.saved))
        return max(ends, key=ends.__getitem__, default=self.default_line_end)

    def rewritten(self, text: str) -> bytes:
        """Save `text`, whose lines end in LF, as this file is saved. Unchanged lines keep their bytes.

        Raises UnicodeEncodeError if the file's encoding lacks a character.
        """
        encoding, mark = self.encoding.removesuffix("-sig"), "".encode(self.encoding)
        data = self.saved.encode(self.encoding) if self.data is None else self.data
        old, new = data.removeprefix(mark).splitlines(keepends=True), lines_of(text)
        kept = matches(*([line.removesuffix("\n") for line in side] for side in (self.lines, new)))
        # Decoding can lose bytes, so a word that is in the file already is copied and not encoded.
        words = {word.decode(encoding, "replace"): word for word in _words(data)}
        written: list[tuple[bytes, bytes]] = []
        for ours, theirs in gaps(kept, range(len(old)), range(len(new))):
            words |= {word.decode(encoding, "replace"): word for at in ours for word in _words(old[at])}
            for step, at in enumerate(theirs):
                chunks = re.split(r"([ \t\f\v]+)", new[at].removesuffix("\n"))
                parts = (part for each in chunks for part in ([each] if each in words else _PUNCTUATION.split(each)))
                end = _split_end(old[ours[step]])[1] if step < len(ours) else b""
                written.append((b"".join(words.get(part) or part.encode(encoding) for part in parts), end))
            written += map(_split_end, old[ours.stop : ours.stop + 1])
        lines = [mark]
        for (body, end), line in zip(written, new, strict=True):
            end = end or self.line_end.encode()
            if not body and end == b"\n" and lines[-1].endswith(b"\r"):
                end = b"\r"  # or the two ends would read as one
            lines.append(body + end if line.endswith("\n") else body)
        return b"".join(lines)


def carried_over(before: str, after: str, other: str) -> str | None:
    """Make the change from `before` to `after` in another version of `before`. Return None on a conflict.

    A change that is there already is no conflict.
    """
    base = lines_of(before)
    edits = {
        (old.start, old.stop, "".join(side[new.start : new.stop]))
        for side in (lines_of(after), lines_of(other))
        for old, new in differences(base, side)
    }
    written, done, last_start = [], 0, -1
    for start, stop, text in sorted(edits):
        if start < done or start == last_start:
            return None
        written += [*base[done:start], text]
        done, last_start = stop, start
    return "".join([*written, *base[done:]])


def _words(data: bytes) -> list[bytes]:
    """Return each word that is not ASCII, both with the punctuation round it and without."""
    chunks = [chunk for chunk in data.split() if not chunk.isascii()]
    parts = (part for chunk in chunks for part in re.split(_PUNCTUATION.pattern.encode(), chunk))
    return [*(part for part in parts if not part.isascii()), *chunks]


def _split_end(line: bytes) -> tuple[bytes, bytes]:
    body = line.rstrip(b"\r\n")
    return body, line[len(body) :]
