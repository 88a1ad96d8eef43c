"""Decides who may call which route. Loopback needs no key and this port runs code, so web pages are kept out."""

import hmac
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from edgecoder.api.errors import ApiError, as_api_error, is_for_ollama, log_internal_error
from edgecoder.core.config import ApiConfig, is_loopback
from edgecoder.core.errors import EdgeCoderError
from edgecoder.models.engines.http import CALLER_HEADER, THIS_CALLER

# `key` is the [api] key, if there is one. `jobs` takes the token, or the dashboard's key, which opens nothing else.
Access = Literal["anyone", "key", "jobs", "token"]
FROM_DASHBOARD = web.RequestKey("from_dashboard", bool)

# These are the origins of editors that are built on a browser. No web page can have such an origin.
_EDITOR_ORIGINS = ("vscode-file://", "vscode-webview://", "app://", "tauri://")
_KEY_HEADERS = ("x-api-key", "x-goog-api-key")


def has_secret(request: web.Request, secret: str) -> bool:
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    given = [bearer if scheme.lower() == "bearer" else "", *(request.headers.get(name, "") for name in _KEY_HEADERS)]
    return any(hmac.compare_digest(each.strip().encode(errors="replace"), secret.encode()) for each in given)


def with_errors_answered(handler: Handler) -> Handler:
    async def answering(request: web.Request) -> web.StreamResponse:
        try:
            return await handler(request)
        except EdgeCoderError as error:
            return as_api_error(error).response_to(request)
        except ConnectionError:
            raise
        except Exception as error:
            return log_internal_error(request, error).response_to(request)

    return answering


def _refuse_loop(request: web.Request) -> None:
    """A node that took itself or a peer for its engine would offer the mesh's models as its own, without end."""
    caller = request.headers.get(CALLER_HEADER)
    if caller == THIS_CALLER or (caller and is_for_ollama(request)):
        raise ApiError(
            "This is an EdgeCoder node, and not an engine. Point OLLAMA_HOST, or the model's `url`, at the engine "
            "itself. To use another node's models, join its mesh",
            "loop_detected",
            508,
        )


@dataclass(frozen=True)
class Guard:
    config: ApiConfig
    token: str

    @property
    def dashboard_key(self) -> str:
        return hmac.new(self.token.encode(), b"dashboard", "sha256").hexdigest()

    def protect(self, access: Access, handler: Handler) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            self._check_caller(request, access)
            _refuse_loop(request)
            if request.method == "OPTIONS":
                return web.Response(status=204)
            self._check_key(request, access)
            return await handler(request)

        return with_errors_answered(guarded)

    async def allow_origin(self, request: web.Request, response: web.StreamResponse) -> None:
        """A browser shows the reply to an editor's own page only if we say so."""
        if self._is_trusted(origin := request.headers.get("Origin", "")):
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Allow-Methods"] = "GET, POST"
            response.headers["Access-Control-Allow-Headers"] = request.headers.get("Access-Control-Request-Headers", "")
            response.headers["Access-Control-Expose-Headers"] = "*"
            response.headers["Vary"] = "Origin"

    def _is_trusted(self, origin: str) -> bool:
        configured = [each.rstrip("/") for each in self.config.origins]
        return origin.startswith(_EDITOR_ORIGINS) or origin.lower() in configured

    def _check_caller(self, request: web.Request, access: Access) -> None:
        origin, host = request.headers.get("Origin"), request.headers.get("Host", "localhost")
        try:
            is_own_name = is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host
        except ValueError:
            is_own_name = False
        # Any other host name on loopback means DNS rebinding: a web page's own name was pointed at us.
        if is_loopback(self.config.host) and not is_own_name:
            raise ApiError("This node answers only to localhost and loopback addresses. Use one.", "forbidden", 403)
        is_own_page = access in ("anyone", "jobs") and origin == f"http://{host}"
        if origin is not None and not is_own_page and not self._is_trusted(origin):
            raise ApiError(
                "Requests from web pages are refused. To allow one, list it in [api] origins.", "forbidden", 403
            )

    def _check_key(self, request: web.Request, access: Access) -> None:
        request[FROM_DASHBOARD] = access == "jobs" and has_secret(request, self.dashboard_key)
        if access in ("jobs", "token") and not request[FROM_DASHBOARD] and not has_secret(request, self.token):
            raise ApiError("Send the text of the node's `token` file as a bearer token.", "invalid_api_key", 401)
        if access == "key" and self.config.key and not has_secret(request, self.config.key):
            raise ApiError("Send the node's [api] key, as a bearer token or in x-api-key.", "invalid_api_key", 401)
