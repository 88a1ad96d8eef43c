"""Talks to Ollama through its own API, since the OpenAI-compatible one cannot set the window or refuse truncation.

The `ollama` library is not used: it sends OLLAMA_API_KEY to any server, and would bypass the guards in `EngineHttp`.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json

from edgecoder.core.chat import Ability, Done, Output, Request
from edgecoder.core.config import Family, ModelConfig, is_loopback
from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.core.events import Emit, Notice, Progress
from edgecoder.core.pacing import cancel_all
from edgecoder.models.engines.base import (
    EngineError,
    ModelAbsent,
    ModelInfo,
    Window,
    cloud_refusal,
    guessed_abilities,
    has_cloud_tag,
    model_info,
    parameters_in,
)
from edgecoder.models.engines.http import DOWNLOADING, EngineHttp, arriving_lines, engine_failure
from edgecoder.models.engines.joining import joined
from edgecoder.models.engines.ollama_format import events_in, own_parameters, path_and_body
from edgecoder.models.families import Families, clues_in
from edgecoder.models.memory import AGENT_CONTEXT, Memory, cache_bytes_a_token, this_machine

CAPABILITIES: dict[str, Ability] = {
    "completion": "chat",
    "tools": "tools",
    "vision": "vision",
    "insert": "fill",
    "embedding": "embedding",
    "thinking": "thinking",
}
Listed = list[dict[str, Any]]


def ollama_url(configured: str | None = None, own_port: int | None = None) -> str:
    """`OLLAMA_HOST` comes first, unless the user has pointed it at this node's own API for the sake of other tools."""
    if value := os.environ.get("OLLAMA_HOST", "").strip().strip("\"'"):
        parts = urlsplit(url := _read_host(value))
        if not (parts.port == own_port and is_loopback(parts.hostname or "")):
            return url
    return configured or _read_host("")


def _read_host(value: str) -> str:
    """Read `OLLAMA_HOST` by Ollama's own rules."""
    netloc = f"[{value}]" if value.count(":") > 1 and "[" not in value else value  # a bare IPv6 address
    try:
        parts = urlsplit(value if "://" in value else f"//{netloc}")
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme, 11434)
    except ValueError:
        raise InputError(f"OLLAMA_HOST is {value!r}. Set it to HOST:PORT, as in 127.0.0.1:11434.") from None
    host = parts.hostname or "127.0.0.1"
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{parts.scheme or 'http'}://{f'[{host}]' if ':' in host else host}:{port}{parts.path}"


class OllamaServer:
    """Lists one server's models. Callers share a request that is under way, however many models are surveyed."""

    def __init__(self, url: str, api_key: str | None = None) -> None:
        self.http = EngineHttp(url, api_key)
        self._requests: dict[str, asyncio.Task[Listed | EdgeCoderError]] = {}

    async def get(self, path: str) -> Listed:
        if path not in self._requests or self._requests[path].done():
            self._requests[path] = asyncio.create_task(self._ask(path))
        if isinstance(listed := await asyncio.shield(self._requests[path]), EdgeCoderError):
            raise listed
        return listed

    async def installed(self) -> list[dict[str, Any]]:
        """List the models that run on this server, and not in the cloud. Raises EngineError if Ollama is not there."""
        return [m for m in await self.get("/api/tags") if not (m.get("remote_host") or has_cloud_tag(m["name"]))]

    async def close(self) -> None:
        await cancel_all(self._requests.values())
        await self.http.close()

    async def _ask(self, path: str) -> Listed | EdgeCoderError:
        try:
            with suppress(ModelAbsent):
                listed = await self.http.json(path)
                if isinstance(listed, dict) and "models" in listed:
                    return listed["models"] or []
        except EdgeCoderError as error:
            return error
        return EngineError(f'The server at {self.http.url} is not Ollama. Check the address, or set engine = "openai".')


