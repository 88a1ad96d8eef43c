import json

import pytest

from tests.rig.scripted import fenced, in_turn

TASK, CHECK = "Write size(n), the size of a whole number", "assert size(4) == 4"
# Both pass the check, and they differ on every negative number.
SIGNED, UNSIGNED = "def size(n):\n    return n\n", "def size(n):\n    return abs(n)\n"
DISPUTED = ("solve", TASK, "--test", CHECK, "--effort", "thorough")


def result_of(node, *arguments):
    ran = node.cli(*arguments, "--json")
    assert ran.returncode in (0, 1), ran.stderr
    return json.loads(ran.stdout)


def asked(node):
    return sum(len(model.generations) for model in node.models.values())


def other_than(code):
    return {SIGNED: UNSIGNED, UNSIGNED: SIGNED}[code]


@pytest.fixture
def laptop(cluster):
    """A node whose two models disagree."""
    return cluster.add("laptop", in_turn(fenced(SIGNED)), in_turn(fenced(UNSIGNED)))


@pytest.fixture
def effort():
    return None
