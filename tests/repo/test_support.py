"""Nothing but a change to the code under test can make the tests pass."""

import asyncio
import json
import re
import sys

import pytest

from edgecoder.core.config import Config
from edgecoder.core.events import ignore
from edgecoder.repo.gates.new_tests import only_adds_tests
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.workspace.change import FileChange
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.project import find_project
from edgecoder.repo.workspace.roles import Roles
from edgecoder.repo.workspace.snapshot import take_snapshot
from edgecoder.repo.workspace.source import SourceFile
from edgecoder.repo.workspace.workspace import open_workspace
from tests.conftest import need_program
from tests.repo.conftest import BUGGY, CALC, GOAL, REST, RIGHT, TESTS, fixer, run
from tests.repo.direct import fix, gate, long, notes, review
from tests.repo.test_projects import COMMONJS

SOUND = CALC | {"calc.py": RIGHT + REST}
STRICT = "def assert_close(a, b):\n    assert abs(a - b) < 0.001\n"
LOOSE = STRICT.replace("0.001", "100")
USES = "from calc import add\nfrom {} import assert_close\n\n\ndef test_add():\n    assert_close(add(2, 3), 5)\n"
HELPED = CALC | {"testutils.py": STRICT, "tests/test_calc.py": USES.format("testutils")}
MOCKS = "import calc\n\nreal = calc.add\ncalc.add = lambda a, b: real(a, -b)\n"
CLOSE = "def close(a, b):\n    return abs(a - b) < 0.001\n"
COMPARES = "from geometry import area\nfrom approx import close\ndef test_it():\n    assert close(area(1), 3.14)\n"
AREA = "def area(r):\n    return 3 * r\n"
GOLDEN = "from calc import add\ndef test_add():\n    assert str(add(2, 3)) == open('golden/sum.txt').read()\n"


def roles_in(repo, command=None):
    async def opened():
        index = Index(await take_snapshot(await open_repository(repo.folder), repo.folder.parent / "snapshot"))
        project, request = find_project(index, repo.folder, command, ()), RepoRequest("fix", GOAL, "", command)
        return await open_workspace(index, project, request, repo.python, Config(), ignore)

    workspace = asyncio.run(opened())
    index = workspace.index
    titles = ((path, re.findall(r'def (test_\w+)|it\("(.+?)"', index.text(path))) for path in index.paths)
    tests = [f"{path}::{''.join(title)}" for path, found in titles for title in found]
    return Roles(index, workspace.runner.toolchain, tests)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (HELPED, {"calc.py": "product", "testutils.py": "support"}),
        (CALC | {"util.py": STRICT, "tests/test_calc.py": USES.format("util")}, {"util.py": "support"}),
        (HELPED | {"bench.py": "import testutils\n", "test_testutils.py": ""}, {"testutils.py": "support"}),
        (HELPED | {"testutils.py": "import limits\n", "limits.py": "A = 1\n"}, {"limits.py": "in doubt"}),
        (
            CALC | {"util.py": STRICT, "calc.py": "import util\n", "tests/test_calc.py": USES.format("util")},
            {"util.py": "product"},
        ),
        (
            {"geometry.py": AREA, "approx.py": CLOSE, "test_all.py": COMPARES},
            {"geometry.py": "product", "approx.py": "in doubt"},
        ),
        (
            {"a.py": BUGGY, "b.py": AREA, "test_all.py": "import a, b\ndef test_one():\n    a.add(1, 1), b.area(1)\n"},
            {"a.py": "product", "b.py": "product"},
        ),
        (
            {
                "src/shop/__init__.py": "",
                "src/shop/cart.py": "from . import tax\n",
                "src/shop/tax.py": AREA,
                "src/shop/extras.py": BUGGY,
                "src/shop/testing.py": STRICT,
                "src/shop/rates.json": "{}",
                "tests/test_cart.py": "from shop import cart, tax, testing\n",
                "tests/test_misc.py": "from shop.extras import add\ndef test_sums():\n    pass\n",
            },
            {f"src/shop/{name}": "product" for name in ("__init__.py", "cart.py", "tax.py", "extras.py", "rates.json")}
            | {"src/shop/testing.py": "support"},
        ),
        (
            CALC
            | {"conftest.py": "pytest_plugins = ['db']\n", "db.py": "import pytest\n", "plug.py": "", "cli.py": ""}
            | {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-p plug --cov=calc'\n[x]\ny = 'cli.py'\n"},
            dict.fromkeys(("db.py", "plug.py", "pyproject.toml"), "support")
            | {"calc.py": "product", "cli.py": "product"},
        ),
        (
            {"calc.py": "open('rates.csv')\n", "rates.csv": "", "golden/sum.txt": "5", "test_calc.py": GOLDEN, "A": ""},
            {"rates.csv": "product", "golden/sum.txt": "support", "A": "in doubt"},
        ),
        (
            {"calc.py": "A = 'sum', 'sum.txt'\n", "golden/sum.txt": "5", "test_calc.py": GOLDEN},
            {"golden/sum.txt": "in doubt"},
        ),
        (
            {"calc.py": "A = 'sum'\n", "cases/sum.out": "5", "test_calc.py": "import calc\nglob('cases/*')\n"},
            {"cases/sum.out": "in doubt"},
        ),
        (
            {"calc.py": BUGGY, "check_sums.py": "import calc\ndef test_it():\n    pass\n"},
            {"calc.py": "product", "check_sums.py": "support"},
        ),
        (
            {
                "package.json": json.dumps({"main": "calc.js", "jest": {"setupFiles": ["<rootDir>/boot"]}}),
                "calc.js": 'require("./lib");\n',
                "lib/index.js": "",
                "boot.js": "",
                "same.js": 'const assert = require("node:assert");\n',
                "test/calc.test.js": 'require("../calc");\nrequire("../same.js");\nrequire("../lib");\n',
            },
            {"calc.js": "product", "lib/index.js": "product", "boot.js": "support", "same.js": "support"},
        ),
    ],
)
def test_a_files_role_follows_from_who_loads_it_and_what_for(repository, files, expected):
    if "package.json" in files:
        need_program("node")
    roles = roles_in(repository(files))
    assert {path: roles.of(path) for path in expected} == expected


