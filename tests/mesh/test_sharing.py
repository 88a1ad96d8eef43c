"""Real daemons on loopback: batches, fairness, and peers that fail."""

import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from scripts.measure_mesh import POLICIES
from tests.mesh.test_escalation import NEVER
from tests.rig.lan import wait_for
from tests.rig.node import LARGE, SMALL, stream_of
from tests.rig.scripted import Reply, in_turn
from tests.solver.test_cascade import RIGHT, TEST

ON_BATTERY = "import psutil, types; psutil.sensors_battery = lambda: types.SimpleNamespace(power_plugged=False)"


def batch_of(count):
    return "".join(json.dumps({"id": n, "task": "Write add(a, b)", "tests": [TEST]}) + "\n" for n in range(count))


def test_a_batch_spreads_over_the_willing_and_reports_bad_lines(cluster):
    script = in_turn(Reply(RIGHT, delay=0.5))
    home, helper, unplugged = (cluster.add(name, script) for name in ("home", "helper", "unplugged"))
    private = cluster.add("private", script, mesh={"share": False})
    unplugged.patch = ON_BATTERY
    cluster.form(home, helper, unplugged, private)
    bad = '{oops\n\n{"task": "Write add(a, b)", "id": "x", "tests": "assert add("}\n'
    ran = home.cli("batch", "-", stdin=batch_of(8) + bad)
    results = [json.loads(line) for line in ran.stdout.splitlines()]
    assert sorted(result["task_id"] for result in results) == list(range(8))
    assert {(result["verdict"], result["solved_by"]["node"]) for result in results} == {
        ("verified", "home"),
        ("verified", "helper"),
    }
    assert ran.returncode == 2 and "line 9: not JSON" in ran.stderr and "line 11: A check is broken" in ran.stderr
    assert "9 of 9" in ran.stderr and "8 verified, 2 bad lines" in ran.stderr
    listing = home.cli("mesh", "peers").stdout
    assert "unplugged takes no work from peers: it is on battery" in listing and "set not to share" in listing
    assert unplugged.solve("Write add(a, b)", TEST)["verdict"] == "verified"


def test_a_batch_that_may_not_escalate_stays_at_home(cluster):
    home = cluster.add("home", in_turn(Reply(RIGHT, delay=0.3)))
    peer = cluster.add("peer", in_turn(RIGHT), in_turn(RIGHT))
    cluster.form(home, peer)
    ran = home.cli("batch", "-", "--no-escalate", stdin=batch_of(8))
    assert (ran.returncode, len(home.model.generations), peer.model.generations) == (0, 8, [])


def test_a_chat_goes_before_a_colleagues_batch(cluster):
    has_asked = threading.Event()
    gpu = cluster.add("gpu", None, in_turn(RIGHT, Reply(RIGHT, once=has_asked.is_set, delay=1), RIGHT))
    ann, bob = cluster.add("ann"), cluster.add("bob")
    cluster.form(gpu, ann, bob)
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(ann.cli, "batch", "-", stdin=batch_of(5))
        wait_for(lambda: len(gpu.model.generations) == 2, "the batch to get going")
        load = gpu.call("status")["load"]
        asking = pool.submit(bob.chat, LARGE, "A quick question")
        wait_for(lambda: gpu.call("status")["load"] > load, "the chat to queue")
        has_asked.set()
        assert asking.result().status == 200
        assert batch.result().returncode == 0
    assert [generation.prompt for generation in gpu.model.generations].index("A quick question") == 2


def test_a_full_queue_sends_the_caller_elsewhere(cluster):
    gpu = cluster.add("gpu", None, in_turn(Reply("never ends", stall_after=1)), node={"queue": 1})
    asker, spare = cluster.add("asker"), cluster.add("spare", None, in_turn("Hi"))
    cluster.form(gpu, asker)
    with asker.chat(LARGE, stream=True), ThreadPoolExecutor() as pool:
        waiting = pool.submit(asker.chat, LARGE)
        spare.start().join(asker)
        assert waiting.result().headers["x-edgecoder-node"] == "spare"


def first_to_begin(cluster, reply, then):
    """Two coordinators. Whichever is asked first gives `reply`; after that they give `then`."""
    script = in_turn(reply, then)
    asker, workers = cluster.add("asker"), [cluster.add(name, None, script) for name in ("one", "two")]
    cluster.form(asker, *workers)
    return asker, lambda: wait_for(lambda: next((w for w in workers if w.model.generations), None), "a worker to begin")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.long
def test_a_subtask_moves_when_its_peer_dies_or_hangs_and_counts_once(cluster, fault):
    asker, victim_of = first_to_begin(cluster, NEVER, RIGHT)
    with ThreadPoolExecutor() as pool:
        solving = pool.submit(asker.solve, "Write add(a, b)", TEST)
        (victim := victim_of()).signal(fault)
        result = solving.result()
    assert result["verdict"] == "verified" and result["routes"][0].startswith(f"{victim.name}: ")
    assert [attempt["step"] for attempt in result["attempts"]] == ["generate", "recheck"]


