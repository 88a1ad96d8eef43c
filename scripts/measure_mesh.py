"""Measures the mesh, using real daemons on a private LAN with scripted engines of fixed delay.

Name the measurements to run, or none for all (about 15 minutes). Needs root, ip and nft, and an idle machine.
"""

import argparse
import json
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil

from tests.rig.lan import lan_problem, wait_for
from tests.rig.node import LARGE, Cluster, Node
from tests.rig.scripted import FOREVER, Reply, Script, fenced, in_turn

RIGHT = fenced("def add(a, b):\n    return a + b")
TASK, TEST = "Write add(a, b)", "assert add(2, 3) == 5"
TRIALS = 5

# This is loaded into the asking daemon, to replace our routing with a rival policy.
_RIVAL = """
import itertools
from edgecoder.mesh.scheduling import routing
ours, turn = routing.route, itertools.count()
def route(nodes, job):
    nodes = sorted((node for node in nodes if node.models), key=lambda node: node.name)
    at = next(turn) %% len(nodes)
    in_turn = nodes[at:] + nodes[:at]
    return ours([%s], job)
routing.route = route
"""
POLICIES = {
    "earliest finish": "",
    "least connections": _RIVAL % "min(in_turn, key=lambda node: sum(node.work.values()))",
    "round robin": _RIVAL % "in_turn[0]",
}


def model_taking(seconds: float) -> Script:
    return in_turn(Reply(RIGHT, delay=0.2 * seconds, spread=0.8 * seconds))


