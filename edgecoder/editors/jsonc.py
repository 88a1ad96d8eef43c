"""Edits JSON with comments and trailing commas in place, so that every other byte stays."""

import json
import re
from collections.abc import Iterator
from typing import Any

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from edgecoder.editors.changes import SettingChange

_INDENT = re.compile(rb"[ \t]*")


def _parse(text: str) -> tuple[bytes, Node]:
    source = f"({text}\n)".encode()  # bare braces would be a block
    return source, Parser(Language(tree_sitter_javascript.language())).parse(source).root_node


def _parts(node: Node) -> list[Node]:
    return [child for child in node.children if child.type != "comment"]


def _items(node: Node) -> list[Node]:
    return [child for child in _parts(node) if child.is_named]


def _non_json_nodes(node: Node) -> Iterator[Node]:
    """Yield the comments and trailing commas, which strict JSON would refuse."""
    if node.type == "comment":
        yield node
    elif node.type in ("object", "array") and _items(node) and _parts(node)[-2].type == ",":
        yield _parts(node)[-2]
    for child in node.children:
        yield from _non_json_nodes(child)


def load(text: str) -> Any:
    source, root = _parse(text)
    strict = bytearray(source)
    for node in _non_json_nodes(root):  # blanked rather than cut, so that errors name the right line
        strict[node.start_byte : node.end_byte] = re.sub(rb".", b" ", source[node.start_byte : node.end_byte])
    bare = strict[1:-2].decode()
    return json.loads(bare) if bare.strip() else None


def dump(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def edit(text: str, changes: list[SettingChange]) -> str:
    for change in changes:
        source, root = _parse(text)
        text = _edited(source, _items(_items(_items(root)[0])[0])[0], change)[1:-2].decode()
    return text


def _child(node: Node, step: str | int) -> Node | None:
    items = _items(node)
    if isinstance(step, int):
        return items[step] if step < len(items) else None
    pairs = (_items(pair) for pair in reversed(items))  # of two equal keys, the last counts
    return next((value for key, value in pairs if json.loads(key.text or b"") == step), None)


def _indent_at(source: bytes, node: Node) -> bytes:
    found = _INDENT.match(source, source.rfind(b"\n", 0, node.start_byte) + 1)
    return found[0] if found else b""


def _edited(source: bytes, top: Node, change: SettingChange) -> bytes:
    unit = next((_indent_at(source, item) for item in _items(top)), b"") or b"  "

    def written(indent: bytes) -> bytes:
        text = json.dumps(change.value, indent=unit.decode(), ensure_ascii=False)
        return text.encode().replace(b"\n", b"\n" + indent)

    node = top
    for step in change.place:
        if (child := _child(node, step)) is None:
            indent = _indent_at(source, node) + unit
            label = f"{json.dumps(step)}: ".encode() if isinstance(step, str) else b""
            return _appended(source, node, indent + label + written(indent))
        node = child
    return source[: node.start_byte] + written(_indent_at(source, node)) + source[node.end_byte :]


def _appended(source: bytes, node: Node, entry: bytes) -> bytes:
    last, closer = _parts(node)[-2:]
    comma_before = b"," if last.is_named else b""
    comma_after = b"," if last.type == "," else b""
    comments = source[last.end_byte : closer.start_byte].rstrip()
    head = source[: last.end_byte] + comma_before + comments
    return b"\n".join([head, entry + comma_after, _indent_at(source, node) + source[closer.start_byte :]])
