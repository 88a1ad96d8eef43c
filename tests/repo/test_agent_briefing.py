"""What the agent is shown at the start. The model is scripted; the sandbox, git and the tests are real."""

import pytest

from edgecoder.core.config import Config
from edgecoder.core.task import Budget
from tests.repo.agent_rig import MEND, ToolModel, reading
from tests.repo.conftest import BUGGY, CALC, GOAL

PADDING = "".join(f"\n\ndef other_{number}():\n    return {number}\n" for number in range(200))


async def opening_of(model, repo, goal):
    await model.fix(repo, goal, budget=Budget(steps=2))
    return model.requests[0].messages[1].content


async def test_an_inherited_test_is_shown_from_the_file_that_defines_it(repository):
    mixin = "class Adding:\n    def test_add(self):\n        total = self.add(2, 3)\n        assert total == 5\n"
    heir = (
        "import calc\nfrom tests.mixins import Adding\n\n\nclass TestCalc(Adding):\n    add = staticmethod(calc.add)\n"
    )
    files = {"calc.py": BUGGY, "tests/__init__.py": "", "tests/mixins.py": mixin, "tests/test_calc.py": heir}
    opening = await opening_of(ToolModel(), repository(files), GOAL)
    assert "def test_add(self):\n    total = self.add(2, 3)" in opening and "At `assert total == 5`" in opening


async def test_a_class_that_the_goal_names_is_shown_with_its_methods(repository):
    basket = "class Basket:\n    def a(self):\n        return 41\n\n    def b(self):\n        return 42\n"
    repo = repository(CALC | {"shop.py": basket + PADDING})
    opening = await opening_of(ToolModel(goal=reading("feature", names=["Basket"])), repo, "let `Basket` be emptied")
    assert "1\tclass Basket:\n2\t    def a(self):" in opening and "6\t        return 42" in opening


async def test_a_goal_that_needs_new_tests_shows_the_nearest_one(repository):
    model = ToolModel(goal=reading("tests", names=["double"]))
    opening = await opening_of(model, repository(CALC), "add tests for double")
    assert "The nearest test is in tests/test_calc.py" in opening
    assert "1\tfrom calc import add, double" in opening and "9\t    assert double(4) == 8" in opening


@pytest.mark.parametrize(("settings", "effort"), [({}, None), ({"thinking": "None"}, "none")])
async def test_it_thinks_as_the_settings_say(repository, settings, effort):
    await (model := ToolModel([MEND])).fix(repository(), GOAL, config=Config(repo=settings))
    assert [request.effort for request in model.requests] == [effort, effort]


async def test_a_helper_that_the_likeliest_function_calls_is_shown(repository):
    code = "def add(a, b):\n    return _combine(a, b) if a else b\n\n\ndef _combine(x, y):\n    return x - y\n"
    model = ToolModel(goal=reading("feature", names=["add", "other_150"]))
    repo = repository({"calc.py": code + PADDING, "test_calc.py": "def test_nothing():\n    assert True\n"})
    opening = await opening_of(model, repo, "let `add` take strings")
    assert "6\t    return x - y" in opening and "\t    return 150" in opening


async def test_a_model_that_only_quotes_its_change_is_made_to_call(repository):
    model = ToolModel("Change it to:\n```python\nreturn a + b\n```", [MEND])
    result = await model.fix(repository(), GOAL)
    assert result.verdict == "verified" and "are not run" in model.refusals[0]
    assert [request.must_call for request in model.requests] == [False, True, False]


async def test_a_model_is_told_which_tool_it_meant(repository):
    invented = '<tool_call>{"name": "import", "arguments": {"module": "os"}}</tool_call>'
    model = ToolModel(invented, [("search", {"pattern": "calc.py"})], [MEND])
    assert (await model.fix(repository(), GOAL)).verdict == "verified"
    told = [request.messages[-1].content for request in model.requests]
    assert "no tool called import" in told[1] and "call read_file" in told[2]
