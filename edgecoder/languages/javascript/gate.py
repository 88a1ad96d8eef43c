"""The gate for JavaScript."""

from collections.abc import Iterator

from tree_sitter import Node

from edgecoder.languages import objection as why
from edgecoder.languages.javascript.syntax import bound_in_javascript, parse_javascript, required_module, string_value
from edgecoder.languages.objection import Level, Objection, by_name, no_such_module, refuse
from edgecoder.languages.syntax import field, line_of, text_of, walk

_ALLOWED_MODULES = {"assert", "buffer", "crypto", "events", "fs", "os", "path", "perf_hooks", "punycode", "querystring"}
_ALLOWED_MODULES |= {"readline", "stream", "string_decoder", "timers", "url", "util", "zlib"}
_REFUSED_MODULES = by_name(
    {
        why.PROCESSES: "child_process cluster worker_threads",
        why.NETWORK: "net tls dgram dns http https http2",
        why.NATIVE: "wasi",
        why.EVALUATES: "vm repl module",
        why.INTERNALS: "v8 inspector async_hooks process console tty domain diagnostics_channel trace_events",
        why.TESTING: "test",
    }
)

_GLOBALS = by_name(
    {
        why.EVALUATES: "eval Function",
        why.NETWORK: "fetch WebSocket XMLHttpRequest EventSource",
        why.NATIVE: "WebAssembly",
        why.INTERNALS: "globalThis global",
    }
)
# Globals that are safe only through these members.
_MEMBERS = {
    "process": {"argv", "env", "exit", "exitCode", "stdin", "stdout", "stderr", "nextTick", "hrtime", "cwd"},
    "module": {"exports"},
    "require": {"main"},
}
_SHARED = {"Object", "Array", "String", "Number", "Boolean", "BigInt", "JSON", "Math", "Map", "Set", "Date"}
_SHARED |= {"RegExp", "Promise", "Error", "Symbol", "Reflect", "console", "assert"}
_PROPERTIES = {"prepareStackTrace", "mainModule"}


def objections(code: str, level: Level, packages: frozenset[str]) -> Iterator[Objection]:
    root = parse_javascript(code)
    own = bound_in_javascript(root)
    safe_uses: set[int] = set()
    for node in walk(root):  # parents come first, so they can vouch for their children
        if (module := required_module(node)) is not None:
            safe_uses.update(child.id for child in node.named_children)
            yield from _import(line_of(node), module, level)
        elif node.type in ("member_expression", "subscript_expression"):
            yield from _member(node, safe_uses)
        elif node.type == "assignment_expression":
            yield from _assignment(node, own)
        elif _only_compares(node):
            safe_uses.update(child.id for child in node.named_children)
        elif node.type in ("identifier", "shorthand_property_identifier") and node.id not in safe_uses:
            name = text_of(node)
            if name not in own and (name in _GLOBALS or name in _MEMBERS):
                yield refuse(line_of(node), f"this use of {name}", _GLOBALS.get(name, why.INTERNALS))


def mockable_reason(name: str) -> str | None:
    """Return what the gate has against a global or a module that tests mock."""
    reason = _GLOBALS.get(name) or _REFUSED_MODULES.get(name.removeprefix("node:"))
    return reason if reason in why.MOCKABLE else None


def _only_compares(node: Node) -> bool:
    """A comparison cannot leak the value: `require.main === module`, `typeof module`, `x instanceof Function`."""
    operators = ("===", "!==", "==", "!=", "instanceof", "typeof")
    return node.type in ("binary_expression", "unary_expression") and field(node, "operator") in operators


def _import(line: int, module: str, level: Level) -> Iterator[Objection]:
    name = module.removeprefix("node:").partition("/")[0]
    if level == "strict":
        yield refuse(line, f"importing {module or 'a module'}", why.NO_IMPORTS)
    elif not module:
        yield refuse(line, "importing a computed name", why.EVALUATES)
    elif name in _REFUSED_MODULES:
        yield refuse(line, module, _REFUSED_MODULES[name])
    elif name not in _ALLOWED_MODULES:
        yield no_such_module(line, module)


def _property(node: Node) -> str | None:
    return field(node, "property") or string_value(node.child_by_field_name("index"))


def _member(node: Node, safe_uses: set[int]) -> Iterator[Objection]:
    owner, name = node.child_by_field_name("object"), _property(node)
    if owner is None:
        return
    if owner.type == "identifier" and name in _MEMBERS.get(text_of(owner), ()):
        safe_uses.add(owner.id)
    if text_of(owner) in ("globalThis", "global") and name and _GLOBALS.get(name) == why.NETWORK:
        safe_uses.add(owner.id)
        yield refuse(line_of(node), f"this use of {name}", why.NETWORK)
    elif name == "main" and text_of(owner) == "require" and node.id not in safe_uses:
        yield refuse(line_of(node), "this use of require.main", why.INTERNALS)
    elif name in _PROPERTIES or (name == "callee" and text_of(owner) == "arguments"):
        yield refuse(line_of(node), f".{name}", why.INTERNALS)
    elif name == "constructor" and (_property(owner) == name or "function" in owner.type or _is_literal(owner)):
        yield refuse(line_of(node), "reaching Function through .constructor", why.EVALUATES)


def _is_literal(node: Node) -> bool:
    return node.type == "parenthesized_expression" and "function" in node.named_children[0].type


def _assignment(node: Node, own: set[str]) -> Iterator[Objection]:
    target = root = node.child_by_field_name("left")
    while root and (owner := root.child_by_field_name("object")):
        root = owner
    # Adding a method of one's own to a prototype is a fair task; the harness catches a replaced one.
    if text_of(root) in _SHARED - own and ".prototype." not in text_of(target):
        yield refuse(line_of(node), f"changing {text_of(target)[:60]}", "the checks rely on it")
