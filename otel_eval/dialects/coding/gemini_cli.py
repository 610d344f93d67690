"""Gemini CLI: its log records, and its spans, which say the same again."""

from collections.abc import Callable

from otel_eval.dialects.coding.entry import (
    ARGUMENTS,
    DENIED,
    INPUT,
    NAME,
    OUTPUT,
    Entry,
    entry_of,
    is_false,
    said,
    usage,
)
from otel_eval.dialects.dialect import Dialect, inside
from otel_eval.dialects.messages import read_messages
from otel_eval.dialects.payloads import Lost, decode, pick
from otel_eval.dialects.usage import count
from otel_eval.model.span import LogRecord, Span
from otel_eval.model.values import Json

PREFIX = "gemini_cli."
EVENTS = frozenset({"user_prompt", "api_request", "api_response", "api_error", "tool_call"})
SCOPE = "gemini-cli"


def read_record(event: str, record: LogRecord) -> Entry | None:
    fields = record.attributes
    main = fields["role"] == "main" if "role" in fields else None
    if event == "user_prompt":
        return entry_of(record, "prompt", {INPUT: said("user", fields.get("prompt"))})
    if event == "api_request":
        return entry_of(record, "request", {INPUT: fields.get("request_text")}, main)
    if event == "tool_call":
        refused = fields.get("decision") == "reject" or fields.get("error_type") == "policy_violation"
        failure = DENIED if refused else is_false(fields.get("success")) and (fields.get("error_type") or "error")
        facts = {NAME: fields.get("function_name"), ARGUMENTS: fields.get("function_args")}
        return entry_of(record, "tool", facts | {"error.type": failure or None}, None, fields.get("error"))
    received, thought = count(fields.get("output_token_count")), count(fields.get("thoughts_token_count"))
    sent, cached = fields.get("input_token_count"), fields.get("cached_content_token_count")
    facts = usage(fields.get("model"), sent, None if received is None else received + (thought or 0), cached)
    error = event == "api_error" and (pick(fields, "error.message", "error") or "error")
    return entry_of(record, "model", facts | {OUTPUT: _response(fields.get("response_text"))}, main, error)


def _response(text: Json) -> Json:
    """The chunks of a stream as one message. Older versions log the bare text."""
    data = decode(text)
    if isinstance(data, Lost):
        return text
    chunks = [c for c in (data if isinstance(data, list) else [data]) if isinstance(c, dict) and "candidates" in c]
    if not chunks:
        return said("assistant", text) if isinstance(data, str) else None
    messages = [message for chunk in chunks for message in read_messages(chunk, "assistant")]
    requests = (request for message in messages for request in message.requests)
    # The history that is sent next has each id without the tool's name before it.
    calls = [
        {"id": r.id and r.id.removeprefix(f"{r.name}__"), "name": r.name, "args": r.arguments.named} for r in requests
    ]
    return [{"role": "assistant", "content": "".join(message.text or "" for message in messages), "tool_calls": calls}]


def _kind(span: Span) -> str | None:
    return "other" if span.attributes.get("gen_ai.operation.name") == "schedule_tool_calls" else None


def _when_failed(read: Callable[[Span], Json]) -> Callable[[Span], Json]:
    return lambda span: read(span) if inside(OUTPUT, "status")(span) in ("error", "cancelled") else None


DIALECT = Dialect(
    "gemini-cli",
    scopes=(SCOPE,),
    kind=(_kind,),
    arguments=(inside(INPUT, "args"),),
    silent=(lambda span: inside(OUTPUT, "status")(span) is None,),
    error=(_when_failed(inside(OUTPUT, "response", "resultDisplay")), _when_failed(inside(OUTPUT, "status"))),
)
