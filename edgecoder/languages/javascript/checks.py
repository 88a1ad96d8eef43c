"""Reads JavaScript tests, and decides which statements are checks and which names the answer must define."""

import json
import re
from collections import Counter
from collections.abc import Container

from tree_sitter import Node

from edgecoder.core.errors import InputError
from edgecoder.languages.checks import (
    CheckSuite,
    TestSource,
    broken_test,
    choose_targets,
    nothing_asserted,
    reaching,
    short,
)
from edgecoder.languages.javascript import syntax
from edgecoder.languages.javascript.modules import as_require
from edgecoder.languages.javascript.syntax import is_javascript_function, javascript_declarations, used_in_javascript
from edgecoder.languages.syntax import BadSyntax, field, statements, text_of, walk
from edgecoder.languages.wording import Wording

_GLOBALS = frozenset(
    re.findall(
        r"\S+",
        """AbortController AggregateError Array ArrayBuffer BigInt BigInt64Array Boolean Buffer DataView Date Error
        Event EventTarget Float32Array Float64Array Function Infinity Int8Array Int16Array Int32Array Intl JSON Map
        Math NaN Number Object Promise Proxy RangeError ReferenceError Reflect RegExp Set String Symbol SyntaxError
        TextDecoder TextEncoder TypeError URIError URL URLSearchParams Uint8Array Uint8ClampedArray Uint16Array
        Uint32Array WeakMap WeakRef WeakSet arguments atob btoa clearImmediate clearInterval clearTimeout console
        crypto decodeURI decodeURIComponent encodeURI encodeURIComponent eval exports global globalThis isFinite
        isNaN module parseFloat parseInt performance process queueMicrotask require setImmediate setInterval
        setTimeout structuredClone undefined __dirname __filename
        assert test it describe before after beforeEach afterEach _edgecoder""",
    )
)
_REGISTRARS = {"test", "it", "describe", "suite", "before", "after", "beforeEach", "afterEach"}
_DIRECT_ASSERTION = re.compile(r"console\.assert$|_edgecoder\.example$|require\(.(?:node:)?assert\b")
_COMPARISONS = {"===", "==", "!==", "!=", "<", ">", "<=", ">=", "!"}
_EXAMPLE = "assert.strictEqual(add(2, 3), 5)"


def read_suite(sources: list[TestSource], wording: Wording) -> CheckSuite:
    if not sources:
        return CheckSuite()
    roots = [_parse(source) for source in sources]
    body = [node for root in roots for node in _statements(root)]
    nodes = [node for root in roots for node in walk(root)]
    uses = _Uses(nodes)
    imports = {node.id: imported for node in body if (imported := _answer_import(node, uses, wording))}
    targets = _targets(roots, nodes, {name for _, names in imports.values() for name in names}, wording)
    helpers = {
        name: value
        for node in body
        for name, value in javascript_declarations(node).items()
        if value and is_javascript_function(value)
    }
    assertions = ({"assert"} - helpers.keys()) | _imported_from("assert", body)
    registrars = (_REGISTRARS - helpers.keys()) | _imported_from("test", body)
    with_assertions = {name for name, value in helpers.items() if _asserts(value, assertions)}
    # A helper that the tests call themselves, and that throws on a condition, is a home-made assertion.
    home_made = {name: value for name, value in helpers.items() if uses.is_only_called(name) and _may_throw(value)}
    failures = {node.id for value in home_made.values() for node in _may_throw(value)}
    used_by = {name: used_in_javascript(value) for name, value in helpers.items()}
    asserting = reaching(with_assertions | home_made.keys(), used_by)
    registering = reaching({name for name, value in helpers.items() if _registers(value, registrars)}, used_by)
    for name in sorted(name for name in asserting if uses.mentions[name] == 1):
        raise broken_test(f"{name} holds assertions but is never called. Call it.")

    labels: list[str] = []
    script: list[str] = []
    scopes = 0
    for source, root in zip(sources, roots, strict=True):
        is_useful = False
        if any(map(javascript_declarations, _statements(root))):
            script.append("{")  # each source sees the ones before it, and may declare their names again
            scopes += 1
        for node in _statements(root):
            registers = _registers(node, registrars | registering)
            if node.id in imports:
                script.append(imports[node.id][0])
            elif node.type == "import_statement":
                script.append(as_require(node))
            elif not registers and _is_check(node, assertions, asserting):
                script.append(_as_check(node, len(labels), targets, assertions))
                labels.append(short(text_of(node)))
                is_useful = True
            else:
                script.append(_watched(node.child_by_field_name("declaration") or node, targets, failures) + "\n;")
            is_useful |= registers or not _does_nothing(node)
        if not is_useful:
            raise nothing_asserted(source.name, _EXAMPLE)
    functions = sum(
        (_callee(node) or "").rpartition(".")[2] in ("test", "it", "only") and _registers(node, registrars)
        for node in nodes
    )
    if not labels and not functions:
        raise nothing_asserted("the tests", _EXAMPLE)
    return CheckSuite(targets, tuple(labels), functions, {"script": "\n".join(script) + "}" * scopes, "labels": labels})


