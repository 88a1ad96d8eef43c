import json
import sys

import pytest

from edgecoder.repo.goal import intent_of
from tests.conftest import need_program
from tests.jobs.helpers import STALLS, awaited, listed, shown
from tests.repo.conftest import APPROVAL, CALC, GOAL, REST, RIGHT, fixer, gates, run
from tests.repo.test_projects import COMMONJS
from tests.rig.lan import wait_for
from tests.rig.scripted import fenced, in_turn

SOUND = CALC | {"calc.py": RIGHT + REST}
TRIPLE = "def triple(n):\n    return n * 3\n"


def writer(tests, code, language="python"):
    write_tests, rest = in_turn(*(fenced(each, language) for each in tests)), fixer(code, language=language)
    return lambda prompt: write_tests(prompt) if "test code" in prompt else rest(prompt)


@pytest.mark.parametrize(
    ("goal", "intent"),
    [
        ("make test_parse_dates pass", "fix"),
        ("When the list is empty, total crashes", "fix"),
        ("add returns the wrong sum", "fix"),
        ("add() is wrong", "fix"),
        ("review_order crashes", "fix"),
        ("Can you fix the parser?", "fix"),
        ("Please ADD a slugify function", "feature"),
        ("rename net to net_price", "refactor"),
        ("Review my changes", "review"),
        ("How are dates parsed?", "question"),
    ],
)
def test_a_goal_has_a_type(goal, intent):
    assert intent_of(goal) == intent


@pytest.mark.parametrize("files", [SOUND, {"calc.py": RIGHT}], ids=["with other tests", "with none at all"])
def test_a_feature_gets_tests_first_and_is_never_verified(cluster, repository, files):
    tests = [f"{TRIPLE}\ndef test_triple():\n    assert triple(2) == 6"]
    repo = repository(files)
    result = run(cluster.add("laptop", small=writer(tests, TRIPLE)), repo, "fix", "Add triple(n) to calc.py")
    assert (result["verdict"], result["intent"], result["checks"]["total"]) == ("ran", "feature", 0)
    assert result["model_tests"] == ["tests/test_triple.py"]
    assert "model-written" in result["notes"][0]
    written = repo.at(result["branch"], "tests/test_triple.py").decode()
    assert written == "from calc import triple\n\n\ndef test_triple():\n    assert triple(2) == 6\n"
    assert repo.at(result["branch"], "calc.py").decode() == f"{files['calc.py']}\n\n{TRIPLE}"


def test_a_models_tests_that_pass_already_are_of_no_use(cluster, repository):
    node = cluster.add("laptop", small=writer(["def test_add():\n    assert add(1, 1) == 2"], RIGHT))
    result = run(node, repository(SOUND), "fix", "add should accept None as 0")
    assert (result["verdict"], result["attempts"]) == ("failed", [])
    assert "No model wrote a test that fails" in result["notes"][-1]


def test_a_feature_in_javascript(cluster, repository):
    need_program("node")
    repo = repository({name: text.replace("a - b", "a + b") for name, text in COMMONJS.items()})
    script = writer(['it("triples", () => assert.equal(triple(2), 6));'], "const triple = (n) => n * 3;", "js")
    result = run(cluster.add("laptop", small=script), repo, "fix", "Add triple(n) to calc.js", python=None)
    assert (result["verdict"], result["model_tests"]) == ("ran", ["test/triple.test.js"])


@pytest.mark.parametrize(("files", "verdict"), [(SOUND, "verified"), ({"calc.py": RIGHT + REST}, "ran")])
def test_a_refactoring_is_verified_only_by_tests_that_run_it(cluster, repository, files, verdict):
    node = cluster.add("laptop", small=fixer("def double(n):\n    return add(n, n)"))
    result = run(node, repository(files), "fix", "Refactor double")
    assert (result["verdict"], result["intent"]) == (verdict, "refactor")


