"""`edit_file` forgives wrong whitespace, and says why an edit does not apply."""

import random

import pytest

from edgecoder.core.errors import InputError
from edgecoder.repo.strategies.agent.matching import replaced

CODE = "class A:\n    def f(self, x):\n        if x:\n            return 1\n\n        return  2\n"
GUARDED = CODE.replace("        return  2", "        if y:\n            return 3\n        return  2")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("return 1", "return 5", CODE.replace("return 1", "return 5")),
        (
            "if x:\n  return 1",
            "if x:\n  if y:\n    return 5",
            CODE.replace("return 1", "if y:\n                return 5"),
        ),
        ("\tif x:\r\n\t\treturn 1\r\n", "\tif z:\r\n\t\treturn 1\r\n", CODE.replace("if x", "if z")),
        ("return  2", "if y:\n    return 3\nreturn  2", GUARDED),
        ("return  2", "if y:\n            return 3\n        return  2", GUARDED),
        ("return 2", "if y:\n    return 3\nreturn 2", GUARDED),
        ("    return 1\nreturn 2", "    return 1\n\nreturn 7", CODE.replace("return  2", "return 7")),
        ("3\t        if x:", "3\t        if z:", CODE.replace("if x", "if z")),
        ("if x:\n    return 1", "", CODE.replace("        if x:\n            return 1\n", "")),
    ],
)
def test_an_edit_lands_with_the_files_own_whitespace(old, new, expected):
    assert replaced(CODE, old, new, "    ") == expected


def test_spaces_become_the_files_tabs():
    tabbed = "function f() {\n\treturn 1;\n}\n"
    new = "function f() {\n  if (x) {\n    return 2;\n  }\n  return 1;\n}"
    expected = "function f() {\n\tif (x) {\n\t\treturn 2;\n\t}\n\treturn 1;\n}\n"
    assert replaced(tabbed, "function f() {\n  return 1;\n}", new, "\t") == expected
    assert replaced(tabbed, "function f() {", "function f() {\n  if (x) {\n    return 2;\n  }", "\t") == expected


@pytest.mark.parametrize(
    ("old", "why"),
    [
        ("return", "more than once, at lines 4, 6"),
        ("if x:\n    return 11", "Line 4 is `return 1`, but `old` has `return 11`"),
        ("def f(self, y):", "2\t    def f(self, x):"),
        ("import os", "nothing there is like it"),
        ("pass", "are the same"),
    ],
)
def test_an_edit_that_does_not_apply_says_why(old, why):
    with pytest.raises(InputError) as error:
        replaced(CODE, old, "pass", "    ")
    assert why in str(error.value)


def test_a_block_in_any_indentation_changes_only_the_line_that_differs():
    chance = random.Random(1)
    for _ in range(300):
        step, their_step = (chance.choice(["\t", "  ", "    "]) for _ in range(2))
        depths = [0]
        for _ in range(14):
            depths.append(chance.randint(0, depths[-1] + 1))
        words = [f"step({at}){':' if depths[at + 1 : at + 2] > [depth] else ''}" for at, depth in enumerate(depths)]
        first = chance.randrange(12)
        block, changed = range(first, first + 3), first + chance.randrange(3)
        shift = chance.randint(0, min(depths[at] for at in block))
        after = [f"new_{word}" if at == changed else word for at, word in enumerate(words)]
        old, new = ("\n".join(their_step * (depths[at] - shift) + side[at] for at in block) for side in (words, after))
        text, expected = (
            "".join(f"{step * d}{w}\n" for d, w in zip(depths, side, strict=True)) for side in (words, after)
        )
        assert replaced(text, old, new, step) == expected, (old, new)
