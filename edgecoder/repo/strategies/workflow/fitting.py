"""Makes a function that a model wrote fit where the old one stood."""

import re

from edgecoder.languages.syntax import line_of, walk
from edgecoder.repo.workspace.outline import Place, last_line_of, parse, places_in
from edgecoder.repo.workspace.source import SourceFile, lines_of

_DOCSTRING = re.compile(r"""\s*[rRuU]?["']""")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def reindented(source: SourceFile, place: Place, indent: str, uses_tabs: bool = False) -> list[str]:
    """The place's lines. Those inside a string are data, and stay as they are."""
    strings = [node for node in walk(parse(source.text, source.language)) if node.type in ("string", "template_string")]
    is_docstring = {node.id for node in strings if node.parent and node.parent.type == "expression_statement"}
    data = {
        number
        for node in strings
        if node.id not in is_docstring
        for number in range(line_of(node) + 1, last_line_of(node) + 1)
    }
    lines, old = [], indent_of(source.lines[place.start - 1])
    for number, line in enumerate(source.lines[place.start - 1 : place.end], place.start):
        if number not in data and line.strip():
            line = line.removeprefix(old)
            own = indent_of(line)
            line = indent + (own.replace("    ", "\t") if uses_tabs else own) + line[len(own) :]
        lines.append(line.rstrip("\n") + "\n")
    return lines


def docstring_span(source: SourceFile, place: Place) -> range:
    """As indexes into the place's own lines."""
    if source.language != "python" or place.kind != "function":
        return range(0)
    lines = source.lines[place.start - 1 : place.body - 1]
    header = next((at for at, line in enumerate(lines) if re.search(r":\s*(?:#.*)?$", line)), len(lines))
    first = next((at for at in range(header + 1, len(lines)) if _DOCSTRING.match(lines[at])), len(lines))
    return range(first, len(lines))


def fitted(old_source: SourceFile, old: Place, new_source: SourceFile, new: Place) -> str:
    """Models leave out what they think is not theirs: decorators, `export`, the docstring, a final comma."""
    was = lines_of(old.text_in(old_source))
    indent = indent_of(was[0])
    lines = reindented(new_source, new, indent, any(line.startswith("\t") for line in was))
    if old.kind != "function" or new.kind != "function":
        return "".join(lines)
    docstring, body = docstring_span(old_source, old), new.body - new.start
    if docstring and not docstring_span(new_source, new) and body < len(lines):
        lines[body:body] = was[docstring.start : docstring.stop]
    if old_source.language == "python" and not lines[0].lstrip().startswith("@"):
        lines[:0] = was[: next(at for at, line in enumerate(was) if re.match(r"\s*(?:async\s+)?def\b", line))]
    text = "".join(lines)
    if (export := re.match(r"export (?:default )?", was[0])) and not text.startswith("export "):
        text = export[0] + text
    if not export and old_source.language == "javascript":
        text = re.sub(r"^export (?:default )?", "", text)
    if was[-1].rstrip().endswith("},"):
        text = text.rstrip().rstrip(",;") + ",\n"
    return text


def parsed(path: str, code: str) -> SourceFile:
    """A method with no class around it is not JavaScript, so it is given one."""
    plain = SourceFile(path, code.rstrip() + "\n")
    if plain.language == "javascript" and not any(place.kind == "function" for place in places_in(plain)):
        for before, after in (("class _ {\n", "\n}\n"), ("const _ = {\n", "\n}\n")):
            wrapped = SourceFile(path, before + code.rstrip() + after)
            is_whole = not parse(wrapped.text, "javascript").has_error
            if is_whole and any(place.kind == "function" for place in places_in(wrapped)):
                return wrapped
    return plain
