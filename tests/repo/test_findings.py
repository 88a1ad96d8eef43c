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
from edgecoder.repo.service import RepoService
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
        for piece in [Delta(reply)] if isinstance(reply, str) else [ToolCall(*call) for call in reply]:
            yield piece
        yield Done(100, 10)

    async def review(self, repo, files, goal="", steps=None):
        repo.write(files)
        before = repo.state()
        request = RepoRequest("review", "", str(repo.folder), goal=goal).anchored()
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
    said = found(("calc.py", 1), ("calc.py", 2), ("calc.py", 99))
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
