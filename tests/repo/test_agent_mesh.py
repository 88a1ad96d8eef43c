"""The agent through real daemons, with a scripted model on a peer."""

import json
import signal

import pytest
from aiohttp import web

from edgecoder.core.config import Family
from edgecoder.models.capable import is_capable
from edgecoder.models.families import Families
from edgecoder.models.offer import Offer
from tests.repo.agent_rig import DONE, MEND, edit, shell
from tests.repo.conftest import APPROVAL, BUGGY, CALC, GOAL, REST, RIGHT, fixer, run
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply, ScriptedModel, in_turn

KEY, PASSWORD = "sk-proj-" + "Zq3xT8vLm2Rb7KcW9nYd4HsA", "plum" + "Orchard!Lantern"


def box_with(cluster, request, *replies):
    steps = in_turn(*(Reply("", calls=tuple(each)) if isinstance(each, list) else each for each in replies))
    model = ScriptedModel("coder-30b", lambda prompt: APPROVAL if "code reviewer" in prompt else steps(prompt))
    request.addfinalizer(model.close)
    node = cluster.add("box", models=[model.config | {"context": 32768}])
    node.models = {model.name: model}
    return node


def test_the_agent_takes_over_from_the_laptop_and_no_secret_reaches_the_peer(cluster, repository, request):
    code = f'API_KEY = "{KEY}"\n\n\n{BUGGY}{REST}'
    repo = repository(CALC | {"calc.py": code, "db.py": f'DB_PASSWORD = "{PASSWORD}"\n'})
    look = [shell("python -c 'import db; print(db.DB_PASSWORD, 1)'"), ("search", {"pattern": "sk-"})]

    def with_the_placeholder():
        return next(line for line in box.model.generations[-1].prompt.split("\n") if line.startswith("calc.py:1:"))[10:]

    box = box_with(cluster, request, look, [MEND], DONE)
    script = box.model.script

    def copying(prompt):
        reply = script(prompt)
        if isinstance(reply, Reply) and reply.calls == (MEND,):
            line = with_the_placeholder()
            return Reply("", calls=(MEND, edit("calc.py", line, f"{line}\nSPARE_KEY = API_KEY")))
        return reply

    box.model.script = copying
    laptop = cluster.add("laptop", small=fixer("def add(a, b):\n    return a * b\n"))
    cluster.form(box, laptop)
    result = run(laptop, repo, "fix", GOAL, "--attempts", "1")
    assert (result["verdict"], result["agent"], result["escalated"]) == ("verified", "builtin", True)
    assert [attempt["node"] for attempt in result["attempts"]] == ["laptop", "box"]
    assert "A smaller model tried this" in box.model.generations[0].prompt
    sent = json.dumps([generation.body for generation in box.model.generations])
    assert "__SECRET_" in sent and KEY[8:] not in sent and PASSWORD not in sent
    expected = f'API_KEY = "{KEY}"\nSPARE_KEY = API_KEY\n\n\n{RIGHT}{REST}'
    assert repo.at(result["commit"], "calc.py") == expected.encode()
    shown = laptop.cli("jobs", "show", result["id"]).stdout
    assert shown.count("sent to box") == len(box.model.generations) and "edit_file calc.py" in shown


@pytest.mark.long
@pytest.mark.parametrize("refuses", [True, False])
def test_a_model_whose_tools_do_not_work_gets_the_workflow(cluster, repository, request, refuses):
    box, without_tools = box_with(cluster, request), fixer(RIGHT)

    def script(prompt):
        if "tools" not in box.model.generations[-1].body:
            return without_tools(prompt)
        if refuses:
            raise web.HTTPBadRequest(text='"auto" tool choice requires --enable-auto-tool-choice')
        return "<call>read_file calc.py</call>"

    box.model.script = script
    laptop = cluster.add("laptop", models=[])
    cluster.form(box, laptop)
    result = run(laptop, repository(), "fix", GOAL)
    assert (result["verdict"], result["agent"]) == ("verified", "workflow")
    assert any(("--enable-auto-tool-choice" if refuses else "called no tool") in note for note in result["notes"])


@pytest.mark.long
def test_a_job_killed_half_way_resumes_from_its_last_step(cluster, repository, request):
    first, last = [edit("calc.py", "a - b", "a * b")], [edit("calc.py", "a * b", "a + b")]
    node, repo = box_with(cluster, request, first, Reply("...", delay=60), last, DONE).start(), repository()
    with node.spawn("fix", GOAL, "--repo", str(repo.folder), "--python", repo.python):
        wait_for(lambda: len(node.model.generations) == 2, "the second request", 120)
        (job,) = json.load(node.jobs(""))
        wait_for(lambda: "step 1" in node.cli("jobs", "show", job["id"]).stdout, "the step to be recorded")
        node.signal(signal.SIGKILL)
    node.kill()
    node.start()
    wait_for(lambda: repo.branches, "the branch", 120)
    assert repo.at(repo.branches[0], "calc.py") == (RIGHT + REST).encode()
    assert node.model.generations[2].body["messages"][-1]["content"].startswith("Edited calc.py")


def test_the_agent_is_refused_where_no_model_calls_tools(cluster, repository):
    node = cluster.add(
        "laptop", models=[(model := ScriptedModel("tiny-1b", in_turn(""))).config | {"abilities": ["chat"]}]
    )
    cluster.callback(model.close)
    repo = repository()
    ran = node.cli("fix", GOAL, "--agent", "Builtin", "--repo", str(repo.folder), "--python", repo.python)
    assert ran.returncode == 3 and "tiny-1b cannot. Try --agent workflow" in " ".join(ran.stderr.split())


@pytest.mark.parametrize(
    ("name", "billions", "expected"),
    [
        ("qwen2.5-coder:7b", 7.6, False),
        ("qwen2.5-coder:latest", 7.6, False),
        ("qwen2.5-coder:14b", None, False),
        ("qwen3-coder:30b", None, True),
        ("gpt-oss:latest", 21, True),
        ("qwen3.5:9b", 9, True),
        ("codellama:34b", 34, False),
        ("the-teams-own", None, True),
    ],
)
def test_which_models_get_the_agent(name, billions, expected):
    offer = Offer(name, "coordinator", 32768, abilities=("chat", "tools"), parameters=billions and int(billions * 1e9))
    assert is_capable(offer, Families()) == expected
    assert is_capable(offer, Families({"mine": Family(names=".", agent=not expected)})) != expected
