"""Real daemons on loopback: what crosses the mesh, and what is believed."""

import io
import json
import re
import signal
import ssl
import subprocess

import aiohttp
import pytest

from edgecoder.core.task import Task
from edgecoder.mesh.membership.identity import create_identity
from edgecoder.mesh.membership.state import Membership
from edgecoder.mesh.transport import tls
from edgecoder.mesh.transport.envelope import seal
from edgecoder.mesh.transport.messages import Heartbeat, Refused, Subtask
from edgecoder.mesh.transport.wire import unpack
from edgecoder.models.pool import Assignment
from tests.rig.lan import wait_for
from tests.rig.node import FALSE_CLAIMS, LARGE, SMALL
from tests.rig.scripted import FOREVER, Reply, fenced, in_turn
from tests.solver.test_cascade import RIGHT, TEST, wrong

NEVER = Reply("never", delay=FOREVER)


def pair(cluster, small=None, large=None, **gpu_settings):
    laptop, gpu = (
        cluster.add("laptop", small or wrong()),
        cluster.add("gpu", None, large or in_turn(RIGHT), **gpu_settings),
    )
    cluster.form(gpu, laptop)
    return laptop, gpu


def test_a_task_escalates_and_is_run_again_at_home(cluster):
    laptop, gpu = pair(cluster)
    ran = laptop.cli("solve", "Write add(a, b)", "--test", TEST, "--json")
    result = json.loads(ran.stdout)
    assert (ran.returncode, result["verdict"], result["escalated"]) == (0, "verified", True)
    assert result["solved_by"] == {"node": "gpu", "model": LARGE, "tier": "coordinator"}
    assert [(a["node"], a["step"], a["outcome"]) for a in result["attempts"][2:]] == [
        ("laptop", "resample", "wrong_answer"),
        ("gpu", "generate", "passed"),
        ("laptop", "recheck", "passed"),
    ]
    assert result["usage"]["coordinator"]["completion_tokens"] and result["routes"][1].startswith("gpu")
    assert all(part in gpu.model.generations[0].prompt for part in (TEST, "return 100", "returned 100, expected 5"))
    assert "attempt 4 on gpu" in ran.stderr and "1 of 1 check passed" in ran.stderr

    laptop.cli("node", "stop")  # a member needs no daemon in order to ask
    assert (
        json.loads(laptop.cli("solve", "Write add(a, b)", "--test", TEST, "--json").stdout)["solved_by"]["node"]
        == "gpu"
    )
    gpu.kill()
    result = json.loads(laptop.cli("solve", "Write add(a, b)", "--test", TEST, "--json", "--attempts", "1").stdout)
    assert (result["verdict"], result["escalated"]) == ("failed", False)
    assert (
        "No coordinator could be reached" in result["notes"][0]
        and "gpu: its daemon is not running" in result["notes"][0]
    )


def test_a_planted_secret_never_reaches_the_peers_model(cluster):
    secret = "ghp_" + "Zq7Xw2Lk9Rt4" * 3
    leaky = in_turn(
        fenced(f"def token(): return {secret!r}.upper()"),  # the error holds it, transformed
        fenced(f"def token(): return {secret[6:-3]!r}"),  # the code holds it, miscopied
    )

    def copies_the_placeholder(prompt):
        return fenced(f"def token(): return {re.search(r'__SECRET_.__', prompt)[0]!r}")

    laptop, gpu = pair(cluster, leaky, copies_the_placeholder)
    result = laptop.solve(f"Write token() for /home/alice/app. It gives {secret}", f"assert token() == {secret!r}")
    assert (result["verdict"], result["code"]) == ("verified", f"def token(): return {secret!r}\n")
    seen = json.dumps([generation.body for generation in gpu.model.generations]).lower()
    assert "zq7xw2lk" not in seen and "alice" not in seen and ".upper()" in seen

    gpu.model.script = lambda prompt: f"Use {prompt.split()[-1]}!"
    reply = json.load(laptop.chat(LARGE, f"My token is {secret}"))
    assert (
        reply["choices"][0]["message"]["content"] == f"Use {secret}!" and secret not in gpu.model.generations[-1].prompt
    )


def test_a_false_claim_of_success_is_caught(cluster):
    laptop, liar = cluster.add("laptop", wrong()), cluster.add("liar", None, wrong())
    liar.patch = FALSE_CLAIMS
    liar.model.script = in_turn(fenced("def add(a, b): return 0"))
    cluster.form(laptop, liar)
    result = laptop.solve("Write add(a, b)", TEST, attempts=1)
    assert result["verdict"] == "failed" and "liar reported that its answer passed" in result["notes"][0]
    assert result["escalated"] and len(result["notes"]) == 1
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["wrong_answer", "passed", "wrong_answer"]


def test_a_peer_with_no_sandbox_still_helps(cluster):
    laptop, _ = pair(cluster, large=in_turn(fenced("def add(a, b): return 0"), RIGHT), sandbox={"backend": "docker"})
    result = laptop.solve("Write add(a, b)", TEST)
    assert result["verdict"] == "verified"
    assert [attempt["outcome"] for attempt in result["attempts"][3:]] == [
        "unchecked",
        "wrong_answer",
        "unchecked",
        "passed",
    ]


