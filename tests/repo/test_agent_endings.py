"""How the agent's job ends when a budget, a reviewer or a misread goal gets in its way. The model is scripted."""

import asyncio
import json

import pytest

from edgecoder.core.task import Budget
from edgecoder.repo.gates.runner import GateRunner
from tests.repo.agent_rig import DONE, MEND, ToolModel, edit, gate, reading, shell, write
from tests.repo.conftest import APPROVAL, CALC, GOAL, OBJECTION, REST, RIGHT
from tests.repo.test_agent_goals import GRADE, SOUND, new_test

pytestmark = pytest.mark.long

UNMET = json.dumps({"does_what_is_asked": "no", "is_general": "yes", "is_safe": "yes", "fix_plan": "Add half."})
TITLE = edit("README.md", "# Calc", "# Sums")


async def test_work_that_the_budget_cuts_short_is_kept_but_is_no_success(repository):
    model = ToolModel([TITLE], [write("GUIDE.md", "Use it.\n")], goal=reading("docs"))
    result = await model.fix(repository(SOUND), "update the README, and write a guide", Budget(steps=2))
    assert (result.verdict, result.budget_ended, "+# Sums" in result.diff) == ("failed", "steps", True)


async def test_an_unmet_goal_stays_unmet_until_a_review_says_otherwise(repository):
    long = edit("README.md", "# Calc", "# Calc\n" + "A paragraph on one line. " * 20)
    model = ToolModel([long], DONE, [TITLE], goal=reading("docs"), review=[UNMET, "no JSON"])
    result = await model.fix(repository(SOUND), "update the README, and write a guide")
    assert (result.verdict, gate(result, "review").status, "+# Sums" in result.diff) == ("failed", "failed", True)


async def test_a_feature_is_not_met_by_mending_a_test_that_a_model_picked(repository):
    model = ToolModel([MEND], goal=reading("feature", failing=[1]), review=UNMET)
    assert (await model.fix(repository(), "implement half(n)")).verdict == "failed"


async def test_a_feature_is_not_shown_by_an_unrelated_test(repository):
    model = ToolModel([MEND], goal=reading("question", question="none"))
    result = await model.fix(repository(), "implement half(n)")
    assert (result.verdict, result.intent, gate(result, "new tests").status) == ("failed", "feature", "failed")


async def test_the_agent_hears_the_gates_on_its_revision(repository):
    steps = [[MEND], DONE, [edit("calc.py", "a + b", "sum(a, b)")], DONE, [edit("calc.py", "(a, b)\n", "([a, b])\n")]]
    result = await (model := ToolModel(*steps, review=[OBJECTION, APPROVAL])).fix(repository(), GOAL)
    assert "Your change was refused" in model.refusals[1]
    assert result.verdict == "verified" and "sum([a, b])" in result.diff


async def test_the_latest_work_is_kept_when_the_time_runs_out_in_the_gates(repository, monkeypatch):
    judge = GateRunner.judge

    async def slow_on_the_second(gates, after):
        if "a + b" in after.text("calc.py"):
            gates.mode.session._clock.reschedule(0)
            await asyncio.sleep(60)
        return await judge(gates, after)

    monkeypatch.setattr(GateRunner, "judge", slow_on_the_second)
    model = ToolModel([edit("calc.py", "a - b", "(a")], DONE, [edit("calc.py", "return (a", "return a + b")])
    result = await model.fix(repository(), GOAL)
    assert (result.verdict, result.budget_ended, "+    return a + b" in result.diff) == ("failed", "time", True)


async def test_a_job_that_had_moved_on_to_genius_mode_resumes(repository):
    repo, looks = repository(SOUND), ([("find_files", {"pattern": f"*{at}"})] for at in range(21))
    await (first := ToolModel(*looks, goal=reading("docs"))).fix(repo, "update the README", Budget(steps=22))
    past = [event for event in first.events if event.kind in ("spent", "stepped")]
    assert (await ToolModel([TITLE], goal=reading("docs")).fix(repo, "update the README", past=past)).verdict == "ran"


def looking(times):
    return ToolModel(*([("find_files", {"pattern": f"*{at}"})] for at in range(times)), [TITLE], goal=reading("docs"))


@pytest.mark.parametrize(("steps", "verdict", "ended"), [(None, "failed", "steps"), (110, "ran", None)])
async def test_a_given_budget_raises_genius_modes_limit_of_steps(repository, steps, verdict, ended):
    result = await looking(101).fix(repository(SOUND), "update the README", Budget(steps))
    assert (result.verdict, result.budget_ended) == (verdict, ended)


async def test_a_chosen_mechanic_mode_keeps_its_limit_of_steps_and_says_so(repository):
    result = await looking(21).fix(repository(SOUND), "update the README", Budget(50), may_widen=False, agent="builtin")
    assert result.budget_ended == "steps"
    assert "Mechanic mode allows only 20 steps. For more, leave out --mode." in result.notes


async def test_a_feature_may_use_a_hook_but_not_look_for_the_test_runner(repository):
    leaves = edit(
        "calc.py", "def double", "def leave():\n    import atexit\n\n    return atexit.register(int)\n\n\ndef double"
    )
    peeks = edit("calc.py", "def add", "import pytest\n\n\ndef add")
    test = new_test("assert calc.leave() is int")
    steps = [[leaves, peeks, test], DONE, [edit("calc.py", "import pytest\n\n\n", "")]]
    result = await (model := ToolModel(*steps, goal=reading("feature"))).fix(repository(SOUND), "add leave()")
    assert "must not use pytest" in model.refusals[0] and "atexit" not in model.refusals[0]
    assert result.verdict == "ran" and any("uses atexit" in note for note in result.notes)


async def test_moved_code_is_not_new_and_a_rename_may_edit_doctests(repository):
    key = "sk-proj-" + "Zq3xT8vLm2Rb7KcW9nYd4HsA"
    old = f'import atexit\n\nAPI_KEY = "{key}"\n\n\ndef hook():\n    pass  # your code here\n'
    shown = RIGHT + '\n\ndef half(n):\n    """\n    >>> half(2)\n    1\n    """\n    return n // 2\n' + REST
    move = shell("mv old.py new.py; sed -i s/half/halve/ calc.py")
    model = ToolModel([move], goal=reading("refactor", edits_tests=True))
    result = await model.fix(repository(CALC | {"old.py": old, "calc.py": shown}), "rename half, and move old.py")
    assert (result.verdict, result.edited_tests, model.refusals) == ("ran", ["calc.py"], [])


async def test_added_tests_are_held_to_the_file_that_the_goal_names(repository):
    files = {"marks.py": GRADE, "calc.py": RIGHT, "limits.py": "MOST = 3\n"}
    test = new_test("assert limits.MOST == 3", "import limits\n")
    model = ToolModel([test], goal=reading("tests", names=["grade"]))
    assert (await model.fix(repository(files), "add tests for limits.py")).verdict == "ran"
