"""Adds what a reply defines beside the code that was asked for: helpers, constants, methods and imports."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from edgecoder.languages.syntax import statements, text_of, walk
from edgecoder.repo.strategies.workflow.fitting import FRAME, Definition, Listing
from edgecoder.repo.strategies.workflow.imports import import_edits, imports_in, is_import
from edgecoder.repo.workspace.editing.revision import Edit
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import SourceFile, indent_of

_NAMES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
# The fields in which a name is bound, for each type of node.
_BINDINGS = {
    **dict.fromkeys(("assignment", "for_statement", "for_in_clause", "for_in_statement"), "left"),
    **dict.fromkeys(("variable_declarator", "named_expression", "function_definition", "function_declaration"), "name"),
    **dict.fromkeys(("default_parameter", "typed_default_parameter", "class_definition", "class_declaration"), "name"),
    "as_pattern": "alias",
    "assignment_pattern": "left",
}
_PATTERNS = ("parameters", "formal_parameters", "lambda_parameters", "typed_parameter", "_pattern", "pattern_list")


def additions(
    file: Listing, replies: list[Listing], used: list[Definition], place: Place, first: int, takes_all: bool
) -> list[Edit]:
    """Return the edits that give the `used` definitions what they need. `first` is the first line that they change.

    With `takes_all`, new functions are added even if nothing calls them.
    """
    source, known = file.source, _defined_in(file)
    taken = {(each.listing, line.number) for each in used for line in each.lines}
    spare = [each for reply in replies for each in reply.top_level if (reply, each.place.start) not in taken]
    helpers: dict[str, Definition] = {}
    for each in spare:
        if each.place.name.isidentifier() and each.place.name not in known and not is_import(source, each.text):
            helpers.setdefault(each.place.name, each)
    helpers.pop(FRAME, None)
    members = list(_new_members(file, replies, used, place, taken))
    for each, _ in members:
        helpers.pop(each.place.name, None)
    unused = {name for name, each in helpers.items() if each.place.kind == "function" and not _is_demo(name)}
    free, needed = set[str](), dict[str, Definition]()
    waiting = [*used, *(each for each, _ in members)]
    if takes_all:
        needed = {name: helpers[name] for name in unused}
        waiting += needed.values()
    while waiting:
        free |= (names := _free_names(waiting.pop()))
        found = {name: helpers[name] for name in names if name in helpers and name not in needed}
        needed |= found
        waiting += found.values()
    # A table may be filled in by the statements that follow it.
    wanted = set(needed.values())
    chosen = [each for each in spare if each in wanted or _fills(each, needed)]
    free.update(*(_free_names(each) for each in chosen if each not in wanted))
    code = "".join(each.text for each in (*used, *chosen, *(each for each, _ in members)))
    edits = import_edits(file, replies, free - known - needed.keys(), code)
    editing = source.language.repo.editing
    above = next((each.place.start for each in file.top_level if each.place.end >= first), first)
    at = file.above_comments(min(above, first)) if above <= len(source.lines) else above
    is_after = place.kind == "new" and at == place.start and bool(source.lines)
    texts: list[str] = []
    for each in chosen:
        text = each.at("", with_comments=True)
        if takes_all and each.place.name in unused - free:
            text = editing.exported(each.at(""), each.place.name, source.text, source.path)
        if texts and len(each.lines) == 1 and each.place.kind == "statement" and texts[-1].count("\n") == 1:
            texts[-1] += text
        else:
            texts.append(text)
    edits += [Edit(at, at - 1, editing.gap + text if is_after else text + editing.gap) for text in texts]
    for each, sibling in members:
        is_method = each.place.kind == "function"
        text = each.at(indent_of(source.lines[sibling.start - 1]), with_comments=True)
        at = sibling.end + 1 if is_method else file.above_comments(sibling.start)
        edits.append(Edit(at, at - 1, f"\n{text}" if is_method else f"{text}\n"))
    return edits


def _is_demo(name: str) -> bool:
    return name.startswith(("test", "demo", "example")) or name == "main"


def _fills(statement: Definition, tables: dict[str, Definition]) -> bool:
    key = statement.lines[0].key if statement.lines else ()
    table = tables.get(key[0]) if key[1:2] in ((".",), ("[",)) else None
    return table is not None and table.listing is statement.listing and table.place.kind == "statement"


def _new_members(
    file: Listing, replies: list[Listing], used: list[Definition], place: Place, taken: set[tuple[Listing, int]]
) -> Iterator[tuple[Definition, Place]]:
    """Yield each method or attribute that a class lacks, with the member beside which it goes."""
    classes: dict[str, list[Place]] = {}
    for each in file.places:
        classes.setdefault(each.name.rpartition(".")[0], []).append(each)
    names = {each.name for each in file.places} | {place.name}
    code = "".join(each.source.text for each in replies)
    called = set(re.findall(r"\b(?:self|cls|this)\.(#?[\w$]+)", code))
    attributes = set(re.findall(r"\.(#?[\w$]+)", "".join(each.text for each in used))) | called
    for new in (each for reply in replies for each in reply.definitions if (reply, each.place.start) not in taken):
        own, is_method = new.place.own_name, new.place.kind == "function"
        owner = new.owner or (place.name.rpartition(".")[0] if is_method and own in called else "")
        is_meant = own in attributes or (is_method and own.startswith("__") and new.owner)
        if owner and owner in classes and f"{owner}.{own}" not in names and is_meant and not new.is_stub:
            names.add(f"{owner}.{own}")
            is_beside = place.kind == "function" and place.name.startswith(f"{owner}.")
            yield new, (place if is_beside else classes[owner][-1]) if is_method else classes[owner][0]


def _defined_in(file: Listing) -> set[str]:
    """Return the names that the file's top level binds, under an `if` or a `try` too."""
    source, names = file.source, {place.name for place in file.places}
    rules, waiting = source.language.repo.outlining, statements(source.tree)
    while waiting:
        node = waiting.pop()
        if node.type.endswith(("statement", "declaration")) and is_import(source, text_of(node)):
            names |= imports_in(source, [node])[0].names
            continue
        names |= _bound_by(node) if not node.type.endswith("parameters") else set()
        is_wrapper = node.type in rules.functions and not node.child_by_field_name("name")
        if is_wrapper or node.type not in (*rules.functions, *rules.classes):
            waiting += node.named_children
    return names


