"""What each trace needs to be joined to others. It is small, as there are millions."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from otel_eval.dialects.own import HARNESS, RUN_ID
from otel_eval.dialects.reader import AttributeNames, Glance, glance
from otel_eval.dialects.records import glance_at_record
from otel_eval.model.span import LogRecord, Span
from otel_eval.model.step import Relay
from otel_eval.model.values import as_text
from otel_eval.reconstruct.relays import combined

NEVER = 1 << 64
EVER = (float("-inf"), float("inf"))
_FEW_PIECES = 64

Tie = tuple[Literal["trace", "run", "conversation", "response", "relay"], str]
_Response = tuple[str, int, int]  # a model call's response id, start and end
_encode_lines = msgspec.json.Encoder().encode_lines
_decode_responses = msgspec.json.Decoder(_Response).decode_lines


class TraceEntry(Struct, gc=False):
    """Each fact is a minimum, a maximum or a set, so that the order of the input cannot matter."""

    id: str
    pieces: Any = ()  # Handles, which msgspec cannot describe; see `add_pieces`
    size: int = 0  # about how many bytes of input it took
    start: int = NEVER
    end: int = 0
    has_activity: bool = False  # a model call, a tool call, a retrieval or an agent
    only_model_calls: bool = True
    run: tuple[int, str] | None = None  # after the rank of the span that has it
    conversation: tuple[int, str, str] | None = None  # likewise, with the service and the id
    packed_responses: bytes = b""
    links: tuple[str, ...] = ()
    relay: tuple[str, Relay] | None = None  # with the service
    count: int = 0  # of spans and log records, with any that came twice

    @property
    def responses(self) -> list[_Response]:
        return _decode_responses(self.packed_responses)


def note(entry: TraceEntry, spans: Sequence[Span], records: Sequence[LogRecord], names: AttributeNames) -> None:
    entry.count += len(spans) + len(records)
    responses: list[_Response] = []
    for span in spans:
        _note(entry, glance(span, names), span, span.start, span.end, responses)
        if span.linked_traces:
            entry.links += span.linked_traces
    for record in records:
        _note(entry, glance_at_record(record), record, record.time, record.time, responses)
    if responses:
        entry.packed_responses += _encode_lines(responses)


def add_pieces(entry: TraceEntry, *pieces: object) -> None:
    """A tuple is smaller, but only a list can grow by one span at a time without being copied."""
    entry.pieces += pieces
    if len(entry.pieces) > _FEW_PIECES and isinstance(entry.pieces, tuple):
        entry.pieces = list(entry.pieces)


def ties_of(entry: TraceEntry, idle: float = 0) -> Iterator[tuple[Tie, tuple[float, float]]]:
    """All by which the trace may join another, each with the times between which it can. `idle` is in nanoseconds."""
    start, end = entry.start, max(entry.start, entry.end)
    for trace_id in (entry.id, *entry.links):
        yield ("trace", trace_id), EVER
    if entry.run:
        yield ("run", entry.run[1]), EVER
    if entry.conversation:
        yield ("conversation", entry.conversation[2]), (start - idle, end + idle)
    if entry.relay:
        for key in (*entry.relay[1].gives, *entry.relay[1].takes):
            yield ("relay", key), (start - idle, end + idle)
    for response_id, _, _ in entry.responses:
        yield ("response", response_id), (start, end)


def _note(
    entry: TraceEntry, seen: Glance, item: Span | LogRecord, start: int, end: int, responses: list[_Response]
) -> None:
    if 0 < start < entry.start:
        entry.start = start
    if end > entry.end:
        entry.end = end
    if seen.kind != "other":
        entry.has_activity = entry.has_activity or seen.kind != "chain"
        if seen.kind != "model":
            entry.only_model_calls = False
        elif seen.response_id:
            responses.append((seen.response_id, start, end))
    if run_id := item.attributes.get(RUN_ID) or item.resource.get(RUN_ID):
        run = _rank(item, start, end), as_text(run_id)
        entry.run = min(entry.run or run, run)
        entry.has_activity = entry.has_activity or HARNESS in item.attributes  # a run, even if the agent sent nothing
    if seen.relay:
        entry.relay = _with_relay(entry.relay, (_service_of(item), seen.relay))
    if seen.conversation_id:
        conversation = _rank(item, start, end), _service_of(item), seen.conversation_id
        entry.conversation = min(entry.conversation or conversation, conversation)


def absorb(entry: TraceEntry, other: TraceEntry) -> None:
    add_pieces(entry, *other.pieces)
    entry.count += other.count
    entry.size += other.size
    entry.start, entry.end = min(entry.start, other.start), max(entry.end, other.end)
    entry.has_activity |= other.has_activity
    entry.only_model_calls &= other.only_model_calls
    entry.run = min(filter(None, (entry.run, other.run)), default=None)
    entry.conversation = min(filter(None, (entry.conversation, other.conversation)), default=None)
    entry.packed_responses += other.packed_responses
    entry.links += other.links
    entry.relay = _with_relay(entry.relay, other.relay) if other.relay else entry.relay


def _rank(item: Span | LogRecord, start: int, end: int) -> int:
    """The lower, the further out: whatever has no parent; failing that, whatever started first and lasted longest."""
    depth = (item.parent_id is not None) if isinstance(item, Span) else 2
    return (depth << 130) + (start << 65) - end


def _service_of(item: Span | LogRecord) -> str:
    return sys.intern(str(item.resource.get("service.name", "")))


def _with_relay(known: tuple[str, Relay] | None, new: tuple[str, Relay]) -> tuple[str, Relay]:
    return (min(known[0], new[0]), combined(known[1], new[1])) if known else new
