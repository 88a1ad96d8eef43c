import asyncio
import gzip
import json
import os
import shutil
import signal
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from edgecoder.core.config import SandboxConfig
from edgecoder.core.errors import MissingError
from edgecoder.core.events import ignore
from edgecoder.languages.solvable import interpreter_for
from edgecoder.models.engines.base import EngineError
from edgecoder.sandbox.choose import Sandboxes
from tests.real_parts import real_part, runs_all
from tests.rig import docker, engines
from tests.rig.forks import ForkServer
from tests.rig.lan import Host, lan_problem
from tests.rig.node import Cluster, Node

pytest_plugins = ["tests.real_parts", "tests.workers"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and nohup a hang-up. Our child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

# An engine's threads spin while they wait for each other, which is ruinous when other workers have the cores.
os.environ["OMP_THREAD_LIMIT"] = "1"

REAL_PROGRAMS = {"ollama": "Ollama", "llama-server": "llama-server", "docker": "Docker", "npm": "tools from npm"}
NOTHING_LISTENS = "127.0.0.1:1"


def lacking(reason):
    """Skip, unless this run must have every real part."""
    if runs_all():
        pytest.fail(f"this run must have every real part, but {reason}")
    pytest.skip(reason)


def need_program(*names):
    for name in REAL_PROGRAMS.keys() & names:
        real_part(REAL_PROGRAMS[name])
    for name in names:
        if not shutil.which(name):
            lacking(f"{name} is not installed")


def need_lan():
    real_part("network namespaces")
    if problem := lan_problem():
        lacking(problem)


async def need_sandbox(language="python", **config):
    sandboxes = Sandboxes(SandboxConfig(**config))
    try:
        return sandboxes, await sandboxes.choose(interpreter_for(language), None, ignore)
    except MissingError as error:
        lacking(" ".join(str(error).split()))


_probed = {}


async def shared_sandbox(language="python", **config):
    """Probed once for each worker, since a probe costs as much as a run. For tests that run one program at a time."""
    key = (language, *sorted(config.items()))
    if key not in _probed:
        _probed[key] = await need_sandbox(language, **config)
    return _probed[key]


@pytest.fixture(scope="session", autouse=True)
def forks():
    with closing(ForkServer()) as Node.forks:
        yield


@pytest.fixture
def fresh_interpreters(monkeypatch):
    """Commands start as a user's do. A fork has everything imported, which would hide a fault in the order of that."""
    monkeypatch.setattr(Node, "forks", None)


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    """No test may touch the user's own node, Ollama, Docker or downloads."""
    for name in ("OLLAMA_EDGE_MODEL", "OLLAMA_COORDINATOR_MODEL", "EDGECODER_MODELS", "HF_TOKEN", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("EDGECODER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OLLAMA_HOST", NOTHING_LISTENS)
    monkeypatch.setenv("HF_ENDPOINT", f"http://{NOTHING_LISTENS}")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-docker.sock")


@pytest.fixture(scope="session")
def sandboxed():
    with mock.patch.dict(os.environ, DOCKER_HOST=f"tcp://{NOTHING_LISTENS}"):
        asyncio.run(need_sandbox())


@pytest.fixture
def effort():
    """The effort of `cluster`'s nodes. A test of the product's default overrides it with None."""
    return "quick"


def _cluster(folder, on_lan, effort):
    with Cluster(folder, on_lan, effort) as cluster:
        yield cluster
    for node in cluster.nodes:
        assert not node.process or "Traceback" not in node.log, node.log


@pytest.fixture
def cluster(tmp_path, sandboxed, effort):
    yield from _cluster(tmp_path, False, effort)


@pytest.fixture
def lan_cluster(tmp_path, sandboxed, effort):
    need_lan()
    yield from _cluster(tmp_path, True, effort)


@pytest.fixture(scope="module")
def lone_host():
    need_lan()
    with closing(Host()) as host:
        yield host


@pytest.fixture(scope="session")
def docker_host():
    if inherited := os.environ.get("EDGECODER_TEST_DOCKER"):
        yield inherited
        return
    need_program("docker", "dockerd")
    need_lan()
    with docker.docker_engine() as address:
        yield address


@pytest.fixture(scope="session")
def tiny_model():
    try:
        return engines.smollm("135M")
    except EngineError as error:
        lacking(f"SmolLM2-135M cannot be downloaded: {error}")


@pytest.fixture(scope="session")
def task_sets():
    folder = os.environ.get("EDGECODER_TEST_DATA")
    if not folder:
        pytest.skip("EDGECODER_TEST_DATA does not name a folder with the HumanEval files")
    files = {"python": "HumanEval.jsonl.gz", "javascript": "humaneval_js.jsonl.gz"}
    return {
        language: [json.loads(line) for line in gzip.decompress(Path(folder, name).read_bytes()).splitlines()]
        for language, name in files.items()
    }
