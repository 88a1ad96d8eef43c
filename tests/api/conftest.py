"""One laptop and one peer for the whole package. Each has a model behind each kind of engine."""

import asyncio
import json
from contextlib import closing
from dataclasses import dataclass

import pytest

from tests.conftest import NOTHING_LISTENS, need_sandbox
from tests.rig.lan import wait_for
from tests.rig.node import LARGE, SMALL, Cluster, Node
from tests.rig.scripted import ScriptedModel, ScriptedOllama, in_turn

WINDOW = 4096
PIXEL = "iVBORw0KGgoAAAANSUhEUg=="
LS = {"type": "object", "properties": {"dir": {"type": "string"}}}
CHAT_TOOLS = [{"type": "function", "function": {"name": "ls", "description": "Lists a folder", "parameters": LS}}]


@dataclass
class Site:
    """Where the models under test run. The editor always talks to the laptop."""

    laptop: Node
    node: Node
    model: ScriptedModel
    ollama: ScriptedOllama
    gifted: ScriptedModel  # sees, fills in and embeds

    def says(self, *replies):
        for model in (self.model, self.ollama, self.gifted):
            model.script = in_turn(*replies)

    def post(self, route, model=None, **body):
        return self.laptop.request(f"/v1/{route}", {"model": (model or self.model).name, **body})

    def chat(self, text="Hello", model=None, **body):
        return self.post("chat/completions", model, **{"messages": [user(text)], **body})


def user(content):
    return {"role": "user", "content": content}


def sent(model):
    return model.generations[-1].body


def message_of(response):
    body = json.load(response)
    assert response.status == 200, body
    return body["choices"][0]["message"]


def error_of(response):
    error = json.load(response)["error"]
    return response.status, error.get("code", error["type"])


def _site(cluster, name, usual, size):
    served = [ScriptedModel(usual, None), ScriptedOllama(f"ollama-{size}", None), ScriptedModel(f"gifted-{size}", None)]
    configs = [cluster.enter_context(closing(model)).config | {"context": WINDOW} for model in served]
    configs[2] |= {"abilities": ["chat", "vision", "fill", "embedding"], "context": 4 * WINDOW}
    node = cluster.add(name, models=configs, node={"slots": 4})
    node.env |= {"OLLAMA_HOST": "", "OLLAMA_EDGE_MODEL": "", "OLLAMA_COORDINATOR_MODEL": ""}
    node.env["DOCKER_HOST"] = f"tcp://{NOTHING_LISTENS}"
    return Site(cluster.nodes[0], node, *served)


@pytest.fixture(scope="package")
def running_sites(tmp_path_factory):
    asyncio.run(need_sandbox())
    with Cluster(tmp_path_factory.mktemp("team"), on_lan=False, effort=None) as cluster:
        sites = {"local": _site(cluster, "laptop", SMALL, "1b"), "peer": _site(cluster, "gpu", LARGE, "7b")}
        cluster.form(*cluster.nodes)
        yield sites
    assert not [node.log for node in cluster.nodes if "Traceback" in node.log]


@pytest.fixture
def sites(running_sites):
    for site in running_sites.values():
        site.says("Hello there")
        for model in (site.model, site.ollama, site.gifted):
            model.generations.clear()
    yield running_sites
    # A test may have made the laptop wary of its peer.
    running_sites["peer"].says("Hello there")
    wait_for(lambda: running_sites["peer"].chat().status == 200, "the peer to be used again")


@pytest.fixture(params=["local", "peer"])
def site(request, sites):
    return sites[request.param]


@pytest.fixture
def local(sites):
    return sites["local"]


@pytest.fixture
def peer(sites):
    return sites["peer"]