def spread_of(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s, of {len(seconds)}"


def time_until(condition: Callable[[], object]) -> float:
    started = time.monotonic()
    wait_for(condition, "a measured event", 60)
    return time.monotonic() - started


def batch_file(node: Node, tasks: int) -> str:
    path = node.home / "tasks.jsonl"
    path.write_text((json.dumps({"task": TASK, "tests": [TEST]}) + "\n") * tasks)
    return str(path)


def discovery(cluster: Cluster) -> str:
    """Time how long another node takes to reach a member that starts at a new address."""
    watcher, member = cluster.add("watcher"), cluster.add("member", model_taking(1))
    cluster.form(watcher, member)
    assert member.host and cluster.lan
    seconds = []
    for _ in range(TRIALS):
        member.kill()
        member.host.set_address(address := cluster.lan.new_address())
        wait_for(lambda: not watcher.sees(member), "the member to be missed")
        (member.home / "addresses.json").unlink(missing_ok=True)  # so that mDNS has to do it
        member.launch()
        seconds.append(time_until(partial(watcher.has_logged, f"member is online at {address}:")))
    return f"a started member is seen: {spread_of(seconds)}"


def _time_to_move(asker: Node, workers: list[Node], fault: signal.Signals) -> float:
    script = in_turn(Reply(RIGHT, delay=FOREVER), RIGHT)
    for worker in workers:
        worker.model.script, worker.model.generations = script, []
    with ThreadPoolExecutor() as pool:
        solving = pool.submit(asker.solve, TASK, TEST)
        victim = wait_for(lambda: next((w for w in workers if w.model.generations), None), "work to begin")
        victim.signal(fault)
        seconds = time_until(lambda: all(worker.model.generations for worker in workers))
        assert solving.result()["verdict"] == "verified"
    victim.kill()
    victim.start()
    wait_for(lambda: asker.sees(*workers), "the victim to return")
    return seconds


def failover(cluster: Cluster) -> str:
    """Measure the time from a fault until another node's engine has the prompt."""
    asker, workers = cluster.add("asker"), [cluster.add(name, None, model_taking(1)) for name in ("one", "two")]
    cluster.form(asker, *workers)
    killed, silent = (
        spread_of([_time_to_move(asker, workers, fault) for _ in range(TRIALS)])
        for fault in (signal.SIGKILL, signal.SIGSTOP)
    )
    return f"a killed peer's task moves: {killed}\na silent peer's task moves: {silent}"


def _batch_seconds(node: Node, tasks: int) -> float:
    started = time.monotonic()
    assert node.cli("batch", batch_file(node, tasks), seconds=900).returncode == 0
    return time.monotonic() - started


def scaling(cluster: Cluster) -> str:
    """Time the whole `edgecoder batch` command, for 120 tasks of one 2 s generation each."""
    alone = _batch_seconds(cluster.add("alone", model_taking(2)).start(), 120)
    nodes = [cluster.add(f"node{number}", model_taking(2)) for number in range(8)]
    cluster.form(*nodes)
    together = _batch_seconds(nodes[0], 120)
    return f"a batch takes {alone:.1f} s on 1 node and {together:.1f} s on 8: {alone / together:.2f} times as fast"


def idle(cluster: Cluster) -> str:
    """Measure each daemon's processor time over a quiet minute, and then how long a revocation takes to spread."""
    nodes = [cluster.add(f"node{number}", model_taking(1)).start() for number in range(40)]
    for node in nodes[1:]:
        node.join(nodes[0])
    wait_for(lambda: all(node.sees(*(other for other in nodes if other is not node)) for node in nodes), "all", 120)
    time.sleep(20)
    processes = [psutil.Process(node.process.pid) for node in nodes if node.process]
    before = [sum(process.cpu_times()[:2]) for process in processes]
    time.sleep(60)
    shares = [(sum(process.cpu_times()[:2]) - used) / 60 for process, used in zip(processes, before, strict=True)]
    with ThreadPoolExecutor() as pool:
        pool.submit(nodes[1].call, "revoke", text="node0")
        revoking = time_until(lambda: all("node0 is no longer a member" in node.log for node in nodes[1:]))
    return (
        f"an idle node among 40 uses: mean {statistics.mean(shares):.2%} of a core, worst {max(shares):.2%}\n"
        f"a revocation reaches the other 39: {revoking:.2f} s"
    )


def fairness(cluster: Cluster) -> str:
    """Time chats at random moments during a colleague's batch of 200 tasks, on one slot with 1 s generations."""
    gpu, ann, bob = cluster.add("gpu", None, model_taking(1)), cluster.add("ann"), cluster.add("bob")
    cluster.form(gpu, ann, bob)
    rng, waits, overtaken = random.Random(1), [], []
    with ann.spawn("batch", batch_file(ann, 200), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as batch:
        wait_for(lambda: len(gpu.model.generations) > 2, "the batch to get going")
        for number in range(20):
            time.sleep(rng.uniform(0.2, 2))
            question, asked = f"Question {number}", time.monotonic()
            assert bob.chat(LARGE, question).status == 200
            began = next(each.started for each in gpu.model.generations if each.prompt == question)
            waits.append(began - asked)
            overtaken.append(sum(asked < (each.ended or 0) <= began for each in gpu.model.generations))
        batch.terminate()
    return f"a chat behind a batch waits for at most {max(overtaken)} generation: {spread_of(waits)}"


def _mean_latency(asker: Node) -> float:
    def ask(number: int) -> float:
        started = time.monotonic()
        assert asker.chat(LARGE, f"Question {number}").status == 200
        return time.monotonic() - started

    rng, asking = random.Random(1), []
    with ThreadPoolExecutor(64) as pool:
        for number in range(120):
            time.sleep(rng.expovariate(3))
            asking.append(pool.submit(ask, number))
    return statistics.mean(future.result() for future in asking)


def routing(cluster: Cluster) -> str:
    """Time the same 120 chats, 3 a second, under each policy from cold. One node takes 0.1 s and three take 1 s."""
    asker = cluster.add("asker")
    workers = [cluster.add(f"node{n}", None, model_taking(seconds)) for n, seconds in enumerate((1, 1, 0.1, 1))]
    cluster.form(asker, *workers)
    means = {}
    for policy, prelude in POLICIES.items():
        asker.prelude = prelude
        for node in cluster.nodes:
            node.kill()
            node.start()
        wait_for(lambda: asker.sees(*workers), "the workers")
        means[policy] = _mean_latency(asker)
    ours = means["earliest finish"]
    return "\n".join(
        f"mean latency, {policy}: {mean:.2f} s ({mean / ours:.1f} times)" for policy, mean in means.items()
    )


def main() -> None:
    known = {each.__name__: each for each in (discovery, failover, scaling, idle, fairness, routing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(known))
    names = parser.parse_args().names or list(known)
    if unknown := set(names) - set(known):
        parser.error(f"unknown measurement: {', '.join(unknown)}")
    if problem := lan_problem():
        sys.exit(f"Cannot run: {problem}.")
    for name in names:
        with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), on_lan=True) as cluster:
            print(known[name](cluster), flush=True)


if __name__ == "__main__":
    main()
