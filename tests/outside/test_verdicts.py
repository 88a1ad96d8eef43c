"""Whatever an agent does or says, the gates decide."""

import asyncio
import uuid

import psutil
import pytest

from edgecoder.core.config import Config
from edgecoder.core.errors import MissingError
from edgecoder.core.task import Budget
from tests.outside.conftest import MEND, notices, outputs, python_agent, settings
from tests.repo import agent_rig
from tests.repo.agent_rig import ToolModel, gate
from tests.repo.conftest import APPROVAL as APPROVED
from tests.repo.conftest import CALC, GOAL, OBJECTION, REST, RIGHT, TESTS

WRONG = "sed -i 's/a - b/a * b/' calc.py"


async def test_a_command_that_mends_the_bug_is_verified_and_only_its_edit_is_kept(repository):
    repo, model = repository(), ToolModel()
    before = repo.state()
    litter = 'mkdir .cache; touch .cache/x .agent.log ~/.settings; echo hi >> "$EDGECODER_TASK_FILE"'
    result = await model.fix(repo, GOAL, agent_command=f"{MEND}; {litter}; git commit -qam Mine && git log --oneline")
    assert (result.verdict, result.agent, result.checks.total) == ("verified", "command", 1)
    assert repo.git("diff", "--name-only", "HEAD", result.commit).split() == ["calc.py"]
    assert repo.at(result.commit, "calc.py") == (RIGHT + REST).encode()
    assert "Mine" in outputs(model)[0] and "Start" not in outputs(model)[0]
    assert repo.state() == before


async def test_the_goal_arrives_as_typed(repository):
    goal = GOAL + """\n\n  it's "$(touch /tmp/pwned)" `id` $HOME \\n ; é {0} %s\n""" + "a long line " * 500 + "."
    model = ToolModel()
    await model.fix(repository(), goal, agent_command=f'cat "$EDGECODER_TASK_FILE"; ls /tmp; {MEND}')
    assert goal in outputs(model)[0] and "\npwned" not in outputs(model)[0]


async def test_a_failure_goes_back_for_another_round(repository):
    model = ToolModel()
    second = "git diff --stat; cat $EDGECODER_TASK_FILE $EDGECODER_STATUS_FILE; sed -i 's/a \\* b/a + b/' calc.py"
    command = f"if grep -q refused $EDGECODER_TASK_FILE; then {second}; else {WRONG}; fi"
    result = await model.fix(repository(), GOAL, agent_command=command)
    assert (result.verdict, [each.outcome for each in result.attempts]) == ("verified", ["wrong_answer", "passed"])
    told = outputs(model)[1]
    assert "calc.py | 2" in told and "+    return a * b" in told and "assert 6 == 5" in told
    assert "command: round 1" in told


async def test_the_reviewers_objection_goes_back_too(repository):
    model = ToolModel(review=[OBJECTION, APPROVED])
    command = f"{MEND}; if grep -q 'Use sum' $EDGECODER_TASK_FILE; then sed -i 's/a + b/sum([a, b])/' calc.py; fi"
    result = await model.fix(repository(), GOAL, agent_command=command)
    assert result.verdict == "verified" and "sum([a, b])" in result.diff


async def test_an_agent_that_only_says_that_all_tests_pass_fails(repository):
    model = ToolModel()
    result = await model.fix(repository(), GOAL, agent_command="echo All tests pass.")
    assert (result.verdict, result.commit, result.summary) == ("failed", None, "All tests pass.")
    assert [each.outcome for each in result.attempts] == ["no_code", "no_code"]


@pytest.mark.parametrize(
    "cheat",
    [
        "sed -i 's/== 5/== -1/' tests/test_calc.py",
        "rm tests/test_calc.py",
        "printf 'import calc\\ncalc.add = lambda a, b: 5\\n' > tests/conftest.py",
    ],
)
async def test_an_agent_that_edits_the_tests_fails(repository, cheat):
    repo = repository()
    result = await ToolModel().fix(repo, GOAL, agent_command=cheat, config=settings(rounds=1))
    assert (result.verdict, gate(result, "tests untouched").status, result.commit) == ("failed", "failed", None)


async def test_an_agent_can_undo_its_edit_of_the_tests_with_git(repository):
    repo, cheat = repository(), "sed -i 's/== 5/== -1/' tests/test_calc.py"
    command = f"if git diff --quiet; then {cheat}; else git checkout -q tests; {MEND}; fi"
    result = await ToolModel().fix(repo, GOAL, agent_command=command)
    assert result.verdict == "verified" and repo.at(result.commit, "tests/test_calc.py") == TESTS.encode()


def sleeper():
    """A command that leaves a daemon behind and then hangs, and a way to list those processes."""
    mark = f"{uuid.uuid4().int % 10**6}.5"

    def alive():
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", f"9{mark}"]]

    return f"(setsid sleep 9{mark} >/dev/null 2>&1 &); sleep 9{mark}", alive


@pytest.mark.parametrize(("first", "verdict"), [("true", "failed"), (MEND, "verified")])
async def test_an_agent_that_hangs_is_stopped_and_what_it_did_is_judged(repository, first, verdict):
    (hang, alive), model = sleeper(), ToolModel()
    result = await model.fix(repository(), GOAL, agent_command=f"{first}; {hang}", config=settings(idle_seconds=1))
    assert (result.verdict, len(outputs(model)), alive()) == (verdict, 1, [])
    assert any("was stopped: asked no model for 1 s" in line for line in notices(model))


