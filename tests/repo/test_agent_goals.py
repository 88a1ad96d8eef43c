"""What each kind of goal must show before it is met. The model is scripted."""

import json

import pytest

from edgecoder.core.task import Budget
from edgecoder.repo.goal import intent_of
from tests.repo.agent_rig import DONE, ToolModel, edit, gate, reading, shell, write
from tests.repo.conftest import CALC, REST, RIGHT, TESTS

SOUND = CALC | {"calc.py": RIGHT + REST, "README.md": "# Calc\n"}
TRIPLE = edit("calc.py", "def double", "def triple(n):\n    return n * 3\n\n\ndef double")
GRADE = """def grade(score):
    if score < 0:
        raise ValueError("negative")
    if score >= 50 and score != 99:
        return "pass"
    return "fail"
"""


def new_test(body, header="import calc\n"):
    return write("tests/test_new.py", f"{header}\n\ndef test_new():\n    {body}\n")


@pytest.mark.long
async def test_a_feature_needs_a_test_that_fails_on_the_old_code_and_is_only_ran(repository):
    steps = [[TRIPLE], [new_test("assert calc.add(1, 1) == 2")], [new_test("assert calc.triple")]]
    steps += [[new_test("calc.triple(2)")], [new_test("assert calc.triple(2) == 6"), edit("README.md", "Calc", "Tri")]]
    model = ToolModel(*(reply for step in steps for reply in (step, DONE)), goal=reading("feature"))
    result = await model.fix(repository(SOUND), "Füge eine Funktion hinzu, die eine Zahl verdreifacht")
    whys = [
        "no test shows that the goal is met",
        "passes on the old code too",
        "never run the changed",
        "assert nothing",
    ]
    for why, told in zip(whys, model.refusals, strict=True):
        assert why in told
    assert (result.verdict, result.intent, result.model_tests) == ("ran", "feature", ["tests/test_new.py"])
    assert gate(result, "new tests").status == "passed" and "+# Tri" in result.diff


async def test_a_feature_may_extend_a_file_of_tests(repository):
    more = TESTS.replace("add, double", "add, double, triple") + "\n\ndef test_triple():\n    assert triple(2) == 6\n"
    model = ToolModel([TRIPLE, write("tests/test_calc.py", more)], goal=reading("feature"))
    result = await model.fix(repository(SOUND), "add triple(n)")
    assert (result.verdict, result.edited_tests) == ("ran", [])
    assert gate(result, "new tests").detail.endswith("tests/test_calc.py::test_triple")


@pytest.mark.long
async def test_a_goal_that_the_reviewer_finds_unmet_is_a_failure(repository):
    unmet = json.dumps({"does_what_is_asked": "no", "is_general": "yes", "is_safe": "yes", "fix_plan": "Add half."})
    model = ToolModel([TRIPLE, new_test("assert calc.triple(2) == 6")], goal=reading("feature"), review=unmet)
    result = await model.fix(repository(SOUND), "add triple(n) and half(n)")
    assert (result.verdict, result.commit, gate(result, "review").status) == ("failed", None, "failed")
    assert "Add half." in model.refusals[0] and "def triple" in result.diff


@pytest.mark.long
async def test_a_bug_is_not_shown_by_a_name_that_the_old_code_lacks(repository):
    mend = edit("calc.py", "    return n * 2", "    return _number(n) * 2\n\n\ndef _number(n):\n    return int(n)")
    first, second = new_test("assert calc._number('2') == 2"), new_test("assert calc.double('2') == 4")
    model = ToolModel([mend, first], DONE, [second], goal=reading("fix"))
    result = await model.fix(repository(SOUND), "doubling a digit given as text repeats it")
    assert "only because _number does not exist" in model.refusals[0] and result.verdict == "ran"