def test_a_stream_fails_over_before_its_first_token(cluster):
    asker, victim_of = first_to_begin(cluster, NEVER, "Hello there")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(lambda: list(stream_of(asker.chat(LARGE, stream=True))))
        victim_of().kill()
        *chunks, end = asking.result()
    assert ("".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks), end) == (
        "Hello there",
        "[DONE]",
    )


def test_a_stream_that_breaks_later_ends_with_an_error(cluster):
    asker, victim_of = first_to_begin(cluster, Reply("Hello there", stall_after=1), "Another answer")
    stream = stream_of(asker.chat(LARGE, stream=True))
    assert next(stream)["choices"][0]["delta"]["content"] == "Hell"
    victim_of().kill()
    (last,) = stream
    assert "broke off" in last["error"]["message"]


def test_an_engine_that_restarts_is_picked_up_again(cluster):
    asker, worker = cluster.add("asker"), cluster.add("worker", in_turn(RIGHT))
    worker.patch = "from edgecoder.node import daemon; daemon.SURVEY_SECONDS = 0.2"
    cluster.form(asker, worker)
    worker.model.close()
    assert asker.cli("solve", "Write add(a, b)").returncode == 3
    wait_for(lambda: not asker.peers()["worker"]["models"], "the model to be withdrawn")
    worker.model.start()
    wait_for(lambda: asker.peers()["worker"]["models"] == [SMALL], "the model to be offered again")
    assert asker.solve("Write add(a, b)", TEST)["verdict"] == "verified"


def test_a_restarted_peer_is_used_at_once(cluster):
    asker, worker = cluster.add("asker"), cluster.add("worker", None, in_turn(RIGHT))
    cluster.form(asker, worker)
    worker.kill()
    worker.start()
    wait_for(lambda: worker.sees(asker), "the worker to call in")
    assert asker.solve("Write add(a, b)", TEST)["verdict"] == "verified"


REFUSES_ONCE = """
from edgecoder.mesh.transport.wire import Refusal
from edgecoder.mesh.worker import Worker
accept = Worker.accept
def refuse(self, subtask):
    Worker.accept = accept
    raise Refusal("unable", "it does not have that model")
Worker.accept = refuse
"""


def test_a_peer_whose_model_was_away_for_a_moment_is_asked_again(cluster):
    worker, other = cluster.add("worker", in_turn(RIGHT)), cluster.add("other")
    worker.patch = REFUSES_ONCE
    cluster.form(worker, other)
    assert "1 verified" in other.cli("batch", "-", stdin=batch_of(1)).stderr


@pytest.mark.parametrize("where", ["here", "on a peer"])
@pytest.mark.long
def test_a_batch_outlasts_an_engines_restart(cluster, where):
    worker, other = cluster.add("worker", in_turn(Reply(RIGHT, delay=0.2))), cluster.add("other")
    cluster.form(worker, other)
    with ThreadPoolExecutor() as pool:
        batch = pool.submit((worker if where == "here" else other).cli, "batch", "-", stdin=batch_of(12))
        wait_for(lambda: len(worker.model.generations) > 2, "the batch to get going")
        worker.model.close()
        time.sleep(3)
        worker.model.start()
        assert "12 verified" in batch.result().stderr


@pytest.mark.long
def test_a_batch_with_no_daemon_hears_of_a_revocation(cluster):
    boss, laptop = cluster.add("boss"), cluster.add("laptop", in_turn(Reply(RIGHT, delay=0.5)))
    thief = cluster.add("thief", in_turn(NEVER))
    thief.patch = "from edgecoder.mesh.membership.roster import Roster; Roster.revoked = {}"
    cluster.form(boss, laptop, thief)
    laptop.kill()
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(laptop.cli, "batch", "-", stdin=batch_of(6))
        wait_for(lambda: thief.model.generations, "the thief to get work")
        boss.call("revoke", text="thief")
        assert "6 verified" in batch.result().stderr


def test_a_model_that_is_away_is_unavailable_not_unknown(cluster):
    asker, gpu = cluster.add("asker"), cluster.add("gpu", None, in_turn("Hi"))
    cluster.form(asker, gpu)
    gpu.kill()
    assert [asker.chat(LARGE).status for _ in range(2)] == [503, 503]


def test_the_benchmarks_rival_policy_really_replaces_our_routing(cluster):
    asker, workers = cluster.add("asker"), [cluster.add(name, None, in_turn(RIGHT)) for name in ("one", "two")]
    asker.prelude = POLICIES["round robin"]
    cluster.form(asker, *workers)
    for _ in range(6):  # ours keeps a repeated prompt where it is cached
        assert asker.chat(LARGE, "The same long question. " * 200).status == 200
    assert [len(worker.model.generations) for worker in workers] == [3, 3]
