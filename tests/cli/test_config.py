from contextlib import closing
from pathlib import Path

import pytest

from edgecoder.core.config import load_config
from edgecoder.core.errors import InputError
from tests.models.test_ollama import StandIn
from tests.rig.scripted import ScriptedModel, in_turn

CONFIGS = Path(__file__).parents[2] / "node-configs"


def loaded(folder, text):
    (folder / "config.toml").write_bytes(text.encode())
    return load_config(folder / "config.toml")


def test_a_file_as_people_save_it(tmp_path):
    typed = '\ufeff[Sandbox]\r\n\r\nBackend = "Native"\r\n'
    assert loaded(tmp_path, typed) == loaded(tmp_path, '[sandbox]\nbackend = "native"')


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[mesh]\ndiscovry = true", "Did you mean 'discovery'"),
        ("[sandbx]", "Did you mean 'sandbox'"),
        ("[api]\nport = 99999", "api.port"),
        ('[api]\nhost = "0.0.0.0"', "Set `key`"),
        ('[models]\nname = "a"', "double brackets"),
        ('[[models]]\nname = "a"\nengine = "openai"', "needs a url"),
        ('[[models]]\nname = "a"\nurl = "localhost:80"', "must look like"),
        ("name = laptop", "line 1"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("format = 2", "newer EdgeCoder"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, advice):
    with pytest.raises(InputError, match=advice):
        loaded(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "tiers"),
    [("laptop", ["edge"]), ("gpu-box", ["coordinator"]), ("cluster", ["coordinator"]), ("no-model", [])],
)
def test_each_shipped_file_runs_a_node(lan_cluster, name, tiers):
    node = lan_cluster.add("node")
    (node.home / "config.toml").write_text((CONFIGS / f"{name}.toml").read_text())
    ollama = lan_cluster.enter_context(closing(StandIn(node.host)))
    served = ScriptedModel("Qwen/Qwen2.5-Coder-32B-Instruct", in_turn("Hi"), node.host, port=8000)
    lan_cluster.callback(served.close)
    node.env["OLLAMA_HOST"] = ollama.url
    status = node.start().call("status")
    assert [model["tier"] for model in status["model_details"]] == tiers and not status["model_problems"]
