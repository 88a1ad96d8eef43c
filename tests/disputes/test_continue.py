"""`--effort` and `solve --continue`, from the command line, over HTTP and in Python."""

import json
from dataclasses import replace

import pytest

import edgecoder
from edgecoder.core.task import Options, Task
from edgecoder.jobs.continuing_task import finished_task
from edgecoder.jobs.ledger import reading
from edgecoder.jobs.transitions import Submission
from edgecoder.solver.parsed_task import parse_task
from tests.disputes.conftest import CHECK, DISPUTED, SIGNED, TASK, UNSIGNED, asked, other_than, result_of
from tests.jobs.helpers import awaited, listed, shown
from tests.release import work
from tests.release.sample_home import as_released, restore
from tests.rig.scripted import FOREVER, Reply, fenced, in_turn

QUICK = ("solve", TASK, "--test", CHECK, "--effort", "quick")


def submitted(node, id):
    return shown(node, id)["timeline"][0]["data"]


def test_each_way_in_passes_the_effort_on(laptop, monkeypatch):
    laptop.start()
    monkeypatch.setenv("EDGECODER_HOME", str(laptop.home))
    line = json.dumps({"task": TASK, "tests": [CHECK]})
    ids = [
        result_of(laptop, *QUICK)["id"],
        json.loads(laptop.cli("batch", "-", "--effort", "Quick", stdin=line).stdout)["id"],
        json.load(laptop.jobs("", {"task": TASK, "tests": [CHECK], "effort": "quick"}))["id"],
        edgecoder.solve(TASK, tests=[CHECK], effort="quick").id,
    ]
    assert [submitted(laptop, id)["options"]["effort"] for id in ids] == ["quick"] * 4

    advice = "Use quick, balanced or thorough"
    for command in (("solve", TASK), ("batch", "-")):
        ran = laptop.cli(*command, "--effort", "hard", stdin=line)
        assert ran.returncode == 2 and advice in ran.stderr
    response = laptop.jobs("", {"task": TASK, "effort": "hard"})
    assert response.status == 400 and advice in response.read().decode()
    with pytest.raises(edgecoder.EdgeCoderError, match=advice):
        edgecoder.solve(TASK, effort="hard")


def test_an_option_changes_the_releases_fingerprints_only_when_it_is_set():
    stored = {name: job["timeline"][0]["data"] for name, job in as_released("show").items()}
    single = Submission("solve", "api", Task(**stored["unfinished"]["task"]), options=Options(None, 3, False))
    assert single.fingerprint == stored["unfinished"]["fingerprint"]
    assert replace(single, options=replace(single.options, effort="quick")).fingerprint != single.fingerprint


@pytest.mark.parametrize("has_daemon", [False, True])
def test_a_new_check_chooses_among_the_answers_already_written(laptop, has_daemon):
    if has_daemon:
        laptop.start()
    first = result_of(laptop, *DISPUTED, "--attempts", "2", "--max-steps", "40")
    check, before = first["agreement"]["disputes"][0]["checks"][1], asked(laptop)
    second = result_of(laptop, "solve", "--continue", first["id"][:6], "--test", check, "--max-tokens", "900")
    assert (second["verdict"], second["follows"]) == ("verified", first["id"])
    assert (second["code"], asked(laptop)) == (other_than(first["code"]), before)
    writers = {SIGNED: ("small-1b", "edge"), UNSIGNED: ("large-7b", "coordinator")}
    assert (second["solved_by"]["model"], second["solved_by"]["tier"]) == writers[second["code"]]

    data = submitted(laptop, second["id"])
    options = data["options"]
    assert data["task"]["tests"] == [CHECK, check]
    assert (options["effort"], options["attempts"]) == ("thorough", 2)
    assert options["budget"] == {"steps": 40, "tokens": 900, "seconds": None}
    assert [answer["code"] for answer in options["follows"]["answers"]] == [first["code"], second["code"]]
    assert options["follows"]["draft"] == first["code"]
    assert f"| {first['id'][:12]}" in laptop.cli("jobs", "show", second["id"]).stdout
    with reading(laptop.home) as tx:
        assert [answer.code for answer in finished_task(tx, second["id"]).answers] == [second["code"], first["code"]]


def test_a_peers_answer_keeps_its_source_and_a_draft_that_left_is_shown(cluster):
    laptop, gpu = cluster.add("laptop", in_turn(fenced(SIGNED))), cluster.add("gpu", None, in_turn(fenced(UNSIGNED)))
    cluster.form(gpu, laptop)
    first = result_of(laptop, *DISPUTED)
    with reading(laptop.home) as tx:
        nodes = {answer.code: answer.source.node for answer in finished_task(tx, first["id"]).answers}
    assert nodes == {SIGNED: "laptop", UNSIGNED: "gpu"}
    second = result_of(laptop, "solve", "--continue", first["id"], "also be brief")
    assert "code to change:" in laptop.cli("jobs", "show", second["id"]).stdout
    ran = gpu.cli("solve", "--continue", first["id"], "also this")
    assert ran.returncode == 2 and "Continue the job there" in ran.stderr


