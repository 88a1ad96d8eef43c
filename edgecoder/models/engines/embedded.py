"""Runs llama.cpp in a child process, which starts on first use and again if it has died."""

import asyncio
import json
import secrets
import sys
import tempfile
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

from edgecoder.core.chat import Ability, Output, Request
from edgecoder.core.config import Family, ModelConfig
from edgecoder.core.events import Emit
from edgecoder.models.engines.base import EngineError, ModelAbsent, ModelInfo, Window, guessed_abilities, model_info
from edgecoder.models.engines.openai import OpenAIEngine
from edgecoder.models.engines.openmp import environment_with_openmp
from edgecoder.models.families import Families, clues_in
from edgecoder.models.memory import Memory, cache_bytes_a_token, this_machine
from edgecoder.models.weights import store
from edgecoder.models.weights.gguf_header import read_facts


class EmbeddedEngine:
    def __init__(self, config: ModelConfig, families: Families) -> None:
        self.config = config
        self.family = Family()
        self._families = families
        self._path = store.model_file(config.name)
        self._info: ModelInfo | None = None
        self._child: asyncio.subprocess.Process | None = None
        self._server: OpenAIEngine | None = None
        self._starting = asyncio.Lock()

    async def describe(self) -> ModelInfo:
        name = self.config.name
        if not self._path.is_file():
            if store.is_hub_name(name):
                raise ModelAbsent(f"{name} is not downloaded yet. Run: edgecoder models pull {name}")
            raise EngineError(f"There is no model file at {self._path}. Check the path.")
        if self._info is None:
            self._info = await asyncio.to_thread(self._read_info)
        return replace(self._info, loaded=self._is_running())

    async def fetch(self, emit: Emit) -> None:
        if store.is_hub_name(self.config.name):
            await store.fetch(self.config.name, emit)

    async def stream(self, request: Request) -> AsyncGenerator[Output]:
        async with self._starting:
            if self._server is None or not self._is_running():
                await self.close()
                self._server = await self._start()
        async with aclosing(self._server.stream(request)) as events:
            async for event in events:
                yield event

    async def close(self) -> None:
        child, server, self._child, self._server = self._child, self._server, None, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate(b"")
        if server:
            await server.close()

    def _read_info(self) -> ModelInfo:
        facts = read_facts(self._path)
        _, self.family = identity = self._families.identify(self.config, clues_in(facts.metadata, facts.template))
        abilities: set[Ability] = {"embedding"} if facts.embeds else guessed_abilities("", self.family)
        if "tools" not in facts.template:
            abilities.discard("tools")
        window, memory = Window(), Memory(this_machine().ram)  # it uses no GPU of its own
        if not facts.embeds and (cache := cache_bytes_a_token(facts.metadata)):
            window = Window(memory.window(self._path.stat().st_size, cache), f"to suit {memory}")
        return model_info(self.config, "embedded", identity, facts.parameters, abilities, window, facts.window)

    def _is_running(self) -> bool:
        return self._child is not None and self._child.returncode is None

    async def _start(self) -> OpenAIEngine:
        key = secrets.token_urlsafe()
        info = await self.describe()
        settings = {
            "path": str(self._path),
            "context": info.context,
            "key": key,
            "embeds": "embedding" in info.abilities,
            "speculates": self.config.speculate,
        }
        with tempfile.TemporaryFile() as log, tempfile.TemporaryDirectory() as libraries:
            # -P keeps the user's folder from shadowing our modules. A new session keeps Ctrl-C from the child.
            self._child = child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "edgecoder.models.engines.embedded_child"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                env=environment_with_openmp(Path(libraries)),
                start_new_session=True,
            )
            assert child.stdin and child.stdout
            child.stdin.write(json.dumps(settings).encode() + b"\n")
            url = (await child.stdout.readline()).decode().strip()
            if not url:
                log.seek(0)
                lines = log.read().decode(errors="replace").splitlines()
                cause = next((line for line in lines if "error" in line.lower()), f"status {await child.wait()}")
                raise EngineError(
                    f"llama.cpp could not load {self._path}: {cause}. Check the file and free memory, or use Ollama."
                )
        server = OpenAIEngine(ModelConfig(name=self._path.name, engine="openai", url=url, api_key=key), self._families)
        server.family = self.family
        return server
