import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.repo.strategies.workflow.splice import code_blocks, splice
from edgecoder.repo.workspace.outline import places_in
from edgecoder.repo.workspace.source import SourceFile, lines_of
from edgecoder.repo.workspace.tree import Escapes, lay
from tests.rig.scripted import fenced

CART = '''"""Carts."""

import os


class Cart:
    @property
    def total(self):
        """The sum."""
        return 0

    def empty(self):
        return os.name
'''


def spliced(path, text, name, reply, opening=""):
    source = SourceFile(path, text)
    place = next(each for each in places_in(source) if each.name == name)
    written = splice(source, place, code_blocks(reply, opening, source))
    return written and written[0]


@pytest.mark.parametrize(
    ("reply", "opening"),
    [
        (fenced("def total(self):\n    return 1"), ""),
        (
            fenced("class Cart:\n    def empty(self):\n        pass\n    def total(self):\n        return 1\nprint(2)"),
            "",
        ),
        (fenced("def total(self):\n    return 0") + "should be" + fenced("def total(self):\n    return 1"), ""),
        ("\n        return 1\n\n    def empty(self):\n        ret", "```python\nclass Cart:\n    def total(self):"),
        ("def total(self):\r\n    return 1\r\n", ""),
    ],
)
def test_a_method_keeps_its_place_its_decorator_and_its_docstring(reply, opening):
    assert spliced("cart.py", CART, "Cart.total", reply, opening) == CART.replace("return 0", "return 1")


def test_imports_and_helpers_come_along_and_strings_are_left_alone():
    reply = "import sys\nfrom decimal import Decimal\ndef _one():\n    return 1\n"
    reply += 'def total(self):\n    return Decimal(math.floor(_one())), """a\nb"""'
    assert spliced("cart.py", CART, "Cart.total", fenced(reply)) == (
        CART.replace("import os\n", "import os\nfrom decimal import Decimal\nimport math\n")
        .replace("class Cart", "def _one():\n    return 1\n\n\nclass Cart")
        .replace("return 0", 'return Decimal(math.floor(_one())), """a\nb"""')
    )


def test_tabs_and_a_missing_last_newline_are_kept():
    assert spliced("a.py", "def f():\n\treturn 0", "f", fenced("def f():\n    return 1")) == "def f():\n\treturn 1"


@pytest.mark.parametrize(
    ("text", "name", "reply"),
    [
        ("class A {\n  f(x) {\n    return 0;\n  }\n}\n", "A.f", "f(x) {\n  return 1;\n}"),
        ("module.exports = {\n  f(x) {\n    return 0;\n  },\n  g: 2,\n};\n", "f", "f(x) {\n  return 1;\n}"),
        ("export const f = (x) => {\n  return 0;\n};\n", "f", "const f = (x) => {\n  return 1;\n};"),
        ("export default function f(x) {\n  return 0;\n}\n", "f", "function f(x) {\n  return 1;\n}"),
        ("A.prototype.f = function (x) {\n  return 0;\n};\n", "A.f", "A.prototype.f = function (x) {\n  return 1;\n};"),
    ],
)
def test_javascript_functions_in_their_many_forms(text, name, reply):
    assert spliced("a.js", text, name, fenced(reply, "js")) == text.replace("return 0", "return 1")


def test_prose_is_no_code():
    assert spliced("cart.py", CART, "Cart.total", "I cannot help with that.") is None


@given(st.lists(st.sampled_from(["a\n", "b\r\n", "c\rd\n", "\n", "é\x0c\r\n"]), min_size=1), st.booleans(), st.data())
def test_only_the_changed_line_changes_on_disk(lines, has_bom, data):
    def saved(parts):
        return "".join(["\ufeff" * has_bom, *parts]).encode()

    lines = lines_of("".join(lines))
    source, at = SourceFile.of("a.js", saved(lines)), data.draw(st.integers(0, len(lines) - 1))
    written = source.rewritten("".join([*source.lines[:at], "new\n", *source.lines[at + 1 :]]))
    assert written in [saved([*lines[:at], f"new{end}", *lines[at + 1 :]]) for end in ("\n", "\r\n", "\r")]


@pytest.mark.parametrize("path", ["../outside.py", "link/outside.py", "linked.py", ".GIT/hooks/x", "{}/outside.py"])
def test_no_write_leaves_the_copy(tmp_path, path):
    copy = tmp_path / "copy"
    copy.mkdir()
    (copy / "link").symlink_to(tmp_path)
    (copy / "linked.py").symlink_to(tmp_path / "outside.py")
    with pytest.raises(Escapes):
        lay(copy, {path.format(tmp_path): b""})
    assert not (tmp_path / "outside.py").exists()
