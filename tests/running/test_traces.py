"""Real nodes send their spans to a collector."""

import json
import sys
from collections import Counter
from contextlib import closing

import pytest
from aiohttp import web

from edgecoder.core.errors import InputError
from edgecoder.core.spans import SpanIds
from edgecoder.mesh.transport.traceparent import parent_in
from edgecoder.node.traces import check_traces, collector_variable
from tests.release import work
from tests.release.user import printed
from tests.rig.collector import Collector
from tests.rig.lan import wait_for
from tests.rig.node import LARGE
from tests.rig.scripted import Reply, in_turn

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
LOGS_ITS_RUNS = """
from edgecoder.solver.verifier import Verifier
run_harness = Verifier.run_harness
def logged(*arguments, **orders):
    print("ran the harness", flush=True)
    return run_harness(*arguments, **orders)
Verifier.run_harness = logged
"""
WITHOUT_THE_EXTRA = """
import sys
sys.modules.pop("edgecoder.node.otlp", None)
sys.modules["opentelemetry.sdk.trace"] = None
"""


@pytest.fixture
def collector():
    with closing(Collector()) as collector:
        yield collector


def test_a_job_is_one_trace_across_two_nodes(cluster, collector):
    def large(prompt):
        if "Refuse" in prompt:
            raise web.HTTPBadRequest(text="A private complaint")
        return work.large(prompt)

    laptop, box = cluster.add("laptop", work.small), cluster.add("box", large=large)
    for node in (laptop, box):
        node.env, node.patch = node.env | collector.env, LOGS_ITS_RUNS
    cluster.form(box, laptop)
    first = laptop.solve(work.HARD["task"], *work.HARD["tests"], attempts=1)
    earlier_runs = {node: node.log.count("ran the harness") for node in (laptop, box)}
    # This job begins in sandboxes that the first left waiting.
    second = laptop.solve(work.HARD["task"], *work.HARD["tests"], attempts=1)
    runs = {node: node.log.count("ran the harness") - earlier for node, earlier in earlier_runs.items()}
    assert laptop.chat(LARGE, "Refuse this").status == 400
    for node in (laptop, box):
        assert node.cli("node", "stop").returncode == 0
    assert [node.process.wait(60) for node in (laptop, box)] == [0, 0]

    served = "job@laptop peer@laptop serve@box"
    assert all(runs.values()) and Counter(collector.paths(second["id"])) == {
        "job@laptop": 1,
        "job@laptop generation@laptop": 1,
        "job@laptop sandbox@laptop": runs[laptop],
        "job@laptop peer@laptop": 1,
        served: 1,
        f"{served} job@box": 1,
        f"{served} job@box generation@box": 1,
        f"{served} job@box sandbox@box": runs[box],
    }
    assert set(collector.paths(first["id"])) == set(collector.paths(second["id"]))
    spans = {(span.name, span.node): span.attributes for span in collector.spans if span.trace == second["id"]}
    used, written = second["usage"]["coordinator"], spans["generation", "box"]
    assert written["gen_ai.request.model"] == LARGE
    assert (written["gen_ai.usage.input_tokens"], written["gen_ai.usage.output_tokens"]) == tuple(used.values())
    assert [spans["job", node]["edgecoder.job.kind"] for node in ("laptop", "box")] == ["solve", "subtask"]
    assert not any("edgecoder.cancelled" in attributes for attributes in spans.values())

    (chat,) = {span.trace for span in collector.spans} - {first["id"], second["id"]}
    assert collector.paths(chat)[-1] == "peer@laptop serve@box generation@box"
    assert {span.attributes["error.type"] for span in collector.spans if span.trace == chat} == {"Rejected"}
    for text in (work.SECRET, "add(", "return", "assert", "Refuse", "complaint", str(cluster.folder)):
        assert text.encode() not in collector.raw


