"""Source files: which are code and which are tests, and their text apart from how it is saved."""

import difflib
import io
import re
import tokenize
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tree_sitter import Node

from edgecoder.languages.interface import Language
from edgecoder.languages.names import DEFAULT_LANGUAGE
from edgecoder.languages.registry import FILE_ENDING, LANGUAGES, in_any_language, language_of
from edgecoder.languages.syntax import parse_tree

MAX_SOURCE_BYTES = 1_000_000
_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?|__mocks__|__snapshots__)/"
    rf"|(?:^|/)(?:conftest|tests?|test[-_][^/]*|[^/]*[-_.](?:tests?|spec))\.{FILE_ENDING}$",
    re.I,
)
_TEST_SETUP = re.compile(in_any_language(lambda language: language.repo.test_setup))


@lru_cache(maxsize=64)
def parse(text: str, language: Language) -> Node:
    return parse_tree(text, language.grammar)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_product(path: str) -> bool:
    """Tell whether a fix may change this code: it is neither a test, nor something that decides which tests run."""
    return bool(language_of(path)) and not is_test(path) and not _TEST_SETUP.search(path) and ".min." not in path


def lines_of(text: str) -> list[str]:
    """Split into lines that keep their ends. Unlike splitlines, this does not break at a form feed."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


@dataclass(frozen=True)
class SourceFile:
    path: str
    saved: str  # with the file's own line ends
    encoding: str = "utf-8"

    @staticmethod
    def of(path: str, data: bytes) -> "SourceFile | None":
        """Return None if the data is not text that can be written back as it was."""
        language = language_of(path)
        try:
            declares = data if language and language.repo.declares_encoding else data[:3]  # only a BOM, in other files
            encoding = tokenize.detect_encoding(io.BytesIO(declares).readline)[0]
            saved = data.decode(encoding)
        except (SyntaxError, UnicodeError):
            return None
        return None if "\0" in saved else SourceFile(path, saved, encoding)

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

    def rewritten(self, text: str) -> bytes:
        """Unchanged lines keep their ends, and new ones get the file's usual. Raises UnicodeEncodeError."""
        old, new = lines_of(self.saved), lines_of(text)
        usual = max(("\n", "\r\n", "\r"), key=re.findall(r"\r\n?|\n", self.saved).count)
        written: list[str] = []
        for kind, start, end, new_start, new_end in edits_between(self.lines, new):
            fresh = [line.replace("\n", usual) for line in new[new_start:new_end]]
            written += old[start:end] if kind == "equal" else fresh
        return "".join(written).encode(self.encoding)


def edits_between(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    """Return difflib's opcodes. The common ends are set aside first, since difflib is quadratic in what is left."""
    head = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
    head = min(len(old), len(new)) if head is None else head
    ends = zip(reversed(old[head:]), reversed(new[head:]), strict=False)
    tail = next((at for at, pair in enumerate(ends) if pair[0] != pair[1]), min(len(old), len(new)) - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle = difflib.SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes()
    shifted = [(kind, a + head, b + head, c + head, d + head) for kind, a, b, c, d in middle]
    return [("equal", 0, head, 0, head), *shifted, ("equal", old_end, len(old), new_end, len(new))]
