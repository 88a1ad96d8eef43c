import json
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from aiohttp import web

from edgecoder.core.config import Config, ModelConfig, SearchConfig
from edgecoder.core.events import ignore
from edgecoder.core.task import Source
from edgecoder.models.catalog import Catalog
from edgecoder.models.local import LocalModels
from edgecoder.models.pool import Placement
from edgecoder.models.slots import Ticket
from edgecoder.repo.search.meaning import MeaningSearch
from edgecoder.repo.search.nearness import FileNearness, Nearness
from edgecoder.repo.search.ranking import ranked_places
from edgecoder.repo.search.vector_cache import FileVectors, VectorCache, row_type
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.secret_holders import secret_holders
from edgecoder.repo.workspace.snapshot import take_snapshot
from tests.repo.agent_rig import ToolModel, reading
from tests.repo.conftest import CALC, run
from tests.rig.embedder import ScriptedEmbedder, bag_of_words
from tests.rig.scripted import in_turn

SHOP = CALC | {
    "prices.py": "def apply_discount(price):\n    return price * 0.9\n",
    "fleet.py": "def load_truck(boxes):\n    return sorted(boxes)\n",
    "notes.md": "Where is anything given? Here.\n",
}
QUESTION = "Where is the rebate given?"
CITING = json.dumps({"answer": "There.", "sources": ["prices.py:1"]})


@pytest.fixture
def embedder():
    with closing(ScriptedEmbedder()) as server:
        yield server


class WithEmbedder(ToolModel):
    """The embedder is reached through the real engine."""

    def __init__(self, embedder, *replies, **more):
        super().__init__(*replies, **more)
        self.is_out_of_time = lambda: False
        self.config = Config(models=(ModelConfig(**embedder.config),))
        self.local = LocalModels(self.config, Catalog.for_node(self.config), lambda use: None)

    async def offers(self, need):
        await self.local.refresh()
        return self.local.offers() if need.spares else await super().offers(need)

    async def stream(self, needs, request):
        if hasattr(request, "messages"):
            events = super().stream(needs, request)
        elif self.is_out_of_time():
            raise TimeoutError
        else:
            yield Placement(Source("here", needs[0].model, "edge"), "here", True, "scripted")
            events = self.local.generate(needs[0].model, Ticket("here", "solve"), request)
        async for event in events:
            yield event


@pytest.fixture
async def pool(embedder):
    yield (made := WithEmbedder(embedder))
    await made.local.catalog.aclose()


@pytest.fixture
def search(pool, embedder, tmp_path):
    """Each call is a new job. It returns the ranked files and the notes, and forgets what was embedded before."""

    async def ranked(repo, question=QUESTION, seconds_left=3600, **settings):
        copy = tmp_path / f"copy{len(list(tmp_path.glob('copy*')))}"
        copy.mkdir()
        index, notes = Index(await take_snapshot(await open_repository(repo.folder), copy)), []
        embedder.texts.clear()
        where, holders = (pool, index, tmp_path / "cache", True), partial(secret_holders, index)
        meaning = MeaningSearch(SearchConfig(**settings), *where, ignore, notes.append, holders)
        places = ranked_places(question, index, await meaning.near(question, seconds_left))
        return list(dict.fromkeys(place.path for place in places)), notes

    return ranked


def titles(embedder):
    """The first two texts are the sample and the question."""
    return {text.partition(":")[0] for text in embedder.texts[2:]}


async def test_meaning_finds_what_words_miss_unless_it_is_off(repository, search, embedder):
    repo = repository(SHOP)
    assert await search(repo, meaning=False) == (["notes.md"], [])
    assert not embedder.texts
    assert (await search(repo))[0][0] == "prices.py"
    assert (await search(repo, "Does load_truck give a rebate?"))[0][:2] == ["fleet.py", "prices.py"]


async def test_only_a_changed_file_is_embedded_again_and_all_for_other_weights(repository, search, embedder):
    repo = repository(SHOP)
    await search(repo)
    everything = titles(embedder)
    repo.write({"fleet.py": "def markdown():\n    pass\n"})
    assert set((await search(repo))[0][:2]) == {"fleet.py", "prices.py"}
    assert titles(embedder) == {"fleet"}
    embedder.vector_for = lambda text: bag_of_words(text)[::-1]
    await search(repo)
    assert titles(embedder) == everything


async def test_ignored_and_private_files_are_not_embedded(repository, search, embedder, tmp_path):
    repo = repository(SHOP | {".gitignore": "local.py\n", "local.py": "zebra = 1\n", "mine.py": "walrus = 1\n"})
    repo.git("update-index", "--skip-worktree", "mine.py")
    await search(repo)
    assert titles(embedder) == {"prices", "fleet", "notes", "calc", "tests test calc"}
    kept = tmp_path / "cache/vectors.sqlite"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (kept.parent, kept)] == [0o700, 0o600]
    assert b"prices" not in kept.read_bytes()


async def test_an_index_that_runs_out_of_time_is_used_and_resumed(repository, search, embedder, pool):
    repo = repository(SHOP | {f"z{n}.py": f"def f{n}():\n    pass\n" for n in range(30)})
    pool.is_out_of_time = lambda: len(embedder.texts) > 2
    files, notes = await search(repo)
    assert (files[0], "has yet to read" in notes[0]) == ("prices.py", True)
    first, pool.is_out_of_time = len(embedder.texts), lambda: False
    assert (await search(repo))[1] == []
    assert first + len(embedder.texts) == 2 * 2 + 2 * 34 + 1  # a test has only its summary


async def test_an_embedder_that_never_answers_gets_only_a_part_of_the_jobs_time(repository, search, embedder):
    embedder.stalls = lambda: True
    assert (await search(repository(SHOP), seconds_left=2, index_seconds=86400))[0] == ["notes.md"]


