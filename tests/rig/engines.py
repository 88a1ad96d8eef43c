"""Real models and real engines. Each server runs on a host with no way out."""

import asyncio
import json
import os
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

from filelock import FileLock

from edgecoder.core.events import Emit, ignore
from edgecoder.models.weights import hub, store
from tests.rig.lan import Host, wait_for

# Resolved, since Ollama refuses to import a model from behind a link.
CACHE = Path(os.environ.get("EDGECODER_TEST_CACHE") or Path(__file__).parents[2] / ".rig").resolve()
OLLAMA_PORT, LLAMA_SERVER_PORT = 11434, 8080

# Leaves a final assistant message open, as Qwen's own template does.
CHATML = """{{- range $i, $m := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if not (and $last (eq .Role "assistant")) }}<|im_end|>
{{ if $last }}<|im_start|>assistant
{{ end }}{{ end }}{{ end }}"""


def cache_lock(name: str) -> FileLock:
    """Workers share the cache."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return FileLock(CACHE / f"{name}.lock")


def smollm(size: str, emit: Emit = ignore) -> Path:
    """135M, 360M or 1.7B, downloaded and converted by the product's own code."""
    name = f"hf:HuggingFaceTB/SmolLM2-{size}-Instruct"
    with cache_lock(size), mock.patch.dict(os.environ, EDGECODER_MODELS=str(CACHE)):
        asyncio.run(store.fetch(name, emit))
        return store.model_file(name)


def minilm() -> Path:
    """A folder from which Ollama can import an embedding model."""
    folder = CACHE / "all-MiniLM-L6-v2"

    async def fetch() -> None:
        async with hub.open_repository("sentence-transformers/all-MiniLM-L6-v2") as repository:
            for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
                await repository.download(await repository.locate(name), folder / name, ignore)

    with cache_lock(folder.name):
        if not (folder / "modules.json").exists():
            folder.mkdir(exist_ok=True)
            asyncio.run(fetch())
            # `ollama create` leaves out subfolders, where the pooling setting lives.
            settings = json.loads((folder / "config.json").read_text()) | {"pooling_mode_mean_tokens": True}
            (folder / "config.json").write_text(json.dumps(settings))
            (folder / "modules.json").write_text('[{"path": ".", "type": "sentence_transformers.models.Pooling"}]')
    return folder


@contextmanager
def _serving(host: Host, command: list[str], env: dict[str, str], url: str) -> Iterator[None]:
    def answers() -> bool:
        with suppress(OSError), host.entered(), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
            return True
        return False

    quiet = subprocess.DEVNULL
    with subprocess.Popen([*host.prefix, *command], env=env, stdout=quiet, stderr=quiet) as server:
        try:
            wait_for(answers, f"{command[0]} to start", 60)
            yield
        finally:
            server.terminate()


@contextmanager
def ollama(host: Host, models: dict[str, Path], template: str = CHATML) -> Iterator[str]:
    url = f"http://127.0.0.1:{OLLAMA_PORT}"
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "OLLAMA_NO_CLOUD": "1"}
        # Ollama does not use OpenMP, so it has to be told.
        threads = f"PARAMETER num_thread {limit}\n" if (limit := os.environ.get("OMP_THREAD_LIMIT")) else ""
        with _serving(host, ["ollama", "serve"], env, url):
            for name, file in models.items():
                recipe = Path(home, "Modelfile")
                recipe.write_text(f'FROM {file}\nTEMPLATE """{template}"""\nPARAMETER stop <|im_end|>\n{threads}')
                create = [*host.prefix, "ollama", "create", name, "--file", str(recipe)]
                subprocess.run(create, env=env, check=True, capture_output=True)
            yield url


@contextmanager
def llama_server(host: Host, file: Path, context: int) -> Iterator[str]:
    url = f"http://127.0.0.1:{LLAMA_SERVER_PORT}"
    command = ["llama-server", "--model", str(file), "--port", str(LLAMA_SERVER_PORT), "-c", str(context), "-np", "1"]
    with _serving(host, command, dict(os.environ), f"{url}/health"):
        yield url