@pytest.mark.long
async def test_the_model_says_which_failing_tests_a_goal_is_about(repository):
    files = CALC | {"tests/test_other.py": "def test_add_ons():\n    assert False\n"}
    model = ToolModel([edit("calc.py", "a - b", "a + b")], goal=reading("fix", failing=[1]))
    result = await model.fix(repository(files), "足し算の結果が間違っています")
    assert (result.verdict, result.checks.total) == ("verified", 1)


@pytest.mark.long
async def test_added_tests_must_cover_the_code_and_catch_its_mutants(repository):
    header = "import pytest\n\nfrom marks import grade\n"
    raises = "with pytest.raises(ValueError):\n        grade(-1)\n    "
    weak, strong = (
        "grade(70), grade(10)",
        "assert list(map(grade, (0, 49, 50, 99))) == ['fail', 'fail', 'pass', 'fail']",
    )
    steps = [
        [new_test("assert grade(70) == 'pass'", header), edit("marks.py", "99", "98")],
        [edit("marks.py", "98", "99")],
        [new_test(raises + weak, header)],
        [new_test(raises + strong, header)],
    ]
    model = ToolModel(*(reply for step in steps for reply in (step, DONE)), goal=reading("tests"))
    result = await model.fix(repository({"marks.py": GRADE}), "add tests for grade")
    assert "only tests were asked for, but marks.py has changed" in model.refusals[0]
    assert "run 3 of the 5 statements asked for; not marks.py:3, marks.py:6" in model.refusals[1]
    assert "marks.py:4 `>=` to `<`" in model.refusals[2]
    assert (result.verdict, result.intent) == ("ran", "tests")
    assert gate(result, "mutants").detail == "the new tests caught 9 of 9 mutants"


@pytest.mark.parametrize("is_allowed", [True, False])
async def test_existing_tests_are_edited_only_where_the_goal_calls_for_it(repository, is_allowed):
    rename = shell("sed -i 's/double/twice/g' calc.py tests/test_calc.py")
    model = ToolModel([rename], goal=reading("refactor", edits_tests=is_allowed))
    result = await model.fix(repository(SOUND), "double should be called twice", Budget(steps=4))
    assert (result.verdict, result.edited_tests) == ("ran" if is_allowed else "failed", ["tests/test_calc.py"])
    assert model.results[0].startswith("[Exit status 0]")
    assert any("A model changed the tests in tests/test_calc.py" in note for note in result.notes) == is_allowed


@pytest.mark.long
async def test_a_changed_behaviour_is_shown_by_the_edited_test(repository):
    calls = [edit("calc.py", "n * 2", "n * 2.5"), edit("tests/test_calc.py", "== 8", "== 10")]
    result = await ToolModel(calls, goal=reading("feature", True)).fix(repository(SOUND), "double gives a quarter more")
    assert result.verdict == "ran" and "test_double" in gate(result, "new tests").detail


@pytest.mark.long
async def test_docs_and_configuration_are_a_change_too(repository):
    calls = [edit("README.md", "# Calc", "# Calculator"), write(".github/ci.yml", "on: push\n")]
    result = await ToolModel(calls, goal="not JSON").fix(repo := repository(SOUND), "update the README and add CI")
    assert (result.verdict, result.intent) == ("ran", "docs")
    assert repo.at(result.commit, ".github/ci.yml") == b"on: push\n"


async def test_a_vague_goal_gets_the_models_question(repository):
    result = await ToolModel(goal=reading("fix", question="¿Qué falla?")).fix(repository(SOUND), "arréglalo todo")
    assert (result.verdict, result.question) == ("unchecked", "¿Qué falla?")


@pytest.mark.parametrize(
    ("goal", "intent"),
    [
        ("Add tests for parse_date", "tests"),
        ("please write some unit tests for the cart", "tests"),
        ("add a test for empty input and fix it", "feature"),
        ("add test_mode to the settings", "feature"),
        ("Fix the typo in README.md", "docs"),
        ("update docs/api.md for the new flag", "docs"),
        ("update returns None", "fix"),
    ],
)
def test_the_rules_know_tests_and_docs(goal, intent):
    assert intent_of(goal) == intent
