"""Finds the lines of private keys, whatever stands around each line and whether or not the header is in sight."""

import re
from collections.abc import Iterator

from edgecoder.privacy.runs import has_run
from edgecoder.privacy.values import is_generated
from edgecoder.privacy.views import Span, line_before

_LABEL = re.compile(r"(BEGIN|END) ([A-Z][\w ]{2,40}+) ?-{3}|(Private|Public)-Lines: \d|Private-MAC:")
_PRIVATE = re.compile(r"PRIVATE|Private|SECRET|Static key")
_LONG_RUN = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40,}+={0,2}")
_RUN = re.compile(r"(?:(?<=\\[nr])|(?<![A-Za-z0-9+/\\]))=?[A-Za-z0-9+/]++={0,2}")
_ENDS_LINE = re.compile(r"""(?>(?:\\++[rn]|[ "'`,;+)\\.|$]){0,12})(?:\n|$|-{4}|>>)""")
_NEXT_LINE = re.compile(r"""[^\n]{0,20}+\n{1,2}+[^\n]{0,300}+""")
_NEXT_TO_LINE = re.compile(r"""(?:^|[\s"'`:|>→│#*)\]-])[bu]?$""")
_LINE_BREAK = re.compile(r"\r?\n|(?:\\+r)?\\+n")
# How PKCS #1, PKCS #8, SEC 1 and OpenSSH keys begin.
_BEGINS_KEY = re.compile(r"MI[IG].{2,3}(?:IBAAK|IBADAN|AgEAMB|AgEAAo)|M[HI].{1,2}(?:CAQEE|AgEBB)|MC4CAQAw|b3BlbnNzaC1r")
_WIDTHS = (64, 70)  # of PEM and of OpenSSH
_LONGEST_GUTTER = 300


def key_spans(text: str) -> Iterator[Span]:
    """A key with only line breaks between its lines is one span. Otherwise each line is, so that gutters stay."""
    start = end = 0
    for line in _key_lines(text):
        if not end or not _LINE_BREAK.fullmatch(text, end, line[0]):
            if end:
                yield start, end
            start = line[0]
        end = line[1]
    if end:
        yield start, end


def _key_lines(text: str) -> Iterator[Span]:
    opened: re.Match[str] | None = None
    done = 0
    has_labels = any(clue in text for clue in ("BEGIN ", "END ", "-Lines: ", "Private-MAC:"))
    for label in [*_LABEL.finditer(text), None] if has_labels else [None]:
        end = label.start() if label else len(text)
        closed = label if label and label[1] == "END" else None
        if (named := opened or closed) is None:
            yield from _unlabelled(text, done, end)
        elif _PRIVATE.search(named[0]):
            yield from _body(text, done, end, is_whole=bool(opened and closed))
        if label:
            opened, done = (label if label[1] == "BEGIN" or label[3] else None), label.end()


def _body(text: str, start: int, end: int, is_whole: bool) -> Iterator[Span]:
    """Code that handles keys has the labels too, with code between them."""
    last = start if is_whole else -_LONGEST_GUTTER
    for run in _RUN.finditer(text, start, end):
        is_near = run.start() - last < _LONGEST_GUTTER
        if len(run[0]) >= 60 or (len(run[0]) >= 16 and is_generated(run[0]) and not _is_hex(run[0], text, run.end())):
            if is_near or len(run[0]) >= 40 or min(run.start() - start, end - run.end()) < _LONGEST_GUTTER:
                yield _without_sign(text, run)
                last = run.end()
        elif is_near and _is_last_line(
            text, run, follows_line=last > start and text.count("\n", last, run.start()) < 3
        ):
            yield _without_sign(text, run)


def _is_hex(run: str, text: str, end: int) -> bool:
    """A commit's id stands before the lines of a blame."""
    return bool(re.fullmatch(r"[0-9a-f]+", run)) and text[end : end + 1] == " "


def _is_last_line(text: str, run: re.Match[str], follows_line: bool) -> bool:
    value = run[0].removeprefix("+") if len(run[0]) % 4 == 1 else run[0]
    if len(value) < 4 or value.isdigit() or not _ENDS_LINE.match(text, run.end()):
        return False
    is_odd = "=" in (value[0], value[-1]) or is_generated(value)
    return (follows_line and len(value) % 4 == 0 and not value.islower()) or (is_odd and len(value) >= 5)


def _without_sign(text: str, run: re.Match[str]) -> Span:
    """A diff's plus sign is a letter of base64 too."""
    has_sign = (
        run[0][0] == "+"
        and (len(run[0]) % 4 == 1 or len(run[0]) == 71)
        and not line_before(text, run.start(), 1).strip()
    )
    return (run.start() + 1, run.end()) if has_sign else run.span()


def _unlabelled(text: str, start: int, end: int) -> Iterator[Span]:
    """With no label in sight, lines of base64 as wide as a key's may be the middle of one."""
    if not has_run(text[start:end], "[A-Za-z0-9+/]", 40):
        return
    done, is_key = -_LONGEST_GUTTER, False
    for run in _LONG_RUN.finditer(text, start, end):
        span = _without_sign(text, run)
        line, before = text[slice(*span)], line_before(text, run.start(), 8)
        continues = run.start() - done < _LONGEST_GUTTER and text.count("\n", done, run.start()) in (1, 2)
        is_line = bool(_ENDS_LINE.match(text, run.end()) and _NEXT_TO_LINE.search(before))
        if _BEGINS_KEY.match(line):
            is_key = True
        elif not is_line or not re.search(r"[G-Z]", line) or not re.search(r"[g-z]", line):
            continue
        elif not continues:
            is_key = is_generated(line) and _may_be_cut_from_a_key(text, span)
        done = run.end()
        if is_key:
            yield span
            if (rest := _NEXT_LINE.match(text, done, end)) and not _LONG_RUN.search(rest[0]):
                runs = _RUN.finditer(text, done, rest.end())
                yield from (_without_sign(text, last) for last in runs if _is_last_line(text, last, False))


def _may_be_cut_from_a_key(text: str, line: Span) -> bool:
    """Other data is in base64 too, but then we can see it begin, or it is a setting's value."""
    start, end = line
    before = line_before(text, start, _LONGEST_GUTTER)
    above = line_before(text, max(0, start - len(before) - 1))
    if re.search(r"""(?:["']{3}|[(\[=,]|(?<!`)`)[ \\]*$""", above) or re.search(r"""[=(,] ?.?$|sha\d+-$""", before):
        return False
    rest = _NEXT_LINE.match(text, end)
    if rest and _LONG_RUN.search(rest[0]):
        return end - start in _WIDTHS or start < _LONGEST_GUTTER
    return end - start in _WIDTHS and not re.search(r"""[A-Za-z"']: +["']?$""", before)