@pytest.mark.parametrize("with_daemon", [False, True])
@pytest.mark.long
def test_a_vague_goal_gets_one_question(cluster, repository, with_daemon):
    script = writer(["def test_double():\n    assert double(None) == 0"], "def double(n):\n    return (n or 0) * 2")
    repo, node = repository(SOUND), cluster.add("laptop", small=script)
    if with_daemon:
        node.start()
    asked = run(node, repo, "fix", "fix double")
    assert asked["question"].startswith("Every test passes. What should double do differently?")
    assert (listed(node)[0]["status"], node.model.generations) == ("waiting_human", [])
    assert "jobs answer" in node.cli("jobs", "retry", asked["id"]).stderr
    assert node.cli("jobs", "answer", asked["id"], " ").returncode == 2
    answered = node.cli("jobs", "answer", asked["id"][:8], "double(None) should be 0")
    assert (answered.returncode, repo.branches) == (0, [f"edgecoder/{asked['id'][:12]}"])
    assert "+    return (n or 0) * 2" in answered.stdout
    assert "not waiting" in node.cli("jobs", "answer", asked["id"], "again").stderr
    assert node.cli("jobs", "check").returncode == 0


def test_an_answer_as_vague_gets_no_second_question_and_no_guess(cluster, repository):
    node = cluster.add("laptop", small=fixer(RIGHT)).start()
    asked = run(node, repository(SOUND), "fix", "make it better")
    assert node.jobs(f"/{asked['id']}/answer", {"answer": "just improve things"}).status == 202
    assert "still too little" in awaited(node, asked["id"], "failed")["error"]
    assert node.model.generations == []


def test_a_test_that_passes_already_needs_no_change(cluster, repository):
    repo = repository(SOUND)
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL)
    assert (result["notes"], repo.branches) == (["That passes already, so nothing was changed."], [])


def test_bad_requests_say_what_to_do(cluster, repository, tmp_path):
    node, repo = cluster.add("laptop", small=fixer(RIGHT)), repository()
    (tmp_path / "plain").mkdir()
    for arguments, said in [
        (["fix", GOAL, "--repo", tmp_path / "plain"], "git init"),
        (["ask", "Why?", "--repo", tmp_path / "absent"], "is not a folder"),
        (["fix", " ", "--repo", repo.folder], "Say what you want"),
        (["fix", GOAL, "--repo", repo.folder, "--mode", "wizard"], "mechanic or genius"),
        (["fix", GOAL, "--repo", repo.folder, "--python", "/bin/true"], "not a Python 3 interpreter"),
        (["fix", "make test_ad pass", "--repo", repo.folder, "--python", repo.python], "Did you mean test_add?"),
        (["review", "--repo", repo.folder], "no change to review"),
        (["review", "--repo", repo.folder, "--", "--output=x"], "no revision"),
        (["fix", GOAL, "--repo", repository({"a.txt": ""}, "texts").folder], "Give the command that runs its tests"),
    ]:
        ran = node.cli(*map(str, arguments))
        assert (ran.returncode, ran.stdout) == (2, "")
        assert said in ran.stderr


def test_with_no_model_the_machine_lacks_something(cluster, repository):
    ran = cluster.add("laptop").cli("fix", GOAL, "--repo", str(repository().folder), "--python", sys.executable)
    assert (ran.returncode, "No model could take the job" in ran.stderr) == (3, True)


@pytest.mark.long
def test_an_engine_that_is_down_is_reported_once(cluster, repository):
    repo, laptop, gpu = repository(), cluster.add("laptop", fixer(RIGHT)), cluster.add("gpu", None, fixer(RIGHT))
    cluster.form(gpu, laptop)
    laptop.kill()
    laptop.model.close()
    for status in (0, 3):
        for ran in (
            laptop.cli("fix", GOAL, "--repo", str(repo.folder), "--python", repo.python),
            laptop.cli("solve", "Write add(a, b)", "--test", "assert add(2, 3) == 5", "--attempts", "1"),
        ):
            assert (ran.returncode, ran.stderr.count("Nothing answers at")) == (status, 1)
        gpu.kill()


