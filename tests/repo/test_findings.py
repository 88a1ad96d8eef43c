import json

import pytest

from edgecoder.cli.repo_result import finding_text
from edgecoder.core import codec
from edgecoder.core.chat import Delta, Done, ToolCall
from edgecoder.core.config import Config
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.roles import emitter_of
from edgecoder.core.task import Budget, Options, Source
from edgecoder.models.offer import Offer
from edgecoder.models.pool import Placement
from edgecoder.repo.job import RepoOrder
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.review.replies import claims_in
from edgecoder.repo.service import RepoService
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.snapshot import take_snapshot
from tests.conftest import need_program
from tests.repo.agent_rig import ToolModel, gate, shell, write
from tests.repo.conftest import CALC, REST, RIGHT

SOUND = CALC | {"calc.py": RIGHT + REST}
SLIP = {"calc.py": RIGHT.replace("a + b", "abs(a) + b") + REST}
NONE = '{"findings": []}'


def found(*places, severity="high"):
    listed = [{"path": path, "line": line, "severity": severity, "text": "It is wrong."} for path, line in places]
    return "The set {a} is fine.\n" + json.dumps({"findings": listed})


def a_test(check, name="add"):
    return f"```python\nfrom calc import {name}\n\n\ndef test_it():\n    {check}\n```"


class ReviewingModel(ToolModel):
    def __init__(self, *replies, name="coder-30b", context=32768, refuses_tools=False):
        super().__init__(*replies)
        self.offer = Offer(name, "coordinator", context, abilities=("chat", "tools"))
        self.refuses_tools = refuses_tools

    async def stream(self, needs, request):
        if request.tools and self.refuses_tools:
            raise EdgeCoderError("Tools are turned off.")
        yield Placement(Source("box", self.offer.name, "coordinator"), "box/coder", True, "scripted")
        self.requests.append(request)
        reply = self.replies.pop(0) if self.replies else NONE
        if isinstance(reply, Exception):
            raise reply
        for piece in [Delta(reply)] if isinstance(reply, str) else [ToolCall(*call) for call in reply]:
            yield piece
        yield Done(100, 10)

    async def review(self, repo, files, goal="", steps=None, revision=""):
        repo.write(files)
        before = repo.state()
        request = RepoRequest("review", revision, str(repo.folder), goal=goal).anchored()
        order = RepoOrder("0" * 32, request, Options(python=repo.python, budget=Budget(steps)))
        result = await RepoService(Config(), self, repo.folder.parent / "work").work(order, emitter_of)
        assert repo.state() == before
        return result

    def heard(self, number):
        return "\n".join(message.content for message in self.requests[number].messages)


async def test_a_capable_model_only_reads_and_its_test_shows_the_bug(repository):
    calls = [("search", {"pattern": "add"}), write("calc.py", ""), shell("rm calc.py")]
    model = ReviewingModel(calls, found(("calc.py", 2)), a_test("assert ad(1)"), a_test("assert add(-1, 1) == 0"))
    result = await model.review(repository(SOUND), SLIP)
    assert [tool.name for tool in model.requests[0].tools] == ["read_file", "search", "find_files"]
    assert "    2 +    return abs(a) + b" in model.heard(0)
    assert "tests/test_calc.py:5:" in model.heard(1) and model.heard(1).count("There is no tool called") == 2
    assert "does not pass on the old code" in model.heard(3)
    (finding,) = result.findings
    assert (finding.path, finding.line, finding.severity, finding.proof) == ("calc.py", 2, "high", "shown")
    assert "        assert add(-1, 1) == 0" in finding_text(codec.dump(finding))
    assert (result.checks.total, gate(result, "review").status) == (2, "warning")


async def test_a_finding_is_dropped_only_by_a_test_that_runs_its_line(repository):
    unrelated = a_test("assert double(1) == 2", "double")
    said = found(("calc.py", 1), ("calc.py", 2), ("calc.py", 99)).replace("wrong", "odd", 1)
    model = ReviewingModel(said, said, unrelated, "I cannot.", a_test("assert add(1, 1) == 2"), name="coder-7b")
    result = await model.review(repository(SOUND), SLIP)
    assert not any(request.tools for request in model.requests)
    assert [(each.line, each.proof) for each in result.findings] == [(1, None)]
    assert [note.rpartition(" ")[2] for note in result.notes] == ["calc.py:2", "calc.py:99"]


@pytest.mark.long
async def test_new_code_has_no_old_version_to_show_a_bug_against(repository):
    model = ReviewingModel(found(("calc.py", 10)), a_test("assert half(1) == 0.5", "half"), refuses_tools=True)
    result = await model.review(repository(SOUND), {"calc.py": RIGHT + REST + "\n\ndef half(n):\n    return n // 2\n"})
    assert [each.proof for each in result.findings] == ["fails"]


