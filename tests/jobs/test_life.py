"""Jobs on real daemons: submitted, cancelled, retried, stopped and killed."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.conftest import error_of
from tests.jobs.helpers import ADD, STALLS, awaited, kinds, lines, listed, shown, submit
from tests.rig.lan import wait_for
from tests.rig.node import LARGE, SMALL, stream_of
from tests.rig.scripted import Reply, ScriptedModel, in_turn
from tests.solver.test_cascade import RIGHT, TEST, wrong


def test_a_job_over_http(laptop):
    assert laptop.start().request("/v1/jobs", ADD).status == laptop.request("/v1/jobs").status == 401
    accepted = laptop.jobs("", ADD)
    job = json.load(accepted)
    assert (accepted.status, accepted.headers["Location"], job["result"]) == (202, f"/v1/jobs/{job['id']}", None)
    events = [event for event in stream_of(laptop.jobs(f"/{job['id']}/events")) if "seq" in event]
    assert [event["kind"] for event in events] == ["submitted", "started", "routed", "spent", "attempted", "finished"]
    resumed = stream_of(laptop.jobs(f"/{job['id']}/events", headers={"Last-Event-ID": str(events[-2]["seq"])}))
    assert list(resumed) == events[-1:]
    (done,) = json.load(laptop.jobs("?status=Succeeded,dead"))
    assert (done["result"]["verdict"], done["result"]["id"]) == ("verified", job["id"])
    assert error_of(laptop.jobs(f"/{job['id']}/cancel", {})) == error_of(laptop.jobs(f"/{job['id']}/retry", {}))
    assert error_of(laptop.jobs("/nope")) == (404, "job_not_found")
    bad = [{"tests": ["assert f("]}, {"test": "x"}, {"language": "rust"}, {"budget": {"steps": 0}}, {"task": " "}]
    assert [laptop.jobs("", ADD | each).status for each in bad] == [400] * 5 and len(listed(laptop)) == 1


def test_an_idempotency_key_gives_one_job_even_across_a_restart(laptop):
    key = {"Idempotency-Key": "abc"}
    with ThreadPoolExecutor() as pool:
        (id,) = set(pool.map(submit, [laptop.start()] * 8, [key] * 8))
    laptop.kill()
    assert submit(laptop.start(), key) == id and len(listed(laptop)) == 1
    assert error_of(laptop.jobs("", ADD | {"task": "Write another add(a, b)"}, key)) == (409, "conflict")


def test_every_way_of_solving_is_a_job_and_plain_chat_leaves_no_text(laptop):
    first = json.loads(laptop.cli("solve", "Write add(a, b)", "--test", TEST, "--json").stdout)
    laptop.start().chat("edgecoder", "Write add(a, b). add(2, 3) == 5").read()
    laptop.chat("edgecoder", "My private question").read()
    assert laptop.cli("node", "stop").returncode == 0
    assert [(job["origin"], job["status"]) for job in listed(laptop)] == [
        ("editor", "succeeded"),
        ("command", "succeeded"),
    ]
    assert shown(laptop, first["id"][:6].upper())["result"] == first
    *_, traffic = map(json.loads, laptop.cli("jobs", "export").stdout.splitlines())
    assert (traffic["kind"], traffic["data"]["outcome"]) == ("traffic", "ok") and traffic["data"]["tokens"][
        "prompt_tokens"
    ]
    stored = [path for path in laptop.home.iterdir() if path.name.startswith(("jobs", "log."))]
    assert len(stored) >= 2 and not [
        p for p in stored if b"private question" in p.read_bytes() or p.stat().st_mode & 0o77
    ]


def test_the_trace_and_the_exact_text_on_both_nodes(cluster):
    laptop, gpu = cluster.add("laptop", wrong()), cluster.add("gpu", None, in_turn(RIGHT))
    cluster.form(laptop, gpu)
    id = laptop.solve('Write add(a, b)\nfor password = "Zq8vLm2pXw7r"', TEST)["id"]
    (sent,) = [entry["data"] for entry in shown(laptop, id)["timeline"] if entry["kind"] == "sent"]
    served = shown(gpu, id)
    assert (served["kind"], served["origin"], served["trace"], served["status"]) == (
        "subtask",
        "laptop",
        id,
        "succeeded",
    )
    assert served["timeline"][0]["data"]["task"] == sent["content"]["task"] and sent["secrets"] == 1
    text = laptop.cli("jobs", "show", id).stdout
    assert 'for password = "__SECRET_1__"' in text.partition("sent to gpu")[2] and "Escalating" in text
    for node in (laptop, gpu):
        log = (node.home / "log.jsonl").read_text()
        assert "Zq8v" not in log and "add(a" not in log
        assert "finished" in [line["event"] for line in map(json.loads, log.splitlines()) if line["trace"] == id]
    metrics = laptop.request("/metrics").read().decode()
    for sample in (
        'jobs{status="succeeded"}',
        'escalations_total{reason="attempts_exhausted"}',
        'peers{state="online"}',
    ):
        assert f"edgecoder_{sample} 1.0\n" in metrics


def test_cancelling_stops_the_peer_and_a_retry_begins_again(cluster):
    laptop, gpu = cluster.add("laptop"), cluster.add("gpu", None, in_turn(STALLS, RIGHT))
    cluster.form(laptop, gpu)
    id = submit(laptop)
    wait_for(lambda: gpu.model.generations, "the peer to begin")
    assert json.load(laptop.jobs(f"/{id}/cancel", {}))["status"] in ("cancelling", "cancelled")
    assert laptop.cli("jobs", "cancel", id).stdout == f"Job {id[:12]} is cancelled.\n"
    assert kinds(shown(laptop, id))[-2:] == ["cancel_requested", "finished"]
    wait_for(lambda: gpu.model.generations[0].cancelled and shown(gpu, id)["status"] == "cancelled", "the peer to stop")
    assert laptop.cli("jobs", "retry", id).returncode == 0 and awaited(laptop, id, "succeeded")


@pytest.mark.usefixtures("fresh_interpreters")
@pytest.mark.long
def test_a_command_with_no_daemon_is_cancelled_from_another(laptop):
    laptop.model.script = in_turn(STALLS)
    with laptop.spawn("solve", "Write add(a, b)", stderr=subprocess.PIPE) as solving:
        wait_for(lambda: laptop.model.generations, "the model to begin")
        assert "is cancelled" in laptop.cli("jobs", "cancel", listed(laptop)[0]["id"]).stdout
        assert (b"was cancelled" in solving.communicate()[1], solving.returncode) == (True, 1)


def test_a_job_that_no_machine_can_work_dies_and_is_revived(cluster):
    laptop = cluster.add("laptop", in_turn(RIGHT), jobs={"tries": 2})
    laptop.model.close()
    id = submit(laptop.start())
    assert "Nothing answers" in awaited(laptop, id, "dead")["error"] and kinds(shown(laptop, id)).count("started") == 2
    assert "could not be worked" in laptop.cli("jobs", "list").stderr
    laptop.model.start()
    laptop.cli("jobs", "retry", id)
    assert awaited(laptop, id, "succeeded")["error"] is None


@pytest.mark.long
def test_sigterm_drains_what_is_quick_and_requeues_the_rest(cluster):
    script = in_turn(STALLS, Reply(RIGHT, delay=0.5), RIGHT)
    laptop = cluster.add("laptop", script, node={"slots": 2})
    laptop.prelude = "from edgecoder.jobs import service; service.DRAIN_SECONDS = 8"
    laptop.start()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(laptop.cli, "solve", "Write add(a, b)", "--test", TEST)
        wait_for(lambda: laptop.model.generations, "the slow job to begin")
        submit(laptop)
        wait_for(lambda: len(laptop.model.generations) == 2, "the quick job to begin")
        laptop.signal(signal.SIGTERM)
        assert laptop.process.wait(60) == 0 and "resumes the job" in waiting.result().stderr
    quick, slow = listed(laptop)
    assert (quick["status"], slow["status"]) == ("succeeded", "queued")
    assert awaited(laptop.start(), slow["id"], "succeeded")


def stalls_after(count):
    return in_turn(*[RIGHT] * count, STALLS)


def finished_tasks(node):
    return sum(job["tasks"].get("succeeded", 0) for job in listed(node))


@pytest.mark.parametrize("victim", ["daemon", "command", "both"])
@pytest.mark.long
def test_a_batch_does_not_redo_finished_tasks(laptop, tmp_path, victim):
    (file := tmp_path / "tasks.jsonl").write_text(lines(6))
    laptop.model.script = stalls_after(3)
    if victim != "command":
        laptop.start()
    with laptop.spawn("batch", str(file), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as command:
        wait_for(lambda: finished_tasks(laptop) == 3, "three tasks to end")
        if victim != "daemon":
            command.send_signal(signal.SIGHUP)
            command.wait()
        laptop.kill()
        assert (b"will finish the batch" in command.communicate()[1]) == (victim == "daemon")
    laptop.model.script, laptop.model.generations[:] = in_turn(RIGHT), []
    (batch,) = listed(laptop)
    if victim == "both":
        awaited(laptop.start(), batch["id"], "succeeded")
        printed = laptop.cli("jobs", "export", batch["id"], "--results").stdout
    else:
        printed = laptop.cli("batch", str(file)).stdout
    assert sorted(json.loads(line)["task_id"] for line in printed.splitlines()) == [f"t{n}" for n in range(6)]
    assert len(laptop.model.generations) == 3 and [job["status"] for job in listed(laptop)] == ["succeeded"]
    assert laptop.cli("jobs", "check").returncode == 0


@pytest.mark.parametrize("with_daemon", [False, True])
@pytest.mark.long
def test_ctrl_c_cancels_a_batch_and_retry_goes_on_from_there(laptop, tmp_path, with_daemon):
    (file := tmp_path / "tasks.jsonl").write_text(lines(8))
    laptop.model.script = stalls_after(2)
    if with_daemon:
        laptop.start()
    with laptop.spawn("batch", str(file), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as command:
        wait_for(lambda: finished_tasks(laptop) == 2, "two tasks to end")
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 130
    (batch,) = listed(laptop)
    assert (batch["status"], batch["tasks"]) == ("cancelled", {"cancelled": 6, "succeeded": 2})
    laptop.model.script, laptop.model.generations[:] = in_turn(RIGHT), []
    assert laptop.cli("jobs", "retry", batch["id"]).returncode == 0
    wait_for(lambda: listed(laptop)[0]["status"] == "succeeded", "the batch to end")
    assert len(laptop.model.generations) == 6


def test_a_job_begun_under_other_settings_waits_for_its_user(laptop, tmp_path):
    (other := tmp_path / "other.toml").write_text((laptop.home / "config.toml").read_text())
    laptop.model.script = in_turn(STALLS, RIGHT)
    with laptop.spawn("solve", "Write add(a, b)", "--config", str(other)) as solving:
        wait_for(lambda: laptop.model.generations, "the model to begin")
        solving.kill()
    id = listed(laptop)[0]["id"]
    assert "another configuration" in awaited(laptop.start(), id, "dead")["error"]
    assert laptop.jobs(f"/{id}/retry", {}).status == 202 and awaited(laptop, id, "succeeded")


def test_the_dashboards_key_opens_jobs_and_nothing_else(laptop):
    assert laptop.cli("dashboard").returncode == 3
    url = json.loads(laptop.start().cli("dashboard", "--json").stdout)["url"]
    sign_in = ("/v1/dashboard/session", {"code": url.partition("#code=")[2]}, {"Origin": laptop.url})
    headers = {"Authorization": f"Bearer {json.load(laptop.request(*sign_in))['key']}"}
    assert laptop.request(*sign_in).status == laptop.request("/control/stop", {}, headers).status == 401
    assert laptop.request("/v1/jobs", headers=headers | {"Origin": laptop.url}).status == 200
    assert laptop.request("/v1/jobs", headers=headers | {"Origin": "http://127.0.0.1:1"}).status == 403
    assert laptop.request("/v1/events").status == 401


def test_whatever_leaves_is_recorded(lan_cluster):
    laptop, gpu = lan_cluster.add("laptop"), lan_cluster.add("gpu", None, in_turn(STALLS))
    lan_cluster.form(laptop, gpu)
    gpu.model.script = in_turn(Reply("Late", delay=600))
    with laptop.chat(LARGE, "Unanswered", stream=True):
        wait_for(lambda: gpu.model.generations, "the peer to get it")
    traffic = json.loads(wait_for(lambda: laptop.cli("jobs", "export").stdout, "the entry"))["data"]
    assert (traffic["outcome"], traffic["sent"][0]["node"]) == ("cancelled", "gpu")

    engine = ScriptedModel(SMALL, in_turn(RIGHT), gpu.host, address=gpu.host.address)
    lan_cluster.callback(engine.close)
    front = lan_cluster.add("front", models=[engine.config])
    id = json.loads(front.cli("solve", "Write add(a, b)", "--json").stdout)["id"]
    assert "| Write add(a, b)" in front.cli("jobs", "show", id).stdout.partition(f"the engine at {gpu.host.address}")[2]


def test_a_detached_batch_is_never_run_under_other_settings(laptop, tmp_path):
    (other := tmp_path / "other.toml").write_text("")
    assert laptop.start().cli("batch", "-", "--detach", "--config", str(other), stdin=lines(1)).returncode == 2
