"""Writes a task's examples as calls of the JavaScript harness."""

import json
from typing import ClassVar

from edgecoder.languages.checks import short
from edgecoder.languages.examples import CALL, ExampleChecks
from edgecoder.languages.javascript.syntax import parse_javascript
from edgecoder.languages.syntax import BadSyntax, text_of, walk

_LITERALS = {"array", "object", "pair", "property_identifier", "unary_expression", "number", "string"}
_LITERALS |= {"string_fragment", "escape_sequence", "true", "false", "null", "undefined", "comment"}


class JavaScriptExamples(ExampleChecks):
    spellings: ClassVar = {"true": "true", "false": "false", "null": "null", "none": "null"}

    def are_literals(self, arguments: str) -> bool:
        try:
            (statement,) = parse_javascript(f"[{arguments}\n]").named_children
        except (BadSyntax, ValueError):
            return False
        nodes = walk(statement.named_children[0])
        return all(node.type in _LITERALS or text_of(node) in ("NaN", "Infinity") for node in nodes)

    def assertion(self, call: str, expected: str) -> str:
        return f"_edgecoder.example({json.dumps(short(call))}, await {call}, {expected});"

    def add_doctest(self, source: str, want: list[str]) -> bool:
        source = self.respelled(source.rstrip("; "))
        call = CALL.match(source)
        if not (call and self.may_call(call[1]) and source.endswith(")")):
            return False
        line = self.expecting(source, want) if self.are_literals(source[call.end() : -1]) else None
        if line:
            self.lines[line] = None
        return line is not None
