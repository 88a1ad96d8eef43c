"""Rules of style that hold for the whole package, checked on its syntax trees."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def nodes():
    """Every syntax node in the package, with the file that holds it."""
    files = sorted((ROOT / "edgecoder").rglob("*.py"))
    return [(file.relative_to(ROOT), node) for file in files for node in ast.walk(ast.parse(file.read_bytes()))]


def test_no_two_classes_share_a_name(nodes):
    places = defaultdict(list)
    for file, node in nodes:
        if isinstance(node, ast.ClassDef):
            places[node.name].append(f"{file}:{node.lineno}")
    assert {name: found for name, found in places.items() if len(found) > 1} == {}


_SEQUENCES = (ast.List, ast.Tuple, ast.ListComp, ast.JoinedStr)
_PREDICATES = {"bool", "isinstance", "any", "all", "callable", "startswith", "endswith", "exists"}
_FLAG = re.compile(r"_*(is|has|was|can|may|must|should|needs|with)_")


def is_sequence(node):
    return isinstance(node, _SEQUENCES) or (isinstance(node, ast.Constant) and isinstance(node.value, str | bytes))


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", "")


def is_condition(node):
    """A syntax tree has no types, so a variable counts as a condition only if it is named like one."""
    match node:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.BoolOp(values=values):
            return any(map(is_condition, values))
        case ast.Call(func=function):
            return name_of(function) in _PREDICATES or is_condition(function)
    return bool(_FLAG.match(name_of(node)))


def multiplies_by_a_condition(node):
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)):
        return False
    sides = [(node.left, node.right), (node.right, node.left)]
    return any(is_sequence(repeated) and is_condition(times) for repeated, times in sides)


@pytest.mark.parametrize(
    ("code", "is_found"),
    [
        ("'s' * (count != 1)", True),
        ("bool(text) * [text]", True),
        ("(item,) * (not done)", True),
        ("f'{name} ' * self.is_open", True),
        ("[event] * (ready and isinstance(event, Done))", True),
        ("'?' * len(columns)", False),
        ("[0] * (count or 1)", False),
        ("weight * (term in body)", False),
    ],
)
def test_multiplying_by_a_condition_is_recognised(code, is_found):
    assert multiplies_by_a_condition(ast.parse(code, mode="eval").body) == is_found


def test_no_string_list_or_tuple_is_multiplied_by_a_condition(nodes):
    found = [f"{file}:{node.lineno}" for file, node in nodes if multiplies_by_a_condition(node)]
    assert found == [], "Write `if` instead."
