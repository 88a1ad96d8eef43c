"""Reads JavaScript tests, and decides which statements are checks and which names the answer must define."""

import re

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
from edgecoder.languages.javascript.assertions import TESTS, AssertionFinder, Rigour
from edgecoder.languages.javascript.check_doubts import Doubts
from edgecoder.languages.javascript.check_imports import answer_imports
from edgecoder.languages.javascript.check_mocks import mocked_names
from edgecoder.languages.javascript.check_rewrite import Rewrite
from edgecoder.languages.javascript.check_slips import refuse_slips
from edgecoder.languages.javascript.modules import as_require
from edgecoder.languages.javascript.syntax import is_javascript_function, javascript_declarations, used_in_javascript
from edgecoder.languages.javascript.tree import FUNCTIONS, CheckTree, callee_of
from edgecoder.languages.syntax import BadSyntax, field, statements, text_of, walk
from edgecoder.languages.wording import Wording

GLOBALS = frozenset(
    re.findall(
        r"\S+",
        """AbortController AbortSignal AggregateError Array ArrayBuffer BigInt BigInt64Array Blob Boolean Buffer
        CustomEvent DOMException DataView Date Error EvalError Event EventTarget FinalizationRegistry Float32Array
        Float64Array Function Headers Infinity Int16Array Int32Array Int8Array Intl JSON Map Math NaN Number Object
        Promise Proxy RangeError ReadableStream ReferenceError Reflect RegExp Request Response Set String Symbol
        SyntaxError TextDecoder TextEncoder TransformStream TypeError URIError URL URLSearchParams Uint16Array
        Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet WritableStream __dirname __filename arguments
        atob btoa clearImmediate clearInterval clearTimeout console crypto decodeURI decodeURIComponent encodeURI
        encodeURIComponent eval exports global globalThis isFinite isNaN module parseFloat parseInt performance
        process queueMicrotask require setImmediate setInterval setTimeout structuredClone undefined
        assert test it describe suite before after beforeEach afterEach _edgecoder""",
    )
)
_MAIN_GUARD = re.compile(
    r"\(\s*(?:require\.main\s*===?\s*module|module\s*===?\s*require\.main|import\.meta\.main)\s*\)"
)
_ASYNC_WORDS = {"async", "asynchronous", "asynchronously", "promise", "resolves"}
_EXAMPLE = "assert.strictEqual(add(2, 3), 5)"


def read_suite(sources: list[TestSource], wording: Wording) -> CheckSuite:
    if not sources:
        return CheckSuite()
    roots = [_parse(source) for source in sources]
    tree = CheckTree(roots)
    mocked = mocked_names(tree.nodes)
    unbound = _unbound(roots, tree.nodes) - mocked.keys()
    imports = answer_imports(tree, unbound - GLOBALS, wording)
    imported_names = {name for _, names in imports.values() for name in names}
    targets = _targets(roots, tree.nodes, unbound, imported_names, wording)
    found = AssertionFinder(tree, (*targets, *(name for node in imports for name in javascript_declarations(node))))
    refuse_slips(tree, found, targets)
    doubts = Doubts(tree, found, targets, wording)
    rewrite = Rewrite(tree, found, doubts, targets, _settings(roots, targets))
    for node in tree.nodes:
        if node in imports:
            rewrite.replace(node, imports[node][0])
        elif node.type == "import_statement":
            rewrite.replace(node, as_require(node))
    holders = _holders(roots, tree, found, rewrite)

    checks: list[dict[str, object]] = []
    labels: list[str] = []
    script = ['"use strict";'] if any(map(_is_strict, roots)) else []
    scopes = 0
    for source, root in zip(sources, roots, strict=True):
        is_useful = False
        if any(map(javascript_declarations, _statements(root))):
            script.append("{")  # each source sees the ones before it, and may declare their names again
            scopes += 1
        script.append("_edgecoder.nextFile();")
        for node in _statements(root):
            lent = [mark for name in sorted(used_in_javascript(node) & holders.keys()) for mark in holders[name]]
            code = _without_export(node, rewrite)
            sums_up = bool(labels) and text_of(node).startswith("process.exit")
            is_set_up = sums_up or node in found.registers or javascript_declarations(node)
            if (found.holds[node] or lent) and not is_set_up:
                script.append(_as_check(code, len(labels)))
                labels.append(short(text_of(node)))
                checks.append({"label": labels[-1], "credits": [*rewrite.credits(node), *lent]})
                is_useful = True
            else:
                script.append(code + "\n;")
            is_useful |= node in found.registers or not _does_nothing(node)
        if not is_useful:
            raise nothing_asserted(source.name, _EXAMPLE)
    if not labels and not found.registrations:
        # Such as `const timer = setInterval(() => assert(...))`.
        for node in (node for root in roots for node in _statements(root) if _asserts_at_once(node, found)):
            script.append(_as_check("", len(labels)))
            labels.append(short(text_of(node)))
            checks.append({"label": labels[-1], "credits": rewrite.credits(node)})
    functions = sum(_is_test(node) for node in found.registrations if found.is_registration(node))
    if not labels and not (found.registrations and (found.sites or found.failures or "done" in tree.mentions)):
        raise nothing_asserted("the tests", _EXAMPLE)
    orders = {
        "script": "\n".join(script) + "}" * scopes,
        "checks": checks,
        "marks": rewrite.marks,
        "mayBeAsync": bool(_ASYNC_WORDS & {word.lower() for word in wording.words}),
        "namedErrors": [name for name in ("ReferenceError", "TypeError") if any(name in each.text for each in sources)],
        "onlyNamesAnswer": doubts.only_names_answer(),
    }
    return CheckSuite(targets, tuple(labels), functions or int(not labels), orders, frozenset(mocked.values()))


