"""The tests inside a Rust source file: items that only `cargo test` compiles, and the examples in doc comments."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import tree_sitter
import tree_sitter_rust
from tree_sitter import Node

from edgecoder.languages import syntax
from edgecoder.languages.rust import doc_examples
from edgecoder.languages.syntax import last_line_of, line_of, parse_tree, text_of

GRAMMAR = tree_sitter.Language(tree_sitter_rust.language())
FOR_TESTS = re.compile(
    r"#!?\[\s*(?:cfg\s*\(\s*(?:all\s*\((?:[^()\[\]]|\([^\[\]]*?\))*?(?<![\w\"-]))?(?:doc)?test\s*[,)]"
    r"|(?:\w+::)*(?:(?:\w+_)?test|rstest|test_case|test_matrix|proptest|quickcheck)\s*[(\]])"
)
_OUTER_DOC, _INNER_DOC = re.compile(r"///(?!/)|/\*\*(?![*/])"), re.compile(r"/[/*]!")
_COMMENTS = ("line_comment", "block_comment")
_ITEM_LISTS = ("source_file", "declaration_list")
_LISTS = (*_ITEM_LISTS, "field_declaration_list", "enum_variant_list")

Key = tuple[str, ...]  # names an item by what holds it, so that it is found again in another version of the file
Edit = tuple[int, int, bytes]


@dataclass(frozen=True)
class _Docs:
    comments: list[Node]
    start: int  # where to put one
    mark: str

    @property
    def text(self) -> str:
        return "".join(text_of(each).rstrip("\n") + "\n" for each in self.comments)

    @property
    def examples(self) -> list[str]:
        return doc_examples.split(self.text)[1] if self.comments else []


@dataclass
class _Layout:
    data: bytes
    root: Node
    tests: dict[Key, tuple[Node, Node]] = field(default_factory=dict)  # the first attribute or comment, and the item
    docs: dict[Key, _Docs] = field(default_factory=dict)
    ends: dict[Key, int] = field(default_factory=dict)  # where each module or `impl` can take another item

    def text(self, key: Key) -> bytes:
        first, last = self.tests[key]
        return self.data[first.start_byte : last.end_byte]


def lines(text: str) -> list[range]:
    """Return the lines of the items that are only for tests."""
    return [range(line_of(first), last_line_of(last) + 1) for first, last in _layout(text).tests.values()]


def alone(text: str) -> str:
    """Write the tests as a file of their own. What is not an item goes in a function that is named for its text."""
    layout = _layout(text)
    items = [layout.text(key).decode() for key in layout.tests]
    for loose in (*(each for docs in layout.docs.values() for each in docs.examples), *_within_other_code(layout)):
        quoted = "".join(f"// {line}\n" for line in loose.split("\n"))
        items.append(f"fn _{zlib.crc32(loose.encode())}() {{\n{quoted}}}")
    return "".join(f"{item}\n" for item in items)


def grafted(code: str, tests: str) -> str:
    """Return `code` with the tests of another version in place of its own, where it has somewhere to put them."""
    own, other = _layout(code), _layout(tests)
    edits: list[Edit] = [
        (first.start_byte, last.end_byte, other.text(key) if key in other.tests else b"")
        for key, (first, last) in own.tests.items()
    ]
    for key in other.tests:
        if key not in own.tests and (end := own.ends.get(key[:-1])) is not None:
            edits.append((end, end, b"\n" + other.text(key) + b"\n"))
    parts, done = [], 0
    for start, stop, data in sorted([*edits, *_doc_edits(own, other)], key=lambda edit: edit[:2]):
        parts += [own.data[done:start], data]
        done = stop
    return b"".join([*parts, own.data[done:]]).decode()


def _doc_edits(own: _Layout, other: _Layout) -> Iterator[Edit]:
    moved = [docs.examples for key, docs in other.docs.items() if docs.comments and key not in own.docs]
    for key, docs in own.docs.items():
        theirs = other.docs.get(key)
        if docs.examples == (theirs.examples if theirs else []) or (not theirs and docs.examples in moved):
            continue
        # It keeps some prose, or `deny(missing_docs)` would stop the build.
        prose = filter(str.strip, doc_examples.split(docs.text)[0])
        text = theirs.text if theirs and theirs.comments else f"{docs.mark} {next(prose, 'An item.')}\n"
        yield docs.start, docs.start, text.encode()
        yield from ((each.start_byte, each.end_byte, b"") for each in docs.comments)


@lru_cache(maxsize=32)
def _layout(text: str) -> _Layout:
    layout = _Layout(text.encode(), parse_tree(text, GRAMMAR))
    waiting: list[tuple[Key, Node]] = [((), layout.root)]
    while waiting:
        holder, body = waiting.pop()
        is_root, seen = body.parent is None, Counter[str]()
        layout.ends[holder] = len(layout.data) if is_root else body.end_byte - 1
        inner = [each for each in body.named_children if each.type in _COMMENTS and _INNER_DOC.match(text_of(each))]
        layout.docs[(*holder, "")] = _Docs(inner, 0 if is_root else body.start_byte + 1, "//!")
        makers: set[str] = set()  # macros that write tests
        for above, item in _items(body):
            seen[name := _name_of(item)] += 1
            key = (*holder, f"{name} {seen[name]}")
            if body.type in _ITEM_LISTS and _is_test(above, item, makers):
                layout.tests[key] = (*above, item)[0], item
                makers.add(syntax.field(item, "name") if item.type == "macro_definition" else "")
                continue
            comments = [each for each in above if each.type in _COMMENTS]
            layout.docs[key] = _Docs(comments, item.start_byte, "///")
            if (within := item.child_by_field_name("body")) and within.type in _LISTS:
                waiting.append((key, within))
    return layout


def _items(body: Node) -> Iterator[tuple[list[Node], Node]]:
    """Yield each item, after its attributes and doc comments, which the grammar gives as its siblings."""
    above: list[Node] = []
    for node in body.named_children:
        if node.type == "attribute_item" or (node.type in _COMMENTS and _OUTER_DOC.match(text_of(node))):
            above.append(node)
        elif node.type not in (*_COMMENTS, "inner_attribute_item", "empty_statement"):
            yield above, node
            above = []


def _name_of(item: Node) -> str:
    name = syntax.field(item, "name") or " ".join(syntax.field(item, part) for part in ("trait", "type", "argument"))
    return f"{item.type} {name.partition('<')[0]}"


def _is_test(above: list[Node], item: Node, makers: set[str]) -> bool:
    body = item.child_by_field_name("body")
    inner = [each for each in body.named_children if each.type == "inner_attribute_item"] if body else []
    if any(FOR_TESTS.match(text_of(each)) for each in (*above, *inner)):
        return True
    text = text_of(item) if item.type.startswith(("macro_", "expression_statement")) else ""
    # An exported macro that writes its callers' tests is the product.
    is_exported = any("macro_export" in text_of(each) for each in above)
    return bool(text) and not is_exported and (bool(FOR_TESTS.search(text)) or text.partition("!")[0] in makers)


def _within_other_code(layout: _Layout) -> Iterator[str]:
    """Yield test code that cannot be lifted out: a statement, a field, or all that follows what did not parse."""
    text, done, position = layout.data.decode(), 0, 0
    spans = sorted((first.start_byte, last.end_byte) for first, last in layout.tests.values())
    for mark in FOR_TESTS.finditer(text):
        position, done = position + len(text[done : mark.start()].encode()), mark.start()
        while spans and spans[0][1] <= position:
            spans.pop(0)
        node = layout.root.descendant_for_byte_range(position, position + 1)
        if (spans and spans[0][0] <= position) or node is None or node.type != "#" or node.parent is None:
            continue
        if node.parent.type == "attribute_item" and not layout.root.has_error:
            item = node.parent.next_named_sibling
            while item and item.type in (*_COMMENTS, "attribute_item"):
                item = item.next_named_sibling
            yield layout.data[position : (item or node.parent).end_byte].decode()
        elif layout.root.has_error:
            yield text[mark.start() :]
            return
