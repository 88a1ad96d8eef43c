"""Gives the same bugs to the workflow and to the agent, with the same model and the same budget.

    python -m scripts.measure_strategies FOLDER --bugs CLONE --python PYTHON --config FILE

CLONE is a clone of one of SWE-smith's repositories, in which each branch has one seeded bug. PYTHON can run its tests.
FILE names the model. Results are kept in FOLDER as they come, so a run that is stopped goes on where it was. To read
a job, run `edgecoder jobs show ID` with EDGECODER_HOME=FOLDER/home.
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from scripts.measure_fix import GOAL, failing, workspace_for
from scripts.seeding import git

STRATEGIES = ("workflow", "builtin")


def sample(clone: Path, count: int, seed: int) -> list[str]:
    """Only bugs within one function, which are the kind that a small model has a chance with."""
    branches = git(clone, "for-each-ref", "--format=%(refname)", "refs/remotes/origin/*.func_*").split()
    random.Random(seed).shuffle(branches)
    return branches[:count]


def check_out(clone: Path, branch: str, parent: Path) -> Path:
    folder = parent / branch.rpartition(".")[2]
    if not folder.exists():
        # The branch's last commit removes the tests that show the bug.
        git(clone, "worktree", "add", "-q", "--detach", str(folder), f"{branch}^")
    return folder


async def passes_in_full(repository: Path, commit: str, python: Path) -> bool:
    start = git(repository, "rev-parse", "HEAD").strip()
    git(repository, "checkout", "-q", commit)
    try:
        async with workspace_for(repository, python) as workspace:
            return not (await failing(workspace, {}))[0]
    finally:
        git(repository, "checkout", "-q", start)


def run_fix(repository: Path, strategy: str, asked: argparse.Namespace) -> dict[str, Any]:
    command = [sys.executable, "-m", "edgecoder", "fix", GOAL, "--json", "--agent", strategy, "--repo", str(repository)]
    command += ["--python", str(asked.python), "--config", str(asked.config)]
    command += ["--max-steps", str(asked.steps), "--max-tokens", str(asked.tokens)]
    started, env = time.monotonic(), os.environ | {"EDGECODER_HOME": str(asked.folder / "home")}
    result = json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE).stdout)
    seconds, is_verified = time.monotonic() - started, result["verdict"] == "verified"
    is_right = is_verified and asyncio.run(passes_in_full(repository, result["commit"], asked.python))
    tokens = {
        key: sum(each[key] for each in result["usage"].values()) for key in ("prompt_tokens", "completion_tokens")
    }
    return {"id": result["id"], "verified": is_verified, "full suite passes": is_right, "seconds": seconds} | tokens


def measured(repository: Path, strategy: str, asked: argparse.Namespace) -> Any:
    if not (kept := repository.with_suffix(".json")).exists():
        kept.write_text(json.dumps(run_fix(repository, strategy, asked)))
    return json.loads(kept.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=os.path.abspath)
    for name in ("--bugs", "--python", "--config"):
        parser.add_argument(name, type=os.path.abspath, required=True)
    parser.add_argument("--count", type=int, default=8)
    parser.add_argument("--seed", type=int, default=2, help="the agent was mended on the bugs of seed 1")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=1600, help="generated, for each job")
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=STRATEGIES)
    parser.add_argument("--parallel", type=int, default=1, help="bugs at once, for a server that batches")
    asked = parser.parse_args()
    asked.folder, clone = Path(asked.folder), Path(asked.bugs)
    branches = sample(clone, asked.count, asked.seed)
    for strategy in asked.strategies:
        repositories = [check_out(clone, branch, asked.folder / strategy) for branch in branches]
        with ThreadPoolExecutor(asked.parallel) as pool:
            found = list(pool.map(partial(measured, strategy=strategy, asked=asked), repositories))
        totals = (f"{key} {sum(each[key] for each in found):.0f}" for key in found[0] if key != "id")
        print(f"{strategy}: {len(found)} bugs, {', '.join(totals)}", flush=True)


if __name__ == "__main__":
    main()
