"""Odd calls give the model an error, and private values stay out of what it is told. The model is scripted."""

import json
from dataclasses import asdict

import pytest

from edgecoder.core.chat import Message, ToolCall
from edgecoder.core.task import Budget
from edgecoder.repo.strategies.agent.conversation import Conversation
from edgecoder.repo.strategies.agent.schemas import LEFT_OUT, headline, storable
from edgecoder.repo.workspace.outcomes import TestOutcome as Outcome
from tests.repo.agent_rig import MEND, ToolModel, edit, reading, shell, write
from tests.repo.conftest import CALC, GOAL, REST


@pytest.mark.long
async def test_odd_calls_get_an_answer_and_the_job_goes_on(repository):
    files = {"big.txt": "a" * 900_000, "huge": "a" * 1_000_001, "notes": "x\n", "app/[id]/page.txt": "found\n"}
    gone = edit("calc.py", REST.lstrip("\n"), "# Doubling has gone.\n")
    expected = [
        (("\ud800", {"\ud800": "\ud800"}), "There is no tool called ?."),
        (("search", {"pattern": "x", "path": "*\ud800z"}), "No file matches"),
        (("read_file", {"path": json.loads("[" * 400 + "]" * 400)}), "`path`: input should be a valid string"),
        (("read_file", {"path": "calc.py", "start": float("nan")}), "`start`: input should be"),
        (("read_file", {"path": "calc.py", "start": 10**30}), "The file has 6 lines."),
        (("find_files", {"pattern": "*a" * 100_000}), "too long"),
        (("search", {"pattern": "found", "path": "app/[id]"}), "app/[id]/page.txt:1:found"),
        (shell("echo " + "語" * 90_000), "at most 100 KB"),
        (edit("big.txt", "a" * 100_000, "b"), "more than once"),
        (write("huge/x.txt", "x"), "lies under a file"),
        (write("wide.txt", "語" * 400_000), "at most 1 MB"),
        (write("odd.py", "# coding: none-such\n"), "an encoding that exists"),
        (write("calc.py", LEFT_OUT), "Write the text out in full"),
        (shell("rm huge notes; mkdir huge notes; echo x | tee huge/a > notes/a"), "[It changed notes, notes/a]"),
        (shell("printf '\\0' >> calc.py; cat notes/a"), "x\n[Exit status 0]"),
        (gone, "make the same call again"),
        (gone, "Edited calc.py"),
        (edit("calc.py", "# Doubling has gone.\n", REST.lstrip("\n")), "Edited calc.py"),
        (MEND, "a + b"),
    ]
    model = ToolModel([call for call, _ in expected], [("find_files", {"pattern": f"{at}"}) for at in range(31)])
    result = await model.fix(repository(CALC | files), GOAL)
    for (call, wanted), got in zip(expected, model.results, strict=False):
        assert wanted in got, call[0]
    assert "were not run" in model.results[-1] and result.commit
    steps = [asdict(event) for event in model.events if event.kind in ("stepped", "notice")]
    assert json.dumps(steps, ensure_ascii=False, allow_nan=False).encode()


@pytest.mark.long
async def test_a_new_file_goes_in_the_project_however_its_path_is_given(repository):
    files = {f"packages/calc/{path}": text for path, text in (CALC | {"pyproject.toml": ""}).items()}
    model = ToolModel([write("README.md", "# Calc\n"), write("packages/calc/NEWS.md", "None.\n")])
    repo = repository(files | {"README.md": "# All\n"})
    result = await model.fix(repo, GOAL, Budget(steps=1), folder="packages/calc")
    written = [line for line in result.diff.split("\n") if line.startswith("+++")]
    assert written == ["+++ b/packages/calc/NEWS.md", "+++ b/packages/calc/README.md"]


@pytest.mark.long
async def test_a_failure_does_not_quote_a_file_that_is_kept_out_of_git(repository):
    test = "import local\n\n\ndef test_host():\n    assert local.HOST == 'other'\n"
    repo = repository({"local.py": "HOST = None\n", "calc.py": REST, "tests/test_host.py": test})
    repo.git("update-index", "--skip-worktree", "local.py")
    repo.write({"local.py": "HOST = 'inner-vault'\n"})
    await (model := ToolModel(goal=reading("fix", failing=[1]))).fix(repo, "the host is wrong", Budget(steps=2))
    told = model.requests[0].messages[1].content
    assert "[ignored file]" in told and "inner-vault" not in told


def test_a_short_description_holds_no_part_of_a_value():
    assert "sk-" not in Outcome("test_key", "failed", "word " * 37 + "sk-" + "x" * 40).brief
    assert headline(ToolCall("run", {"command": "cat <<END\nfirst\nsecond\nEND"})) == "run cat <<END ..."
    assert headline(ToolCall("write_file", {"path": "a", "file_text": "key"})) == "write_file a"


def test_each_call_has_an_id_of_its_own():
    taken = set()
    ids = [storable(ToolCall("run", {}, given), taken).id for given in ("call_0", "call_0", "")]
    assert ids[0] == "call_0" and len(set(ids) - {""}) == 3


def test_one_large_turn_does_not_cost_the_goal():
    conversation = Conversation("", task := "A line of the goal.\n" * 1000, 32768)
    calls = tuple(ToolCall("read_file", {"path": str(at)}) for at in range(30))
    conversation.add(Message("assistant", "", calls=calls), ["A line of a file.\n" * 1000] * 30)
    messages = conversation.request().messages
    assert messages[1].content == task and all(0 < len(each.content) < 3000 for each in messages[3:])