@pytest.mark.long
async def test_a_large_change_is_read_code_first_and_the_rest_is_named(repository):
    prose = {f"{name}.txt": f"A line about {name}.\n" * 130 for name in "abc"}
    model = ReviewingModel(NONE, found(("a.txt", 3), severity="low"), context=4096)
    result = await model.review(repository(SOUND), SLIP | prose | {"uv.lock": "x\n"}, steps=2)
    assert "abs(a)" in model.heard(0)
    assert [each.path for each in result.findings] == ["a.txt"]
    assert {"c.txt", "uv.lock"} <= set(result.unread) and not {"calc.py", "a.txt"} & set(result.unread)
    assert any("the budget ran out" in note and "c.txt" in note for note in result.notes)


async def test_a_refactoring_is_compared_with_the_old_code(repository):
    files = {"calc.py": SLIP["calc.py"].replace("n * 2", "n + n")}
    result = await ReviewingModel().review(repository(SOUND), files, goal="Simplify the sums")
    (finding,) = result.findings
    assert (finding.line, finding.proof) == (2, "differs") and finding.test.startswith("assert add(-")
    assert any("agree on generated inputs: double" in note for note in result.notes)


@pytest.mark.long
async def test_a_finding_in_javascript_is_shown_too(repository):
    need_program("node")
    code = "exports.add = (a, b) => {\n  return a + b;\n};\n"
    test = (
        "const { add } = require('../calc.js');\n"
        "require('node:test')('adds', () => require('node:assert').equal(add(1, 1), 2));\n"
    )
    repo = repository({"package.json": "{}", "calc.js": code, "test/calc.test.js": test})
    model = ReviewingModel(found(("calc.js", 2)), f"```js\n{test.replace('add(1, 1)', 'add(3, -1)')}```")
    result = await model.review(repo, {"calc.js": code.replace("+ b", "+ Math.abs(b)")})
    assert [(each.proof, each.test_path) for each in result.findings] == [("shown", "test/finding1_calc.test.js")]


GOOD = '{"path": "calc.py", "line": "L2", "severity": "low", "text": "It is wrong."}'


@pytest.mark.parametrize(
    ("reply", "lines", "is_whole"),
    [
        (f'{{"findings": [{GOOD}, {{"path": "calc.py", "line": 1, "text": ""}}]}}', [2], False),
        (f'{{"findings": [{GOOD}, {{"path": "calc.py", "li', [2], False),
        (f"```json\n[{GOOD}]\n```", [2], True),
        (f"[{GOOD.replace('L2', '1')}, {GOOD}]", [1], True),
        (f"[{GOOD.replace('L2', '1')}, {GOOD.replace('low', 'high')}]", [1, 2], True),
        (f"[{GOOD.replace('calc.py', '')}]", [2], True),
        ("[]", [], True),
        ("```json\n[]\n```", [], True),
        ("Line 2 is wrong. It now returns:\n```\n[]\n```", [], False),
        ("It returns [] for no input.", [], False),
    ],
)
async def test_each_finding_that_can_be_read_is_kept(repository, tmp_path, reply, lines, is_whole):
    repo = repository(SOUND | {"web/calc.py": RIGHT})
    index = Index(await take_snapshot(await open_repository(repo.folder), tmp_path / "copy"))
    claims = claims_in(reply, index, ["web/calc.py"], "")
    assert [(each.path, each.line) for each in claims.findings] == [("web/calc.py", line) for line in lines]
    assert claims.is_whole == is_whole


@pytest.mark.long
@pytest.mark.parametrize("second", [NONE, EdgeCoderError("It broke.")])
async def test_a_second_reply_takes_back_no_finding(repository, second):
    model = ReviewingModel(found(("calc.py", 2), ("calc.py", 99), severity="low"), second, second, name="coder-7b")
    result = await model.review(repository(SOUND), SLIP)
    assert [each.line for each in result.findings] == [2]
    assert "Dropped, since there is no such line: calc.py:99" in result.notes


@pytest.mark.long
@pytest.mark.parametrize(("last", "kept"), [(a_test("assert add(-1, 1) == 2"), 1), ("WITHDRAWN", 0)])
async def test_a_test_that_asserts_the_bug_refutes_nothing(repository, last, kept):
    model = ReviewingModel(found(("calc.py", 2)), a_test("assert add(-1, 1) == 2"), last)
    result = await model.review(repository(SOUND), SLIP)
    assert "passes on the new code, and fails on the old" in model.heard(2)
    assert [each.proof for each in result.findings] == [None] * kept


