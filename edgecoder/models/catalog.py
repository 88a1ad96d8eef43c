"""Chooses this node's models, from its settings or from what is installed, and gives each an engine."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from edgecoder.core.config import Config, EngineName, Family, ModelConfig
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Emit, Notice
from edgecoder.core.task import Tier
from edgecoder.models.adapter import Adapter
from edgecoder.models.choice import InstalledModel, choose_models
from edgecoder.models.engines.base import (
    Engine,
    EngineError,
    ModelAbsent,
    ModelInfo,
    cloud_refusal,
    has_cloud_tag,
)
from edgecoder.models.engines.embedded import EmbeddedEngine
from edgecoder.models.engines.ollama import OllamaEngine, OllamaServer, ollama_url
from edgecoder.models.engines.openai import OpenAIEngine
from edgecoder.models.families import Families
from edgecoder.models.memory import this_machine
from edgecoder.models.weights import store
from edgecoder.models.weights.hub import HubRefusal

OLLAMA_DEFAULTS: dict[Tier, str] = {"edge": "qwen2.5-coder:1.5b", "coordinator": "qwen2.5-coder:7b"}
EMBEDDED_DEFAULT = "hf:Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF"
EMBEDDED_FALLBACK = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"


@dataclass(frozen=True)
class Model:
    engine: Adapter
    info: ModelInfo
    reason: str = "named"  # why the node uses it


@dataclass(frozen=True)
class Survey:
    """A survey lists the models that can be used now, and why each other one cannot."""

    ready: list[Model]
    broken: dict[str, EdgeCoderError]
    # Ollama's other models are used when named, or for an ability that the chosen ones lack.
    spare: list[Model] = field(default_factory=list)


class Catalog:
    def __init__(
        self,
        configured: tuple[ModelConfig, ...] | None,
        context: int | None = None,
        corrections: Mapping[str, Family] | None = None,
        api_port: int | None = None,
    ) -> None:
        """`context` is the window of each model that sets none."""
        self._api_port = api_port
        self._configured = configured
        self._context = context
        self._families = Families(corrections)
        self._families.require_used(configured or ())
        self._engines: dict[ModelConfig, Adapter] = {}
        self._ollama_servers: dict[tuple[str, str | None], OllamaServer] = {}

    @classmethod
    def for_node(cls, config: Config) -> Self:
        return cls(config.models, config.node.context, config.families, config.api.port)

    async def survey(self) -> Survey:
        """Asks the engines afresh, so one that has started or stopped is noticed. Downloads nothing."""
        wanted, from_environment = self._wanted(), _from_environment()
        installed = await self.in_ollama() or [] if self._configured is None else []
        taken = {name for config in wanted for name in (config.name, f"{config.name}:latest")}
        others = [ModelConfig(name=model["name"]) for model in installed if model["name"] not in taken]
        tried = await asyncio.gather(*map(self._try, [*wanted, *others]))
        ready, broken = [], {}
        for config, outcome in zip(wanted, tried, strict=False):
            if isinstance(outcome, Model):
                source = "the environment" if config.name in from_environment.values() else "config.toml"
                ready.append(replace(outcome, reason=f"named in {source}"))
            else:
                broken[config.name] = outcome
        spare = [outcome for outcome in tried[len(wanted) :] if isinstance(outcome, Model)]
        if self._configured is None:
            found = await self._choose(spare, {model["name"]: model.get("size") for model in installed})
            if not found and not from_environment:
                downloaded = await asyncio.gather(*(self._try(ModelConfig(name=name)) for name in store.downloaded()))
                # A damaged file is reported when it is asked for by name.
                found = await self._choose([model for model in downloaded if isinstance(model, Model)], {})
            ready += [model for model in found if model.info.tier not in from_environment]
        chosen = {model.info.name for model in ready}
        return Survey(ready, broken, [model for model in spare if model.info.name not in chosen])

    async def _choose(self, models: list[Model], sizes: Mapping[str, int | None]) -> list[Model]:
        is_elsewhere = any(model.info.other_host for model in models)
        memory = None if is_elsewhere or not models else await asyncio.to_thread(this_machine)
        candidates = [InstalledModel(model.info, model.engine.family, sizes.get(model.info.name)) for model in models]
        reasons = choose_models(candidates, memory)
        by_name = {model.info.name: model for model in models}
        return [replace(by_name[name], reason=reason) for name, reason in reasons.items()]

    async def prepare(self, emit: Emit) -> Survey:
        """Download what the embedded engine or a first run needs, and then survey."""
        survey = await self.survey()
        absent = [name for name, error in survey.broken.items() if isinstance(error, ModelAbsent)]
        if self._configured is None and not _from_environment() and not survey.ready:
            await self.fetch_default(emit)
        elif embedded := [name for name in absent if store.is_embedded_name(name)]:
            for name in embedded:
                await self.fetch(name, emit)
        else:
            return survey
        return await self.survey()

    async def named(self, name: str, emit: Emit) -> Model:
        """Open a model that the user asked for, whether or not it is configured."""
        engine = self._engine(self._config_for(name))
        if isinstance(engine.engine, EmbeddedEngine):
            await engine.fetch(emit)
        return Model(engine, await engine.describe())

    async def fetch(self, name: str, emit: Emit) -> ModelInfo:
        engine = self._engine(self._config_for(name))
        try:
            await engine.fetch(emit)
        except HubRefusal as refusal:
            raise HubRefusal(f"{refusal} Check the name; for a gated model, set HF_TOKEN.") from None
        return await engine.describe()

    async def fetch_wanted(self, emit: Emit) -> list[ModelInfo]:
        """Download every model that the user chose, or else the default."""
        if self._configured is None and not _from_environment():
            return [await self.fetch_default(emit)]
        return [await self.fetch(config.name, emit) for config in self._wanted()]

    async def fetch_default(self, emit: Emit) -> ModelInfo:
        if await self.in_ollama() is not None:
            try:
                return await self.fetch(OLLAMA_DEFAULTS["edge"], emit)
            except EngineError as error:
                emit(Notice(f"{error}\nUsing the embedded engine instead."))
        try:
            await store.fetch(EMBEDDED_DEFAULT, emit)
        except HubRefusal as refusal:
            emit(Notice(f"{refusal} Using {EMBEDDED_FALLBACK} instead, which is weaker at code."))
            return await self.fetch(EMBEDDED_FALLBACK, emit)
        return await self.fetch(EMBEDDED_DEFAULT, emit)

    async def aclose(self) -> None:
        await asyncio.gather(*(engine.close() for engine in self._engines.values()))
        await asyncio.gather(*(server.close() for server in self._ollama_servers.values()))

    async def in_ollama(self) -> list[dict[str, Any]] | None:
        """List Ollama's local models, or return None if it is not running."""
        try:
            return await self._ollama_at(ollama_url(own_port=self._api_port), None).installed()
        except EngineError:
            return None

    def _ollama_at(self, url: str, api_key: str | None) -> OllamaServer:
        return self._ollama_servers.setdefault((url, api_key), OllamaServer(url, api_key))

    def _wanted(self) -> list[ModelConfig]:
        """List the models that the user chose."""
        listed = self._configured or ()
        chosen = {tier: self._config_for(name) for tier, name in _from_environment().items()}
        # The first model of a tier is the one used, so the environment's choices go first.
        first = [config.model_copy(update={"tier": tier}) for tier, config in chosen.items()]
        return [*first, *(config for config in listed if config.name not in {c.name for c in first})]

    async def _try(self, config: ModelConfig) -> Model | EdgeCoderError:
        try:
            engine = self._engine(config)
            return Model(engine, await engine.describe())
        except EdgeCoderError as error:
            return error

    def _config_for(self, name: str) -> ModelConfig:
        return next((c for c in self._configured or () if c.name == name), None) or ModelConfig(name=name)

    def _engine(self, config: ModelConfig) -> Adapter:
        config = config.model_copy(update={"context": config.context or self._context})
        if config not in self._engines:
            self._engines[config] = Adapter(self._new_engine(config))
        return self._engines[config]

    def _new_engine(self, config: ModelConfig) -> Engine:
        """Every engine is registered here. mypy reports an `EngineName` that has no case."""
        kind: EngineName = config.engine or ("embedded" if store.is_embedded_name(config.name) else "ollama")
        if kind != "embedded" and has_cloud_tag(config.name):
            raise cloud_refusal(config.name)
        match kind:
            case "embedded":
                return EmbeddedEngine(config, self._families)
            case "ollama":
                url = ollama_url(config.url, self._api_port)
                return OllamaEngine(config, self._families, self._ollama_at(url, config.api_key))
            case "openai":
                return OpenAIEngine(config, self._families)


def _from_environment() -> dict[Tier, str]:
    names = {tier: os.environ.get(f"OLLAMA_{tier.upper()}_MODEL", "").strip() for tier in OLLAMA_DEFAULTS}
    return {tier: name for tier, name in names.items() if name}