class _Uses:
    """How each name is used, anywhere in the tests."""

    def __init__(self, nodes: list[Node]) -> None:
        self.mentions = Counter(text_of(n) for n in nodes if n.type in ("identifier", "shorthand_property_identifier"))
        self.calls = Counter(filter(None, map(_callee, nodes)))
        self.members: dict[str, set[str]] = {}
        for node in nodes:
            owner = node.child_by_field_name("object") if node.type == "member_expression" else None
            if owner and owner.type == "identifier":
                self.members.setdefault(text_of(owner), set()).add(field(node, "property"))

    def is_only_called(self, name: str) -> bool:
        return 0 < self.calls[name] == self.mentions[name] - 1


def _parse(source: TestSource) -> Node:
    try:
        return syntax.parse_javascript(source.text)
    except BadSyntax as error:
        raise broken_test(f"{source.name}, {error}. Mend it, or name the language if it is not JavaScript.") from None


def _statements(root: Node) -> list[Node]:
    found: list[Node] = []
    for node in statements(root):
        block = node.child_by_field_name("consequence")
        if block and block.type == "statement_block" and "require.main" in field(node, "condition"):
            found += statements(block)
        else:
            found.append(node)
    return found


def _callee(node: Node) -> str | None:
    name = {"call_expression": "function", "new_expression": "constructor"}.get(node.type)
    callee = node.child_by_field_name(name) if name else None
    return text_of(callee) if callee and callee.end_byte - callee.start_byte < 100 else None


def _imported_module(statement: Node) -> str | None:
    if not javascript_declarations(statement) or any(map(is_javascript_function, walk(statement))):
        return None
    return next(filter(None, map(syntax.required_module, walk(statement))), None)


def _imported_from(module: str, body: list[Node]) -> set[str]:
    importing = [node for node in body if (_imported_module(node) or "").removeprefix("node:").split("/")[0] == module]
    return {name for node in importing for name in javascript_declarations(node)} - {"mock"}


def _answer_import(statement: Node, uses: _Uses, wording: Wording) -> tuple[str, set[str]] | None:
    """If the statement imports the answer's file, return what to run instead and the names that it takes."""
    if not (_imported_module(statement) or "").startswith((".", "/")):
        return None
    renamed = {
        field(node, "alias") or field(node, "value"): field(node, "name") or field(node, "key")
        for node in walk(statement)
        if node.type == "pair_pattern" or (node.type == "import_specifier" and field(node, "alias"))
    }
    lines, names = [], set()
    for local in javascript_declarations(statement):
        members = uses.members.get(local, set())
        is_whole_module = members and "{" not in text_of(statement) and not uses.calls[local]
        if is_whole_module and (local not in wording.words or local[0].islower()):
            lines.append(f"const {local} = _edgecoder.answer;")
            names |= members
        else:
            lines.append(f"const {local} = _edgecoder.answer.{renamed.get(local, local)};")
            names.add(renamed.get(local, local))
    return "\n".join(lines), names


