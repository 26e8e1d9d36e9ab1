"""OpenTelemetry spans. A notification's id is its trace's id, so nothing has to be carried between processes."""

import threading
from collections.abc import Mapping
from functools import cache

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

from apps.history.ids import seconds_of
from notifier.conf import conf


class _Ids(RandomIdGenerator, threading.local):
    trace_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id


_ids = _Ids()


@cache
def provider() -> TracerProvider:
    """Ours alone: a host project's own tracing stays as it is."""
    made = TracerProvider(resource=Resource.create({"service.name": "notifier"}), id_generator=_ids)
    made.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{conf().otlp_url}/v1/traces"), 20_000))
    return made


def trace(fields: Mapping[str, str], began: float, ended: float) -> None:
    """A span from acceptance to the end of one request, with that request inside it."""
    tracer, attributes = provider().get_tracer("notifier"), {f"notifier.{name}": v for name, v in fields.items()}
    _ids.trace_id = int(fields["notification_id"].replace("-", ""), 16)
    accepted = int(seconds_of(fields["notification_id"]) * 1e9)
    whole = tracer.start_span(f"deliver {fields['lane']}", Context(), attributes=attributes, start_time=accepted)
    within = set_span_in_context(whole)
    request = tracer.start_span(f"send {fields['provider']}", within, SpanKind.CLIENT, start_time=int(began * 1e9))
    for span in (request, whole):
        if fields["outcome"] != "accepted":
            span.set_status(StatusCode.ERROR, fields["outcome"])
        span.end(int(ended * 1e9))
