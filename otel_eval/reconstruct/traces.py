"""One trace's spans and log records, each once, as steps."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from otel_eval.dialects.coding import claude_code
from otel_eval.dialects.coding.session import is_placed, spans_of_session
from otel_eval.dialects.reader import AttributeNames, read_step
from otel_eval.dialects.records import with_records
from otel_eval.model.span import LogRecord, Span
from otel_eval.model.step import Step
from otel_eval.model.values import fingerprint


class Trace(Struct, frozen=True):
    id: str
    steps: list[Step]
    conversation_id: str | None = None
    damage: str | None = None  # where a part of it stood in input that could not be read


def read_steps(spans: Iterable[Span], records: Iterable[LogRecord], names: AttributeNames = ()) -> list[Step]:
    """Exporters resend whatever was not acknowledged, so anything may come twice."""
    by_id: dict[str, Span] = {}
    for span in spans:
        rival = by_id.setdefault(span.span_id, span)
        if rival is not span and rival != span:
            by_id[span.span_id] = max(rival, span, key=_completeness)
    by_span: defaultdict[str, list[LogRecord]] = defaultdict(list)
    of_session: list[LogRecord] = []
    for record in records:
        (of_session if is_placed(record) else by_span[record.span_id or ""]).append(record)
    for span_id, own in by_span.items():
        by_id[span_id] = with_records(by_id.get(span_id), own)
    whole = list(by_id.values())
    if of_session or not claude_code.SPAN_KINDS.keys().isdisjoint([span.name for span in whole]):
        whole = spans_of_session(whole, of_session)
    return [read_step(span, names) for span in whole]


def _completeness(span: Span) -> tuple[int, int, bytes]:
    return span.end, len(span.attributes) + len(span.events), fingerprint(span)
