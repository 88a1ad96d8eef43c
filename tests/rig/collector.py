"""An OpenTelemetry collector on loopback, which reads what it is sent with the protocol's own messages."""

import asyncio
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.rig.scripted import FOREVER, Server


@dataclass(frozen=True)
class ReceivedSpan:
    node: str
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict[str, Any]


def _plain(attributes: Any) -> dict[str, Any]:
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Collector(Server):
    def __init__(self, hangs: bool = False) -> None:
        self.hangs = hangs
        self.raw = b""
        self.spans: list[ReceivedSpan] = []
        super().__init__([web.post("/v1/traces", self._receive)])

    @property
    def env(self) -> dict[str, str]:
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url}

    def paths(self, trace: str) -> list[str]:
        """Each span of the trace, as the way down to it from the highest one that has arrived."""
        spans = {span.id: span for span in list(self.spans) if span.trace == trace}

        def path(span: ReceivedSpan) -> str:
            own = f"{span.name}@{span.node}"
            return f"{path(spans[span.parent])} {own}" if span.parent in spans else own

        return sorted(map(path, spans.values()))

    async def _receive(self, request: web.Request) -> web.Response:
        body = await request.read()
        self.raw += body
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            node = _plain(resource.resource.attributes)["service.instance.id"]
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                self.spans.append(ReceivedSpan(node, span.name, *ids, _plain(span.attributes)))
        if self.hangs:
            await asyncio.sleep(FOREVER)
        return web.Response(content_type="application/x-protobuf")