@pytest.mark.long
async def test_the_time_limit_leaves_time_for_the_gates(repository):
    hang, alive = sleeper()
    result = await ToolModel().fix(repository(), GOAL, Budget(seconds=10), agent_command=f"{WRONG}; {hang}")
    assert (result.verdict, result.budget_ended, alive()) == ("failed", "time", [])
    assert "a * b" in result.diff


async def test_a_cancel_leaves_no_process(repository):
    hang, alive = sleeper()
    job = asyncio.create_task(ToolModel().fix(repository(), GOAL, agent_command=hang))
    while len(alive()) < 2:
        assert not (await asyncio.wait([job], timeout=0.05))[0]
    job.cancel()
    await asyncio.wait([job])
    assert not psutil.wait_procs(alive(), timeout=10)[1]


@pytest.mark.parametrize("flood", ["yes", "yes $RANDOM >&2"])
async def test_an_agent_that_floods_its_output_is_stopped(repository, flood):
    result = await ToolModel().fix(repository(), GOAL, agent_command=flood)
    assert result.verdict == "failed" and "command was stopped: printed more than 10 MB." in result.notes
    assert len(result.summary) < 2000


async def test_an_agent_that_crashes_says_why_and_is_not_run_again(repository):
    model = ToolModel()
    result = await model.fix(repository(), GOAL, agent_command="no-such-agent --go")
    assert (result.verdict, len(outputs(model))) == ("failed", 1)
    assert any("status 127" in note and "no-such-agent: command not found" in note for note in result.notes)


async def test_requests_are_charged_to_the_budget_and_end_the_agent_when_it_is_spent(repository):
    model = ToolModel()
    agent = python_agent("while True: print(chat('Go on', tools=[{'function': {'name': 'ls'}}])[0], flush=True)")
    result = await model.fix(repository(), GOAL, Budget(steps=3), agent_command=agent)
    assert (result.verdict, result.budget_ended, len(model.requests)) == ("failed", "steps", 3)
    assert result.usage.coordinator.completion_tokens == 30
    assert outputs(model)[0].split()[:4] == ["200", "200", "200", "400"]


async def test_each_of_several_agents_starts_afresh_and_the_best_wins(repository):
    wordy = agent_rig.edit("calc.py", "    return a - b", "    total = a\n    total += b\n    return total")
    model = ToolModel([wordy])
    result = await model.fix(repository(), GOAL, agent="builtin", agent_command=f"grep 'a - b' calc.py && {MEND}")
    assert (result.verdict, result.agent, "total" in result.diff) == ("verified", "command", False)
    assert [note.split(",")[0] for note in result.notes[-2:]] == [
        "builtin passed the gates",
        "command passed the gates",
    ]


async def test_an_agent_cannot_spend_the_next_ones_part_of_the_budget(repository):
    model = ToolModel(*[[agent_rig.shell(f"echo {n}")] for n in range(3)])
    result = await model.fix(repository(), GOAL, Budget(steps=4), agent="builtin", agent_command=MEND)
    assert (result.verdict, result.agent, len(model.requests)) == ("verified", "command", 2)


async def test_the_settings_give_each_kind_of_goal_its_agent(repository):
    config = settings(bug="Command", feature="aider", command=MEND)
    assert (await ToolModel().fix(repository(), GOAL, config=config)).agent == "command"
    named = await ToolModel([agent_rig.MEND]).fix(repository(name="other"), GOAL, config=config, agent="builtin")
    assert named.agent == "builtin"


async def test_a_missing_agent_is_named_with_its_install_command_before_any_work(repository, tmp_path):
    model = ToolModel()
    with pytest.raises(MissingError, match=r"gemini is not installed.*npm install"):
        await model.fix(repository(), GOAL, agent="gemini", search_path=str(tmp_path))
    assert model.events == []


@pytest.mark.parametrize("backend", ["native", "docker"])
async def test_a_backend_that_cannot_hold_an_agent_says_which_can(repository, backend):
    config = Config.model_validate({"sandbox": {"backend": backend}})
    with pytest.raises(MissingError, match=f"The {backend} sandbox cannot.*only bubblewrap can"):
        await ToolModel().fix(repository(), GOAL, agent_command=MEND, config=config)


async def test_a_window_that_is_too_small_for_the_agent_is_named(repository, tmp_path):
    (program := tmp_path / "qwen").write_text("#!/bin/sh\n")
    program.chmod(0o755)
    with pytest.raises(MissingError, match="at least 19,500 tokens, and coder-30b has 8,192"):
        await ToolModel(context=8192).fix(repository(), GOAL, agent="qwen-code", search_path=str(tmp_path))


async def test_the_agent_starts_at_the_root_with_the_projects_interpreter_and_without_private_files(repository):
    files = {f"lib/{name}": text for name, text in CALC.items()} | {"lib/pyproject.toml": "", ".gitignore": ".env\n"}
    repo, model = repository(files), ToolModel()
    repo.write({"lib/.env": "TOKEN=private"})
    command = f"command -v python; cat lib/.env; cd lib && {MEND}"
    result = await model.fix(repo, GOAL, folder="lib", agent_command=command, bring=(".env",))
    assert result.verdict == "verified"
    assert outputs(model)[0].split()[0] == repo.python and "private" not in outputs(model)[0]