def _as_check(code: str, index: int) -> str:
    """A block, and no function, so that `await` and `var` mean what they do in the user's own file."""
    caught = "catch (_error) { _edgecoder.threw(_error) }"
    return f"_edgecoder.begin({index}); try {{\n{code}\n}} {caught} finally {{ _edgecoder.end({index}) }}"


def _asserts_at_once(statement: Node, found: AssertionFinder) -> bool:
    values = javascript_declarations(statement).values()
    return any(value and found.holds[value] and not is_javascript_function(value) for value in values)


def _is_test(call: Node) -> bool:
    names = callee_of(call).split(".")
    return names[0] in TESTS and set(names[1:]) <= TESTS | {"only"}


def _is_strict(root: Node) -> bool:
    body = statements(root)
    is_module = any(node.type in ("import_statement", "export_statement") for node in body)
    return is_module or any(text_of(node)[1:].startswith("use strict") for node in body[:1])


def _without_export(statement: Node, rewrite: Rewrite) -> str:
    if statement.type != "export_statement":
        return rewrite.text(statement)
    declaration = statement.child_by_field_name("declaration")
    return rewrite.text(declaration) if declaration else ""


def _settings(roots: list[Node], targets: tuple[str, ...]) -> set[str]:
    """Return the names whose values no answer can affect, such as `process` and `const SLOW = false`."""
    names = set(GLOBALS) - {*targets, "globalThis", "global"}
    for node in (node for root in roots for node in _statements(root) if field(node, "kind") == "const"):
        for name, value in javascript_declarations(node).items():
            is_fixed = value and not any(n.type in ("array", "object", "new_expression") for n in walk(value))
            if value and is_fixed and used_in_javascript(value) <= names:
                names.add(name)
    return names


def _holders(roots: list[Node], tree: CheckTree, found: AssertionFinder, rewrite: Rewrite) -> dict[str, list[int]]:
    """Find the tables, objects and classes that hold assertions. To use one is a check."""
    values = {
        name: node
        for root in roots
        for node in _statements(root)
        for name in javascript_declarations(node)
        if name not in tree.functions or node.type == "class_declaration"
    }
    judges = tree.around(node for node in tree.nodes if node.type in FUNCTIONS and found.is_judge(node))
    holding = {name for name, node in values.items() if node in judges or found.holds[node] == Rigour.ASSERTS}
    filled = [(name, values[name]) for name in sorted(holding)]
    for node in (node for root in roots for node in _statements(root) if node in judges and not found.holds[node]):
        # Such as `tests.sum = () => assert(...)`.
        owner = field(node.named_children[0], "left").partition(".")[0] if node.type == "expression_statement" else ""
        if owner in values:
            filled.append((owner, node))
    holders: dict[str, list[int]] = {}
    for name, node in filled:
        for user in reaching({name}, tree.made_from) & values.keys():
            holders.setdefault(user, []).extend(rewrite.credits(node))
    return holders


def _parse(source: TestSource) -> Node:
    try:
        return syntax.parse_javascript(source.text)
    except BadSyntax as error:
        raise broken_test(f"{source.name}, {error}. Mend it, or name the language if it is not JavaScript.") from None


def _statements(root: Node) -> list[Node]:
    found: list[Node] = []
    for node in statements(root):
        block = node.child_by_field_name("consequence")
        if block and block.type == "statement_block" and _MAIN_GUARD.fullmatch(field(node, "condition")):
            found += statements(block)
        else:
            found.append(node)
    return found


def _unbound(roots: list[Node], nodes: list[Node]) -> set[str]:
    used = {name for root in roots for name in used_in_javascript(root)}
    unbound = used - {name for root in roots for name in syntax.bound_in_javascript(root)}
    return unbound - {field(node, "name") for node in nodes if node.type == "import_specifier"}


def _targets(
    roots: list[Node], nodes: list[Node], unbound: set[str], imported: set[str], wording: Wording
) -> tuple[str, ...]:
    called = {name for node in nodes if (name := callee_of(node))}
    if "expect" in unbound - wording.words:
        raise InputError("The tests use `expect`, but Jest and Vitest are not available. Use node:assert.")
    undefined = unbound - GLOBALS
    # A check that uses nothing but `parseInt` is about the `parseInt` that the task asks for.
    checked = [used_in_javascript(node) for root in roots for node in _statements(root)]
    own = {name for names in checked if names <= GLOBALS for name in names} if imported or undefined else unbound
    imported |= own & called & set(wording.signatures)
    # The task may ask for a method, such as Array.prototype.last, which no name stands for.
    if not undefined and not imported and "prototype" in wording.words:
        return ()
    return choose_targets(undefined, called, imported, wording)


def _does_nothing(node: Node) -> bool:
    """A lone `isEven(4)` or `console.log(...)` does nothing. Set-up such as `stack.push(1)` does something."""
    callee = callee_of(node.named_children[0]) if node.type == "expression_statement" else ""
    return bool(callee) and ("." not in callee or callee == "console.log")
