"""Log records, made part of the spans that they describe."""

from collections.abc import Sequence

from msgspec.structs import replace

from otel_eval.dialects.coding import gemini_cli, session
from otel_eval.dialects.conventions.genai import CHOICE_EVENT, CONVERSATION_KEYS, DETAILS_EVENT, MESSAGE_EVENTS
from otel_eval.dialects.messages import read_messages
from otel_eval.dialects.own import RUN_ID
from otel_eval.dialects.payloads import decode, pick, text_or_none
from otel_eval.dialects.reader import Glance, glance
from otel_eval.dialects.relay import relay_of_record
from otel_eval.model.span import Event, LogRecord, Span
from otel_eval.model.step import ChatMessage, Relay, Result
from otel_eval.model.values import fingerprint
from otel_eval.sources.batch import made_up_id

# Also the order of records that were written in the same instant.
_EVENTS = {name: rank for rank, name in enumerate((*MESSAGE_EVENTS, CHOICE_EVENT, DETAILS_EVENT))}
_RELAYED = ("gen_ai.tool.message", CHOICE_EVENT, DETAILS_EVENT)
_BODY_KEYS = ("role", "content", "message", "tool_calls")


def place(record: LogRecord) -> LogRecord | None:
    """The record with both ids set; None if it says nothing about an agent, or cannot be tied to any run."""
    if record.name not in _EVENTS:
        event = session.event_of(record)
        return session.placed(record, event) if event else None
    if record.resource.get("service.name") == gemini_cli.SCOPE:
        return None  # its own records say the same
    if record.trace_id and record.span_id:
        return record
    has_home = any(key in record.attributes or key in record.resource for key in (RUN_ID, *CONVERSATION_KEYS))
    if not record.trace_id and not has_home:
        return None
    return replace(record, trace_id=record.trace_id or made_up_id(record, 32), span_id=made_up_id(record, 16))


def glance_at_record(record: LogRecord) -> Glance:
    if session.is_placed(record):
        return Glance("agent", session.session_of(record), None)
    span = Span(
        "", "", None, record.name, 0, 0, record.attributes, record.resource, events=(Event(record.name, 0, {}),)
    )
    seen = glance(span)
    return seen if seen.conversation_id or record.name not in _RELAYED else replace(seen, relay=_relay(record))


def _relay(record: LogRecord) -> Relay:
    fields = _event(record).attributes
    if record.name == DETAILS_EVENT:
        prompt, output = (read_messages(fields.get(f"gen_ai.{side}.messages"), "user") for side in ("input", "output"))
        return relay_of_record(record.time, prompt, output)
    if record.name == CHOICE_EVENT:
        message = pick(fields, "message") or fields
        calls = message.get("tool_calls") if isinstance(message, dict) else None
        return relay_of_record(record.time, None, read_messages({"tool_calls": calls}, "assistant") if calls else [])
    result = Result(None, id=text_or_none(pick(fields, "id", "tool_call_id")))
    return relay_of_record(record.time, [ChatMessage("tool", results=(result,))], None)


def with_records(span: Span | None, records: Sequence[LogRecord]) -> Span:
    """The span with these records as events. If the span never came, the records stand in for it."""
    unique = {(r.time, _EVENTS[r.name], fingerprint((r.body, r.attributes))): r for r in records}
    ordered = [unique[key] for key in sorted(unique)]
    first, last = ordered[0], ordered[-1]
    if span is None:
        ids = (first.trace_id or "", first.span_id or "", None)
        span = Span(*ids, first.name, first.time, last.time, {}, first.resource, timed=False)
    stated = {key: value for record in ordered for key, value in record.attributes.items() if key != "event.name"}
    # A handler that mirrors span events into the log must not double the messages.
    mirrored = {event.name for event in span.events} - {DETAILS_EVENT}
    events = [_event(record) for record in ordered if record.name not in mirrored]
    return replace(span, attributes=stated | span.attributes, events=(*span.events, *events))


def _event(record: LogRecord) -> Event:
    body = decode(record.body)
    # A body may be the conventions' object as JSON text, or else a message that happens to be JSON.
    if not isinstance(body, dict) or (body is not record.body and body.keys().isdisjoint(_BODY_KEYS)):
        body = {} if record.body is None else {"content": record.body}
    return Event(record.name, record.time, record.attributes | body)
