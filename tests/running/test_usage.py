"""`edgecoder usage` agrees with what the engines themselves counted."""

import json
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from types import SimpleNamespace

import pytest
from aiohttp import web

from edgecoder.core.chat import ChatRequest, Delta, Done, Message, Thought
from edgecoder.jobs.audit import check_all
from edgecoder.jobs.database import FILE, connect, transaction
from edgecoder.jobs.retention import prune
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.usage import record_use, usage
from edgecoder.models.metering import TokenMeter
from edgecoder.models.tokens import likely_tokens
from tests.release import work
from tests.release.user import body_of, command, printed
from tests.rig.lan import wait_for
from tests.rig.node import LARGE, SMALL, stream_of
from tests.rig.scripted import Reply, ScriptedModel, in_fours

COUNTS = ("requests", "prompt_tokens", "completion_tokens")


def counted_by(model, since=0):
    """What the engine put in its replies."""
    total = Counter()
    for generation in model.generations[since:]:
        if "input" in generation.body:
            read, written = len(generation.body["input"]), 0
        else:
            read, written = len(generation.prompt) // 4, len(in_fours(model.script(generation.prompt)))
        total.update(requests=1, prompt_tokens=read, completion_tokens=written)
    return tuple(total[name] for name in COUNTS)


def rows_of(node, requests):
    def recorded():
        rows = printed(command(node, "usage", "--json"))
        return rows if sum(row["requests"] for row in rows) >= requests else None

    return wait_for(recorded, f"{node.name} to record its work")


def counts(rows):
    return {(row["member"], row["member_id"], row["model"]): tuple(row[name] for name in COUNTS) for row in rows}


def test_each_node_counts_its_own_models_work_by_member(cluster):
    """All three nodes have one name."""
    name = {"name": "twin"}
    box = cluster.add("box", large=work.large, node=name)
    ann, bob = cluster.add("ann", work.small, node=name), cluster.add("bob", node=name)
    for node in (box, ann, bob):
        node.launch()
    for node in (box, ann, bob):
        node.await_start()
    for node in (ann, bob):
        node.join(box)
    expected = {}

    def credit(node, since):
        id = None if node is box else node.call("status")["id"]
        expected["twin", id, LARGE] = counted_by(box.model, since)
        return len(box.model.generations)

    assert ann.solve("Write add(a, b)", *work.HARD["tests"], attempts=1)["escalated"]
    assert list(stream_of(ann.chat(LARGE, stream=True)))[-1] == "[DONE]"
    since = credit(ann, 0)
    assert bob.chat(LARGE, "Hello from a node with no model").status == 200
    since = credit(bob, since)
    assert box.solve("Write double(n)", *work.EASY["tests"])["verdict"] == "verified"
    since = credit(box, since)

    rows = rows_of(box, since)
    assert counts(rows) == expected and all(row["seconds"] > 0 and not row["estimated_requests"] for row in rows)
    assert counts(rows_of(ann, len(ann.model.generations))) == {("twin", None, SMALL): counted_by(ann.model)}
    assert printed(command(bob, "usage", "--json")) == []
    assert command(box, "jobs", "check").returncode == 0


def test_autocomplete_and_embeddings_are_counted(cluster):
    coder, embedder = (
        cluster.enter_context(closing(ScriptedModel(name, work.small))) for name in ("qwen2.5-coder-1b", "nomic-embed")
    )
    box = cluster.add("box", models=[coder.config, embedder.config]).start()
    assert body_of(box.request("/v1/completions", {"model": coder.name, "prompt": "x = ", "suffix": "\n"}))["choices"]
    assert body_of(box.request("/v1/embeddings", {"model": embedder.name, "input": ["a", "b", "c"]}))["data"]
    assert counts(rows_of(box, 2)) == {("box", None, model.name): counted_by(model) for model in (coder, embedder)}