XFAIL = "assert add(1, 1) == 2\n\n\nimport pytest\n@pytest.mark.xfail\ndef test_real():\n    assert add(-1, 1) == 0"
HALF = {"calc.py": RIGHT + REST + "\n\ndef half(n):\n    return n // 2\n"}


@pytest.mark.long
@pytest.mark.parametrize(
    ("files", "place", "test", "why"),
    [
        (SLIP, ("calc.py", 2), a_test(XFAIL), "expected to fail"),
        ({"calc.py": f"LIMIT = 10\n{RIGHT}{REST}"}, ("calc.py", 1), a_test("assert add(1, 1) == 2"), "never runs"),
        (HALF, ("calc.py", 10), a_test("assert half(number=1) == 0.5", "half"), "does not pass on the old code"),
    ],
    ids=["xfail", "constant", "wrong call"],
)
async def test_a_test_that_misses_the_point_shows_nothing(repository, files, place, test, why):
    model = ReviewingModel(found(place), test, "I cannot.")
    result = await model.review(repository(SOUND), files)
    assert why in model.requests[2].messages[-1].content
    assert [each.proof for each in result.findings] == [None]


@pytest.mark.long
async def test_a_new_parameter_has_no_old_version_either(repository):
    model = ReviewingModel(found(("calc.py", 2)), a_test("assert add(1, 1, c=1) == 3"))
    result = await model.review(repository(SOUND), {"calc.py": RIGHT.replace("(a, b)", "(a, b, c=0)") + REST})
    assert [each.proof for each in result.findings] == ["fails"]


@pytest.mark.long
async def test_a_moved_file_is_read_as_its_edit_and_its_old_name_proves_nothing(repository):
    long = "".join(f"def f{n}(a):\n    return a + {n}\n" for n in range(200))
    repo = repository(SOUND | {"old.py": long, "was.txt": "Some words.\n"})
    (repo.folder / "old.py").unlink()
    (repo.folder / "was.txt").unlink()
    test = "```python\nfrom old import f1\n\n\ndef test_it():\n    assert f1(1) == 2\n```"
    model = ReviewingModel(found(("moved.py", 302)), test, "I cannot.")
    result = await model.review(repo, {"moved.py": long.replace("a + 150", "a - 150"), "is.txt": "Some words.\n"})
    for told in (
        "moved.py (moved from old.py)",
        "-    return a + 150\n  302 +    return a - 150",
        "otherwise the same",
    ):
        assert told in model.heard(0)
    assert "def f1(" not in model.heard(0)
    assert [each.proof for each in result.findings] == [None]


@pytest.mark.long
async def test_what_cannot_be_read_as_text_is_named_and_a_remark_on_a_deletion_is_kept(repository):
    repo = repository(SOUND | {"a.sql": "select 1;\n", "run.sh": "echo\n", ".htaccess": "Deny from all\n"})
    (repo.folder / "a.sql").write_bytes("drop table users;\n".encode("utf-16"))
    (repo.folder / "run.sh").write_bytes(b"echo\r\n")
    (repo.folder / ".htaccess").unlink()
    result = await ReviewingModel(found((".htaccess", 1))).review(repo, {})
    assert (sorted(result.unread), result.findings, gate(result, "review").status) == (
        ["a.sql", "run.sh"],
        [],
        "warning",
    )
    assert "On deleting .htaccess (high): It is wrong." in result.notes


@pytest.mark.long
async def test_a_commit_that_changes_only_a_mode_passes(repository):
    repo = repository(SOUND)
    (repo.folder / "calc.py").chmod(0o755)
    repo.git("commit", "-qam", "Make it a program")
    result = await ReviewingModel().review(repo, {}, revision="HEAD~1..HEAD")
    assert (result.verdict in ("verified", "ran"), result.unread) == (True, ["calc.py"])


@pytest.mark.long
async def test_a_comparison_follows_constants_and_blames_nothing_on_running_a_function_alone(repository):
    old = "CAP = 100\ndef fee(n):\n    return min(n, CAP)\ndef tax(n):\n    return n * 2\n"
    old += "def name(n):\n    return {1: 'a'}.get(n)\n"
    new = old.replace("100", "10").replace("return n * 2", "from calc import double\n    return double(n)")
    new = new.replace("def name", "NAMES = {}\nNAMES[1] = 'a'\ndef name").replace("{1: 'a'}", "NAMES")
    test = "from fees import *\ndef test_all():\n    assert (fee(9), tax(2), name(1)) == (9, 4, 'a')\n"
    repo = repository(SOUND | {"fees.py": old, "tests/test_fees.py": test})
    result = await ReviewingModel().review(repo, {"fees.py": new}, goal="Refactor the fees")
    assert [("fee(" in each.text, each.proof) for each in result.findings] == [(True, "differs")]
    assert "These could not be compared on generated inputs: tax." in result.notes