@pytest.mark.long
def test_after_kill_9_the_job_resumes_with_what_had_passed(cluster, repository):
    repo, node = repository(), cluster.add("laptop", small=fixer(RIGHT, judge=in_turn(STALLS, APPROVAL)))
    before = repo.state()
    with node.spawn("fix", GOAL, "--repo", str(repo.folder), "--python", repo.python) as process:
        wait_for(lambda: len(node.model.generations) == 2, "the judge to be asked", 90)
        wait_for(lambda: "gated" in json.dumps(shown(node, listed(node)[0]["id"])), "the ledger to be written")
        process.kill()
    assert (repo.state(), repo.branches) == (before, [])
    result = awaited(node.start(), listed(node)[0]["id"], "succeeded")["result"]
    assert [attempt["step"] for attempt in result["attempts"]] == ["generate", "recheck"]
    assert (repo.state(), repo.branches, gates(result)["review"]["status"]) == (before, [result["branch"]], "passed")
    assert not list((node.home / "work").iterdir())
    repo.git("fsck", "--strict")


DIES_BEFORE_FINISHING = """
import os
from edgecoder.jobs import transitions
transitions.finish = lambda *a, **k: os.kill(os.getpid(), 9)
"""


@pytest.mark.long
def test_kill_9_just_after_the_branch_is_made_makes_no_second_commit(cluster, repository):
    repo, node = repository(), cluster.add("laptop", small=fixer(RIGHT))
    node.patch = DIES_BEFORE_FINISHING
    assert node.cli("fix", GOAL, "--repo", str(repo.folder), "--python", repo.python).returncode == -9
    node.patch, commit = "", repo.git("rev-parse", *repo.branches).strip()
    job = json.loads(node.cli("jobs", "retry", listed(node)[0]["id"], "--json").stdout)
    assert (job["status"], job["result"]["commit"], len(node.model.generations)) == ("succeeded", commit, 2)


@pytest.mark.long
def test_a_retried_fix_ends_as_a_fix_does(cluster, repository):
    repo, node = repository(), cluster.add("laptop", small=fixer(RIGHT))
    node.patch = DIES_BEFORE_FINISHING
    node.cli("fix", GOAL, "--repo", str(repo.folder), "--python", repo.python)
    node.patch = ""
    retried = node.cli("jobs", "retry", listed(node)[0]["id"])
    assert retried.returncode == 0 and "+    return a + b" in retried.stdout and repo.branches[0] in retried.stderr


def test_a_named_test_is_the_judge_however_the_goal_begins(cluster, repository):
    node = cluster.add("laptop", small=fixer("def add(a, b):\n    return -b + a"))
    result = run(node, repository(), "fix", "simplify add so that test_add passes", "--max-steps", "1")
    assert result["verdict"] == "failed"


def test_a_failure_about_something_else_does_not_stand_in_for_the_goal(cluster, repository):
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repository(), "fix", "checkout should reject refunds")
    assert result["question"].startswith("No failing test is about that.")


@pytest.mark.long
def test_a_deletion_that_no_test_reaches_is_not_verified(cluster, repository):
    pay = "def pay(user):\n{}    return 1\n"
    repo = repository(SOUND | {"pay.py": pay.format("    assert user.ok\n")})
    node = cluster.add("laptop", small=fixer(pay.format("")))
    assert run(node, repo, "fix", "simplify pay")["verdict"] == "ran"
    repo.write({"pay.py": pay.format("")})
    assert run(node, repo, "review")["verdict"] == "ran"


def test_no_test_is_said_to_pass_that_did_not_run(cluster, repository):
    node = cluster.add("laptop", small=fixer(RIGHT))
    repo = repository(SOUND | {"tests/test_more.py": "from calc import gone\ndef test_add():\n    pass\n"})
    assert run(node, repo, "fix", GOAL, "--max-steps", "1")["verdict"] == "failed"
    assert run(node, repo, "fix", GOAL, "--test-cmd", "python calc.py")["verdict"] == "unchecked"


def test_a_goal_that_fits_no_window_is_explained(cluster, repository):
    node = cluster.add("laptop", small=fixer(RIGHT), node={"context": 256})
    ran = node.cli("fix", f"{GOAL}{' please' * 2000}", "--repo", str(repository().folder), "--python", sys.executable)
    assert (ran.returncode, "failed: The goal and the code are too long" in ran.stderr) == (1, True)
