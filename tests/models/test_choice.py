"""What a node with no settings chooses from an Ollama's models, and with what window."""

from contextlib import aclosing, closing

import pytest

from edgecoder.core.events import ignore
from edgecoder.models.catalog import Catalog
from edgecoder.models.memory import GIB, Memory
from edgecoder.node.service_file import service_file
from tests.models.test_ollama import StandIn, reply

SHAPE = {"block_count": 48, "attention.head_count": 32, "attention.head_count_kv": 4, "attention.key_length": 128}
FACTS = {"general.architecture": "a", "a.context_length": 262144} | {f"a.{key}": value for key, value in SHAPE.items()}


@pytest.fixture
def machine(monkeypatch):
    with closing(StandIn()) as ollama:
        monkeypatch.setenv("OLLAMA_HOST", ollama.url)

        def set_up(installed, ram=64, gpu=0):
            for module in ("catalog", "engines.ollama"):
                monkeypatch.setattr(f"edgecoder.models.{module}.this_machine", lambda: Memory(ram * GIB, gpu * GIB))
            ollama.installed = installed
            return ollama

        yield set_up


@pytest.mark.parametrize(
    ("installed", "ram", "chosen"),
    [
        ("qwen2.5-coder:1.5b qwen3-coder:30b", 16, "qwen2.5-coder:1.5b qwen3-coder:30b"),
        ("codellama:7b qwen2.5-coder:7b qwen3-coder:30b qwen2.5-coder:32b llama3.3:70b", 64, "qwen3-coder:30b"),
        ("qwen2.5-coder:7b qwen3-coder:30b", 16, "qwen2.5-coder:7b"),
        ("qwen2.5-coder:3b-base starcoder2:3b codegemma:2b llama3.2:3b nomic-embed-text", 16, "llama3.2:3b"),
        ("llama3.2:3b qwen2.5-coder:1.5b codellama:13b-code gemma3:12b", 16, "qwen2.5-coder:1.5b gemma3:12b"),
        ("codellama:code codegemma:code stable-code:3b llama3.2:1b", 16, "llama3.2:1b"),
        ("me/Qwen3-Reranker-4B llama-guard3:8b gemma3:1b granite-code:8b", 16, "gemma3:1b granite-code:8b"),
        ("chat:3b coder:1b chat:8b chat:70b", 16, "coder:1b chat:8b"),
        ("devstral:latest qwen2.5-coder:14b", 32, "devstral:latest"),
    ],
)
async def test_the_best_coding_model_of_each_tier_that_fits_is_chosen(machine, installed, ram, chosen):
    machine({name: {} for name in installed.split()}, ram)
    async with aclosing(Catalog(None)) as catalog:
        survey = await catalog.survey()
    assert [model.info.name for model in survey.ready] == chosen.split()
    assert len(survey.ready) + len(survey.spare) == len(installed.split())


async def test_the_reason_names_a_better_model_that_does_not_fit(machine):
    machine({"qwen2.5-coder:7b": {}, "qwen3-coder:30b": {}}, ram=16)
    async with aclosing(Catalog(None)) as catalog:
        assert "qwen3-coder:30b does not fit in 16 GB of RAM" in (await catalog.survey()).ready[0].reason


@pytest.mark.parametrize(
    ("ram", "gpu", "more", "window"),
    [
        (64, 24, {}, 32768),
        (64, 80, {}, 262144),
        (64, 0, {}, 32768),
        (22, 0, {}, 16384),
        (16, 0, {}, 8192),
        (64, 0, {"context_length": 50000}, 50000),  # loaded so by another client
        (64, 0, {"context_length": 4096}, 32768),
        (64, 24, {"parameters": "num_ctx 12000"}, 12000),
    ],
)
async def test_the_window_suits_an_agent_where_memory_allows(machine, ram, gpu, more, window):
    ollama = machine({"qwen3-coder:30b": {"size": 18_600_000_000, "model_info": FACTS, **more}}, ram, gpu)
    async with aclosing(Catalog(None)) as catalog:
        model = await catalog.named("qwen3-coder:30b", ignore)
        await reply(model)
    assert model.info.context == ollama.chats[0]["options"]["num_ctx"] == window
    assert "shift" not in ollama.chats[0]  # it would make Ollama reload the model for its other clients


def test_the_service_keeps_ollamas_window(monkeypatch, tmp_path):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "65536")
    assert "OLLAMA_CONTEXT_LENGTH=65536" in service_file("Linux", tmp_path, None).text


def test_a_larger_model_is_advised_by_memory():
    machines = [Memory(8 * GIB), Memory(32 * GIB, 8 * GIB), Memory(32 * GIB, 16 * GIB), Memory(64 * GIB, 24 * GIB)]
    advised = ["qwen2.5-coder:7b", "qwen2.5-coder:7b", "gpt-oss:20b", "qwen3-coder:30b"]
    assert [memory.advised_model() for memory in machines] == advised
