"""The server on the [api] port, and its routes."""

import re
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from edgecoder.api.control import Controls
from edgecoder.api.control_route import MAX_CONTROL_BYTES, control_route
from edgecoder.api.conversation_routes import ConversationRoutes
from edgecoder.api.dialects.chat import ChatCompletion
from edgecoder.api.dialects.completions import TextCompletion
from edgecoder.api.dialects.embeddings import Embeddings
from edgecoder.api.dialects.messages import Messages
from edgecoder.api.dialects.ollama import OllamaChat, OllamaEmbed, OllamaEmbeddings, OllamaGenerate
from edgecoder.api.dialects.responses import Responses
from edgecoder.api.editor import EditorRoutes, count_tokens
from edgecoder.api.errors import ApiError
from edgecoder.api.guard import Access, Guard
from edgecoder.api.insight_routes import InsightRoutes
from edgecoder.api.job_routes import JobRoutes
from edgecoder.api.models import ModelResolver
from edgecoder.api.monitoring import MonitoringRoutes
from edgecoder.api.ollama_routes import OllamaRoutes, version
from edgecoder.api.paths import lenient_pattern
from edgecoder.core import serving
from edgecoder.core.config import ApiConfig
from edgecoder.jobs.metrics import Metrics
from edgecoder.mesh.transport.messages import RELEASE

_Route = tuple[str, str, Access, Handler]  # a method and a path come first


def build_runner(config: ApiConfig, token: str, controls: Controls, home: Path) -> web.AppRunner:
    guard, metrics = Guard(config, token), Metrics()
    controls.jobs.runs.ledger.listeners.append(metrics.observe)
    editor = EditorRoutes(ModelResolver(controls.dispatcher), controls.jobs)
    jobs, monitoring = JobRoutes(controls.jobs, home), MonitoringRoutes(controls, guard, metrics)
    conversation = ConversationRoutes(controls.conversation)
    insights = InsightRoutes(controls.jobs.runs.ledger, controls.jobs.solver.config, home)
    routes: list[_Route] = [
        ("GET", "health", "anyone", _health),
        ("GET", "models", "key", editor.list_models),
        ("GET", "models/{name:.*[^/]}", "key", editor.show_model),
        ("POST", "chat/completions", "key", editor.handler_for("chat", ChatCompletion, ChatCompletion.reply)),
        ("POST", "completions", "key", editor.handler_for("completions", TextCompletion, TextCompletion.reply)),
        ("POST", "embeddings", "key", editor.handler_for("embeddings", Embeddings, Embeddings.reply)),
        ("POST", "responses", "key", editor.handler_for("responses", Responses, Responses.reply)),
        ("POST", "messages", "key", editor.handler_for("messages", Messages, Messages.reply)),
        ("POST", "messages/count_tokens", "key", count_tokens),
        *_ollama_routes(OllamaRoutes(editor)),
        ("GET", "metrics", "key", monitoring.prometheus),
        ("POST", "jobs", "jobs", jobs.submit),
        ("GET", "jobs", "jobs", jobs.list_jobs),
        ("GET", "jobs/{id}", "jobs", jobs.show),
        ("GET", "jobs/{id}/events", "jobs", jobs.events),
        ("GET", "jobs/{id}/receipt", "jobs", jobs.receipt),
        ("POST", "jobs/{id}/cancel", "jobs", jobs.cancel),
        ("POST", "jobs/{id}/retry", "jobs", jobs.retry),
        ("POST", "jobs/{id}/dismiss", "jobs", jobs.dismiss),
        ("POST", "jobs/{id}/answer", "jobs", jobs.answer),
        ("POST", "jobs/{id}/continue", "jobs", jobs.continue_job),
        ("POST", "conversation", "jobs", conversation.say),
        ("GET", "conversation", "jobs", conversation.read),
        ("GET", "insights", "jobs", insights.list_insights),
        ("POST", "insights/{id}", "jobs", insights.decide),
        ("GET", "events", "jobs", monitoring.feed),
        ("GET", "dashboard/batches/{id}", "jobs", jobs.batch_tasks),
        ("GET", "dashboard/sent", "jobs", jobs.sent),
        ("POST", "dashboard/session", "anyone", monitoring.sign_in),
        ("POST", "control/{name}", "token", control_route(controls)),
    ]
    app = web.Application(client_max_size=MAX_CONTROL_BYTES)
    for method, path, access, handler in routes:
        app.router.add_route(method, lenient_pattern(path), guard.protect(access, handler))
    app.router.add_get("/dashboard/{name:[^/]*}", guard.protect("anyone", monitoring.page))
    app.router.add_get("/dashboard", guard.protect("anyone", monitoring.redirect))
    app.router.add_get("/", guard.protect("anyone", partial(_root, monitoring)))
    app.router.add_route("*", r"/{rest:[\s\S]*}", guard.protect("key", _no_such_route))
    app.on_response_prepare.append(guard.allow_origin)
    return serving.runner_for(app)


def _ollama_routes(ollama: OllamaRoutes) -> list[_Route]:
    return [
        ("POST", "api/chat", "key", ollama.handler_for("ollama_chat", OllamaChat, OllamaChat.reply)),
        ("POST", "api/generate", "key", ollama.handler_for("ollama_generate", OllamaGenerate, OllamaGenerate.reply)),
        ("POST", "api/embed", "key", ollama.handler_for("ollama_embed", OllamaEmbed, OllamaEmbed.reply)),
        ("POST", "api/embeddings", "key", ollama.handler_for("ollama_embed", OllamaEmbeddings, OllamaEmbeddings.reply)),
        ("POST", "api/show", "key", ollama.show),
        ("GET", "api/ps", "key", ollama.running),
        ("GET", "api/tags", "key", ollama.tags),
        ("HEAD", "api/tags", "key", ollama.tags),
        ("GET", "api/version", "key", version),
        ("HEAD", "api/version", "key", version),
        ("*", "api/{change:pull|push|create|copy|delete}", "key", ollama.refuse_change),
        ("*", "api/blobs/{digest}", "key", ollama.refuse_change),
    ]


async def _health(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok", "release": RELEASE})


async def _root(monitoring: MonitoringRoutes, request: web.Request) -> web.Response:
    """Whoever accepts a page is sent to the dashboard, as in every release. Ollama's clients ask for JSON or text."""
    if request.method == "GET" and re.search(r"text/html|^\*/\*", request.headers.get("Accept", "*/*")):
        return await monitoring.redirect(request)
    return web.Response(text="Ollama is running")


async def _no_such_route(request: web.Request) -> web.Response:
    for resource in request.app.router.resources():
        _, methods = await resource.resolve(request)
        if methods and "*" not in methods:
            raise ApiError(f"Use {min(methods)} for this route, not {request.method}.", "method_not_allowed", 405)
    base = f"http://{request.host}"
    raise ApiError(
        f"There is no route {request.method} {request.path[:200]}. Choose an OpenAI-compatible provider with the base "
        f"URL {base}/v1, or an Anthropic or Ollama one with {base}.",
        "unknown_url",
        404,
    )
