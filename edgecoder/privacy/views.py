"""Shows a text without what tools put around it, and maps each place back to the original.

The rules that find secrets read these views, so none of them needs to know about colour, escapes or line numbers.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ahocorasick_rs import AhoCorasick

Span = tuple[int, int]
Edit = tuple[int, int, str]

_DEEPEST = 12
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]{0,40}+[A-Za-z]|\r(?=\n)|\ufeff")
_ESCAPE = re.compile(
    r"""\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|033|[nrt"'/\\])|&(?:quot|lt|gt|amp|apos|\#3[49]);|%[2-7][0-9A-F]"""
)
_HIDES_TEXT = re.compile(r"""\\(?:[nt"'/]|u[0-9a-fA-F]{4}|x1b|033)|&(?:quot|lt|\#3[49]);|%3[AD]""")
_MEANINGS = {"n": "\n", "r": "\r", "t": "\t", "033": "\x1b"}
_MEANINGS |= {"quot;": '"', "#34;": '"', "apos;": "'", "#39;": "'", "lt;": "<", "gt;": ">", "amp;": "&"}
# A tool's output or command is a text of its own even if it is one line with nothing to escape.
_OUTPUTS = ("stdout", "stderr", "output", "content", "text", "result", "command", "cmd")
_BEFORE_OUTPUT = rf"""(?:{"|".join(_OUTPUTS)})(?:": ?|': |=b?)["']"""
_HOLDS_TEXT = re.compile(f"{_HIDES_TEXT.pattern}|{_BEFORE_OUTPUT}")
_MAY_HOLD_TEXT = AhoCorasick(["\\", "&", "%3", *(name + end for name in _OUTPUTS for end in ('":', "':", "="))])
_ENDS_BEFORE_OUTPUT = re.compile(f"{_BEFORE_OUTPUT}$")
# A string, or what lies between two. A piece of a file can begin or end inside one.
_SEGMENT = re.compile(
    r"""(?:"((?>(?:[^"\\]++|\\.)*))"?|(?<!\w)[bu]?'((?>(?:[^'\\]++|\\.)*))'?"""
    r"""|((?>(?:[^"'\\bu]++|\\.|[bu](?!')|(?<=\w)[bu']|\\)+)))"""
)

_PATH = r"(?:[A-Za-z]:\\)?[\w@~.\\/+-]{0,200}"
_FILE_TYPES = "env|ya?ml|json|toml|ini|cfg|conf|properties|xml|tf|tfvars|py|[jt]sx?|go|rb|php|java|sh|md|txt|log|csv"
# It begins with a line break, since `re` finds that far sooner than it finds ^.
_GUTTER = re.compile(
    rf"""\n(?>(?:
        \^?[0-9a-f]{{7,40}}+[ ](?:\S{{1,200}}+[ ]++)?\([^\n()]{{0,100}}?\d\)[ ]?            # git blame
      | \[?\d{{4}}[-/]\d\d[-/]\d\d[T ][\d:.,]{{5,18}}+(?:Z|[ ]?[+-]\d\d:?\d\d)?\]?[ ]?      # a log's time
      | [A-Z][a-z]{{2}}[ ][ \d]\d[ ][\d:]{{8}}[ ]\S{{1,80}}+[ ]\S{{1,80}}:[ ]                   # syslog
      | (?:\[[\w .:-]{{1,60}}+\][ ]++)?\[?(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR)\b\]?:?[ ]
        (?:[ ]?[\w.]{{1,80}}+[ ][-:][ ])?
      | [ ]{{0,8}}+L?\d{{1,7}}+(?:\t|[ ]{{0,3}}+[→│┃][ ]?|[ ]?\|[ ]?|:[ ]?|-(?!\d)|[ ](?=[ +-])|$)  # a line number
      | (?={_PATH}[:-]\d)(?:{_PATH}?[./][\w-]{{1,40}}?|\w{{1,20}}file)
        (?::\d{{1,7}}+(?::\d{{1,4}}+)?:|-\d{{1,7}}+-)  # grep -n
      | (?={_PATH}+:)(?:{_PATH}\.(?:{_FILE_TYPES})|\.\w{{1,20}}+(?:\.\w{{1,20}}+)?):(?![ ]\S)      # grep
      | [a-z][\w.-]{{0,60}}[_-]\d{{1,3}}+[ ]{{1,40}}+\|[ ]                                  # docker compose logs
      | [ ]{{0,40}}+(?:>[ ]?|[<│][ ]|\#++[ ]|//++[ ]|;++[ ]|--[ ]|\*[ ])                    # a quote or a comment
      | (?P<change>[+-])(?!-\w)                                                             # a diff
    ){{1,6}})""",
    re.M | re.X,
)


