"""Finds secrets by what heads them: a table's column, an INSERT's column, or a Kubernetes Secret."""

import re
from collections.abc import Iterator

from edgecoder.privacy import values
from edgecoder.privacy.names import Strength, TellingNames, strength_of
from edgecoder.privacy.views import Span, line_end

_CELLS = {
    ",": re.compile(r"""(?:^|,) *+(?:"([^"]*+)"|([^,]*+))"""),
    ";": re.compile(r"""(?:^|;) *+(?:"([^"]*+)"|([^;]*+))"""),
    "\t": re.compile(r"(?:^|\t)([^\t]*+)"),
    "│": re.compile(r"(?:^ *+│?|│) *+([^│]*+)"),
    "|": re.compile(r"(?:^ *+\|?|\|) *+(?:`([^`]*+)`|([^|]*+))"),
    "  ": re.compile(r"(?:^ *+| {2,}+)(\S++(?: \S++)*)"),
}
_HEADING = re.compile(r"[A-Za-z][\w ()-]{0,40}|")
_INSERT = re.compile(r"""(?i)insert\s++into\s++[\w.`"\[\]]++\s*+\(([^()]{1,2000}+)\)\s*+values\s*+""")
_SQL_TOKEN = re.compile(r"""\s*+(?:[NE]?'((?>(?:[^'\\]++|''|\\.)*))'|"([^"]*+)"|([^\s'"(),;]++|[(),]))""")
_SECRET_DATA = re.compile(r"""(?m)^( *+)"?(?:data|stringData)"?: ?\{?\n((?>(?:\1 [^\n]*+(?:\n|$))+))""")
_DATUM = re.compile(r"""(?m)^ ++"?[\w.-]++"?: ++["']?([^\s"'|>][^\n"']*+)""")
_LONGEST_HEADER = 1000


def secret_spans(text: str, names: TellingNames) -> Iterator[Span]:
    done = 0
    for (start, _), strength in names:
        if start >= done and strength > Strength.KEY:
            start, done = text.rfind("\n", 0, start) + 1, line_end(text, start)
            if done - start < _LONGEST_HEADER:
                for span in _columns(text, start, done):
                    yield span
                    done = line_end(text, span[1]) if span[1] > done else done
    if "NSERT" in text.upper():  # without its first letter, which has a Turkish form too
        yield from _inserted(text)
    if "Secret" in text:
        yield from _kubernetes(text)


def _cells(line: str, separator: str) -> list[Span]:
    spans = (cell.span(cell.lastindex or 0) for cell in _CELLS[separator].finditer(line))
    return [(start, start + len(line[start:end].rstrip())) for start, end in spans]


def _columns(text: str, start: int, end: int) -> Iterator[Span]:
    header = text[start:end]
    if copy := re.fullmatch(r" ?COPY \S+ \((.+)\) FROM stdin;", header):  # as pg_dump writes a table
        header = copy[1].replace(", ", "\t")
    separator = next((each for each in ("|", "│", "\t", ",", ";", "  ") if each in header.strip()), None)
    # Code has lists of names too, but it indents them or ends them with a comma.
    if separator is None or (separator in ",;" and (header.startswith(("  ", "\t")) or header[-1] in ",;")):
        return
    names = [header[slice(*cell)] for cell in _cells(header, separator)]
    if len(names) < 2 or not all(map(_HEADING.fullmatch, names)):
        return
    secret_columns = [(at, strength) for at, name in enumerate(names) if (strength := strength_of(name))]
    while end < len(text):
        start, end = end + 1, line_end(text, end + 1)
        row = text[start:end]
        if row and not row.strip(" -+|:=─┼├┤═╪╞╡"):
            continue
        cells = _cells(row, separator)
        if separator in "|│\t" and len(cells) == len(names) - 1:  # its first cell was taken for a line number
            cells.insert(0, (0, 0))
        if len(cells) != len(names):
            return
        for at, strength in secret_columns:
            value = row[slice(*cells[at])]
            is_text = " " not in value and ((separator != "  " and ", " not in header) or values.is_no_name(value))
            if is_text and values.is_secret(value, strength, names[at]):
                yield start + cells[at][0], start + cells[at][1]


def _inserted(text: str) -> Iterator[Span]:
    for insert in _INSERT.finditer(text):
        strengths = [strength_of(name.strip()) for name in insert[1].split(",")]
        position, depth, column = insert.end(), 0, 0
        while any(strengths) and (token := _SQL_TOKEN.match(text, position)):
            position = token.end()
            if token[3] in ("(", ")"):
                depth += 1 if token[3] == "(" else -1
                column = column if depth else 0
            elif token[3] == ",":
                column += depth == 1
            elif depth < 1 or (token[3] or "").lower() == "insert":
                break
            elif not token[3] and column < len(strengths) and (strength := strengths[column]):
                group = token.lastindex or 0
                if values.is_secret(token[group], strength):
                    yield token.span(group)


def _kubernetes(text: str) -> Iterator[Span]:
    """Every value of a Secret is one, whatever its name."""
    start = 0
    for document in re.split(r"(?m)(?<=^---)", text):
        if re.search(r"""kind"?: "?Secret\b""", document) and "ConfigMap" not in document:
            for data in _SECRET_DATA.finditer(document):
                for datum in _DATUM.finditer(document, *data.span(2)):
                    if len(datum[1]) >= 8 and not values.is_template(datum[1]):
                        yield start + datum.start(1), start + datum.end(1)
        start += len(document)