def test_commands_are_counted_with_no_daemon(cluster, tmp_path):
    box, tasks = cluster.add("box", work.large), tmp_path / "tasks.jsonl"
    tasks.write_text(work.json_lines(work.TASK_SET[:1]))
    for arguments in (work.solving(work.EASY), ["batch", "-"], ["eval", str(tasks)]):
        before = len(box.model.generations)
        ran = box.cli(*arguments, stdin=json.dumps(work.EASY))
        assert ran.returncode == 0 and len(box.model.generations) > before, ran.stderr
        assert counts(printed(command(box, "usage", "--json"))) == {("box", None, SMALL): counted_by(box.model)}


def test_a_stream_that_is_cut_off_counts_what_was_written_and_a_refusal_nothing(cluster):
    def script(prompt):
        if "Refuse" in prompt:
            raise web.HTTPBadRequest(text="No.")
        return Reply("one two six ten and more", stall_after=3)

    box, laptop = cluster.add("box", large=script), cluster.add("laptop")
    cluster.form(box, laptop)
    assert laptop.chat(LARGE, "Refuse this").status == 400
    with closing(stream_of(laptop.chat(LARGE, "Count", stream=True))) as chunks:
        next(chunk for chunk in chunks if "six" in json.dumps(chunk))
    (row,) = rows_of(box, 1)
    assert (row["member"], row["requests"], row["completion_tokens"], row["estimated_requests"]) == ("laptop", 1, 3, 1)
    assert row["prompt_tokens"] > 0 and "1 request are estimates" in command(box, "usage").stdout


HELLO = ChatRequest((Message("user", "Hello"),))


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], (0, 0, True)),
        ([Thought("a"), Delta("bc", ("b", "c")), Delta(""), Done()], (likely_tokens(HELLO), 3, True)),
        ([Delta("a"), Done(7, 2)], (7, 2, False)),
        ([Delta("a"), Done(-7, 10**30)], (0, 10**9, False)),
    ],
    ids=["cancelled at once", "an engine with no counts", "the engine's counts", "absurd counts"],
)
def test_the_meter(events, expected):
    meter = TokenMeter(HELLO)
    for event in events:
        meter.read(event)
    assert meter.counts() == expected


def day(ago):
    return (date.today() - timedelta(ago)).isoformat()


@pytest.fixture
def history(tmp_path):
    """A peer that was renamed, and one whose name would drive a terminal."""
    uses = [(40, "a" * 32, "ann"), (1, "a" * 32, "ann"), (0, "a" * 32, "anna"), (0, "b" * 32, "\x1b[2J\nbob")]
    with closing(connect(tmp_path / FILE)) as db:
        with transaction(db, writes=True):
            for ago, id, name in uses:
                figures = {"prompt_tokens": 10, "completion_tokens": 5, "seconds": 0.5, "is_estimated": False}
                who = {"day": day(ago), "member_id": id, "member": name, "model": "m"}
                record_use(LedgerTransaction(db), who | figures)
        yield SimpleNamespace(home=tmp_path, tx=LedgerTransaction(db))


def test_days_and_names(history):
    def requests(*flags):
        rows = printed(command(history, "usage", "--json", *flags))
        return [(row.get("day"), row["member"][-4:], row["requests"]) for row in rows]

    assert requests() == [(None, "anna", 2), (None, "\nbob", 1)]
    assert requests("--days", 1) == [(None, "anna", 1), (None, "\nbob", 1)]
    assert requests("--days", 10**30)[0] == (None, "anna", 3)
    assert requests("--by-day") == [(day(0), "anna", 1), (day(0), "\nbob", 1), (day(1), "anna", 1)]
    text = command(history, "usage").stdout
    assert "\\x1b[2J bob" in text and text.splitlines()[-1].split() == ["Total", "3", "30", "15", "1.5"]
    assert [command(history, "usage", "--days", days).returncode for days in (0, -1, "x")] == [2, 2, 2]


def test_the_totals_outlive_the_entries(history):
    before = usage(history.tx, 365)
    prune(history.tx, keep_days=-1)
    assert not list(history.tx.entries("kind = 'used'")) and check_all(history.tx)["entries"] == 1
    assert usage(history.tx, 365) == before != []