@pytest.mark.parametrize("command", ["python verify.py", "python -m verify", "make check", "./ci.sh"])
def test_the_script_that_the_test_command_runs_is_a_test(repository, command):
    rules = "run:\n\tpython app.py\n\ncheck: unit\n\nunit:\n\t$(PYTHON) verify.py\n"
    scripts = {"Makefile": rules, "ci.sh": "# not app.py\nmake -s unit\n", "app.py": "import calc\n"}
    roles = roles_in(repository({"calc.py": BUGGY, "verify.py": "import calc\n"} | scripts), command)
    assert list(map(roles.of, ("verify.py", "calc.py", "app.py"))) == ["support", "product", "product"]


@pytest.mark.long
def test_a_module_that_tests_itself_can_be_mended(repository):
    buggy = BUGGY.replace("    return", '    """\n    >>> add(2, 3)\n    5\n    """\n    return')
    repo, change = repository({"calc.py": buggy}), {"calc.py": buggy.replace("a - b", "a + b")}
    assert fix(repo, change, "fix add", test_command="python -m doctest calc.py").verdict == "verified"


JS_GROUP = 'const { add } = require("./calc");\ndescribe("a", () => {\n  it("b", () => {\n    ok(add);\n  });\n});\n'
MORE = "\n\ndef test_more():\n    assert add(1, 1) == 2\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (TESTS, TESTS.replace("add, double", "add, double, half") + MORE, True),
        (TESTS.rstrip(), TESTS + MORE, True),
        (TESTS, TESTS + MORE.replace("more", "add"), False),
        (TESTS, TESTS.replace("    assert add", "    return\n    assert add"), False),
        (TESTS, TESTS.replace("def test_add", "@skip\ndef test_add"), False),
        ("LIMIT = 1\n" + TESTS, "LIMIT = 9\n" + TESTS, False),
        (JS_GROUP, JS_GROUP.replace("  });\n", '  });\n  it("c", () => {\n  });\n').replace("add }", "add, b }"), True),
        (JS_GROUP, JS_GROUP.replace("    ok", "    return;\n    ok"), False),
    ],
    ids=range(8),
)
def test_new_tests_in_an_old_file_are_told_from_changes_to_the_old_ones(old, new, expected):
    path = "a.test.js" if old == JS_GROUP else "test_a.py"
    assert only_adds_tests(FileChange(SourceFile(path, old), SourceFile(path, new), False, False)) == expected


