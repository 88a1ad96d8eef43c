"""The whole loop on one node, through the Python interface. test_second_opinions.py has the other efforts."""

import asyncio
import json

import pytest

import edgecoder
from edgecoder.core.config import home
from edgecoder.core.errors import InputError, MissingError
from tests.conftest import need_sandbox
from tests.rig.node import LARGE, SMALL, toml
from tests.rig.scripted import Reply, ScriptedModel, fenced, in_turn

RIGHT = fenced("def add(a, b):\n    return a + b")
TEST = "assert add(2, 3) == 5"


def wrong():
    counter = iter(range(100, 10_000))
    return lambda prompt: fenced(f"def add(a, b):\n    return {next(counter)}")


@pytest.fixture
def node(sandboxed, request):
    def configure(small=None, large=None, context=8192, **sections):
        models = [ScriptedModel(name, script) for name, script in ((SMALL, small), (LARGE, large)) if script]
        for model in models:
            request.addfinalizer(model.close)
        listed = [model.config | ({"context": context} if model.name == SMALL else {}) for model in models]
        home().mkdir(exist_ok=True)
        (home() / "config.toml").write_text(toml({"node": {"name": "laptop"}, "models": listed, **sections}))
        return models

    return configure


def solve(text="Write add(a, b)", tests=(TEST,), effort="quick", **options):
    return edgecoder.solve(text, tests=tests, effort=effort, **options)


def steps(result):
    return [(attempt.step, attempt.outcome) for attempt in result.attempts]


def test_a_slip_is_repaired_and_a_wrong_answer_is_resampled(node):
    (model,) = node(in_turn(fenced("def add(a, b)\n    return 1"), fenced("def add(a, b):\n    return 1"), RIGHT))
    result = solve()
    assert steps(result) == [("generate", "syntax_error"), ("repair", "wrong_answer"), ("resample", "passed")]
    assert (result.verdict, result.escalated, result.escalation_reason) == (edgecoder.Verdict.VERIFIED, False, None)
    first, repair, fresh = model.generations
    assert "expected ':'" in repair.prompt and fresh.prompt == first.prompt
    assert (first.body["temperature"], fresh.body["temperature"]) == (0, 0.8)
    assert result.usage.edge.completion_tokens > 0 == result.usage.coordinator.completion_tokens
    assert json.loads(json.dumps(result.to_dict()))["solved_by"] == {"node": "laptop", "model": SMALL, "tier": "edge"}


def test_a_model_that_repeats_itself_is_stopped_and_sampled_afresh(node):
    endless = "```python\ndef add(a, b):\n" + "".join(f"    if a == {n}:\n        return 5\n" for n in range(500))
    (model,) = node(in_turn(Reply(endless, stall_after=200), RIGHT))
    result = solve()
    assert steps(result) == [("generate", "output_limit"), ("resample", "passed")]
    assert "repeating" in result.attempts[0].detail and result.usage.edge.completion_tokens < 120
    assert model.generations[0].cancelled


def test_a_second_opinion_remembers_that_the_server_cannot_continue_a_reply(node):
    (model,) = node(in_turn("", RIGHT))
    assert solve(effort="balanced").agreement.status == "agreed"
    assert [each.body["messages"][-1]["role"] for each in model.generations] == ["assistant", "user", "user"]


def test_a_reply_that_was_cut_off_is_not_repaired(node):
    node(in_turn(Reply("```python\ndef add(a, b):\n    return sum([a,", ending="length"), RIGHT))
    assert steps(solve()) == [("generate", "syntax_error"), ("resample", "passed")]


@pytest.mark.parametrize(("first", "last_role"), [("", "user"), (fenced("def add(a, b): return 1"), "assistant")])
def test_only_a_first_reply_with_no_code_shows_that_the_server_cannot_continue_one(node, first, last_role):
    (model,) = node(in_turn(first, "", RIGHT))
    assert solve().verdict == "verified" and model.generations[2].body["messages"][-1]["role"] == last_role


def test_an_attempts_time_includes_the_models_thinking(node):
    node(in_turn(Reply(RIGHT, thought="Let me see. " * 100, spread=3)))
    assert solve().attempts[0].seconds > 1.5


def test_a_node_with_both_tiers_escalates_to_itself(node):
    _, large = node(wrong(), in_turn(RIGHT))
    result = solve()
    assert [attempt.model for attempt in result.attempts] == [SMALL] * 3 + [LARGE]
    assert (result.verdict, result.escalated, result.escalation_reason) == ("verified", True, "attempts_exhausted")
    assert "return 100" in large.generations[0].prompt and "returned 100, expected 5" in large.generations[0].prompt


def test_a_coordinator_that_copies_the_failure_gets_a_clean_prompt_next(node):
    _, large = node(
        wrong(), lambda prompt: fenced("def add(a, b):\n    return 100") if "return 100" in prompt else RIGHT
    )
    assert steps(solve())[-2:] == [("generate", "duplicate"), ("resample", "passed")]
    assert large.generations[1].body["temperature"] == 0


