"""Starts two daemons with real Ollama, in separate network namespaces, and lets them find each other by mDNS.

The laptop has SmolLM2-360M; the GPU box has SmolLM2-1.7B, configured as the coordinator. Needs root, and
ollama, ip and nft on PATH. The first run downloads 4.1 GB.
"""

import argparse
import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from edgecoder.cli.display import Display
from tests.rig import engines
from tests.rig.lan import lan_problem
from tests.rig.node import Cluster, Node

# These are tried in turn, since the small model is sometimes lucky and the larger one sometimes not.
TASKS = {
    "Write snake_case(name), which turns a camelCase name into snake_case": [
        'assert snake_case("userName") == "user_name"',
        'assert snake_case("getHttpCode") == "get_http_code"',
        'assert snake_case("id") == "id"',
    ],
    "Write second_largest(numbers), which gives the second largest distinct number": [
        "assert second_largest([4, 9, 9, 2]) == 4",
        "assert second_largest([1, 2]) == 1",
        "assert second_largest([-3, -1, -2]) == -2",
    ],
    "Write clock(seconds), which formats a duration as HH:MM:SS": [
        'assert clock(0) == "00:00:00"',
        'assert clock(3725) == "01:02:05"',
        'assert clock(86399) == "23:59:59"',
    ],
}


def run_and_show(node: Node, *arguments: str) -> str:
    print(f"\n{node.name}$ edgecoder {shlex.join(arguments)}", flush=True)
    ran = node.cli(*arguments, seconds=900)
    print(ran.stderr + ("" if "--json" in arguments else ran.stdout), end="", flush=True)
    return ran.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", default="3", help="for each tier; with 1, both models are greedy")
    attempts = parser.parse_args().attempts
    if problem := lan_problem() or (None if shutil.which("ollama") else "ollama is not on PATH"):
        sys.exit(f"Cannot run: {problem}.")
    with Display() as display:
        small, large = engines.smollm("360M", display), engines.smollm("1.7B", display)
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), on_lan=True) as cluster:
        laptop = cluster.add("laptop", models=[{"name": "smollm2:360m", "context": 2048}])
        gpu = cluster.add("gpu-box", models=[{"name": "smollm2:1.7b", "context": 2048, "tier": "coordinator"}])
        for node, name, file in ((gpu, "smollm2:1.7b", large), (laptop, "smollm2:360m", small)):
            assert node.host
            node.env["OLLAMA_HOST"] = cluster.enter_context(engines.ollama(node.host, {name: file}))
            print(f"{node.name}$ edgecoder node start", flush=True)
            node.start()
        run_and_show(laptop, "mesh", "join", run_and_show(gpu, "mesh", "invite").strip())
        for task, tests in TASKS.items():
            checks = [word for test in tests for word in ("--test", test)]
            result = json.loads(run_and_show(laptop, "solve", task, *checks, "--attempts", attempts, "--json"))
            print(f"\n{result['code']}")
            if (result["verdict"], result["solved_by"]["node"]) == ("verified", "gpu-box"):
                print("The laptop's model failed, and the peer's answer was verified on the laptop.")
                return 0
    print("No task was solved by the peer this time. Samples are random: run it again.")
    return 1


if __name__ == "__main__":
    sys.exit(main())
