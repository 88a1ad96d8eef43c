import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.repo.strategies.workflow.splice import code_blocks, splices
from edgecoder.repo.workspace.editing.revision import Revision
from edgecoder.repo.workspace.outline import Place, places_in, whole_file, words_in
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


def readings(path, text, name, reply, opening="", shown=""):
    source = SourceFile(path, text)
    end = len(source.lines)
    named = (each for each in places_in(source) if each.name == name)
    place = whole_file(source) if name is None else next(named, Place(path, name, "new", end + 1, end))
    return [
        Revision(source, each.edits).text()
        for each in splices(source, place, code_blocks(reply, opening, source), shown)
    ]


def spliced(*arguments, **more):
    return next(iter(readings(*arguments, **more)), None)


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
        ("\n        return 1\n```\n    That is all.", "````python\nclass Cart:\n    def total(self):"),
    ],
)
def test_a_method_keeps_its_place_its_decorator_and_its_docstring(reply, opening):
    assert spliced("cart.py", CART, "Cart.total", reply, opening) == CART.replace("return 0", "return 1")


def test_imports_and_helpers_come_along_and_strings_are_left_alone():
    reply = "import sys\nfrom decimal import Decimal\ndef _one():\n    return 1\n"
    reply += 'def total(self):\n    return Decimal(math.floor(_one())), """a\nb"""'
    assert spliced("cart.py", CART, "Cart.total", fenced(reply)) == (
        CART.replace("import os\n", "import math\nimport os\nfrom decimal import Decimal\n")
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


F = "def f(s):\n    return s\n"
JS = "function f(s) {\n  return s;\n}\n"


@pytest.mark.parametrize(
    ("header", "given", "used", "right"),
    [
        ("", "import re", "re.I", "import re\n\n\n"),
        ('#!/bin/py\n"""Doc."""\n\n\n', "import re", "re.I", '#!/bin/py\n"""Doc."""\n\nimport re\n\n\n'),
        ("# coding: utf-8\n", "import re", "re.I", "# coding: utf-8\nimport re\n\n\n"),
        ("# We are re-using it.\n\n", "import re, os", "re.I", "# We are re-using it.\n\nimport re, os\n\n\n"),
        (
            "import os\nimport sys\n\nimport yaml\n",
            "import re",
            "re.I",
            "import os\nimport re\nimport sys\n\nimport yaml\n",
        ),
        ("import yaml\n", "import re", "re.I", "import re\n\nimport yaml\n"),
        ("import re\n", "import re\nimport json", "re.I", "import re\n"),
        ("import xml.dom\n", "import xml.sax", "xml.sax.parse", "import xml.dom\nimport xml.sax\n"),
        ("from m import a, z  # so\n", "from m import a, k, unused", "a + k", "from m import a, k, z  # so\n"),
        (
            "from m import (\n    a,  # so\n)\n",
            "from m import k as c",
            "c",
            "from m import (\n    a,  # so\n    k as c,\n)\n",
        ),
        ("import os\n", "from m import (\n    a,\n)", "a", "import os\n\nfrom m import (\n    a,\n)\n"),
        ("import os\n", "from __future__ import annotations", "s", "from __future__ import annotations\n\nimport os\n"),
        ("import os\n", "from a import f, g", "g", "import os\n"),
        (
            "try:\n    import re\nexcept E:\n    pass\n",
            "import re",
            "re.I",
            "try:\n    import re\nexcept E:\n    pass\n",
        ),
    ],
)
def test_an_import_is_merged_into_the_files_own(header, given, used, right):
    new = F.replace("return s", f"return {used}")
    assert spliced("a.py", header + F, "f", fenced(f"{given}\n\n{new}")) == right + new


@pytest.mark.parametrize(
    ("header", "given", "right"),
    [
        ("import { a } from './m.js';\n", "import { a, g } from './m.js';", "import { a, g } from './m.js';\n"),
        ("const { z } = require('node:m');\n", "const { g } = require('m');", "const { g, z } = require('node:m');\n"),
        ("'use strict';\n\n", "const g = require('m');", "'use strict';\n\nconst g = require('m');\n\n"),
        ("/** Doc. */\n", "import * as g from 'm';", "import * as g from 'm';\n\n/** Doc. */\n"),
    ],
)
def test_a_javascript_import_is_merged_too(header, given, right):
    new = JS.replace("return s", "return g(s)")
    assert spliced("a.js", header + JS, "f", fenced(f"{given}\n{new}", "js")) == right + new


PARTS = [
    "import re\n",
    'SPACE = re.compile(" +")\n',
    "class Empty(Exception):\n    def why(self):\n        return 1\n",
    "# One space.\ndef _tidy(s):\n    if not s:\n        raise Empty\n    return SPACE.sub(' ', s)\n",
    "def f(s):\n    return _tidy(s)\n",
]


@pytest.mark.parametrize(
    "reply",
    [
        fenced("\n".join(PARTS)),
        "Then".join(map(fenced, PARTS)),
        fenced(F) + fenced(PARTS[-1]) + fenced("".join(PARTS[:-1])) + fenced("s = 'a'\nresult = f(s)\nprint(result)"),
    ],
)
def test_a_helper_brings_all_that_it_needs_from_any_block(reply):
    assert spliced("a.py", F, "f", reply) == "\n\n".join(PARTS)


@pytest.mark.parametrize("frame", ["class Cart:\n{}", "{}"])
def test_a_new_method_goes_into_the_class(frame):
    code = "    def _sum(self):\n        return 1\n\n    def total(self):\n        return self._sum()\n"
    assert spliced("cart.py", CART, "Cart.total", fenced(frame.format(code))) == CART.replace(
        "return 0\n", "return self._sum()\n\n    def _sum(self):\n        return 1\n"
    )


def test_a_lone_javascript_method_may_come_with_an_import_and_a_helper():
    old = "class A {\n\tf() {\n\t\treturn 0;\n\t}\n}\n"
    reply = "const m = require('m');\n\nf() {\n  return this.g();\n}\ng() {\n  return m.x;\n}"
    assert spliced("a.js", old, "A.f", fenced(reply, "js")) == (
        "const m = require('m');\n\nclass A {\n\tf() {\n\t\treturn this.g();\n\t}\n\n\tg() {\n\t\treturn m.x;\n\t}\n}\n"
    )


def test_a_second_function_is_taken_at_once_only_if_the_model_was_shown_it():
    old = f"LIMIT = 1\n\n\n{F}\n\ndef g():\n    return 1\n"
    both, one = old.replace("return s", "return -s").replace("1", "2"), old.replace("return s", "return -s")
    assert readings("a.py", old, "f", fenced(both), shown=old) == [both, one]
    assert readings("a.py", old, "f", fenced(both)) == [one, both]


@pytest.mark.parametrize(
    "stub", ["def g(): ...", "def g():\n    # as before\n    pass", 'def g():\n    """As before."""']
)
@pytest.mark.parametrize("name", ["f", None])
def test_a_stub_never_replaces_a_function(stub, name):
    old = f"{F}\n\ndef g():\n    return 1\n"
    found = readings("a.py", old, name, fenced(f"def f(s):\n    return -s\n\n\n{stub}"), shown=old)
    assert found == [old.replace("return s", "return -s")]


def test_a_method_of_another_class_does_not_take_the_place():
    old = "class A:\n    def f(self):\n        return 1\n\n\nclass B:\n    def f(self):\n        return 2\n"
    assert readings("a.py", old, "A.f", fenced("class B:\n    def f(self):\n        return 3")) == [
        old.replace("2", "3")
    ]


def test_a_new_function_comes_with_its_helper_and_its_import():
    reply = "import re\ndef _g(s):\n    return re.I\ndef h(s):\n    return _g(s)\nprint(h(1))"
    assert spliced("a.py", F, "h", fenced(reply)) == (
        f"import re\n\n\n{F}\n\ndef _g(s):\n    return re.I\n\n\ndef h(s):\n    return _g(s)\n"
    )


def test_a_long_lone_method_is_not_mistaken_for_the_functions_inside_it():
    method = "f(x) {\n" + "  g(x);\n" * 70 + "  function inner() {}\n  return 0;\n}\n"
    old = f"class A {{\n{method}}}\n"
    assert spliced("a.js", old, "A.f", fenced(method.replace("0", "1"), "js")) == old.replace("0", "1")


def test_a_diff_is_read_though_none_was_asked_for():
    reply = "```diff\n--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,3 @@\n def f():\n-    a = 0\n+    a = -1\n     b = 2\n```"
    old = "def f():\n    a = 0\n    b = 2\n    g(a)\n    return b\n"
    assert readings("a.py", old, "f", reply)[0] == old.replace("a = 0", "a = -1")


def test_the_margin_of_a_block_in_a_list_is_no_part_of_its_strings():
    right = 'def f():\n    return """\n```\n a\n```\n"""\n'
    reply = "1. Use this:\n" + "".join(f"   {line}" for line in lines_of(f"```python\n{right}```\n")) + "2. Done."
    assert readings("a.py", "def f():\n    return 0\n", "f", reply)[0] == right


@pytest.mark.parametrize("path", ["a.py", "a.js"])
def test_quotes_inside_a_string_are_a_change_and_those_round_it_are_not(path):
    old, same, new = (
        words_in(SourceFile(path, text).tree) for text in ("""f('a', "'")""", """f("a", "'")""", """f('a', '"')""")
    )
    assert old == same != new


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
