"""Turns errors into HTTP responses, in the format that the caller's dialect expects."""

import logging
import re
from typing import Any

from aiohttp import web

from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.jobs.audit import Tampered
from edgecoder.jobs.database import StorageError
from edgecoder.jobs.transaction import NoSuchJob
from edgecoder.jobs.transitions import Conflict, QueueFull
from edgecoder.mesh.scheduling.scheduler import AllBusy, NobodyAble
from edgecoder.models.engines.base import Rejected
from edgecoder.models.pool import NothingFits

_OLLAMA_PATH = re.compile(r"(?:/|v1/)*api/")
_ANTHROPIC_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    405: "invalid_request_error",
    413: "request_too_large",
    429: "rate_limit_error",
}
_GEMINI_STATUSES = {401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def is_for_ollama(request: web.Request) -> bool:
    return bool(_OLLAMA_PATH.match(request.path))


class ApiError(EdgeCoderError):
    def __init__(self, message: str, code: str, status: int, param: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.param = param

    def for_openai(self) -> dict[str, Any]:
        kind = "rate_limit_error" if self.status == 429 else "invalid_request_error"
        kind = "server_error" if self.status >= 500 else kind
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    def for_anthropic(self) -> dict[str, Any]:
        kind = _ANTHROPIC_TYPES.get(self.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": str(self)}}

    def for_ollama(self) -> dict[str, Any]:
        """Ollama's errors have no code, so its clients look for the words "not found"."""
        return {"error": f"Model not found. {self}" if self.code == "model_not_found" else str(self)}

    def for_gemini(self) -> dict[str, Any]:
        status = _GEMINI_STATUSES.get(self.status, "UNAVAILABLE" if self.status >= 500 else "INVALID_ARGUMENT")
        return {"error": {"code": self.status, "message": str(self), "status": status}}

    def response_to(self, request: web.Request) -> web.Response:
        if "/v1beta/" in request.path:
            return web.json_response(self.for_gemini(), status=self.status)
        if is_for_ollama(request):
            return web.json_response(self.for_ollama(), status=self.status)
        is_anthropic = "anthropic-version" in request.headers or "/messages" in request.path
        return web.json_response(self.for_anthropic() if is_anthropic else self.for_openai(), status=self.status)


def log_internal_error(request: web.Request, error: Exception) -> ApiError:
    logging.getLogger(__name__).error("%s failed", request.path, exc_info=error)
    return ApiError(f"The daemon failed: {error!r}. Its log has the details.", "internal_error", 500)


def as_api_error(error: EdgeCoderError) -> ApiError:
    """Agents retry a 5xx many times, so a request that cannot succeed unchanged gets a 4xx."""
    match error:
        case ApiError():
            return error
        case NothingFits():
            # Claude Code compacts its history when a message starts with these words.
            message = f"The prompt is too long: it exceeds the context window. {error}"
            return ApiError(f"{message} Shorten it, or raise a model's `context`.", "context_length_exceeded", 400)
        case NobodyAble():
            advice = "Use a model that can. If this one can, list its `abilities` under [[models]]."
            return ApiError(f"No model can serve this request. {error} {advice}", "unsupported_by_model", 400)
        case NoSuchJob():
            return ApiError(str(error), "job_not_found", 404)
        case Conflict() | Tampered():
            return ApiError(str(error), "conflict", 409)
        case StorageError():
            return ApiError(str(error), "storage", 507)
        case InputError() | Rejected():
            return ApiError(str(error), "invalid_request", 400)
        case AllBusy() | QueueFull():
            return ApiError(str(error), "busy", 429)
    return ApiError(str(error), "unavailable", 503)
