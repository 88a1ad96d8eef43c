"""Turns a model's reply into a file's new text. The model never writes a diff."""

import os
import re
import textwrap

from edgecoder.languages.registry import COMMENT_STARTS
from edgecoder.languages.syntax import is_docstring, last_line_of, line_of, statements, text_of
from edgecoder.repo.strategies.workflow.fitting import fitted, indent_of, parsed, reindented
from edgecoder.repo.workspace.outline import Place, places_in, words_in
from edgecoder.repo.workspace.source import SourceFile, parse
from edgecoder.solver.extract import answer_in, fenced_blocks, readings

_Edit = tuple[int, int, str]  # first line, last line, and what takes their place


def code_blocks(reply: str, opening: str, source: SourceFile) -> list[str]:
    texts = readings(answer_in(reply), opening)
    blocks = [block for text in texts for block in fenced_blocks(text, source.language.name)] or texts[:1]
    return [block for block in blocks if block.strip()]


def splice(source: SourceFile, place: Place, blocks: list[str]) -> tuple[str, str] | None:
    """Return the file's new text and the code that went into it, or None if no block has code for this place."""
    replies = [parsed(source.path, block) for block in blocks]
    choices = [(reply, edits) for reply in replies if (edits := _edits(source, place, reply))]
    # A model may quote the old code before it gives the new.
    for reply, edits in sorted(choices, key=lambda choice: _applied(source, choice[1]) == source.text)[:1]:
        code = "".join(text for _, _, text in edits)
        is_whole = edits == [(1, len(source.lines), reply.text)]
        extras = [] if is_whole else [*_helpers(source, place, reply, code), *_imports(source, place, reply, code)]
        return _applied(source, [*extras, *edits]), code
    return None


def _applied(source: SourceFile, edits: list[_Edit]) -> str:
    lines, written, done = source.lines, [], 0
    for first, last, text in sorted(edits, key=lambda edit: edit[:2]):
        written += lines[done : first - 1]
        if written and not written[-1].endswith("\n"):
            written.append("\n")
        is_unended = last == len(lines) >= first and not lines[-1].endswith("\n")
        written.append(text.removesuffix("\n") if is_unended else text)
        done = max(done, last)
    return "".join([*written, *lines[done:]])


def _edits(source: SourceFile, place: Place, reply: SourceFile) -> list[_Edit]:
    theirs, ours = places_in(reply), places_in(source)
    functions = [each for each in theirs if each.kind == "function"]
    if place.kind == "file":
        return _for_file(source, ours, reply, theirs)
    if place.kind == "new":
        return _for_new(source, place, reply, theirs)
    if place.kind == "statement":
        named = [each for each in theirs if each.name and each.own_name == place.own_name]
        if named:
            return [(place.start, place.end, fitted(source, place, reply, named[0]))]
        if functions or reply.tree.has_error:
            return []
        indent = indent_of(source.lines[place.start - 1])
        return [(place.start, place.end, textwrap.indent(textwrap.dedent(reply.text).lstrip("\n"), indent))]
    known = {each.own_name for each in ours}
    renamed = [each for each in functions if each.own_name not in known and not each.own_name.startswith("test")]
    same = [each for each in functions if each.own_name == place.own_name]
    same.sort(key=lambda each: (each.name != place.name, each.parameters != place.parameters))
    return [(place.start, place.end, fitted(source, place, reply, each)) for each in (same or renamed)[:1]]


def _for_file(source: SourceFile, ours: list[Place], reply: SourceFile, theirs: list[Place]) -> list[_Edit]:
    """A reply with only some of the file's functions replaces just those."""
    written = {each.own_name for each in theirs}
    is_complete = all(each.own_name in written for each in ours if each.name)
    loses_exports = source.language.repo.editing.drops_exports(source.text, reply.text)
    if is_complete and theirs and not loses_exports and len(theirs) >= len(ours):
        return [(1, len(source.lines), reply.text)]
    edits: dict[Place, _Edit] = {}
    for new in (each for each in theirs if each.name and each.kind == "function"):
        alike = [old for old in ours if old.own_name == new.own_name and old.kind == "function"]
        for old in sorted(alike, key=lambda old: (old.name != new.name, old.parameters != new.parameters))[:1]:
            edits[old] = (old.start, old.end, fitted(source, old, reply, new))
    return list(edits.values())