def test_a_wish_goes_to_a_model_with_the_old_answer_although_that_passes(cluster):
    laptop = cluster.add("laptop", in_turn(fenced(SIGNED), fenced(UNSIGNED)))
    first = result_of(laptop, *QUICK)
    second = result_of(laptop, "solve", "--continue", first["id"], "also ignore the sign")
    assert (second["code"], second["follows"]) == (UNSIGNED, first["id"])
    prompt = laptop.model.generations[-1].prompt
    assert "also ignore the sign" in prompt and SIGNED.strip() in prompt
    with reading(laptop.home) as tx:
        assert [answer.code for answer in finished_task(tx, second["id"]).answers] == [UNSIGNED]


@pytest.mark.parametrize(
    ("language", "stub", "code"),
    [
        ("python", 'def size(n):\n    """The size of n."""\n', SIGNED),
        ("javascript", "function size(n) {\n", "function size(n) {\n  return n;\n}\n"),
    ],
)
def test_a_stub_with_a_wish_is_still_a_stub(cluster, language, stub, code):
    laptop = cluster.add("laptop", in_turn(fenced(code, language)))
    first = result_of(laptop, "solve", stub, "--lang", language, "--effort", "quick")
    with reading(laptop.home) as tx:
        task, _ = finished_task(tx, first["id"]).sequel("don't mind the sign,\n\nso size(-2) == 2", [])
    parsed = parse_task(task)
    assert "mind the sign" in task.text
    assert (task.language, parsed.wording.stub.unwritten, parsed.suite.total) == (language, ("size",), 1)


def test_a_failed_job_and_a_batchs_task_are_continued_under_their_own_settings(cluster):
    laptop = cluster.add("laptop", in_turn(fenced(SIGNED)))
    own = laptop.home / "own.toml"
    own.write_text((laptop.home / "config.toml").read_text().replace('name = "laptop"', 'name = "other"'))
    line = json.dumps({"task": TASK, "tests": ["assert size(-4) == 4"]})
    failed = json.loads(laptop.cli("batch", "-", "--config", str(own), "--effort", "quick", stdin=line).stdout)
    assert failed["verdict"] == "failed"
    laptop.model.script = in_turn(fenced(UNSIGNED))
    second = result_of(laptop, "solve", "--continue", failed["id"])
    assert (second["verdict"], second["follows"], second["solved_by"]["node"]) == ("verified", failed["id"], "other")
    response = laptop.start().jobs(f"/{failed['id']}/continue", {})
    assert response.status == 409 and "another configuration file" in response.read().decode()


def test_the_releases_jobs_are_continued_or_refused_with_advice(cluster):
    laptop, ids = restore(cluster.add("laptop", work.small, work.large)), as_released("ids")
    old = as_released("show")["escalated"]["result"]
    new = result_of(laptop, "solve", "--continue", ids["escalated"], "--test", "assert add(1, 1) == 2")
    assert (new["code"], new["solved_by"], new["checks"]["passed"]) == (old["code"], old["solved_by"], 2)
    assert asked(laptop) == 0
    waited = laptop.cli("jobs", "wait", ids["escalated"])
    assert (waited.returncode, waited.stdout) == (0, old["code"]) and "second opinion" not in waited.stderr

    advice = {
        ids["escalated"]: "Say what comes next",
        ids["batch"]: "jobs list --batch",
        ids["fix"]: "fix --continue",
        ids["unfinished"]: "jobs wait",
        "nothing": "There is no job",
    }
    for id, words in advice.items():
        ran = laptop.cli("solve", "--continue", id)
        assert ran.returncode == 2 and words in ran.stderr


def test_over_http_it_is_guarded_and_repeatable(laptop):
    laptop.start()
    first = result_of(laptop, *DISPUTED, "--attempts", "2")
    path, body = f"/{first['id']}/continue", {"tests": first["agreement"]["disputes"][0]["checks"][1:2]}
    assert laptop.request(f"/v1/jobs{path}", body).status == 401
    assert laptop.jobs(path, body, {"Origin": "http://example.test"}).status == 403
    for bad in ({}, {"tests": ["assert size("]}, body | {"python": "python3"}, body | {"effort": "hard"}):
        assert laptop.jobs(path, bad).status == 400
    assert laptop.jobs("/ffffffff/continue", body).status == 404
    assert len(listed(laptop)) == 1

    responses = [laptop.jobs(path, body | {"effort": "quick"}, {"Idempotency-Key": "pick"}) for _ in range(2)]
    assert [response.status for response in responses] == [202, 202]
    (id,) = {json.load(response)["id"] for response in responses}
    result = awaited(laptop, id, "succeeded")["result"]
    assert (result["code"], result["follows"]) == (other_than(first["code"]), first["id"])
    options = submitted(laptop, id)["options"]
    assert (options["effort"], options["attempts"]) == ("quick", 2)

    for model in laptop.models.values():
        model.script = in_turn(Reply("never", delay=FOREVER))
    stuck = json.load(laptop.jobs(path, {"wish": "also be quick"}))["id"]
    assert laptop.jobs(f"/{stuck}/continue", body).status == 409
    laptop.cli("jobs", "cancel", stuck)
    assert "jobs retry" in laptop.jobs(f"/{stuck}/continue", body).read().decode()