def _targets(roots: list[Node], nodes: list[Node], imported: set[str], wording: Wording) -> tuple[str, ...]:
    used = {name for root in roots for name in used_in_javascript(root)}
    unbound = used - {name for root in roots for name in syntax.bound_in_javascript(root)}
    unbound -= {field(node, "name") for node in nodes if node.type == "import_specifier"}
    called = {name for node in nodes if (name := _callee(node))}
    if "expect" in unbound - wording.words:
        raise InputError("The tests use `expect`, but Jest and Vitest are not available. Use node:assert.")
    undefined = unbound - _GLOBALS
    # A check that uses nothing but `parseInt` is about the `parseInt` that the task asks for.
    checked = [used_in_javascript(node) for root in roots for node in _statements(root)]
    own = {name for names in checked if names <= _GLOBALS for name in names} if imported or undefined else unbound
    imported |= own & called & set(wording.signatures)
    # The task may ask for a method, such as Array.prototype.last, which no name stands for.
    if not undefined and not imported and "prototype" in wording.words:
        return ()
    return choose_targets(undefined, called, imported, wording)


def _asserts(node: Node, assertions: set[str]) -> bool:
    return any(
        callee.partition(".")[0] in assertions or _DIRECT_ASSERTION.match(callee)
        for callee in filter(None, map(_callee, walk(node)))
    )


def _registers(node: Node, registrars: set[str]) -> bool:
    return any(callee.partition(".")[0] in registrars for callee in filter(None, map(_callee, walk(node))))


def _may_throw(function: Node) -> list[Node]:
    """Find what the function throws under an `if`."""
    branches = [node for node in walk(function) if node.type == "if_statement"]
    bodies = filter(
        None, (node.child_by_field_name(part) for node in branches for part in ("consequence", "alternative"))
    )
    inside = [inner for body in bodies for inner in (body, *statements(body))]
    return [node.named_children[0] for node in inside if node.type == "throw_statement"]


def _does_nothing(node: Node) -> bool:
    """A lone `isEven(4)` or `console.log(...)` does nothing. Set-up such as `stack.push(1)` does something."""
    callee = _callee(expression) if (expression := _expression(node)) else None
    return callee is not None and ("." not in callee or callee == "console.log")


def _expression(statement: Node) -> Node | None:
    return statement.named_children[0] if statement.type == "expression_statement" else None


def _is_comparison(expression: Node | None) -> bool:
    if expression and field(expression, "operator") in ("&&", "||"):
        return _is_comparison(expression.child_by_field_name("right"))
    return expression is not None and field(expression, "operator") in _COMPARISONS


def _throws(node: Node) -> bool:
    return any(inner.type == "throw_statement" for inner in walk(node))


def _is_check(node: Node, assertions: set[str], asserting: set[str]) -> bool:
    expression = _expression(node)
    if javascript_declarations(node):
        return False
    if _is_comparison(expression) or _asserts(node, assertions) or used_in_javascript(node) & asserting:
        return True
    return expression is None and _throws(node)


def _as_check(node: Node, index: int, targets: tuple[str, ...], assertions: set[str]) -> str:
    expression = _expression(node)
    if expression is None:
        return f"await _edgecoder.check({index}, false, async () => {{\n{_watched(node, targets)}\n}});"
    code = _watched(expression, targets)
    # An answer that never calls back would otherwise pass. `assert.fail` is meant not to be reached.
    must_assert = _asserts(node, assertions) and not re.search(r"\.fail\b|\bcatch\b", code)
    code = f"console.assert({code})" if _is_comparison(expression) else code
    return f"await _edgecoder.check({index}, {json.dumps(must_assert)}, async () => (\n{code}\n));"


def _watched(node: Node, targets: tuple[str, ...], failures: Container[int] = ()) -> str:
    """Rewrite the node's source so that the harness hears of each call of the answer, and of each failure."""
    insertions: list[tuple[int, str]] = []
    for call in walk(node):
        if call.id in failures:
            insertions += [(call.start_byte, "_edgecoder.failed("), (call.end_byte, ")")]
        if call.type == "call_expression" and _callee(call) in targets:
            label = short(text_of(call)) if call.end_byte - call.start_byte < 1000 else "a long call"
            insertions += [(call.start_byte, f"_edgecoder.saw({json.dumps(label)}, "), (call.end_byte, ")")]
    source, parts, done = node.text or b"", [], 0
    for at, text in sorted(insertions, key=lambda insertion: insertion[0]):
        parts += [source[done : at - node.start_byte].decode(), text]
        done = at - node.start_byte
    return "".join(parts) + source[done:].decode()
