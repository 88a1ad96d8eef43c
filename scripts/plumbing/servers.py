"""Serves an engine that answers at once, or a minimal proxy. Each runs in a process of its own."""

import argparse
import json
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
from aiohttp import web

MODEL = "instant:1b"
CHAT_ROUTE = "/v1/chat/completions"
WORDS = [f"word{number} " for number in range(50)]
WINDOW = 1_000_000


def _ollama_lines() -> list[str]:
    head = {"model": MODEL, "created_at": "2026-01-01T00:00:00Z"}
    chunks = [{"message": {"role": "assistant", "content": word}, "done": False} for word in WORDS]
    counts = {"prompt_eval_count": 2000, "eval_count": len(WORDS)}
    chunks.append({"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": "stop", **counts})
    return [f"{json.dumps(head | chunk)}\n" for chunk in chunks]


def _openai_lines() -> list[str]:
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL}
    choices: list[dict[str, Any]] = [{"delta": {"content": word}, "finish_reason": None} for word in WORDS]
    choices.append({"delta": {}, "finish_reason": "stop"})
    events = [json.dumps({**head, "choices": [{"index": 0, **choice}]}) for choice in choices]
    return [f"data: {event}\n\n" for event in [*events, "[DONE]"]]


def _streaming(path: str, content_type: str, lines: list[str]) -> web.RouteDef:
    encoded = [line.encode() for line in lines]

    async def stream(request: web.Request) -> web.StreamResponse:
        await request.json()
        response = web.StreamResponse(headers={"Content-Type": content_type})
        await response.prepare(request)
        for line in encoded:
            await response.write(line)
        return response

    return web.post(path, stream)


def _fixed(path: str, body: object) -> web.RouteDef:
    async def answer(request: web.Request) -> web.Response:
        return web.json_response(body)

    return web.route("*", path, answer)


def engine() -> web.Application:
    """The engine has Ollama's own API and OpenAI's, as Ollama does."""
    listed = {"name": MODEL, "model": MODEL, "digest": "1", "size": 10**6, "context_length": WINDOW}
    app = web.Application()
    app.add_routes(
        [
            _streaming("/api/chat", "application/x-ndjson", _ollama_lines()),
            _streaming(CHAT_ROUTE, "text/event-stream", _openai_lines()),
            _fixed("/api/{list:tags|ps}", {"models": [listed]}),
            _fixed("/api/show", {"capabilities": ["completion", "tools"]}),
            _fixed("/v1/models", {"data": [{"id": MODEL}]}),
            _fixed("/{other:(api/version)?}", {"version": "0.24.0"}),
        ]
    )
    return app


def relay(upstream: str) -> web.Application:
    """The relay copies bytes over kept connections, and parses none of them."""
    key = web.AppKey("session", aiohttp.ClientSession)

    async def session(app: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(upstream) as app[key]:
            yield

    async def copy(request: web.Request) -> web.StreamResponse:
        async with request.app[key].post(CHAT_ROUTE, data=await request.read()) as reply:
            response = web.StreamResponse(headers={"Content-Type": reply.content_type})
            await response.prepare(request)
            async for block in reply.content.iter_any():
                await response.write(block)
        return response

    app = web.Application()
    app.cleanup_ctx.append(session)
    app.router.add_post(CHAT_ROUTE, copy)
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("upstream", nargs="?", help="relay to this URL; with none, be the engine")
    given = parser.parse_args()
    served = relay(given.upstream) if given.upstream else engine()
    web.run_app(served, host="127.0.0.1", port=given.port, access_log=None, print=None)