class OllamaEngine:
    def __init__(self, config: ModelConfig, families: Families, server: OllamaServer) -> None:
        self.config = config
        self.family = Family()
        self._families = families
        self._server = server
        self._http = server.http
        self._shown: tuple[str, dict[str, Any]] | None = None
        self._described: tuple[dict[str, Any], ModelInfo] | None = None

    async def describe(self) -> ModelInfo:
        shown, listed, loaded = await self._show(), await self._entry("/api/tags"), await self._entry("/api/ps")
        memory = None if self._http.other_host else await asyncio.to_thread(this_machine)
        info = self._info(shown, listed or {}, _window(shown, listed or {}, loaded or {}, memory))
        self._described = shown, replace(info, loaded=loaded is not None, other_host=self._http.other_host)
        return self._described[1]

    async def fetch(self, emit: Emit) -> None:
        name = self.config.name
        emit(Notice(f"Asking Ollama to pull {name}."))
        async with self._http.reply("/api/pull", {"model": name}, DOWNLOADING) as response:
            async for line in response.content:
                status = from_json(line)
                if "error" in status:
                    raise EngineError(f"Ollama could not pull {name}: {engine_failure(status)}")
                if status.get("total", 0) > 1_000_000:
                    emit(Progress(f"Pulling {name}", status.get("completed", 0), status["total"]))
                if status.get("status") == "success":
                    return
        raise EngineError(f"Ollama stopped while pulling {name}. Try again; it resumes.")

    async def stream(self, request: Request) -> AsyncGenerator[Output]:
        # Asked every time: a name can be pointed at a cloud model while we run.
        shown = await self._show()
        info = self._described[1] if self._described and self._described[0] is shown else await self.describe()
        path, body = path_and_body(request, info, self.family, shown)
        async with self._http.reply(path, body) as response, aclosing(arriving_lines(response)) as arriving:
            async for lines in arriving:
                for event in joined(_read_lines(lines, info.context), request):
                    yield event
                    if isinstance(event, Done):
                        return
        raise EngineError("Ollama's reply ended before it was done. See Ollama's log.")

    async def close(self) -> None:
        await self._server.close()

    async def _show(self) -> dict[str, Any]:
        name = self.config.name
        # The list is cheap, and its digest says whether the slower description still holds.
        digest = (await self._entry("/api/tags") or {}).get("digest", "")
        if self._shown and digest and self._shown[0] == digest:
            return self._shown[1]
        try:
            shown = await self._http.json("/api/show", {"model": name})
        except ModelAbsent:
            raise ModelAbsent(
                f"Ollama at {self._http.url} has no model {name}. Run: edgecoder models pull {name}"
            ) from None
        if shown.get("remote_host"):
            raise cloud_refusal(name)
        self._shown = digest, shown
        return self._shown[1]

    async def _entry(self, path: str) -> dict[str, Any] | None:
        names = (self.config.name.lower(), f"{self.config.name.lower()}:latest")
        return next((m for m in await self._server.get(path) if m["name"].lower() in names), None)

    def _info(self, shown: dict[str, Any], listed: dict[str, Any], window: Window) -> ModelInfo:
        facts, details = shown.get("model_info") or {}, shown.get("details") or listed.get("details") or {}
        template = shown.get("template") or ""
        clues = clues_in({"general.architecture": details.get("family")} | facts, template)
        clues = replace(clues, title=f"{clues.title} {shown.get('renderer', '')}")
        _, self.family = identity = self._families.identify(self.config, clues)
        abilities = {CAPABILITIES[name] for name in shown.get("capabilities", ()) if name in CAPABILITIES}
        if "capabilities" not in shown:  # an old Ollama, which has no `think` either
            embeds = "bert" in details.get("family", "")
            abilities = {"embedding"} if embeds else guessed_abilities(self.config.name, self.family) - {"thinking"}
        parameters = facts.get("general.parameter_count") or parameters_in(details.get("parameter_size", ""))
        widest = facts.get(f"{facts.get('general.architecture')}.context_length")
        return model_info(self.config, "ollama", identity, parameters, abilities, window, widest)


def _read_lines(lines: list[bytes], window: int) -> Iterator[Output]:
    for line in lines:
        chunk = from_json(line)
        if "error" in chunk:
            raise engine_failure(chunk)
        yield from events_in(chunk, window)


def _window(shown: dict[str, Any], listed: dict[str, Any], loaded: dict[str, Any], memory: Memory | None) -> Window:
    """Ollama reloads a model for any request with another window, so we keep to its own wherever that will do."""
    chosen = {"set in its Modelfile": "".join(own_parameters(shown, "num_ctx")[:1])}
    chosen["set by OLLAMA_CONTEXT_LENGTH"] = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip()
    for reason, size in chosen.items():
        if size.isdecimal() and int(size):
            return Window(int(size), reason)
    ours, cache = Window(), cache_bytes_a_token(shown.get("model_info") or {})
    if memory and cache and "embedding" not in shown.get("capabilities", ()):
        if tokens := memory.ollama_window():
            ours = Window(tokens, f"Ollama's default for {memory}")
        else:
            ours = Window(memory.window(listed.get("size", 0), cache), f"to suit {memory}")
    in_use = loaded.get("context_length") or 0
    if in_use != ours.tokens and in_use >= min(ours.tokens, AGENT_CONTEXT):
        return Window(in_use, "as Ollama has it loaded")
    return ours