def test_an_escalation_is_never_passed_on(cluster):
    nodes = [cluster.add(name, wrong(), wrong(), solve={"samplers": 0}) for name in "abc"]
    cluster.form(*nodes)
    assert nodes[0].solve("Write add(a, b)", TEST, attempts=2)["verdict"] == "failed"
    assert sum(len(model.generations) for node in nodes for model in node.models.values()) == 4


def test_a_node_with_no_model_uses_whatever_the_mesh_has(cluster):
    bare, small = cluster.add("bare"), cluster.add("small", in_turn(RIGHT))
    cluster.form(bare, small)
    result = bare.solve("Write add(a, b)", TEST)
    assert (result["verdict"], result["solved_by"]["node"], result["escalation_reason"]) == (
        "verified",
        "small",
        "no_local_model",
    )
    assert bare.solve("Write add(a, b)", TEST, model=SMALL)["verdict"] == "verified"


def test_idle_peers_sample_too_and_the_first_verified_cancels_the_rest(cluster):
    laptop, gpu = cluster.add("laptop", wrong()), cluster.add("gpu", None, in_turn(NEVER))
    lucky = cluster.add("lucky", in_turn(Reply(RIGHT, once=lambda: gpu.model.generations and slow.model.generations)))
    slow = cluster.add("slow", in_turn(NEVER))
    cluster.form(laptop, gpu, lucky, slow)
    result = laptop.solve("Write add(a, b)", TEST)
    assert (result["verdict"], result["solved_by"]["node"]) == ("verified", "lucky")
    for node in (gpu, slow):
        assert wait_for(lambda node=node: node.model.generations[0].cancelled, "the losers to stop")


def test_ctrl_c_crosses_the_mesh(cluster):
    laptop, gpu = pair(cluster, large=in_turn(NEVER))
    with laptop.spawn("solve", "Write add(a, b)", "--test", TEST, stderr=subprocess.PIPE) as solving:
        wait_for(lambda: gpu.model.generations, "the peer to begin")
        solving.send_signal(signal.SIGINT)
        assert solving.wait(30) == 130 and b"Traceback" not in solving.stderr.read()
    wait_for(lambda: gpu.model.generations[0].cancelled, "the peer to stop")
    assert wait_for(lambda: gpu.call("status")["load"] == 0, "its slot to be free")


def as_member(sender, worker):
    return tls.client_context(Membership.load(worker.home).identity.certificate, Membership.load(sender.home).identity)


async def signed_subtask(sender, worker):
    ours, status = Membership.load(sender.home), worker.call("status")
    async with aiohttp.ClientSession() as session:
        hello = Heartbeat([1], "0", b"")
        beat = await tls.exchange(session, status["addresses"][0], "/beat", as_member(sender, worker), hello, Heartbeat)
    task = Assignment(Task("Write add(a, b)", tests=[TEST]), 1)
    return seal(
        ours.identity, Subtask(1, ours.roster.mesh, ours.id, status["id"], beat.epoch, b"1", 60, "solve", LARGE, task)
    )


async def post(worker, body, context):
    url = f"https://{worker.call('status')['addresses'][0]}/work"
    async with aiohttp.request("POST", url, data=io.BytesIO(body), ssl=context) as response:
        reply = await response.read()
        return "accepted" if response.status == 200 else unpack(Refused, reply).reason


async def test_strangers_changes_and_replays_are_refused_on_the_wire(cluster, tmp_path):
    laptop, gpu = pair(cluster)
    sealed, member = await signed_subtask(laptop, gpu), as_member(laptop, gpu)
    stranger = tls.client_context(None, create_identity(tmp_path / "stranger"))
    outdated = as_member(laptop, gpu)
    outdated.minimum_version = outdated.maximum_version = ssl.TLSVersion.TLSv1_2
    for context in (stranger, outdated):
        with pytest.raises(aiohttp.ClientError):
            await post(gpu, sealed, context)
    assert await post(gpu, sealed, tls.client_context(None)) == "not_member"
    assert await post(gpu, sealed.replace(b"add", b"sub"), member) == "forged"
    assert await post(gpu, bytes(40_000_001), member) == "too_large"
    assert not gpu.model.generations
    assert [await post(gpu, sealed, member) for _ in range(2)] == ["accepted", "replayed"]
    assert len(gpu.model.generations) == 1


def test_a_secret_stays_out_of_a_splits_parts_and_a_chats_schema(cluster):
    described = [{"name": name, "parameters": [], "description": "Gives __SECRET_1__"} for name in ("one", "two")]
    laptop = cluster.add("laptop")
    gpu = cluster.add("gpu", None, in_turn(json.dumps({"parts": described}), fenced("def one(): return 1")))
    cluster.form(gpu, laptop)
    result = laptop.solve('Write login() for password = "Zq8vLm2pXw7r"', split=True)
    schema = {"type": "json_schema", "json_schema": {"schema": {"enum": ["/home/alice/x"]}}}
    assert laptop.chat(LARGE, response_format=schema).status == 200 and "Zq8vLm2pXw7r" in result["plan"]
    seen = json.dumps([generation.body for generation in gpu.model.generations])
    assert "Zq8v" not in seen and "alice" not in seen and "function one(): Gives __SECRET_1__" in seen