def _for_new(source: SourceFile, place: Place, reply: SourceFile, theirs: list[Place]) -> list[_Edit]:
    name, is_member = place.own_name, "." in place.name
    own = [each for each in theirs if each.own_name == name or (not is_member and each.name.startswith(f"{name}."))]
    if not own:
        return []
    editing, end = source.language.repo.editing, own[-1].end
    if source.language.block_end and not is_member:  # a class ends after its last method
        end = next(last_line_of(node) for node in statements(reply.tree) if last_line_of(node) >= end)
    siblings = [each for each in places_in(source) if is_member and each.end == place.end]
    indent = indent_of(source.lines[siblings[-1].start - 1]) if siblings else ""
    text = "".join(reindented(reply, Place(reply.path, name, "new", own[0].start, end), indent, "\t" in indent))
    if not is_member:
        text = editing.exported(text, name, source.text, source.path)
    space = "" if not source.lines else "\n" if is_member else editing.gap
    return [(place.start, place.end, space + text)]


def _is_import(source: SourceFile, code: str) -> bool:
    return bool(re.match(source.language.repo.outlining.import_statement, code))


def _uses(code: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(name)}\b", code))


def _helpers(source: SourceFile, place: Place, reply: SourceFile, code: str) -> list[_Edit]:
    """Add what the reply defines beside the function, if the function needs it and the file lacks it."""
    fresh = [
        each
        for each in places_in(reply)
        if each.name.isidentifier()
        and each.name != place.own_name
        and _uses(code, each.name)
        and not _uses(source.text, each.name)
        and not _is_import(source, each.text_in(reply))
        and each.text_in(reply).strip() not in code
    ]
    above = statements(source.tree)
    at = next((line_of(node) for node in above if last_line_of(node) >= place.start), len(source.lines) + 1)
    while at > 1 and source.lines[at - 2].lstrip().startswith((*COMMENT_STARTS, "/*", "*")):
        at -= 1
    gap = source.language.repo.editing.gap
    is_last = at > len(source.lines)
    texts = ["".join(reindented(reply, each, "")) for each in fresh]
    return [(at, at - 1, gap + text if is_last else text + gap) for text in texts] if place.kind != "file" else []


def _imports(source: SourceFile, place: Place, reply: SourceFile, code: str) -> list[_Edit]:
    """Add the imports that the reply gives or forgets, for names that the file has never used."""
    root, editing = source.tree, source.language.repo.editing
    known, used = set(words_in(root)), words_in(parse(textwrap.dedent(code), source.language))
    given = [text_of(node) for node in statements(reply.tree) if _is_import(source, text_of(node))]
    stem = os.path.splitext(os.path.basename(source.path))[0]
    wanted = [line for line in given if not _uses(line, stem) and set(re.findall(r"\w+", line)) & set(used) - known]
    for name in sorted({used[at] for at in range(1, len(used) - 1) if used[at + 1] in ".(" and used[at - 1] != "."}):
        line = editing.known_imports.get(name)
        is_local = re.search(
            rf"\b{re.escape(name)}\b\s*(?:[=,):]|in\b)|{source.language.function_keyword} {re.escape(name)}\b", code
        )
        if line and name not in known and not is_local and not any(_uses(other, name) for other in wanted):
            wanted.append(line)
    header = []
    for node in statements(root):
        if not (_is_import(source, text_of(node)) or node.type.endswith("import_statement") or is_docstring(node)):
            break
        header.append(node)
    at = last_line_of(header[-1]) + 1 if header else min(next(map(line_of, statements(root)), 1), place.start)
    lines = "".join(f"{line}\n" for line in wanted if line.strip() not in code)
    space = "" if header else editing.gap
    return [(at, at - 1, lines + space)] if lines else []
