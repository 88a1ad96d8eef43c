"""Source files: which are code and which are tests, and their text apart from how it is saved."""

import difflib
import io
import re
import tokenize
from dataclasses import dataclass
from functools import cached_property

from edgecoder.languages.names import LanguageName

MAX_SOURCE_BYTES = 1_000_000
_ENDINGS: dict[str, LanguageName] = {"py": "python", **dict.fromkeys(("js", "mjs", "cjs", "jsx"), "javascript")}
_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?|__mocks__|__snapshots__)/"
    r"|(?:^|/)(?:conftest|tests?|test[-_][^/]*|[^/]*[-_.](?:tests?|spec))\.(?:py|[cm]?[jt]sx?)$",
    re.I,
)
_TEST_SETUP = re.compile(
    r"^setup\.py$|(?:^|/)(?:noxfile\.py|(?:site|user)customize\.py|(?:[^/]*\.config|\.\w+rc)\.[cm]?js)$"
)


def language_of(path: str) -> LanguageName | None:
    return _ENDINGS.get(path.rpartition(".")[2].lower())


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_product(path: str) -> bool:
    """Code that a fix may change: neither a test, nor something that decides which tests run."""
    return bool(language_of(path)) and not is_test(path) and not _TEST_SETUP.search(path) and ".min." not in path


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike splitlines, it does not break at a form feed."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


@dataclass(frozen=True)
class SourceFile:
    path: str
    saved: str  # with the file's own line ends
    encoding: str = "utf-8"

    @staticmethod
    def of(path: str, data: bytes) -> "SourceFile | None":
        """None if it is not text that can be written back as it was."""
        try:
            declares = data if language_of(path) == "python" else data[:3]  # only a BOM, in other files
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
    def language(self) -> LanguageName:
        return language_of(self.path) or "python"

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
    """difflib's opcodes. The common ends are set aside first, since it is quadratic in what is left."""
    head = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
    head = min(len(old), len(new)) if head is None else head
    ends = zip(reversed(old[head:]), reversed(new[head:]), strict=False)
    tail = next((at for at, pair in enumerate(ends) if pair[0] != pair[1]), min(len(old), len(new)) - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle = difflib.SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes()
    shifted = [(kind, a + head, b + head, c + head, d + head) for kind, a, b, c, d in middle]
    return [("equal", 0, head, 0, head), *shifted, ("equal", old_end, len(old), new_end, len(new))]