def refuse(text):
    raise web.HTTPInternalServerError


@pytest.mark.parametrize("fault", [refuse, lambda text: [0.0, 0.0], lambda text: [1.0] * len(text), lambda text: []])
async def test_a_faulty_embedder_leaves_the_ranking_by_words(repository, search, embedder, fault):
    embedder.vector_for = fault
    files, notes = await search(repository(SHOP))
    assert (files, "Search by meaning failed" in notes[0]) == (["notes.md"], True)


async def test_a_text_that_is_refused_as_too_long_is_cut(repository, search, embedder):
    def short_only(text):
        if len(text) > 250:
            raise web.HTTPBadRequest
        return bag_of_words(text)

    embedder.vector_for = short_only
    words = " ".join(f"w{a}{b}word" for a in "abcdefgh" for b in "abcdefgh")
    files, notes = await search(repository(SHOP | {"long.md": words}))
    assert (files[0], notes) == ("prices.py", [])


@pytest.mark.parametrize("damage", ["garbage", "cut short", "a row", "a folder"])
async def test_a_damaged_cache_costs_only_time(repository, search, embedder, tmp_path, damage):
    repo, kept = repository(SHOP), tmp_path / "cache/vectors.sqlite"
    expected, _ = await search(repo)
    if damage == "a row":
        with closing(sqlite3.connect(kept)) as database, database:
            database.execute("UPDATE files SET rows = zeroblob(length(rows))")
    elif damage == "a folder":
        kept.unlink()
        kept.mkdir()
    else:
        kept.write_bytes(b"garbage" * 1000 if damage == "garbage" else kept.read_bytes()[:9000])
    files, notes = await search(repo)
    assert (files, bool(notes)) == (expected, damage == "a folder")
    await search(repo)
    assert bool(titles(embedder)) == (damage == "a folder")


def one_file(number):
    return {b"%d" % number: FileVectors(20, np.ones(20, row_type(384)))}


def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    hours = iter(range(10**6))
    cache = VectorCache(tmp_path, 200_000, clock=lambda: 3600 * next(hours))
    for number in range(30):
        cache.save(one_file(number))
        assert cache.load([b"0"], 384)
    assert cache.load([b"1", b"29"], 384).keys() == {b"29"}
    assert cache.path.stat().st_size <= 200_000


def test_a_job_does_not_undo_one_that_got_further(tmp_path):
    cache = VectorCache(tmp_path, 1 << 30)
    for count in (1, 9, 3):
        cache.save({b"key": FileVectors(20, np.ones(count, row_type(384)))})
    assert len(cache.load([b"key"], 384)[b"key"].rows) == 9


def test_jobs_share_the_cache_at_once(tmp_path):
    def save(number):
        (cache := VectorCache(tmp_path, 1 << 30)).save(one_file(number))
        return cache.problem is None

    with ThreadPoolExecutor(4) as threads:
        saved = {b"%d" % number for number, is_saved in enumerate(threads.map(save, range(8))) if is_saved}
    assert saved
    assert VectorCache(tmp_path, 1 << 30).load([b"%d" % number for number in range(8)], 384).keys() == saved


async def test_the_agent_is_pointed_at_the_nearest_place(repository, pool):
    pool.replies, pool.goal = [[("search", {"pattern": "lorry"})]], reading("fix")
    result = await pool.fix(repository(SHOP), "the rebate is too generous for members", agent="builtin")
    assert result.places[0] == "prices.py:1 apply_discount"
    assert pool.results[0].startswith("No line matches. These are nearest in meaning:\nfleet.py:1 load_truck")


@pytest.mark.long
def test_a_peer_embeds_no_part_of_a_secret_and_nothing_without_leave(cluster, repository, embedder):
    rows = [np.random.default_rng(n).bytes(32).hex().translate(str.maketrans("0123", "QWXZ")) for n in range(50)]
    key = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *rows, "-----END RSA PRIVATE KEY-----"])
    password = "tR7vq" + "Lm92xKp4"
    files = {"keys.py": f'PEM = """{key}"""\n', "settings.py": f'PASSWORD = "{password}"\n'}
    repo = repository(SHOP | files | {"db.py": f'connect("{password}")\n'})
    embedder.context = 8192  # such a model is sent the code itself
    laptop, box = cluster.add("laptop", small=in_turn(CITING)), cluster.add("box", models=[embedder.config])
    cluster.form(laptop, box)
    run(laptop, repo, "ask", QUESTION, "--no-escalate")
    assert (embedder.texts, "apply_discount" in laptop.model.generations[-1].prompt) == ([], False)
    assert run(laptop, repo, "ask", f"{QUESTION} I use {password}.")["notes"] == []
    assert "1: def apply_discount" in laptop.model.generations[-1].prompt
    sent = "\n".join(embedder.texts)
    assert sum(text.startswith("keys.py") for text in embedder.texts) >= 2
    assert "connect(" in sent
    assert not [secret for secret in (*rows, password) if secret[:12] in sent]


async def test_an_example_ranks_below_the_code_unless_the_question_asks_for_one(repository, tmp_path):
    paths = ["examples/a.py", "shop/b.py"]
    repo = repository(dict.fromkeys(paths, "def f():\n    pass\n"))
    index = Index(await take_snapshot(await open_repository(repo.folder), tmp_path / "copy"))
    nearness = Nearness({path: FileNearness(score, []) for path, score in zip(paths, (1, 0.8), strict=True)})
    firsts = [ranked_places(asked, index, nearness)[0].path for asked in ("Who pays?", "Is there an example?")]
    assert firsts == paths[::-1]