def test_a_command_with_no_daemon_sends_the_agents_tool_calls_before_it_exits(cluster, collector, tmp_path):
    calls = [
        ("private_invention", {}),  # it is never run, so it has no span
        ("read_file", {"private_argument": 1}),
        ("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"}),
        ("run", {"command": "echo private_words"}),
    ]
    agent = in_turn(*(Reply("", calls=(call,)) for call in calls), "Done.")
    box = cluster.add("box", large=lambda prompt: (work.large if "code reviewer" in prompt else agent)(prompt))
    box.env |= collector.env
    project = ("--repo", str(work.buggy_repository(tmp_path / "project")), "--python", sys.executable)
    result = printed(box.cli("fix", work.GOAL, *project, "--agent", "builtin", "--json"))
    assert {span.trace for span in collector.spans} == {result["id"]}
    paths = collector.paths(result["id"])
    assert {"job@box tool@box sandbox@box", "job@box sandbox@box"} <= set(paths)
    assert paths.count("job@box generation@box") == len(box.model.generations)
    tools = [span.attributes for span in collector.spans if span.name == "tool"]
    assert [tool.get("gen_ai.tool.name", tool.get("error.type")) for tool in tools] == [
        "InputError",
        "edit_file",
        "run",
    ]
    for text in ("private_", "calc.py", "a + b", "test_add", "pytest", str(tmp_path)):
        assert text.encode() not in collector.raw
    (row,) = printed(box.cli("usage", "--json"))
    assert row["requests"] == len(box.model.generations)


def test_a_collector_that_hangs_or_has_gone_holds_up_nothing(cluster, collector):
    box, collector.hangs = cluster.add("box", work.small), True
    box.env |= collector.env | {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600", "OTEL_BSP_SCHEDULE_DELAY": "10"}
    box.start().chat("edgecoder").read()
    wait_for(lambda: collector.spans, "an export to be under way")
    assert box.solve(work.EASY["task"], *work.EASY["tests"])["verdict"] == "verified"
    collector.close()
    assert box.solve(work.EASY["task"], *work.EASY["tests"])["verdict"] == "verified"
    assert box.cli("node", "stop").returncode == box.process.wait(60) == 0
    assert box.log.count("The collector is not taking traces") == 1


@pytest.mark.parametrize(
    ("patch", "variables", "said"),
    [
        (WITHOUT_THE_EXTRA, {}, "without the otel extra"),
        ("", {"OTEL_BSP_MAX_QUEUE_SIZE": "-1"}, "an OTEL_ variable is wrong"),
    ],
    ids=["no extra", "a bad setting"],
)
def test_the_work_goes_on_without_traces(cluster, collector, patch, variables, said):
    box = cluster.add("box", work.small)
    box.env, box.patch = box.env | collector.env | variables, patch
    ran = box.cli(*work.solving(work.EASY), "--json")
    assert json.loads(ran.stdout)["verdict"] == "verified" and ran.stderr.count(said) == 1 and not collector.raw


def test_nothing_is_imported_when_traces_are_off(cluster):
    box = cluster.add("box", work.small)
    box.prelude = "import atexit, sys; atexit.register(lambda: print('loaded', 'opentelemetry' in sys.modules))"
    ran = box.cli("mesh", "leave")  # it builds a whole node, to find that there is no mesh
    assert "not in a mesh" in ran.stderr and ran.stdout == "loaded False\n"


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({ENDPOINT: "localhost:4318"}, "not a URL"),
        ({ENDPOINT: "http://localhost:port"}, "not a URL"),
        ({ENDPOINT: "http://localhost:4317", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "not http/protobuf"),
    ],
)
def test_a_collector_that_cannot_be_used_is_explained(monkeypatch, variables, said):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=said):
        check_traces(collector_variable())
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    assert collector_variable() is None


@pytest.mark.parametrize("traceparent", ["", "nonsense", f"00-{'a' * 32}-short-01"])
def test_without_a_usable_parent_a_subtask_stays_in_its_jobs_trace(traceparent):
    assert parent_in(traceparent, "b" * 32) == SpanIds("b" * 32)