@pytest.mark.long
async def test_a_request_without_tools_carries_the_files_by_which_a_secret_is_known(repository):
    settings, model = 'DB_PASSWORD = "correcthorse"\n', ReviewingModel(name="coder-7b")
    await model.review(repository(SOUND | {"settings.py": settings}), {"db.py": 'open_db("app", "correcthorse")\n'})
    assert settings in model.requests[0].context


@pytest.mark.long
@pytest.mark.parametrize(("tier", "findings", "requests"), [("edge", 3, 2), ("coordinator", 12, 3)])
async def test_only_a_small_model_is_held_to_few_findings_and_one_try(repository, tier, findings, requests):
    model = ReviewingModel(found(("calc.py", 2)), a_test("assert ad(1)"), a_test("assert ad(2)"))
    model.offer = Offer("coder-3b", tier, 32768)
    await model.review(repository(SOUND), SLIP)
    assert (model.requests[0].schema["properties"]["findings"]["maxItems"], len(model.requests)) == (findings, requests)


@pytest.mark.long
async def test_a_finding_that_is_moved_beside_a_slighter_one_is_kept_and_one_never_moved_is_named(repository):
    first = found(("calc.py", 2), ("calc.py", 98), ("calc.py", 99)).replace("high", "low", 1)
    model = ReviewingModel(first, found(("calc.py", 2)), "I cannot.", name="coder-7b")
    result = await model.review(repository(SOUND), SLIP)
    assert [each.severity for each in result.findings] == ["high", "low"]
    assert any("there is no such line" in note and "calc.py:99" in note for note in result.notes)


@pytest.mark.long
async def test_a_new_parameter_does_not_let_a_test_that_asserts_the_bug_refute_it(repository):
    model = ReviewingModel(found(("calc.py", 2)), a_test("assert add(-1, 1) == 2"), "I cannot.")
    result = await model.review(
        repository(SOUND), {"calc.py": "def add(a, b, c=0):\n    return abs(a) + b + c\n" + REST}
    )
    assert [each.line for each in result.findings] == [2]


IMPORTS_LATE = "def add(a, b):\n    import math\n    return math.floor(a + b)\n" + REST
READS_A_TABLE = (
    f"from api import f0\nRATES = {{1: 1}}\ndef add(a, b):\n    return (a + b) * RATES[1]\n{REST}f0(RATES[1])\n"
)
MANY_USERS = "BASE = 1\n" + "".join(f"def f{n}(x):\n    return BASE + x\n" for n in range(20))


@pytest.mark.long
@pytest.mark.parametrize(
    ("old", "new", "others"),
    [
        (IMPORTS_LATE, IMPORTS_LATE.replace("(a + b)", "(a + b) * a // a"), {}),
        (READS_A_TABLE, READS_A_TABLE.replace("(a + b)", "(abs(a) + b)"), {}),
        (SOUND["calc.py"], SLIP["calc.py"], {"api.py": MANY_USERS.replace("= 1", "= 0 + 1")}),
    ],
    ids=["an import inside", "a constant that is only read", "many users of a constant"],
)
async def test_a_slip_in_a_refactoring_is_found_whatever_is_round_it(repository, old, new, others):
    repo = repository(SOUND | {"calc.py": old, "api.py": MANY_USERS})
    result = await ReviewingModel().review(repo, {"calc.py": new} | others, goal="Simplify add")
    assert [(each.path, each.proof) for each in result.findings] == [("calc.py", "differs")]


@pytest.mark.long
async def test_a_model_whose_findings_were_all_dropped_is_not_said_to_have_found_no_bug(repository):
    said = found(("calc.py", 99))
    result = await ReviewingModel(said, said, name="coder-7b").review(repository(SOUND), SLIP)
    assert (result.findings, gate(result, "review").status) == ([], "warning")


@pytest.mark.long
async def test_findings_keep_their_spaces_and_each_has_a_test_file_of_its_own(repository):
    said, test = found(("calc.py", 1), ("calc.py", 2)), a_test("assert add(-1, 1) == 0")
    model = ReviewingModel(said.replace("wrong", "wrong for\\n 'a  b'", 1), test, test)
    first, second = (await model.review(repository(SOUND), SLIP)).findings
    assert "It is wrong for 'a  b'." in finding_text(codec.dump(first))
    assert (first.proof, second.proof, first.test_path != second.test_path) == ("shown", "shown", True)
