"""Turns traces on, if the environment names a collector. Whatever is wrong with that, the work goes on without."""

import logging
import os
from functools import cache
from urllib.parse import urlsplit

from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.core.spans import install_tracer

# Of each pair, the first overrides the second.
_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
_PROTOCOLS = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
TRACE_VARIABLES = (*_ENDPOINTS, "OTEL_SERVICE_NAME", "OTEL_SDK_DISABLED")


def _first_set(names: tuple[str, ...]) -> str | None:
    return next((name for name in names if os.environ.get(name)), None)


def collector_variable() -> str | None:
    """Return the name of the variable that turns traces on, or None if they are off."""
    is_disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    return None if is_disabled else _first_set(_ENDPOINTS)


def check_traces(variable: str) -> None:
    """Raises EdgeCoderError if no trace could be sent. It does not call the collector."""
    try:
        url = urlsplit(os.environ[variable])
        is_url = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        is_url = False
    if not is_url:
        raise InputError(f"No traces are sent, since {variable} is not a URL. Write it like http://localhost:4318.")
    if (protocol := _first_set(_PROTOCOLS)) and os.environ[protocol].strip() != "http/protobuf":
        raise InputError(
            f"No traces are sent, since {protocol} is not http/protobuf. Unset it, and name the collector's HTTP port."
        )
    try:
        import edgecoder.node.otlp  # noqa: F401
    except ImportError:
        raise MissingError(
            f"{variable} is set, but no traces are sent without the otel extra. "
            "In EdgeCoder's folder, run `pip install '.[otel]'`."
        ) from None


@cache
def start_traces(node: str) -> None:
    """Traces then stay on until the process exits."""
    if (variable := collector_variable()) is None:
        return
    try:
        check_traces(variable)
        from edgecoder.node.otlp import OtlpTracer

        install_tracer(OtlpTracer(node))
    except EdgeCoderError as error:
        logging.getLogger(__name__).warning("%s", error)
    except (ValueError, RuntimeError, OSError) as error:
        logging.getLogger(__name__).warning("No traces are sent, since an OTEL_ variable is wrong: %s", error)
