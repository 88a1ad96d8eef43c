"""Ollama's failures, played by a stand-in. tests/real has the real one."""

import json
from contextlib import aclosing, closing

import pytest
from aiohttp import web

from edgecoder.core.chat import ChatRequest, Delta, Done, Message
from edgecoder.core.config import ModelConfig
from edgecoder.core.errors import InputError
from edgecoder.core.events import Progress, ignore
from edgecoder.models.catalog import Catalog
from edgecoder.models.engines.base import EngineError, parameters_in, tier_of
from edgecoder.models.engines.ollama import ollama_url
from edgecoder.models.memory import GIB, Memory
from tests.rig.scripted import Server

HELLO = ChatRequest((Message("user", "Hello"),), 50, stop=("END",))


class StandIn(Server):
    def __init__(self, host=None):
        self.installed = {"qwen2.5-coder:1.5b": {}, "qwen2.5-coder:7b": {}, "other:70b": {}}
        self.lines = [{"message": {"content": "Hi"}}, {"done": True, "prompt_eval_count": 3, "eval_count": 1}]
        self.chats = []
        self.pull_lines = [{"status": "success"}]
        self.pull_keys = []
        super().__init__([web.route("*", "/api/{name}", self.answer)], host)

    async def answer(self, request):
        name, body = request.match_info["name"], await request.json() if request.can_read_body else {}
        if name in ("tags", "ps"):
            listed = [{"name": model, "digest": str(more), **more} for model, more in self.installed.items()]
            return web.json_response({"models": listed})
        if name == "show":
            known = self.installed.get(body["model"])
            return web.json_response(
                {"error": "not found"} if known is None else known, status=404 if known is None else 200
            )
        if name == "pull":
            self.installed[body["model"]] = {}
            self.pull_keys.append(request.headers.get("Authorization"))
            return web.Response(text="".join(json.dumps(line) + "\n" for line in self.pull_lines))
        self.chats.append(body)
        return web.Response(text="".join(json.dumps(line) + "\n" for line in self.lines))


@pytest.fixture
def ollama(monkeypatch):
    monkeypatch.setattr("edgecoder.models.catalog.this_machine", lambda: Memory(24 * GIB))
    with closing(StandIn()) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        yield server


@pytest.fixture
async def catalog():
    async with aclosing(Catalog(None)) as catalog:
        yield catalog


async def reply(model, request=HELLO):
    return [event async for event in model.engine.stream(request)]


async def found(catalog):
    return [(model.info.name, model.info.tier) for model in (await catalog.prepare(ignore)).ready]


async def test_the_defaults_are_found_and_the_environment_beats_them(ollama, catalog, monkeypatch):
    assert await found(catalog) == [("qwen2.5-coder:1.5b", "edge"), ("qwen2.5-coder:7b", "coordinator")]
    monkeypatch.setenv("OLLAMA_EDGE_MODEL", "other:70b")
    assert (await found(catalog))[0] == ("other:70b", "edge")


async def test_an_empty_ollama_pulls_the_edge_default(ollama, catalog):
    ollama.installed = {"big:cloud": {}, "nomic-embed-text": {}}
    assert await found(catalog) == [("qwen2.5-coder:1.5b", "edge")]


async def test_what_is_asked_of_ollama(ollama, catalog):
    ollama.installed["thinker"] = {"capabilities": ["thinking"], "parameters": 'stop     "<|end|>"\ntop_k 4'}
    assert await reply(await catalog.named("qwen2.5-coder:7b", ignore)) == [Delta("Hi"), Done(3, 1)]
    await reply(await catalog.named("thinker", ignore))
    plain, thinker = ollama.chats
    assert plain["options"] == {"num_ctx": 8192, "num_predict": 50, "repeat_penalty": 1.0, "stop": ["END"]}
    assert plain["truncate"] is False and "think" not in plain
    assert thinker["think"] is False and thinker["options"]["stop"] == ["END", "<|end|>"]


@pytest.mark.parametrize(("last", "cause"), [([{"error": "runner died"}], "runner died"), ([], "before it was done")])
async def test_a_bad_ending_is_a_failure(ollama, catalog, last, cause):
    ollama.lines[1:] = last
    with pytest.raises(EngineError, match=cause):
        await reply(await catalog.named("qwen2.5-coder:7b", ignore))


@pytest.mark.parametrize("name", ["big:cloud", "big:120b-cloud", "Big:CLOUD", "innocent"])
async def test_cloud_models_are_refused(ollama, catalog, name):
    ollama.installed |= {name: {}, "innocent": {"remote_host": "https://cloud.invalid"}}
    with pytest.raises(InputError, match="cloud model"):
        await catalog.named(name, ignore)


async def test_a_model_that_becomes_remote_gets_no_prompt(ollama, catalog):
    model = await catalog.named("qwen2.5-coder:7b", ignore)
    ollama.installed["qwen2.5-coder:7b"] = {"remote_host": "https://cloud.invalid"}
    with pytest.raises(InputError):
        await reply(model)
    assert not ollama.chats


async def test_an_engine_on_a_public_address_is_refused_before_any_connection(lone_host):
    with lone_host.entered():  # no way out, should the guard ever fail
        async with aclosing(Catalog((ModelConfig(name="m", engine="openai", url="http://192.0.0.9/v1"),))) as catalog:
            assert "public internet" in str((await catalog.survey()).broken["m"])


@pytest.mark.parametrize(
    ("value", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("box", "http://box:11434"),
        ("https://box/ollama", "https://box:443/ollama"),
        ("::1", "http://[::1]:11434"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, value, url):
    monkeypatch.setenv("OLLAMA_HOST", value)
    assert ollama_url() == url


def test_tiers_come_from_size():
    names = ["qwen2.5-coder:1.5b", "361.82M", "phi4", "deepseek-coder:6.7b-q4_K_M", "mixtral:8x7b", "Qwen3-30B-A3B"]
    assert [tier_of(parameters_in(name)) for name in names] == ["edge"] * 3 + ["coordinator"] * 3


async def test_a_pull_reports_progress_and_sends_no_stray_key(ollama, catalog, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "meant-for-the-cloud")
    ollama.pull_lines.insert(0, {"status": "pulling", "total": 5_000_000, "completed": 7})
    events = []
    assert (await catalog.fetch("new:1b", events.append)).name == "new:1b"
    assert events[1:] == [Progress("Pulling new:1b", 7, 5_000_000)]
    assert ollama.pull_keys == [None]


@pytest.mark.parametrize(("lines", "cause"), [([{"error": "disk full"}], "pull new:1b: disk full"), ([], "it resumes")])
async def test_a_pull_that_ends_badly_says_why(ollama, catalog, lines, cause):
    ollama.pull_lines = lines
    with pytest.raises(EngineError, match=cause):
        await catalog.fetch("new:1b", ignore)


@pytest.mark.parametrize("engine", ["ollama", "openai"])
async def test_a_cloud_model_is_not_fetched(ollama, engine):
    async with aclosing(Catalog((ModelConfig(name="big:cloud", engine=engine, url=ollama.url),))) as catalog:
        with pytest.raises(InputError, match="cloud model"):
            await catalog.fetch("big:cloud", ignore)
    assert not ollama.pull_keys
