"""Each entry names the role that wrote it, and nothing that builds can record a verdict."""

import asyncio
import base64
import json
from dataclasses import replace

import pytest

from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Attempted, Gated, Notice, ignore
from edgecoder.core.roles import ROLES, NotItsKind, acting_as, emit_as
from edgecoder.core.task import Attempt
from edgecoder.jobs import receipts, transitions
from edgecoder.jobs.audit import Tampered, check_all, checked_history
from edgecoder.jobs.ledger import Ledger
from edgecoder.jobs.own_loop import on_own_loop
from edgecoder.jobs.owners import Owners
from edgecoder.jobs.resuming import events_in
from edgecoder.jobs.runner import JobRunner
from edgecoder.jobs.transitions import Submission
from edgecoder.mesh.membership.state import own_identity
from tests.jobs.helpers import TASK, add_job, shown
from tests.rig.node import FALSE_CLAIMS
from tests.solver.test_cascade import RIGHT, TEST, wrong

PASSED = Attempted(Attempt("laptop", "small", "generate", "passed", "code", ""))


def roles(entries):
    return {(entry["kind"], entry["role"]) for entry in entries}


@pytest.mark.parametrize(
    ("kind", "owner"), [("attempted", "evaluator"), ("gated", "evaluator"), ("finished", "coordinator"), ("new", None)]
)
def test_only_its_owner_can_append_a_verdict(tx, kind, owner):
    id = add_job(tx)
    for role in set(ROLES) - {owner}:
        with pytest.raises(NotItsKind):
            tx.append(id, kind, {}, role=role)
    assert tx.head() == 1


def test_an_entrys_data_cannot_name_its_role(tx):
    tx.append(add_job(tx), "notice", {"text": "hello", "role": "evaluator"}, role="builder")
    assert (tx.entry(2).role, tx.entry(2).data) == ("builder", {"text": "hello"})


@pytest.mark.parametrize(
    ("role", "is_rehashed", "finding"),
    [("reviewer", False, "match its hash"), ("builder", True, "may not write"), ("king", True, "may not write")],
)
def test_an_altered_role_is_detected(tx, role, is_rehashed, finding):
    id = add_job(tx, "succeeded")
    altered = replace(tx.entry(3), body=tx.entry(3).body.replace("coordinator", role))
    hash = altered.hash_after(tx.entry(2).hash) if is_rehashed else altered.hash
    tx.db.execute("UPDATE ledger SET body = ?, hash = ? WHERE seq = 3", [altered.body, hash])
    for check in (check_all, lambda tx: checked_history(tx, tx.find(id))):
        with pytest.raises(Tampered, match=finding):
            check(tx)


def test_emit_as_passes_on_only_its_roles_events():
    heard = []
    emit = emit_as("builder", heard.append)
    emit(Notice("All tests pass."))
    with pytest.raises(NotItsKind):
        emit(PASSED)
    assert heard == [Notice("All tests pass.")]


@pytest.mark.parametrize("verdict", [PASSED, Gated([], 1.0, {})], ids=lambda event: event.kind)
async def test_a_builder_cannot_record_a_verdict_through_the_jobs_own_emit(tmp_path, verdict):
    async def build(pool, emit):
        with acting_as("builder"):
            emit(Notice("All tests pass."))
            await asyncio.to_thread(emit, verdict)

    async def work(emit):
        await on_own_loop(build, None, emit)
        return None, lambda tx: transitions.finish(tx, asked.id, "succeeded")

    ledger, asked = Ledger(tmp_path), Submission("solve", "api", TASK)
    with pytest.raises(EdgeCoderError, match="The builder may not"):
        await JobRunner(ledger, Owners(tmp_path)).run_attended(asked, work, ignore)
    await ledger.flush()
    history = await ledger.read(lambda tx: tx.history(tx.find(asked.id)))
    await ledger.aclose()
    assert [(entry.kind, entry.role) for entry in history[2:]] == [("notice", "builder"), ("finished", "coordinator")]
    assert history[-1].data["status"] == "dead"


def test_a_peers_claim_is_recorded_as_a_builders_report(cluster, tx):
    laptop, liar = cluster.add("laptop"), cluster.add("liar", None, wrong())
    liar.patch = FALSE_CLAIMS
    cluster.form(liar, laptop)
    id = laptop.solve("Write add(a, b)", TEST)["id"]
    timeline = shown(laptop, id)["timeline"]
    attempts = [entry for entry in timeline if "attempt" in entry["data"]]
    assert [(entry["kind"], entry["role"], entry["data"]["attempt"]["outcome"]) for entry in attempts] == [
        ("reported", "builder", "passed"),
        ("attempted", "evaluator", "wrong_answer"),
    ]
    streamed = [json.loads(line[6:]) for line in laptop.jobs(f"/{id}/events") if line.startswith(b"data: ")]
    assert roles(streamed) == roles(timeline) >= {("sent", "coordinator"), ("finished", "coordinator")}
    assert "builder      generate on liar: passed, 1/1 checks, by its own" in laptop.cli("jobs", "show", id).stdout
    # A job that resumes must still find the peer's code.
    tx.append(again := add_job(tx), "reported", attempts[0]["data"])
    assert [event.attempt.code for event in events_in(tx.history(tx.find(again)))] == [
        attempts[0]["data"]["attempt"]["code"]
    ]


def test_a_plan_is_the_planners_and_a_receipt_names_who_wrote_its_verdict(cluster):
    laptop = cluster.add("laptop", lambda prompt: RIGHT, solve={"plan": "always"})
    id = json.loads(laptop.cli("solve", "Write add(a, b)", "--test", TEST, "--json").stdout)["id"]
    assert [entry["role"] for entry in shown(laptop, id)["timeline"] if entry["kind"] == "spent"] == [
        "planner",
        "builder",
    ]
    receipt = json.loads(laptop.cli("jobs", "receipt", id).stdout)
    assert receipt["ledger"]["role"] == "coordinator"
    receipt["ledger"]["role"] = "builder"
    signature = own_identity(laptop.home).sign(receipts._LABEL, receipts._signed_bytes(receipt))
    signed_again = receipt | {"signature": base64.b64encode(signature[: receipts.SIGNATURE_BYTES]).decode()}
    for each, finding in ((receipt, "has been changed"), (signed_again, "may not write")):
        ran = laptop.cli("verify", "-", stdin=json.dumps(each))
        assert (ran.returncode, finding in ran.stderr) == (1, True)
