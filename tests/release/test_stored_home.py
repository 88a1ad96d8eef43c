"""What users stored with the release opens whole."""

import json
import shutil

import pytest

from edgecoder.jobs.continuing import sequel_to
from edgecoder.jobs.ledger import reading
from tests.release import work
from tests.release.facts import differences
from tests.release.sample_home import SAMPLE, as_released, restore
from tests.release.user import awaited, body_of, command, lines_of, printed

IDS = as_released("ids")
(RUN,) = (SAMPLE / "home" / "eval").iterdir()
SUMMARY = json.loads((RUN / "summary.json").read_text())


@pytest.fixture
def laptop(cluster):
    return restore(cluster.add("laptop", work.small, work.large))


def test_its_jobs_are_listed_and_shown_as_the_release_showed_them(laptop):
    assert differences(as_released("list"), printed(command(laptop, "jobs", "list", "--json"))) == []
    shown = {name: printed(command(laptop, "jobs", "show", id, "--json")) for name, id in IDS.items()}
    assert differences(as_released("show"), shown) == []
    results = lines_of(command(laptop, "jobs", "export", IDS["batch"], "--results").stdout)
    assert differences(as_released("results"), results) == []
    timelines = {name: command(laptop, "jobs", "show", id) for name, id in IDS.items()}
    assert {ran.returncode for ran in timelines.values()} == {0}
    assert "__SECRET_1__" in timelines["escalated"].stdout
    assert shown["fix"]["result"]["branch"] in timelines["fix"].stdout


def test_its_chain_is_whole(laptop):
    before, now = as_released("check"), printed(command(laptop, "jobs", "check", "--json"))
    entries = lines_of(command(laptop, "jobs", "export").stdout)
    # An upgrade may add entries, but a hash that a user kept must still be there.
    assert (now["jobs"], entries[before["entries"] - 1]["hash"]) == (before["jobs"], before["head"])


def test_its_receipts_verify_as_this_nodes_own(laptop):
    issued = command(laptop, "jobs", "receipt", IDS["escalated"]).stdout
    for receipt in ((SAMPLE / "receipt.json").read_text(), issued):
        found = printed(command(laptop, "verify", "-", "--json", stdin=receipt))
        assert (found["signer"]["standing"], found["verdict"], found["agrees"]) == ("self", "verified", True)
        assert found["claimed"]["solved_by"]["node"] == "gpu-box"


def test_a_daemon_takes_it_over_and_resumes_the_unfinished_job(laptop):
    assert command(laptop, "node", "status").returncode == 3  # daemon.json is that of a daemon that crashed
    laptop.start()
    job = awaited(laptop, IDS["unfinished"])
    assert (job["status"], job["verdict"]) == ("succeeded", "verified")
    timeline = printed(command(laptop, "jobs", "show", job["id"], "--json"))["timeline"]
    earlier = as_released("show")["unfinished"]["timeline"]
    assert differences(earlier, timeline[: len(earlier)]) == []
    assert command(laptop, "jobs", "check").returncode == 0

    token = {"Authorization": f"Bearer {(SAMPLE / 'home' / 'token').read_text().strip()}"}
    again = work.EASY | {"attempts": 3, "escalate": False}
    assert body_of(laptop.request("/v1/jobs", again, token | {"Idempotency-Key": "unfinished"}))["id"] == job["id"]

    before, now = as_released("status"), printed(command(laptop, "node", "status", "--json"))
    assert (now["name"], now["id"], now["mesh"]) == (before["name"], before["id"], before["mesh"])
    (peer,) = now["peers"]
    assert (peer["name"], peer["id"]) == ("gpu-box", before["peers"][0]["id"])
    assert "127.0.0.1:2" in peer["problem"]  # only addresses.json knows where it was


def one_trial(laptop, *more):
    settings = ("--config", laptop.home / "eval.toml", "--ways", "edge-once", "--limit", "1")
    return command(laptop, "eval", SAMPLE / "tasks.jsonl", *settings, *more)


def evaluate(laptop, *more):
    """Runs every way, with no model asked."""
    for model in laptop.models.values():
        model.generations.clear()
    settings = ("--config", laptop.home / "eval.toml", "--ways", ",".join(SUMMARY["ways"]))
    ran = command(laptop, "eval", SAMPLE / "tasks.jsonl", *settings, "--json", *more)
    assert [model.generations for model in laptop.models.values()] == [[], []]
    return printed(ran)


def scores(summary):
    """Without the times, since a replay runs the checks again."""
    return {
        way: {name: value for name, value in figures.items() if "seconds" not in name and "replayed" not in name}
        for way, figures in summary["ways"].items()
    }


def test_its_eval_run_is_kept_apart_from_a_new_one(laptop):
    # A run's name follows from the solver's source, so a later release may begin another. This makes sure of it.
    kept = (laptop.home / "eval" / RUN.name).rename(laptop.home / "eval" / "tasks-00000000")
    told = one_trial(laptop).stderr
    assert str(kept) in told  # it is named only if its setup could be read
    assert all((kept / path.name).read_bytes() == path.read_bytes() for path in RUN.iterdir())


def test_while_the_prompts_are_the_releases_its_generations_give_the_same_scores(laptop):
    # A deliberate change to a prompt retires this test, and no other here: test_generations.py holds the format.
    shutil.rmtree(laptop.home / "eval")
    summary = evaluate(laptop, "--effort", "quick")  # the only one that the release had
    assert differences(scores(SUMMARY), scores(summary)) == []


def test_the_answers_of_its_eval_run_are_read_whole(laptop, tmp_path):
    # A run of one trial shows what today's folder is called.
    summary = printed(one_trial(laptop, "--out", tmp_path / "runs", "--json"))
    shutil.copytree(RUN, summary["folder"], dirs_exist_ok=True)
    shutil.rmtree(laptop.home / "generations")
    summary = evaluate(laptop, "--out", tmp_path / "runs")
    figures = ("tasks_scored", "ways", "mesh_against_coordinator_once")
    assert differences({name: SUMMARY[name] for name in figures}, summary) == []


def test_its_fix_can_be_waited_for_and_continued(laptop):
    stored = as_released("show")["fix"]["result"]
    assert printed(command(laptop, "jobs", "wait", IDS["fix"], "--json")) == stored
    with reading(laptop.home) as tx:
        chain = sequel_to(tx, IDS["fix"], "also this").request.chain
    assert [(link.branch, link.commit) for link in chain.links] == [(stored["branch"], stored["commit"])]