def test_a_small_coordinator_is_not_shown_the_failure(node, request):
    (small,) = node(wrong())
    request.addfinalizer((larger := ScriptedModel("larger-3b", in_turn(RIGHT))).close)
    (home() / "config.toml").write_text(toml({"models": [small.config, larger.config | {"tier": "coordinator"}]}))
    assert solve().solved_by.tier == "coordinator" and larger.generations[0].prompt == small.generations[0].prompt


def test_with_no_coordinator_it_says_so_and_goes_on(node):
    node(wrong())
    result = solve()
    assert (result.verdict, result.escalated, len(result.attempts)) == ("failed", False, 8)
    assert result.notes[0].startswith("No coordinator could be reached") and result.code


def test_attempts_and_no_escalate_are_obeyed(node):
    node(wrong(), wrong())
    assert [attempt.model for attempt in solve(attempts=1).attempts] == [SMALL, LARGE]
    assert [attempt.model for attempt in solve(attempts=2, escalate=False).attempts] == [SMALL] * 2
    assert [attempt.model for attempt in solve(attempts=1, model=LARGE).attempts] == [LARGE]


def test_the_best_failure_is_returned_and_a_duplicate_is_not_run(node):
    node(
        in_turn(
            fenced("def add(a, b): return 5"),
            fenced("def add(a, b): return 5 # again"),
            fenced("def add(a, b): return 0"),
        )
    )
    result = solve(tests=[TEST, "assert add(1, 1) == 2"], attempts=3)
    assert [outcome for _, outcome in steps(result)] == ["wrong_answer", "duplicate", "wrong_answer"]
    assert (result.code, result.checks.passed, result.checks.total) == ("def add(a, b): return 5\n", 1, 2)


@pytest.mark.parametrize(
    ("reason", "reply", "settings"),
    [
        ("outside_subset", fenced("def add(a, b): return eval('a + b')"), {}),
        ("timeout", Reply("never", delay=60), {"solve": {"generation_timeout": 0.5}}),
        ("too_large", RIGHT, {"context": 256}),
    ],
)
def test_escalation_reasons(node, reason, reply, settings):
    node(in_turn(reply), in_turn(RIGHT), **settings)
    result = solve("Write add(a, b). " + "Please. " * 300, attempts=2)
    assert (result.verdict, result.escalation_reason) == ("verified", reason)


def test_a_task_that_fits_nowhere_says_so(node):
    (model,) = node(in_turn(RIGHT), context=256)
    result = solve("Write add(a, b). " + "Please. " * 300)
    assert (result.verdict, model.generations) == ("failed", []) and "too long" in result.notes[-1]


def test_no_checks_is_never_verified(node):
    node(in_turn(fenced("def add(a, b): return a + b\nassert add(1, 1) == 2")))
    result = solve(tests=())
    assert (result.verdict, result.checks.total) == ("ran", 0)


def test_with_no_sandbox_nothing_runs(node, tmp_path):
    (model,) = node(
        in_turn(fenced(f"open({str(tmp_path / 'ran')!r}, 'w')\ndef add(a, b): pass")), sandbox={"backend": "docker"}
    )
    result = solve()
    assert (result.verdict, len(model.generations)) == ("unchecked", 1) and 'backend = "auto"' in result.notes[-1]
    assert result.code and not (tmp_path / "ran").exists()


def test_a_broken_test_costs_no_generation(node):
    (model,) = node(in_turn(RIGHT))
    with pytest.raises(InputError):
        solve(tests=["assert add(2, 3) == 1 / 0"])
    assert not model.generations


def test_an_engine_that_is_down_is_the_machines_fault(node):
    (model,) = node(in_turn(RIGHT))
    model.close()
    with pytest.raises(MissingError, match="Nothing answers at"):
        solve()


def test_planning_is_a_setting(node):
    (model,) = node(in_turn("1. Add them.", RIGHT), solve={"plan": "always"})
    assert solve().plan == "1. Add them." and "1. Add them." in model.generations[1].prompt


def parts(*names):
    return json.dumps({"parts": [{"name": name, "parameters": ["x"], "description": "Changes x."} for name in names]})


def writes_parts(prompt):
    return fenced("def double(x): return 2 * x" if "double" in prompt else "def negate(x): return -x")


def test_a_split_is_assembled_and_checked_whole(node):
    _, large = node(writes_parts, in_turn(parts("double", "negate")))
    result = solve(
        "Write double(x) and negate(x)", ["assert double(2) == 4\nassert negate(double(1)) == -2"], split=True
    )
    assert (result.verdict, result.checks.total, steps(result)[-1]) == ("verified", 2, ("assemble", "passed"))
    assert {attempt.part: attempt.checks.total for attempt in result.attempts} == {"double": 1, "negate": 0, None: 2}
    assert large.generations[0].body["response_format"]["json_schema"]["schema"]["required"] == ["parts"]


