"""Measures how a daemon answers while it does something large, as ratios to the same daemon when idle.

The engine is scripted; the daemon, its ledger and the commands are real. Each probe is a process of its own.
"""

import argparse
import json
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import pairwise
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

from scripts.chaos import unended
from tests.rig.lan import wait_for
from tests.rig.node import LARGE, SMALL, Cluster, Node, stream_of
from tests.rig.scripted import Reply, ScriptedModel, fenced

_IDLE_SECONDS = 5.0
_PAUSE_SECONDS = 0.05
_LONGEST_COMMAND = 1800
_STALLS = Reply("Never", stall_after=0)
_EDITORS_REPLY = Reply("word" * 20, spread=0.2)

Probe = Callable[[Node], dict[str, float]]
Span = tuple[float, float]
Sample = tuple[float, float, dict[str, float]]  # when it began and ended, and its times by name


def timed_get(path: str, node: Node) -> dict[str, float]:
    started = time.monotonic()
    with closing(node.request(path, headers=node.bearer)) as response:
        assert response.read() and response.status == 200
    return {f"GET {path}": time.monotonic() - started}


def timed_stream(node: Node) -> dict[str, float]:
    started = time.monotonic()
    chunks = stream_of(node.chat(LARGE, stream=True))
    arrivals = [time.monotonic() for chunk in chunks if "word" in str(chunk)]
    return {
        "editor: first token": arrivals[0] - started,
        "editor: worst gap": max(b - a for a, b in pairwise(arrivals)),
    }


def timed_write(node: Node) -> dict[str, float]:
    """Repeats one submission. It adds no work, but takes its turn at the ledger as every write does."""
    started = time.monotonic()
    with closing(node.jobs("", {"task": "Write small()", "escalate": False}, {"Idempotency-Key": "probe"})) as response:
        assert response.read() and response.status == 202
    return {"POST /v1/jobs": time.monotonic() - started}


PROBES: list[Probe] = [
    *(partial(timed_get, path) for path in ("/health", "/v1/jobs", "/metrics")),
    timed_stream,
    timed_write,
]


def keep_probing(probe: Probe, node: Node, stop: Event, out: Path) -> None:
    samples: list[Sample] = []
    while not stop.wait(_PAUSE_SECONDS):
        started, times = time.monotonic(), probe(node)
        samples.append((started, time.monotonic(), times))
    out.write_text(json.dumps(samples))


def long_reply(lines: int) -> str:
    helpers = "".join(f"def step_{n}(x):\n    y = x * {n} + {n % 7}\n    return y - {n}\n\n" for n in range(lines // 4))
    return fenced(f"{helpers}def long_one(x):\n    return x + 1")


def loads(node: Node, tasks: int, lines: int) -> Iterator[str]:
    """Does each large thing, and yields its name when it is done."""

    def command(*arguments: str, stdin: str = "") -> Any:
        ran = node.cli(*arguments, "--json", stdin=stdin, seconds=_LONGEST_COMMAND)
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout.partition("\n")[0])

    time.sleep(_IDLE_SECONDS)
    yield "idle"
    batch = (json.dumps({"task": f"Write task_{n}(x)", "tests": [f"assert task_{n}(1) == {n}"]}) for n in range(tasks))
    id = command("batch", "-", "--detach", "--no-escalate", stdin="\n".join(batch))["id"]
    yield f"submitting {tasks:,} tasks"
    assert command("jobs", "cancel", id)["tasks"] == {"cancelled": tasks}
    yield "cancelling them"
    command("jobs", "retry", id)
    assert command("jobs", "cancel", id)["tasks"] == {"cancelled": tasks}
    yield "retrying them, and cancelling again"
    solved = command("solve", "Write long_one(x)", "--test", "assert long_one(1) == 2")
    assert solved["verdict"] == "verified"
    yield f"solve, with a reply of {lines:,} lines"


def report(spans: dict[str, Span], samples: list[Sample]) -> None:
    idle: dict[str, tuple[float, float]] = {}
    for load, (start, end) in spans.items():
        print(f"{load} ({end - start:.1f} s)")
        during: dict[str, list[float]] = {}
        for began, ended, times in samples:
            if began < end and ended > start:
                for name, seconds in times.items():
                    during.setdefault(name, []).append(1000 * seconds)
        for name, each in during.items():
            median, worst = statistics.median(each), max(each)
            idle_median, idle_worst = idle.setdefault(name, (median, worst))
            print(
                f"  {name:<20} median {median:7.1f} ms, {median / idle_median:5.1f} x idle;"
                f"  worst {worst:7.1f} ms, {worst / idle_worst:5.1f} x idle;  {len(each)} samples"
            )


def serve(model: str, reply: str, port: "multiprocessing.Queue[int]") -> None:
    """The engines have a process each, so that writing a long reply does not slow the editor's."""

    def answer(prompt: str) -> Reply | str:
        if model == LARGE:
            return _EDITORS_REPLY
        return reply if "long_one" in prompt else fenced("def small(): pass") if "small()" in prompt else _STALLS

    port.put(ScriptedModel(model, answer).port)
    with suppress(KeyboardInterrupt):
        time.sleep(3600)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20_000)
    parser.add_argument("--lines", type=int, default=4000)
    given, processes = parser.parse_args(), multiprocessing.get_context("fork")
    models, ports = [], processes.Queue()
    for name in (SMALL, LARGE):
        processes.Process(target=serve, args=(name, long_reply(given.lines), ports), daemon=True).start()
        models.append({"name": name, "engine": "openai", "url": f"http://127.0.0.1:{ports.get()}", "context": 131_072})
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), on_lan=False) as cluster:
        node, stop = cluster.add("node", models=models, solve={"max_tokens": 100_000}).start(), processes.Event()
        timed_write(node)
        wait_for(lambda: not unended(node), "the first job to end")
        outs = {Path(folder, f"samples-{number}"): probe for number, probe in enumerate(PROBES)}
        probes = [
            processes.Process(target=keep_probing, args=(probe, node, stop, out), daemon=True)
            for out, probe in outs.items()
        ]
        for probe in probes:
            probe.start()
        time.sleep(1)  # the first requests import and connect
        spans, started = {}, time.monotonic()
        for load in loads(node, given.tasks, given.lines):
            spans[load] = (started, started := time.monotonic())
        stop.set()
        for probe in probes:
            probe.join()
        report(spans, [sample for out in outs for sample in json.loads(out.read_text())])


if __name__ == "__main__":
    main()
