"""The same contract, from real Ollama, real llama-server and the embedded engine, with a real model."""

import json
import signal
import sys
import urllib.request
from contextlib import aclosing, closing, nullcontext, suppress

import psutil
import pytest

from edgecoder.core.chat import ChatRequest, Delta, Done, Message
from edgecoder.core.config import ModelConfig
from edgecoder.core.events import ignore
from edgecoder.models.catalog import Catalog
from edgecoder.models.engines.base import EngineError, PromptTooLarge
from edgecoder.solver.split import Split
from tests.conftest import need_lan, need_program
from tests.rig import engines
from tests.rig.lan import Host, wait_for

WINDOW = 512


@pytest.fixture(scope="module", params=["embedded", "ollama", "llama-server"])
def served(request, tiny_model):
    if request.param == "embedded":
        yield ModelConfig(name=str(tiny_model), context=WINDOW), None
        return
    need_program(request.param)
    need_lan()
    with closing(Host()) as host:
        if request.param == "ollama":
            with engines.ollama(host, {"tiny": tiny_model}) as url:
                yield ModelConfig(name="tiny", url=url, context=WINDOW), host
        else:
            with engines.llama_server(host, tiny_model, WINDOW) as url:
                yield ModelConfig(name="tiny", engine="openai", url=url), host


@pytest.fixture
async def model(served, monkeypatch):
    config, host = served
    monkeypatch.delenv("OLLAMA_HOST")
    with host.entered() if host else nullcontext():
        async with aclosing(Catalog((config,))) as catalog:
            yield await catalog.named(config.name, ignore)


async def ask(model, *texts, max_tokens=40, **more):
    messages = tuple(Message(role, text) for role, text in zip(("user", "assistant"), texts, strict=False))
    *deltas, done = [event async for event in model.engine.stream(ChatRequest(messages, max_tokens, 0.0, **more))]
    assert all(isinstance(delta, Delta) for delta in deltas) and isinstance(done, Done)
    return [delta.text for delta in deltas], done


async def test_size_and_window_are_learnt(model):
    assert (model.info.tier, model.info.context, round(model.info.parameters / 1e6)) == ("edge", WINDOW, 135)


async def test_a_reply_streams_up_to_its_limit(model):
    chunks, done = await ask(model, "Tell me a long story.", max_tokens=12)
    assert len(chunks) > 5 and done.hit_limit and done.completion_tokens == 12 and done.prompt_tokens > 5


async def test_a_begun_reply_is_continued_and_stopped(model):
    begun = "```python\ndef add(a, b):"
    chunks, done = await ask(model, "Write add(a, b) in Python.", begun, stop=("a + b",), max_tokens=150)
    assert "".join(chunks).removeprefix(begun).startswith("\n    ") and not done.hit_limit


async def test_a_prompt_is_never_cut_silently(model):
    with pytest.raises(PromptTooLarge):
        await ask(model, "one two three " * 400)


async def test_a_schema_constrains_the_reply(model):
    chunks, _ = await ask(model, "Split 'sort, then sum' into parts.", schema=Split.model_json_schema(), max_tokens=30)
    assert "".join("".join(chunks).split()).startswith('{"parts":[{"name":"')


def engine_child(parent):
    with suppress(psutil.Error):
        return next((c for c in psutil.Process(parent).children() if "embedded_child" in " ".join(c.cmdline())), None)
    return None


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.long
def test_the_child_is_private_restarts_and_dies_with_its_parent(cluster, tiny_model):
    node = cluster.add("laptop", models=[{"name": str(tiny_model)}]).start()
    assert node.chat("edgecoder-edge", max_tokens=2).status == 200
    first = engine_child(node.process.pid)
    assert {connection.laddr.ip for connection in first.net_connections()} == {"127.0.0.1"}
    first.kill()
    wait_for(lambda: not first.is_running(), "the daemon to notice")
    assert node.chat("edgecoder-edge", max_tokens=2).status == 200
    second = engine_child(node.process.pid)
    node.kill()
    assert wait_for(lambda: has_ended(second), "the child to end")


@pytest.mark.usefixtures("fresh_interpreters")
@pytest.mark.long
def test_ctrl_c_leaves_no_process(cluster, tiny_model):
    node = cluster.add("laptop", models=[{"name": str(tiny_model)}])
    with node.spawn("solve", "Write f(x)", "--test", "assert f(1) != f(1) == f(1) == 0", "--attempts", "50") as solving:
        child = wait_for(lambda: engine_child(solving.pid), "the engine to start")
        solving.send_signal(signal.SIGINT)
        assert solving.wait(30) == 130
    assert has_ended(child)


@pytest.mark.skipif(sys.platform != "linux", reason="only the Linux wheel needs libgomp")
@pytest.mark.long
def test_the_embedded_engine_runs_without_the_systems_libgomp(cluster, tiny_model):
    node = cluster.add("laptop", models=[{"name": str(tiny_model)}])
    node.prelude = "from edgecoder.models.engines import openmp; openmp._system_has_it = lambda: False"
    assert node.start().chat("edgecoder-edge", max_tokens=2).status == 200
    assert any("pykdtree" in region.path for region in engine_child(node.process.pid).memory_maps())


async def test_a_file_that_is_no_model_says_so(tmp_path, tiny_model):
    cut = tmp_path / "cut.gguf"
    with tiny_model.open("rb") as whole:
        cut.write_bytes(whole.read(5_000_000))
    async with aclosing(Catalog(())) as catalog:
        with pytest.raises(EngineError, match="could not load"):
            await ask(await catalog.named(str(cut), ignore), "Hello")


def test_the_converted_tokenizer_matches_the_models_own(tiny_model, tmp_path, lone_host):
    need_program("llama-server")
    tokenizers = pytest.importorskip("tokenizers")
    text = "def f(n):\n    if n > 1024:\n        return [3.14159, 20]\n\n\treturn 'é 007'  # x2\n"
    with (
        engines.llama_server(lone_host, tiny_model, WINDOW) as url,
        lone_host.entered(),
        urllib.request.urlopen(f"{url}/tokenize", json.dumps({"content": text}).encode()) as response,
    ):
        converted = json.load(response)["tokens"]
    own = tokenizers.Tokenizer.from_file(str(tiny_model.parent / "source/tokenizer.json"))
    assert converted == own.compile().encode(text).ids
