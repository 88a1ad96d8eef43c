"""Sends spans to an OpenTelemetry collector, from a thread. Only this module needs the `otel` extra."""

import atexit
import logging
import os
import threading
from collections.abc import Sequence
from contextvars import ContextVar

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from edgecoder.core.spans import Attributes, Span, SpanIds, SpanRole
from edgecoder.mesh.transport.messages import RELEASE

_EXIT_SECONDS = 2.0
_BATCH_MILLISECONDS = 1000
_NOT_TAKEN = "The collector is not taking traces, so some are lost. Check OTEL_EXPORTER_OTLP_ENDPOINT."
# These report every retry and every dropped span.
_NOISY_LOGGERS = ("opentelemetry.exporter.otlp", "opentelemetry.sdk._shared_internal")

_LOG = logging.getLogger(__name__)
_WANTED_TRACE: ContextVar[int] = ContextVar("wanted trace", default=0)


class _JobIds(RandomIdGenerator):
    """A job's trace has the job's id. The SDK has no other way to choose the trace of a span with no parent."""

    def generate_trace_id(self) -> int:
        return _WANTED_TRACE.get() or super().generate_trace_id()


class _ReportingExporter(OTLPSpanExporter):
    """Says once for each outage that spans are being lost."""

    _is_failing = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = SpanExportResult.FAILURE
        try:
            result = super().export(spans)
        finally:
            self.note(has_failed=result is not SpanExportResult.SUCCESS)
        return result

    def note(self, has_failed: bool) -> None:
        if has_failed and not self._is_failing:
            _LOG.warning(_NOT_TAKEN)
        self._is_failing = has_failed


class _OtlpSpan(Span):
    def __init__(self, name: str, span: trace.Span) -> None:
        context = span.get_span_context()
        self.name = name
        self.ids = SpanIds(trace.format_trace_id(context.trace_id), trace.format_span_id(context.span_id))
        self._span = span

    def add(self, attributes: Attributes) -> None:
        self._span.set_attributes(attributes)

    def fail(self, kind: str) -> None:
        self._span.set_attribute("error.type", kind)
        self._span.set_status(trace.StatusCode.ERROR)

    def end(self) -> None:
        self._span.end()


class OtlpTracer:
    """It is not made the global provider, or other libraries' spans would be sent too, with whatever text they hold."""

    def __init__(self, node: str) -> None:
        for name in _NOISY_LOGGERS:
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        service = os.environ.get("OTEL_SERVICE_NAME") or "edgecoder"
        resource = Resource.create({"service.name": service, "service.instance.id": node, "service.version": RELEASE})
        self._exporter = _ReportingExporter()
        self._provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=_JobIds())
        delay = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else _BATCH_MILLISECONDS
        self._provider.add_span_processor(BatchSpanProcessor(self._exporter, schedule_delay_millis=delay))
        self._tracer = self._provider.get_tracer("edgecoder", RELEASE)
        # The SDK's shutdown can wait long for a collector, so it gets a thread. None can be started at exit.
        self._exiting = threading.Event()
        self._last_export = threading.Thread(target=self._shut_down, name="traces", daemon=True)
        self._last_export.start()
        atexit.register(self._flush)

    def start(self, name: str, role: SpanRole, parent: SpanIds) -> Span:
        trace_id, context = int(parent.trace or "0", 16), Context()
        if parent.span:
            sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
            above = trace.SpanContext(trace_id, int(parent.span, 16), role == "server", sampled)
            context = trace.set_span_in_context(trace.NonRecordingSpan(above), context)
        _WANTED_TRACE.set(trace_id)
        return _OtlpSpan(name, self._tracer.start_span(name, context, trace.SpanKind[role.upper()]))

    def _shut_down(self) -> None:
        self._exiting.wait()
        self._provider.shutdown()

    def _flush(self) -> None:
        self._exiting.set()
        self._last_export.join(_EXIT_SECONDS)
        if self._last_export.is_alive():
            self._exporter.note(has_failed=True)
