"""Measures search by meaning: how often it finds the right file, and what a second question costs.

python -m scripts.measure_search ranking scripts/questions/held_out.toml --clones DIR [--cache DIR]
python -m scripts.measure_search index [--scripted]

DIR holds a clone of each project, as OWNER/NAME. The model is MODEL, once it has been pulled, or `--model`.
"""

import argparse
import asyncio
import sysconfig
import tempfile
import time
import tomllib
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from itertools import cycle
from pathlib import Path

from edgecoder.core.config import Config, MeshConfig, ModelConfig, SearchConfig
from edgecoder.core.events import ignore
from edgecoder.models.pool import ModelStreams
from edgecoder.node.build import open_node
from edgecoder.repo.search.meaning import MeaningSearch
from edgecoder.repo.search.nearness import NOTHING_NEAR, Nearness
from edgecoder.repo.search.ranking import ranked_places
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.snapshot import take_snapshot
from scripts.seeding import git

MODEL = "hf:sentence-transformers/all-MiniLM-L6-v2"
UNHURRIED = SearchConfig(index_seconds=86400)
FIRST = 5
FILES = 5000


@asynccontextmanager
async def pool_with(model: ModelConfig, home: Path) -> AsyncIterator[ModelStreams]:
    config = Config(models=(model,), mesh=MeshConfig(host="127.0.0.1", port=0, discovery=False))
    home.mkdir()
    async with open_node(config, home / "config.toml", home, ignore, serves=False) as node:
        if problems := await node.dispatcher.prepare(None, ignore):
            raise SystemExit(" ".join(problems))
        yield node.dispatcher


async def search_of(repository: Path, copy: Path, pool: ModelStreams, cache: Path) -> MeaningSearch:
    def stop(problem: str) -> None:
        raise SystemExit(problem)

    index = Index(await take_snapshot(await open_repository(repository), copy))
    return MeaningSearch(UNHURRIED, pool, index, cache, False, ignore, stop, tuple)


def rank_of(right: str, question: str, index: Index, nearness: Nearness) -> int | None:
    files = list(dict.fromkeys(place.path for place in ranked_places(question, index, nearness)))
    return files.index(right) + 1 if right in files else None


async def measure_ranking(questions: Path, clones: Path, pool: ModelStreams, room: Path, cache: Path) -> None:
    ranks: list[tuple[int | None, int | None]] = []
    for project in tomllib.loads(questions.read_text())["projects"]:
        folder = room / project["repository"]
        git(
            room,
            "clone",
            "-q",
            "--shared",
            "--no-checkout",
            str(clones.absolute() / project["repository"]),
            str(folder),
        )
        git(folder, "checkout", "-q", project["commit"])
        search = await search_of(folder, folder.with_name(f"{folder.name}-copy"), pool, cache)
        print(f"{project['repository']}: {len(search.index.paths)} files. Rank by words, and joined:", flush=True)
        for question, right in project["questions"].items():
            if right not in search.index.paths:
                raise SystemExit(f"{project['repository']} has no {right}.")
            if not (nearness := await search.near(question, 1e9)).files:
                raise SystemExit("The model makes no embeddings.")
            words, joined = (rank_of(right, question, search.index, each) for each in (NOTHING_NEAR, nearness))
            ranks.append((words, joined))
            print(f"{words or '-':>4} {joined or '-':>4}  {question}", flush=True)
    for name, column in zip(("Words alone", "Joined"), zip(*ranks, strict=True), strict=True):
        among = sum(1 for rank in column if rank and rank <= FIRST)
        print(f"{name}: among the first {FIRST} for {among} of {len(ranks)}, and first for {column.count(1)}")


def build(folder: Path) -> int:
    """Build a repository from the first 40 lines of the standard library's modules, and return its size."""
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    heads = [(module.name, b"".join(module.read_bytes().splitlines(keepends=True)[:40])) for module in modules]
    for number, (name, head) in zip(range(FILES - 1), cycle(heads), strict=False):
        (folder / f"part{number // 50}").mkdir(parents=True, exist_ok=True)
        (folder / f"part{number // 50}" / name).write_bytes(b"# File %d\n%s" % (number, head))
    (folder / "orders.py").write_text("def total(price, discount):\n    return price + discount\n")
    git(folder, "init", "-q")
    return sum(path.stat().st_size for path in folder.rglob("*.py"))


async def measure_index(pool: ModelStreams, room: Path, cache: Path) -> None:
    """Times all that `ask` spends on search by meaning: reading files, the cache, embedding and scoring."""
    repository = room / "repository"
    size, times = build(repository), []
    for turn in range(2):
        search = await search_of(repository, room / str(turn), pool, cache)
        began, busy = time.monotonic(), time.process_time()
        nearness = await search.near("Where is the discount taken off?", 1e9)
        times.append((time.monotonic() - began, time.process_time() - busy))
        print(f"{len(nearness.files)} of {FILES} files, {size / 1e6:.0f} MB: {times[-1][0]:.2f} s, ", end="")
        print(f"{times[-1][1]:.2f} s of this process's CPU", flush=True)
        (repository / "orders.py").write_text("def total(price, discount):\n    return price - discount\n")
    print(f"The second took {times[1][0] / times[0][0]:.1%} of the first's time")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=MODEL)
    kinds = parser.add_subparsers(dest="kind", required=True)
    ranking = kinds.add_parser("ranking")
    ranking.add_argument("questions", type=Path)
    ranking.add_argument("--clones", type=Path, required=True)
    ranking.add_argument("--cache", type=Path, help="keep the vectors here")
    kinds.add_parser("index").add_argument("--scripted", action="store_true", help="use the tests' instant embedder")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as servers:
        room, model = Path(temporary).resolve(), ModelConfig(name=given.model)
        if given.kind == "index" and given.scripted:
            from tests.rig.embedder import ScriptedEmbedder

            model = ModelConfig(**servers.enter_context(closing(ScriptedEmbedder(remembers=False))).config)
        async with pool_with(model, room / "home") as pool:
            if given.kind == "index":
                await measure_index(pool, room, room / "cache")
            else:
                await measure_ranking(given.questions, given.clones, pool, room, given.cache or room / "cache")


if __name__ == "__main__":
    asyncio.run(main())
