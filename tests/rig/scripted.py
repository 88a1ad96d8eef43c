"""A scripted model behind a real OpenAI-compatible HTTP server."""

import asyncio
import json
import socket
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from aiohttp import web

from tests.rig.lan import Host

T = TypeVar("T")
FOREVER = 3600.0


@dataclass(frozen=True)
class Reply:
    text: str
    delay: float = 0.0  # before the first token
    spread: float = 0.0  # from the first token to the last
    stall_after: int | None = None  # chunks
    calls: tuple[tuple[str, dict[str, Any]], ...] = ()  # each a tool's name and its arguments
    thought: str = ""
    ending: str = "stop"  # or "length"
    once: Callable[[], object] = lambda: True  # it is held until this is true; `delay` counts from then


@dataclass
class Generation:
    body: dict[str, Any]
    started: float
    ended: float | None = None
    cancelled: bool = False

    @property
    def prompt(self) -> str:
        if "messages" not in self.body:
            return str(self.body["prompt"])
        contents = [message.get("content") or "" for message in self.body["messages"]]
        return "\n".join(each if isinstance(each, str) else each[-1]["text"] for each in contents)


Script = Callable[[str], Reply | str]


def fenced(code: str, language: str = "python") -> str:
    return f"Here you are:\n```{language}\n{code}\n```\n"


def in_turn(*replies: Reply | str) -> Script:
    """The last one repeats."""
    waiting = list(replies)
    return lambda prompt: waiting.pop(0) if len(waiting) > 1 else waiting[0]


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _in_background(work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()


class Server:
    """Serves an application from a background thread, on the host's loopback."""

    def __init__(
        self, routes: list[web.RouteDef], host: Host | None = None, port: int = 0, address: str = "127.0.0.1"
    ) -> None:
        self.address, self.port = address, port
        self._routes = routes
        self._host = host
        self._runner: web.AppRunner | None = None
        self.start()

    @property
    def url(self) -> str:
        return f"http://{self.address}:{self.port}"

    def start(self) -> None:
        async def serve() -> None:
            app = web.Application(client_max_size=1 << 26)
            app.add_routes(self._routes)
            self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
            await self._runner.setup()
            await web.SockSite(self._runner, listener, backlog=1024).start()

        _loop()  # the thread must not be born inside the namespace
        with self._host.entered() if self._host else nullcontext():
            listener = socket.create_server((self.address, self.port))
        self.port = listener.getsockname()[1]
        _in_background(serve())

    def close(self) -> None:
        if self._runner:
            _in_background(self._runner.cleanup())
            self._runner = None


def in_fours(text: str) -> list[str]:
    return [text[at : at + 4] for at in range(0, len(text), 4)]


def vector_for(text: str) -> list[float]:
    return [len(text), 0.5, -0.25]


class ScriptedModel(Server):
    def __init__(
        self, name: str, script: Script, host: Host | None = None, port: int = 0, address: str = "127.0.0.1"
    ) -> None:
        self.name = name
        self.script = script
        self.generations: list[Generation] = []
        super().__init__(self._own_routes(), host, port, address)

    @property
    def config(self) -> dict[str, Any]:
        return {"name": self.name, "engine": "openai", "url": self.url}

    def _own_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/models", self._models),
            web.post("/v1/chat/completions", self._generate),
            web.post("/v1/completions", self._generate),
            web.post("/v1/embeddings", self._embed),
        ]

    async def _models(self, request: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": self.name}]})

    async def _embed(self, request: web.Request) -> web.Response:
        self.generations.append(generation := Generation(await request.json(), time.monotonic()))
        data = [{"index": index, "embedding": vector_for(text)} for index, text in enumerate(generation.body["input"])]
        return web.json_response({"data": data, "usage": {"prompt_tokens": len(data)}})

    async def _generate(self, request: web.Request) -> web.StreamResponse:
        """A script may raise an HTTP error, for the engine to answer with."""
        generation = Generation(await request.json(), time.monotonic())
        self.generations.append(generation)
        reply = self.script(generation.prompt)
        reply = Reply(reply) if isinstance(reply, str) else reply
        chunks = self._chunks(reply, generation)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        try:
            await response.prepare(request)
            begun = generation.started
            while not reply.once():
                await asyncio.sleep(0.02)
                begun = time.monotonic()
            for index, chunk in enumerate(chunks):
                due = begun + reply.delay + reply.spread * index / max(1, len(chunks) - 1)
                await asyncio.sleep(FOREVER if index == reply.stall_after else due - time.monotonic())
                await response.write(self._line(chunk))
            generation.ended = time.monotonic()
            await response.write(self._line(self._last(len(generation.prompt) // 4, len(chunks), reply.ending)))
        except (asyncio.CancelledError, ConnectionError):
            generation.cancelled = generation.ended is None
        return response

    def _chunks(self, reply: Reply, generation: Generation) -> list[dict[str, Any]]:
        if "prompt" in generation.body:
            return [{"choices": [{"text": text}]} for text in in_fours(reply.text)]
        deltas: list[dict[str, Any]] = [{"reasoning_content": text} for text in in_fours(reply.thought)]
        deltas += [{"content": text} for text in in_fours(reply.text)]
        for name, arguments in reply.calls:  # with no index or id, as the worst servers do
            functions = [{"name": name}, *({"arguments": text} for text in in_fours(json.dumps(arguments)))]
            deltas += [{"tool_calls": [{"function": function}]} for function in functions]
        return [{"choices": [{"delta": delta}]} for delta in deltas]

    def _last(self, prompt_tokens: int, completion_tokens: int, ending: str = "stop") -> dict[str, Any]:
        usage = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
        return {"choices": [{"delta": {}, "finish_reason": ending}], "usage": usage}

    def _line(self, chunk: dict[str, Any]) -> bytes:
        return f"data: {json.dumps(chunk)}\n\n".encode()


class ScriptedOllama(ScriptedModel):
    """The same, behind Ollama's own API."""

    capabilities = ("completion", "tools", "insert")

    @property
    def config(self) -> dict[str, Any]:
        return {"name": self.name, "engine": "ollama", "url": self.url}

    def _own_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/{list:tags|ps}", self._models),
            web.post("/api/show", self._show),
            web.post("/api/{route:chat|generate}", self._generate),
        ]

    async def _models(self, request: web.Request) -> web.Response:
        return web.json_response({"models": [{"name": self.name, "digest": str(self.capabilities)}]})

    async def _show(self, request: web.Request) -> web.Response:
        return web.json_response({"capabilities": self.capabilities})

    def _chunks(self, reply: Reply, generation: Generation) -> list[dict[str, Any]]:
        if "prompt" in generation.body:
            return [{"response": text} for text in in_fours(reply.text)]
        messages: list[dict[str, Any]] = [{"thinking": text} for text in in_fours(reply.thought)]
        messages += [{"content": text} for text in in_fours(reply.text)]
        messages += [{"tool_calls": [{"function": {"name": name, "arguments": given}}]} for name, given in reply.calls]
        return [{"message": message} for message in messages]

    def _last(self, prompt_tokens: int, completion_tokens: int, ending: str = "stop") -> dict[str, Any]:
        return {
            "done": True,
            "done_reason": ending,
            "prompt_eval_count": prompt_tokens,
            "eval_count": completion_tokens,
        }

    def _line(self, chunk: dict[str, Any]) -> bytes:
        return f"{json.dumps(chunk)}\n".encode()