@dataclass
class View:
    text: str
    parent: "View | None" = None
    # Where each stretch begins here, and what it stands for in the parent.
    starts: list[int] = field(default_factory=list)
    sources: list[Span] = field(default_factory=list)

    def edited(self, edits: Iterable[Edit]) -> "View":
        """The edits are in order, and each puts at most one character in place of a stretch."""
        parts: list[str] = []
        view, done, length = View("", self), 0, 0
        for start, end, new in edits:
            for part, source in ((self.text[done:start], (done, start)), (new, (start, end))):
                if part:
                    parts.append(part)
                    view.starts.append(length)
                    view.sources.append(source)
                    length += len(part)
            done = end
        if not done:
            return self
        view.starts.append(length)
        view.sources.append((done, len(self.text)))
        view.text = "".join(parts) + self.text[done:]
        return view

    def original(self, start: int, end: int) -> Span:
        if self.parent is None:
            return start, end
        first, last = bisect_right(self.starts, start) - 1, bisect_right(self.starts, end - 1) - 1
        ends_stretch = last + 1 < len(self.starts) and self.starts[last + 1] == end
        return self.parent.original(
            self.sources[first][0] + start - self.starts[first],
            self.sources[last][1] if ends_stretch else self.sources[last][0] + end - self.starts[last],
        )


def layers(text: str) -> Iterator[View]:
    """Yield the text, then the contents of its strings that have escapes, then the contents of theirs, and so on."""
    view = View(text)
    for _ in range(_DEEPEST):
        if any(clue in view.text for clue in "\x1b\r\ufeff"):
            view = view.edited((*code.span(), "") for code in _TERMINAL_CODE.finditer(view.text))
        yield view
        if not (lines := list(_lines_that_hold_text(view.text))):
            return
        view, outer = view.edited(_unescaping(view.text, lines)), view
        if view.text == outer.text:
            return


def without_gutters(view: View) -> View:
    """Drop what stands before each line's own text. A diff's sign becomes a space, like that of its other lines."""
    gutters = _GUTTER.finditer("\n" + view.text)
    return view.edited((found.start(), found.end() - 1, " " if found["change"] else "") for found in gutters)


def _lines_that_hold_text(text: str) -> Iterator[Span]:
    end = 0
    for _, clue, _ in _MAY_HOLD_TEXT.find_matches_as_indexes(encodable(text)):
        if clue >= end:
            end = line_end(text, clue)
            if _HOLDS_TEXT.search(text, clue, end):
                yield text.rfind("\n", 0, clue) + 1, end


def _unescaping(text: str, lines: list[Span]) -> Iterator[Edit]:
    """Keep only the segments that have escapes, each on lines of its own."""
    kept = 0
    for line in lines:
        for segment in _SEGMENT.finditer(text, *line):
            start, end = segment.span(segment.lastindex or 0)
            if _HIDES_TEXT.search(text, start, end) or _ENDS_BEFORE_OUTPUT.search(text, max(0, start - 12), start):
                if start > kept:
                    yield kept, start, "\n"
                yield from ((*escape.span(), _meaning(escape[0])) for escape in _ESCAPE.finditer(text, start, end))
                kept = end
    if kept < len(text):
        yield kept, len(text), "\n"


def _meaning(escape: str) -> str:
    code = escape[1:]
    if escape[0] == "%" or code[0] in "ux":
        return encodable(chr(int(code.lstrip("ux"), 16)))
    return _MEANINGS.get(code, code)


def line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def line_before(text: str, position: int, reach: int = 200) -> str:
    """Return the end of what precedes the position on its line. Lines can be megabytes long."""
    return text[max(0, position - reach) : position].rpartition("\n")[2]


def lowered(text: str) -> str:
    """Unlike str.lower, this keeps the length."""
    return encodable(text).replace("İ", "I").lower()


def encodable(text: str) -> str:
    """Put a question mark for each lone surrogate, which the matchers refuse."""
    return text if text.isascii() else text.encode(errors="replace").decode()