def test_the_coordinator_writes_what_joins_the_parts(node):
    _, large = node(writes_parts, in_turn(parts("double", "negate", "f"), fenced("def f(x): return negate(double(x))")))
    result = solve("Write f(x)", ["assert f(2) == -4"], split=True)
    assert result.verdict == "verified" and result.code.count("def ") == 3
    assert "def double" in large.generations[1].prompt


@pytest.mark.parametrize("split", [parts("add"), "not JSON", parts("a", "class")])
def test_a_useless_split_falls_back(node, split):
    node(in_turn(RIGHT), in_turn(split))
    result = solve(split=True)
    assert result.verdict == "verified" and "solved whole" in result.notes[0]


def test_parts_that_fail_together_fall_back(node):
    node(
        lambda prompt: RIGHT if "add" in prompt else writes_parts(prompt),
        in_turn(parts("double", "negate"), fenced("def add(a, b): pass")),
    )
    result = solve(split=True)
    assert (result.verdict, result.code) == ("verified", "def add(a, b):\n    return a + b\n")


def test_a_useless_split_does_not_use_up_the_attempts(node):
    node(writes_parts, in_turn(parts("double", "negate"), Reply("never", delay=60)), solve={"generation_timeout": 3})
    whole = [attempt for attempt in solve(split=True).attempts if attempt.model == SMALL and not attempt.part]
    assert len(whole) == 8


def test_the_package_offers_what_it_promises():
    assert sorted(edgecoder.__all__) == ["EdgeCoderError", "Result", "Task", "Verdict", "asolve", "solve"]
    assert callable(edgecoder.solve) and issubclass(InputError, edgecoder.EdgeCoderError)
    with pytest.raises(InputError, match="1 MB"):
        edgecoder.Task("x" * 1_000_001)


def test_a_right_answer_does_not_fail_for_what_we_took_for_a_demonstration(node):
    code = "class Op:\n    known = {}\n    def __init__(self, name):\n        Op.known[name] = 5\n"
    code += "def add(a, b):\n    return Op.known['+']\nplus = Op('+')\n"
    node(in_turn(fenced(code)))
    result = solve()
    assert (result.verdict, result.code, len(result.attempts)) == ("verified", code, 1)


def test_no_stop_can_fall_inside_a_program_or_cut_an_answer_short_twice(node):
    (model,) = node(in_turn(fenced("def add(a, b):\n    return helper(a, b)"), RIGHT))
    solve()
    solve("Write a command-line program with add(a, b), which prints Markdown")
    first, repair, program = (generation.body.get("stop", []) for generation in model.generations)
    assert "\nif __name__" in first and repair == program == []


CALC_JS = """const ops = {};
function register(op, f) { ops[op] = f }
function calc(op, a, b) { return ops[op](a, b) }
register("+", (a, b) => a + b);
"""
PROGRAM_JS = """function main(names) {
  if (!names.length) { console.error("Usage: greet NAME"); process.exit(2) }
  return `Hello, ${names[0]}`;
}
if (require.main === module) console.log(main(process.argv.slice(2)));
"""


@pytest.mark.parametrize(
    ("text", "tests", "code", "verdict"),
    [
        ("Write calc(op, a, b)", ["assert.equal(calc('+', 2, 3), 5)"], CALC_JS, "verified"),
        ("Write a command-line program", ["assert.equal(main(['Al']), 'Hello, Al')"], PROGRAM_JS, "verified"),
        ("Write a script that takes a name", [], PROGRAM_JS, "ran"),
        ("Write calc(op, a, b)", ["const n = calc('+', 2, 3)\nif (n > 5) assert(n < 9)"], CALC_JS, "unchecked"),
    ],
)
async def test_a_right_javascript_answer_is_returned_whole_and_never_failed(node, text, tests, code, verdict):
    await need_sandbox("javascript")
    node(lambda prompt: f"```javascript\n{code}```")
    result = await asyncio.to_thread(solve, text, tests, language="javascript")
    assert (result.verdict, result.code, len(result.attempts)) == (verdict, code, 1)


def test_checks_that_cannot_tell_give_unchecked_with_the_cause(node):
    node(in_turn(fenced("def add(a, b):\n    return None")))
    result = solve(tests=["total = add(2, 3)\nif total: assert total == 5"])
    assert result.verdict == edgecoder.Verdict.UNCHECKED and "this condition: total" in result.notes[-1]


def test_the_notes_name_the_checks_that_were_skipped(node):
    node(in_turn(RIGHT))
    result = solve(tests=[TEST, "if sys.platform == 'plan9': assert add(1, 1) == 0"])
    assert result.verdict == edgecoder.Verdict.VERIFIED and "plan9" in result.notes[-1]