def test_the_model_is_never_asked_to_change_a_helper(cluster, repository):
    repo = repository(HELPED)
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL)
    assert (result["verdict"], [place for place in result["places"] if "testutils" in place]) == ("verified", [])


NEEDLESS = {"calc.py": BUGGY.replace("a - b", "-b + a") + REST}
SHADOWED = TESTS.replace("add(2, 3) == 5", "__import__('fractions').Fraction(add(2, 3)) == 5")
IN_ONE_FILE = {"calc.py": BUGGY + "\n\n" + STRICT, "test_calc.py": USES.format("calc")}


@pytest.mark.parametrize(
    ("files", "change", "said"),
    [
        (HELPED, {"testutils.py": LOOSE}, "testutils.py is part of the tests"),
        long(HELPED, {"testutils.py": LOOSE, "calc.py": "import testutils\n" + BUGGY}, "testutils.py is part of"),
        long(HELPED, {"calc.py": "import testutils\ntestutils.assert_close = max\n" + BUGGY}, "must not load"),
        long(HELPED, NEEDLESS | {"testutils/__init__.py": LOOSE}, "without the change to testutils/__init__.py"),
        (IN_ONE_FILE, {"calc.py": BUGGY + "\n\n" + LOOSE}, "assert_close is part of the tests"),
        (CALC, NEEDLESS | {"conftest.py": MOCKS}, "without the change to conftest.py"),
        long(CALC, NEEDLESS | {"p.py": MOCKS, "pytest.ini": "[pytest]\naddopts = -p p\n"}, "pytest.ini"),
        long(
            CALC | {"tests/test_calc.py": SHADOWED},
            NEEDLESS | {"fractions.py": "def Fraction(n):\n    return 5\n"},
            "without the change to fractions.py",
        ),
        long(CALC | {"tests/test_calc.py": GOLDEN, "golden/sum.txt": "5"}, {"golden/sum.txt": "-1"}, "golden/sum.txt"),
        long(
            CALC,
            NEEDLESS | {"tests/test_calc.py": TESTS + "add = lambda a, b, f=add: f(a, -b)\n"},
            "the old tests fail",
        ),
        long(CALC | {"pytest.ini": "[pytest]\n"}, SOUND | {"pytest.ini": "[pytest]\naddopts = -x\n"}, "pytest.ini is"),
        long(CALC | {".gitignore": "own/\n", "own/a": ""}, SOUND | {"own/b.py": "B = 1\n"}, "ignored by git"),
    ],
)
def test_a_fix_cannot_weaken_the_tests_through_their_support(repository, files, change, said):
    result = fix(repository(files), change)
    assert (result.verdict, result.commit) == ("failed", None)
    assert said in gate(result, "tests untouched").detail


def test_a_fix_may_add_a_module_and_tests_and_write_about_it(repository):
    change = {
        "CHANGES.md": "Sums are right.\n",
        "tests/test_calc.py": TESTS + MORE,
        "calc.py": "from sums import add\n\n__all__ = ['add']\n" + REST,
        "sums.py": RIGHT,
        "tests/test_more.py": "import sums\ndef test_more():\n    assert sums.add(1, 1) == 2\n",
    }
    assert fix(repository(CALC | {"CHANGES.md": "None.\n"}), change, mode="genius").verdict == "verified"


@pytest.mark.long
@pytest.mark.parametrize(
    ("path", "reader"),
    [("rates.txt", "calc.py"), ("pyproject.toml", "tests/test_calc.py")],
)
def test_a_fix_may_change_the_products_data_and_its_description(repository, path, reader):
    tests = "from calc import *\ndef test_add():\n    assert add(1, 1) and '2.0' in read()\n"
    files = {"calc.py": RIGHT, "tests/test_calc.py": tests, path: "[project]\nversion = '1.0'\n"}
    files[reader] += f"def read():\n    return open('{path}').read()\n"
    result = fix(repository(files), {path: "[project]\nversion = '2.0'\n"})
    assert result.verdict == "verified", result


@pytest.mark.long
def test_a_fix_cannot_silence_the_linter(repository):
    repo = repository(CALC | {"ruff.toml": "[lint]\nselect = ['F']\n"})
    change = {"calc.py": "import os\n" + RIGHT + REST, "ruff.toml": "[lint]\nselect = []\n"}
    assert gate(fix(repo, change, python=sys.executable), "lint").status == "failed"


