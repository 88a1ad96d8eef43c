"""Measures how long `fix` takes to find the place in a large repository, apart from running its tests.

python -m scripts.measure_locating
"""

import asyncio
import shutil
import statistics
import sys
import sysconfig
import tempfile
import time
from itertools import cycle
from pathlib import Path

from edgecoder.core.config import Config
from edgecoder.core.events import Event, Logged
from edgecoder.repo.goal import read_goal
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.search.suspects import find_suspects
from edgecoder.repo.targets import related_failures
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.project import find_project
from edgecoder.repo.workspace.snapshot import take_snapshot
from edgecoder.repo.workspace.workspace import open_workspace
from scripts.seeding import git

FILES = 5000
GOAL = "the order total is wrong when there is a discount"


def build(folder: Path) -> int:
    """Build a repository from copies of the standard library's modules, and return its size."""
    modules = sorted(path for path in Path(sysconfig.get_path("stdlib")).glob("*.py") if path.stat().st_size < 30_000)
    for number, module in zip(range(FILES - 2), cycle(modules), strict=False):
        (folder / f"part{number // 50}").mkdir(parents=True, exist_ok=True)
        shutil.copy(module, folder / f"part{number // 50}" / module.name)
    (folder / "orders.py").write_text("def total(price, discount):\n    return price + discount\n")
    (folder / "test_orders.py").write_text("import orders\ndef test_total():\n    assert orders.total(5, 1) == 4\n")
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        git(folder, *command)
    return sum(path.stat().st_size for path in folder.rglob("*.py"))


async def seconds_to_find(repository: Path, room: Path) -> float:
    in_tests: list[float] = []

    def emit(event: Event) -> None:
        in_tests.extend([event.seconds] if isinstance(event, Logged) else [])

    started = time.monotonic()
    index = Index(await take_snapshot(await open_repository(repository), room / "snapshot"))
    goal, project = read_goal(GOAL, index), find_project(index, repository, None, ())
    workspace = await open_workspace(index, project, RepoRequest("fix", GOAL, ""), sys.executable, Config(), emit)
    baseline = await workspace.suite.run("baseline", index, (), None)
    suspects = await find_suspects(workspace, index, goal, related_failures(goal, baseline, index), baseline)
    assert suspects[0].place.label == "orders.py:1 total", suspects[0]
    return time.monotonic() - started - sum(in_tests)


async def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        size = build(folder / "repository")
        times = [await seconds_to_find(folder / "repository", folder / str(turn)) for turn in range(5)]
    print(f"{FILES} files, {size / 1e6:.0f} MB: median {statistics.median(times):.1f} s, worst {max(times):.1f} s")


if __name__ == "__main__":
    asyncio.run(main())
