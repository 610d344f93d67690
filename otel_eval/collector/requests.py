"""A request's body, checked and made ready for the log."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from google.protobuf.message import DecodeError, EncodeError, Message
from msgspec import Struct
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from otel_eval.collector import limits
from otel_eval.collector.compression import decompress
from otel_eval.collector.json_requests import TOO_DEEP, parse_json
from otel_eval.collector.refusals import Cause, Refusal
from otel_eval.dialects.own import CLAIMED_HARNESS, HARNESS

Signal = Literal["traces", "logs", "metrics"]
SIGNALS: tuple[Signal, ...] = ("traces", "logs", "metrics")
Request = traces.ExportTraceServiceRequest | logs.ExportLogsServiceRequest
Rewrite = Callable[[Request], None]

_INVALID_IDS = "a span needs a trace id of 16 bytes and a span id of 8, not all zero; in JSON they are hex"
_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)


class Incoming(Struct, frozen=True):
    signal: Signal
    body: bytes
    encoding: str = "identity"
    is_json: bool = False


class Prepared(Struct, frozen=True):
    body: bytes  # protobuf; empty if there is nothing to keep
    accepted: int
    rejected: int = 0


def prepare(incoming: Incoming, rewrites: Sequence[Rewrite], *, trusted: bool = False) -> Prepared:
    body = decompress(incoming.body, incoming.encoding)
    try:
        if incoming.signal == "metrics":
            _parse(body, metrics.ExportMetricsServiceRequest, incoming.is_json)
            return Prepared(b"", 0)
        kind = traces.ExportTraceServiceRequest if incoming.signal == "traces" else logs.ExportLogsServiceRequest
        request: Request = _parse(body, kind, incoming.is_json)
        body = request.SerializeToString() if incoming.is_json else body
        if incoming.is_json:
            kind.FromString(body)  # what is nested too deeply can be built, but not read back
    except (DecodeError, EncodeError, ValueError) as error:
        form = "JSON" if incoming.is_json else "protobuf"
        detail = TOO_DEEP if "depth" in str(error).lower() and not isinstance(error, ValueError) else str(error)
        raise Refusal(Cause.MALFORMED, f"the body is not OTLP {incoming.signal} in {form}", detail) from None
    _check_items(request, len(body))
    rejected = _drop_invalid_spans(request) if incoming.signal == "traces" else 0
    if not trusted and HARNESS.encode() in body:
        rewrites = (_disown_harness, *rewrites)
    for rewrite in rewrites:
        rewrite(request)
    accepted = _count_items(request)
    if not accepted:
        return Prepared(b"", 0, rejected)
    return Prepared(request.SerializeToString() if rejected or rewrites else body, accepted, rejected)


def response_to(rejected: int) -> Message:
    if not rejected:
        return traces.ExportTraceServiceResponse()  # every signal's plain success is the empty message
    partial = traces.ExportTracePartialSuccess(rejected_spans=rejected, error_message=_INVALID_IDS)
    return traces.ExportTraceServiceResponse(partial_success=partial)


def groups_of(request: Request) -> Sequence[Any]:
    """The ResourceSpans or ResourceLogs."""
    return request.resource_spans if isinstance(request, traces.ExportTraceServiceRequest) else request.resource_logs


def scopes_of(request: Request) -> Iterator[tuple[Any, Any]]:
    """Each instrumentation scope, with its spans or log records."""
    return ((each.scope, _items_in(each)) for group in groups_of(request) for each in scoped_in(group))


def scoped_in(group: Any) -> Any:
    """The ScopeSpans or ScopeLogs."""
    return group.scope_spans if hasattr(group, "scope_spans") else group.scope_logs


def _items_in(scoped: Any) -> Any:
    return scoped.spans if hasattr(scoped, "spans") else scoped.log_records


def _parse(body: bytes, kind: Any, is_json: bool) -> Any:
    limits.check_values(body, kind.DESCRIPTOR, is_json)
    return parse_json(body, kind) if is_json and body else kind.FromString(body)


def _count_items(request: Request) -> int:
    return sum(len(items) for _, items in scopes_of(request))


def _check_items(request: Request, size: int) -> None:
    if (count := _count_items(request)) > limits.MOST_ITEMS:
        raise limits.too_large(f"{limits.MOST_ITEMS:,} spans or log records")
    if count * size > limits.MOST_SHARED_BYTES and sum(_shared_bytes(request)) > limits.MOST_SHARED_BYTES:
        raise limits.too_large(f"{limits.MOST_SHARED_BYTES >> 30} GiB of resources and scopes, counted for each span")


def _shared_bytes(request: Request) -> Iterator[int]:
    for group in groups_of(request):
        resource = group.resource.ByteSize() + len(group.schema_url)
        for each in scoped_in(group):
            yield (resource + each.scope.ByteSize() + len(each.schema_url)) * len(_items_in(each))


def _drop_invalid_spans(request: Request) -> int:
    dropped = 0
    for _, spans in scopes_of(request):
        invalid = [place for place, span in enumerate(spans) if not _has_valid_ids(span)]
        for place in reversed(invalid):
            del spans[place]
        dropped += len(invalid)
    return dropped


def _has_valid_ids(span: Any) -> bool:
    trace_id, span_id = span.trace_id, span.span_id
    return len(trace_id) == 16 and len(span_id) == 8 and trace_id != _NO_TRACE and span_id != _NO_SPAN


def _disown_harness(request: Request) -> None:
    """The verifier's record never comes over the network: an agent could write its own final state."""
    for _, items in scopes_of(request):
        for pair in (pair for item in items for pair in item.attributes if pair.key == HARNESS):
            pair.key = CLAIMED_HARNESS