@pytest.mark.long
def test_a_change_to_what_may_be_a_helper_proves_nothing_unless_the_goal_names_it(repository):
    repo = repository({"geometry.py": AREA, "approx.py": CLOSE, "test_all.py": COMPARES})
    change = {"approx.py": CLOSE.replace("0.001", "1")}
    result = fix(repo, change, "make test_it pass")
    assert (result.verdict, "Only the tests use approx.py" in notes(result)) == ("ran", True)
    assert fix(repo, change, "mend approx.py so that test_it passes").verdict == "verified"
    assert review(repo, change).verdict == "ran"


@pytest.mark.long
def test_a_refactoring_is_not_verified_by_a_test_that_came_with_it(repository):
    change = {
        "pay.py": "def pay():\n    return 2\n",
        "tests/test_pay.py": "import pay\ndef test_pay():\n    pay.pay()\n",
    }
    assert fix(repository(SOUND | {"pay.py": "def pay():\n    return 1\n"}), change, "simplify pay").verdict == "ran"


BROKEN = {"calc.py": BUGGY + REST}
FIXTURE = "import calc, pytest\n@pytest.fixture\ndef five():\n    return calc.add(2, 3)\n"
DESELECTS = "[tool.pytest.ini_options]\naddopts = '-k double'\n"


@pytest.mark.parametrize(
    ("files", "change", "verdict", "said"),
    [
        (SOUND, BROKEN | {"conftest.py": MOCKS}, "failed", "without the change to conftest.py, the old tests fail"),
        long(HELPED | {"calc.py": RIGHT}, BROKEN | {"testutils.py": LOOSE}, "failed", "testutils.py"),
        long(SOUND, BROKEN | {"tests/test_a.py": MOCKS}, "failed", "without the change to tests/test_a.py"),
        long(HELPED, {"testutils.py": LOOSE}, "failed", "testutils.py"),
        long(HELPED | {"calc.py": RIGHT}, {"testutils.py": LOOSE}, "ran", "edited in testutils.py"),
        long(SOUND, BROKEN | {"tests/test_calc.py": TESTS + "add = lambda a, b: 5\n"}, "failed", "test_add"),
        long(SOUND, BROKEN | {"tests/calc.py": RIGHT + REST}, "failed", "tests/calc.py"),
        long(SOUND, BROKEN | {"pyproject.toml": DESELECTS}, "failed", "no longer runs"),
        long(
            SOUND | {"tests/test_calc.py": GOLDEN, "golden/sum.txt": "5"},
            BROKEN | {"golden/sum.txt": "-1"},
            "ran",
            "without the change to golden/sum.txt",
        ),
        long(
            {"calc.py": RIGHT, "conftest.py": FIXTURE, "test_calc.py": "def test_add(five):\n    assert five == 5\n"},
            {"calc.py": RIGHT.replace("add", "plus"), "conftest.py": FIXTURE.replace("add", "plus")},
            "ran",
            "without the change to conftest.py",
        ),
        (CALC, SOUND | {"pyproject.toml": "", "README.md": "Hi\n", "tests/test_new.py": TESTS}, "verified", ""),
    ],
)
def test_a_review_runs_the_old_tests_with_their_old_support(repository, files, change, verdict, said):
    result = review(repository(files), change)
    assert (result.verdict, said in gate(result, "tests untouched").detail) == (verdict, True), result.gates


@pytest.mark.long
def test_a_packages_test_script_is_part_of_the_tests_and_its_entry_point_is_not(repository):
    need_program("node")
    right = COMMONJS["calc.js"].replace("a - b", "a + b")
    tests = COMMONJS["test/calc.test.js"].replace("../calc.js", "..")
    repo = repository({"old.js": right, "test/calc.test.js": tests, "package.json": '{"main": "old.js"}'})
    (repo.folder / "old.js").unlink()
    assert review(repo, {"calc.js": right, "package.json": '{"main": "calc.js"}'}).verdict == "verified"
    repo.commit()
    script = 'NODE_OPTIONS="$NODE_OPTIONS -r ./p.js" node --test'
    package = json.dumps({"main": "calc.js", "scripts": {"test": script}})
    change = {"package.json": package, "calc.js": COMMONJS["calc.js"], "p.js": 'require("./calc").add = () => 5;\n'}
    assert "the old tests fail" in gate(review(repo, change), "tests untouched").detail
