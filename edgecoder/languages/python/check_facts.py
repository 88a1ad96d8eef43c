"""What the harness needs to know of Python tests as a whole, to tell their errors from the answer's."""

import ast
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Any

from edgecoder.languages.python.check_flow import Flow, called_name
from edgecoder.languages.python.gate import mockable_reason
from edgecoder.languages.spelling import possible_misspellings
from edgecoder.languages.wording import Wording

_BUILT_IN_MEMBERS = {name for kind in (str, bytes, list, dict, set, int, float) for name in dir(kind)}
_ONLY_LOOK = ("callable", "hasattr", "isinstance", "isfunction", "isclass", "assertTrue", "assertIsNotNone")
_PATCHERS = ("patch", "object", "setattr")


def facts_for_harness(flow: Flow, targets: Collection[str], wording: Wording) -> dict[str, Any]:
    attributes = {node.attr for node in flow.nodes if isinstance(node, ast.Attribute)}
    names = attributes | {node.id for node in flow.nodes if isinstance(node, ast.Name)}
    mentions = [node for node in flow.nodes if getattr(node, "id", getattr(node, "attr", None)) in targets]
    is_renamed = any(isinstance(node, ast.alias) and node.name in targets and node.asname for node in flow.nodes)
    return {
        "misspellings": possible_misspellings(attributes, (), _BUILT_IN_MEMBERS | wording.words),
        "named_errors": sorted(name for name in names if name.endswith("Error")),
        "own_files": _own_files(flow, wording),
        "only_names_answer": bool(mentions) and not is_renamed and all(_only_looks(node, flow) for node in mentions),
    }


def _only_looks(mention: ast.AST, flow: Flow) -> bool:
    above = flow.parents[mention]
    is_tested = isinstance(above, ast.Assert | ast.Compare | ast.UnaryOp | ast.BoolOp)
    return is_tested or (called_name(above) in _ONLY_LOOK and mention in getattr(above, "args", ()))


def _own_files(flow: Flow, wording: Wording) -> list[str]:
    """List the files that the tests open, and that the answer is never told of."""
    texts = Counter(node.value for node in flow.nodes if isinstance(node, ast.Constant))
    opened = (
        node.args[0].value
        for node in flow.nodes
        if isinstance(node, ast.Call) and called_name(node) == "open" and node.args
        if isinstance(node.args[0], ast.Constant)
    )
    paths = (path for path in opened if isinstance(path, str) and texts[path] == 1)
    return [path for path in paths if PurePosixPath(path).stem not in wording.words]


def mocked(flow: Flow) -> frozenset[str]:
    """Return the gate's reasons that do not apply, because the tests put a mock in place of the real thing."""
    return frozenset(filter(None, map(mockable_reason, _patched(flow))))


def _patched(flow: Flow) -> Iterator[str]:
    for node in flow.nodes:
        match node:
            case ast.Call(args=arguments) if called_name(node) in _PATCHERS:
                yield ".".join(
                    str(getattr(each, "value", None)) if _is_text(each) else ast.unparse(each) for each in arguments[:2]
                )
            case ast.Attribute(ctx=ast.Store()):
                yield ast.unparse(node)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
