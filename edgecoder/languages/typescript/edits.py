"""Changes to a source text that leave every line at its number."""

import re

from tree_sitter import Node

# Two characters that would become one token if what stood between them were cut.
_FUSING = re.compile(rb"[\w$\x80-\xff]{2}|\+\+|--|//|/\*")


class SourceEdits:
    """Make a node's edits before those of the nodes inside it. No two edits may overlap."""

    def __init__(self, source: str) -> None:
        self.source = source.encode()
        self._edits: list[tuple[int, int, int, str]] = []  # start, order among those that start there, end, new text
        self._ends: set[int] = set()
        self._turn = 0

    def next_turn(self) -> int:
        self._turn += 1
        return self._turn

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode()

    def replace_span(self, start: int, end: int, text: str = "") -> None:
        self._edits.append((start, self.next_turn(), end, text))
        self._ends.add(end)

    def replace(self, node: Node, text: str = "") -> None:
        self.replace_span(node.start_byte, node.end_byte, text)

    def cut_word(self, node: Node) -> None:
        """Cut a modifier, with the space after it."""
        self.replace_span(node.start_byte, node.end_byte + self.source.startswith(b" ", node.end_byte))

    def cut_item(self, node: Node) -> None:
        """Cut an item of a list, with the comma after it."""
        self.replace(node)
        after = node.next_sibling
        while after and after.type == "comment":
            after = after.next_sibling
        if after and after.type == ",":
            self.cut_word(after)

    def before(self, node: Node, text: str) -> None:
        self._edits.append((node.start_byte, self.next_turn(), node.start_byte, text))

    def after(self, node: Node, text: str, turn: int = 0) -> None:
        """An edit that is decided late gives the turn at which it would have been made."""
        self._edits.append((node.end_byte, -(turn or self.next_turn()), node.end_byte, text))

    def has_lost_its_end(self, node: Node) -> bool:
        return node.end_byte in self._ends

    def applied(self) -> str:
        result, position = bytearray(), 0
        for start, _, end, text in [*sorted(self._edits), (len(self.source), 0, len(self.source), "")]:
            line_breaks = b"\n" * self.source.count(b"\n", start, end)
            for piece in (self.source[position:start], text.encode() + line_breaks):
                if _FUSING.fullmatch(result[-1:] + piece[:1]):
                    result += b" "
                result += piece
            position = max(position, end)
        return result.decode()
