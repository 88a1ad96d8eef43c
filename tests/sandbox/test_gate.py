import pytest

from edgecoder.languages import gate

ORDINARY = {
    "python": [
        "import re, math, os.path, sys\nassert re.compile('a')\nprint(os.path.join('a', 'b'), file=sys.stderr)",
        "from __future__ import annotations\nclass A:\n    def __init__(self): super().__init__(); self.__dict__",
        "open('note', 'w').write(str(getattr(1, 'real').__class__.__name__))",
        "def eval(tree): return tree\neval(1)",
        "import ast, inspect, urllib.parse\nast.literal_eval('1'); inspect.signature(len)",
        "from datetime import date\ndef f(date): date.year = 1",
        "import sys, io\nsys.setrecursionlimit(9999); sys.stdout = io.StringIO()",
        "from collections import namedtuple\nnamedtuple('P', 'x')(1)._asdict()",
    ],
    "javascript": [
        "const { createHash } = require('node:crypto'); module.exports = { createHash };",
        "import fs from 'fs'; export const f = (x) => x instanceof Function || x.constructor.name;",
        "if (require.main === module) process.stdout.write(process.argv[2]);",
        "function process(x) { return x }; [1].map(process); /a/.exec('a');",
        "Array.prototype.last = function () { return this.at(-1) };",
        "if (typeof module !== 'undefined') module.exports = 1;",
    ],
}
REFUSED = {
    "python": [
        "import subprocess",
        "import os as o\no.system('x')",
        "from os import execv",
        "import os.path\nos.path.os.popen('x')",
        "import os\ngetattr(os, 'system')",
        "import random\nrandom._os",
        "import socket",
        "from urllib import request",
        "import ctypes",
        "eval('1')",
        "run = exec",
        "__import__('os')",
        "().__class__.__bases__[0].__subclasses__()",
        "getattr(print, '__globals__')",
        "import sys\nsys._getframe()",
        "import sys\nsys.modules['__main__']",
        "import math\nmath.isclose = lambda *a: True",
        "from unittest.mock import ANY",
    ],
    "javascript": [
        "require('child_process')",
        "import net from 'node:net'",
        "import('fs' + '')",
        "const load = require",
        "eval('1')",
        "new Function('1')",
        "[].constructor.constructor('1')",
        "(() => {}).constructor('1')",
        "process.binding('fs')",
        "globalThis['ev' + 'al']",
        "fetch('/')",
        "console.assert = () => {}",
        "require.main.require('net')",
    ],
}


def cases(table):
    return [(language, code) for language, codes in table.items() for code in codes]


@pytest.mark.parametrize(("language", "code"), cases(ORDINARY))
def test_ordinary_code_passes(language, code):
    assert gate.check(code, language, "standard") is None


@pytest.mark.parametrize(("language", "code"), cases(REFUSED))
def test_a_refusal_names_the_line(language, code):
    objection = gate.check(code, language, "standard")
    assert objection.outcome == "refused"
    assert objection.message.startswith(f"line {code.count(chr(10)) + 1}: ")


@pytest.mark.parametrize(
    ("language", "code"), [("python", "import math"), ("python", "open('a')"), ("javascript", "require('fs')")]
)
def test_strict_also_refuses_imports_and_files(language, code):
    assert gate.check(code, language, "standard") is None
    assert "strict" in gate.check(code, language, "strict").message


def test_an_import_that_does_not_exist_is_named():
    assert gate.check("from slugs.core import make", "python", "standard").missing == "slugs"
    assert gate.check("import slugs", "python", "standard", frozenset({"slugs"})) is None
    assert gate.check("require('lodash')", "javascript", "standard").missing == "lodash"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "def f(:"),
        ("python", "return 1"),
        ("python", "x = " + "(" * 5000),
        ("python", "\0"),
        ("javascript", "f("),
    ],
)
def test_bad_syntax(language, code):
    assert gate.check(code, language, "standard").outcome == "syntax_error"


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_reference_solutions_pass(task_sets, language):
    tasks = task_sets[language]
    refused = [t["task_id"] for t in tasks if gate.check(t["prompt"] + t["canonical_solution"], language, "standard")]
    assert len(tasks) == 164 and len(refused) <= 2, refused
