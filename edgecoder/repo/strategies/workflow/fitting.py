"""Makes a function that a model wrote fit where the old one stood."""

from edgecoder.languages.syntax import last_line_of, line_of, walk
from edgecoder.repo.workspace.outline import Place, places_in
from edgecoder.repo.workspace.source import SourceFile, lines_of


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def reindented(source: SourceFile, place: Place, indent: str, uses_tabs: bool = False) -> list[str]:
    """Return the place's lines at another indentation. Those inside a string are data, and stay as they are."""
    strings = [node for node in walk(source.tree) if node.type in source.language.repo.outlining.strings]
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
    """Find a function's docstring, as indexes into the place's own lines."""
    if place.kind != "function":
        return range(0)
    return source.language.repo.editing.docstring_span(source.lines[place.start - 1 : place.body - 1])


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
    return old_source.language.repo.editing.refit(was, "".join(lines))


def parsed(path: str, code: str) -> SourceFile:
    """In some languages a method with no class around it does not parse, so it is given one."""
    plain = SourceFile(path, code.rstrip() + "\n")
    for before, after in plain.language.repo.editing.method_frames:
        wrapped = SourceFile(path, before + code.rstrip() + after)
        if not _has_function(plain) and not wrapped.tree.has_error and _has_function(wrapped):
            return wrapped
    return plain


def _has_function(source: SourceFile) -> bool:
    return any(place.kind == "function" for place in places_in(source))
