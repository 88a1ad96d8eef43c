"""Rules of style that hold for the whole package, checked on its syntax trees."""

import ast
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