def _free_names(definition: Definition) -> set[str]:
    """Return the names that it uses, and does not bind itself."""
    path = definition.place.path
    source = SourceFile(path, definition.at(""))
    used, bound, members = set[str](), set[str](), set[int]()
    for node in walk(source.tree):
        if node.type in ("attribute", "keyword_argument") and (name := _label_of(node)):
            members.add(name.id)
        elif node.type in _NAMES and node.id not in members:
            used.add(text_of(node))
        elif node.type.endswith("statement") and is_import(source, text_of(node)):
            bound |= imports_in(source, [node])[0].names
        bound |= _bound_by(node)
    shared = re.findall(r"^\s*global (.*)", source.text, re.M)
    own = {definition.place.own_name} if definition.owner else set()  # a method's name hides nothing
    return used - (bound - own - set(re.findall(r"\w+", " ".join(shared))))


def _label_of(node: Node) -> Node | None:
    return node.child_by_field_name("attribute") or node.child_by_field_name("name")


def _bound_by(node: Node) -> set[str]:
    if node.type in _BINDINGS:
        target = node.child_by_field_name(_BINDINGS[node.type])
        inside = target.named_children if target and target.type == "as_pattern_target" else [target]
        return {text_of(each) for each in inside if each and each.type in _NAMES}
    if node.type.endswith(_PATTERNS):
        return {text_of(each) for each in node.named_children if each.type in _NAMES}
    return set()
