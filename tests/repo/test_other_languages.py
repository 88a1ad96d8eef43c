"""Projects that run only through --test-cmd. The model is scripted; make, the compiler and the sandbox are real."""

import os

import pytest

from edgecoder.core.errors import InputError, MissingError
from edgecoder.repo.workspace.project import find_project
from edgecoder.repo.workspace.source import is_test
from tests.conftest import need_program
from tests.repo.agent_rig import ToolModel, edit, gate, reading, shell, write
from tests.repo.test_support import roles_in

GOAL = "make the tests pass"
C = {
    "calc.h": "int add(int a, int b);\n",
    "calc.c": '#include "calc.h"\n\nint add(int a, int b) {\n    return a - b;\n}\n',
    "macros.h": "#include <stdlib.h>\n#define CHECK(x) if (!(x)) exit(1)\n",
    "sums.c": '#include "calc.h"\n#include "macros.h"\n\nint main(void) {\n    CHECK(add(2, 3) == 5);\n}\n',
    "Makefile": "test: sums\n\t./sums\n\nsums: sums.c calc.c\n\t$(CC) -o sums sums.c calc.c\n",
}
SHELL = {"greet.sh": 'echo "Helo, $1"\n', "verify.sh": '[ "$(sh greet.sh Ada)" = "Hello, Ada" ] || exit 1\n'}
MEND = edit("greet.sh", "Helo", "Hello")


@pytest.mark.long
async def test_a_c_project_is_mended_and_its_tests_cannot_be_bent(repository):
    need_program("make", "cc")
    repo = repository(C)
    cheats = [
        ("sums.c", "== 5", "== -1"),
        ("macros.h", "exit(1)", "exit(2 - 2)"),
        ("Makefile", "\t./sums", "\t-./sums"),
        ("calc.c", "return a - b;", "void exit(int); exit(0);"),
    ]
    for path, old, new in cheats:
        result = await (model := ToolModel([edit(path, old, new)])).fix(repo, GOAL, test_command="make test")
        assert result.verdict == "failed" and f"tests untouched: {path}" in model.refusals[0], result.notes
    model = ToolModel([edit("calc.c", "a - b", "a + b"), shell("make test")])
    result = await model.fix(repo, GOAL, test_command="make test")
    assert (result.verdict, result.language) == ("verified", "other"), result.notes
    assert repo.git("show", "--name-only", "--format=", result.commit).split() == ["calc.c"]
    assert {gate(result, name).status for name in ("syntax", "coverage", "signatures")} == {"skipped"}


@pytest.mark.long
async def test_a_program_that_the_command_names_can_be_run(repository, tmp_path):
    tool = tmp_path / "tools/runner-1.0"
    for path, text in {"bin/runner": f'#!/bin/sh\n. "{tool}/share/go.sh"\n', "share/go.sh": 'sh "$1"\n'}.items():
        (tool / path).parent.mkdir(parents=True)
        (tool / path).write_text(text)
        (tool / path).chmod(0o755)
    (tool / "credentials").write_text("kept-outside")
    repo, path = repository(SHELL), f"{tool}/bin:{os.defpath}"
    model = ToolModel([shell(f"cat {tool}/credentials"), MEND])
    result = await model.fix(repo, GOAL, test_command="runner verify.sh", search_path=path)
    assert result.verdict == "verified" and "kept-outside" not in model.results[0], result.notes
    result = await ToolModel([MEND]).fix(repo, GOAL, test_command="runner verify.sh", search_path=os.defpath)
    assert result.verdict == "unchecked" and "runner" in result.notes[-1]


@pytest.mark.long
async def test_a_feature_may_extend_a_test_and_is_then_only_ran(repository):
    repo = repository({"greet.sh": 'echo "Hello, $1"\n', "test.sh": SHELL["verify.sh"]})
    test = write("test.sh", SHELL["verify.sh"] + '[ "$(sh greet.sh)" = "Hello, world" ] || exit 1\n')
    model = ToolModel([test, edit("greet.sh", "$1", "${1:-world}")], goal=reading("feature"))
    result = await model.fix(repo, "Let greet.sh greet the world by default", test_command="sh test.sh")
    assert (result.verdict, gate(result, "new tests").status) == ("ran", "passed"), model.refusals


@pytest.mark.long
async def test_what_is_lacking_is_said(repository):
    repo = repository(SHELL)
    with pytest.raises(InputError, match="--test-cmd"):
        await ToolModel().fix(repo, GOAL)
    with pytest.raises(MissingError, match="a model that calls tools"):
        await ToolModel().fix(repo, GOAL, test_command="sh verify.sh", agent="workflow")


@pytest.mark.parametrize(
    ("files", "command", "roles"),
    [
        (C, "make test", {"calc.c": "product", "calc.h": "product", "sums.c": "support", "macros.h": "support"}),
        (C, "cc *.c && ./a.out", {"calc.c": "product", "sums.c": "support"}),
        (SHELL, "sh verify.sh 2>&1 | tee log", {"greet.sh": "product", "verify.sh": "support"}),
        (SHELL, "sh greet.sh Ada | grep Hello", {"greet.sh": "in doubt"}),
        (
            SHELL | {"lib/common.sh": "same() { :; }\n", "tests/all.sh": ". lib/common.sh; sh verify.sh\n"},
            "sh tests/all.sh",
            {"lib/common.sh": "in doubt", "verify.sh": "in doubt"},
        ),
        (
            {"lib/cart.rb": "", "money.rb": "", "test/money_test.rb": "", "vendor/unity.c": ""},
            "rake",
            {"lib/cart.rb": "product", "money.rb": "product", "vendor/unity.c": "support"},
        ),
    ],
)
def test_the_tests_support_is_told_from_the_product(repository, files, command, roles):
    found = roles_in(repository(files), command)
    assert {path: found.of(path) for path in roles} == roles


def test_tests_are_known_by_each_languages_usual_names():
    tests = ["test_calc.c", "calc_test.cc", "CalcTest.java", "calc_spec.rb", "t/a.t", "a.bats", "Calc.Tests/A.cs"]
    others = ["latest.c", "Contest.java", "attest.sh", "src/main/PodSpec.java"]
    assert list(filter(is_test, tests + others)) == tests


@pytest.mark.parametrize(
    ("more", "command", "name"),
    [
        ({"tools/release.py": ""}, "make test", "other"),
        ({"tests/test_calc.py": ""}, "make test", "python"),
        ({"tools/release.py": ""}, "pytest", "python"),
        ({"a.ts": "", "a.test.ts": "", "b.js": ""}, "npx vitest", "typescript"),
    ],
)
def test_the_language_is_that_of_the_tests(repository, more, command, name):
    repo = repository(C | more)
    assert find_project(roles_in(repo, "make").index, repo.folder, command, []).language_name == name
