"""Turns a span into a step, by asking every dialect that its keys point to."""

import math
from collections.abc import Collection
from dataclasses import fields
from functools import lru_cache, partial
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from otel_eval.dialects import outcomes
from otel_eval.dialects.dialect import Dialect, Kind, Witnesses
from otel_eval.dialects.documents import read_documents
from otel_eval.dialects.envelopes import UNKNOWN, UNTOLD, executed_arguments, read_result
from otel_eval.dialects.messages import read_messages
from otel_eval.dialects.own import in_house
from otel_eval.dialects.payloads import decode, pick, text_or_none, unquoted
from otel_eval.dialects.plain_messages import read_plain_messages
from otel_eval.dialects.pseudo_tools import is_generic, tool_in
from otel_eval.dialects.registry import built_in_dialects
from otel_eval.dialects.relay import relay_of
from otel_eval.dialects.usage import inclusive_usage
from otel_eval.model.run import Document, GapKind, Status
from otel_eval.model.span import Span
from otel_eval.model.step import (
    AgentStep,
    Arguments,
    ChainStep,
    ChatMessage,
    GuardStep,
    ModelStep,
    Relay,
    Result,
    RetrievalStep,
    Step,
    ToolStep,
    Usage,
)
from otel_eval.model.values import MAY_OPEN_PLACEHOLDER, Json, as_text, is_placeholder

_FACTS = tuple(field.name for field in fields(Dialect) if field.type == Witnesses)
_MAY_NOT_BE_PLAIN = MAY_OPEN_PLACEHOLDER | {'"'}
_GAP_KINDS = get_args(GapKind)

# Pairs of a fact and the attribute that holds it in an in-house convention.
AttributeNames = tuple[tuple[str, str], ...]


class Glance(Struct, frozen=True, gc=False):
    """The little that joining traces needs to know about a span."""

    kind: Kind
    conversation_id: str | None
    response_id: str | None
    relay: Relay | None = None


def dialects_of(keys: Collection[str], scope: str, names: AttributeNames) -> list[Dialect]:
    def applies(dialect: Dialect) -> bool:
        return scope.startswith(dialect.scopes) or any(key.startswith(dialect.marks) for key in keys)

    return list(filter(applies, (in_house(dict(names)), *built_in_dialects())))


@lru_cache(maxsize=2048)
def _dialect_for(keys: tuple[str, ...], scope: str, names: AttributeNames) -> tuple[Dialect, tuple[str, ...]]:
    """The dialects that these keys point to, as one, and the keys that describe a run.

    Spans come in few shapes, so this is nearly always a cache hit, and absent attributes are never looked up.
    """
    found = dialects_of(keys, scope, names)
    merged: dict[str, Json] = {}
    for fact in _FACTS:
        witnesses = (witness for dialect in found for witness in getattr(dialect, fact))
        merged[fact] = tuple(dict.fromkeys(witness for witness in witnesses if callable(witness) or witness in keys))
    content = tuple(prefix for dialect in found for prefix in dialect.content)
    return Dialect("merged", **merged), tuple(key for key in keys if not key.startswith(content))


def _first(witnesses: Witnesses, span: Span) -> Json:
    for witness in witnesses:
        value = span.attributes[witness] if isinstance(witness, str) else witness(span)
        if value is not None:
            return value
    return None


def _text(witnesses: Witnesses, span: Span) -> str | None:
    for witness in witnesses:
        value = span.attributes[witness] if isinstance(witness, str) else witness(span)
        if isinstance(value, str) and value and value[0] not in _MAY_NOT_BE_PLAIN:
            return value
        if value is not None and (text := text_or_none(value)):
            return unquoted(text) if text[0] == '"' else text
    return None


def _kind(dialect: Dialect, span: Span) -> Kind:
    kind: Kind = _first(dialect.kind, span) or _first(dialect.guessed_kind, span) or "other"
    return kind


def is_understood(span: Span, names: AttributeNames = ()) -> bool:
    """Whether some dialect says what kind of span this is, if only one that does not matter."""
    dialect, _ = _dialect_for(tuple(span.attributes), span.scope, names)
    return _first((*dialect.kind, *dialect.guessed_kind), span) is not None


def glance(span: Span, names: AttributeNames = ()) -> Glance:
    dialect, _ = _dialect_for(tuple(span.attributes), span.scope, names)
    kind = _kind(dialect, span)
    conversation_id = _text(dialect.conversation_id, span) if dialect.conversation_id else None
    response_id = _text(dialect.response_id, span) if dialect.response_id and kind == "model" else None
    if conversation_id is None and span.parent_id is None:
        conversation_id = text_or_none(pick(span.resource, "gen_ai.conversation.id", "session.id"))
        if conversation_id is None and span.span_id and (kind in ("model", "tool") or _first(dialect.approval, span)):
            relay = relay_of(read_step(span, names))
            if kind == "model" and relay is None:
                # Its messages may be in log records, which tie only a trace that is seen to hold one response.
                response_id = response_id or span.trace_id + span.span_id
            return Glance(kind, None, response_id, relay)
    return Glance(kind, conversation_id, response_id)


def read_step(span: Span, names: AttributeNames = ()) -> Step:
    dialect, keys = _dialect_for(tuple(span.attributes), span.scope, names)
    kind = _kind(dialect, span)
    # Most facts have no witness in a given span, and asking costs a call.
    agent, error = _text(dialect.agent, span) if dialect.agent else None, _first(dialect.error, span)
    if kind == "tool":
        return _tool_step(dialect, span, agent, error, keys)
    if kind == "retrieval":
        query = _query(_text(dialect.query, span))
        return RetrievalStep(span, agent, error, keys, span.name, query, _documents(dialect, span))
    if error and outcomes.status_of_error(error) == "requested":
        error = None  # waiting for a person is no crash
    if kind == "other":
        is_guard = dialect.guards and _first(dialect.guards, span)
        return (GuardStep if is_guard else Step)(span, agent, error, keys)
    read_input = partial(_best_messages, dialect.input, span, "user")
    read_output = partial(_best_messages, dialect.output, span, "assistant")
    usage, cost = _usage(dialect, span), _cost(dialect, span) if dialect.cost_usd else None
    instructions = _first(dialect.instructions, span) if dialect.instructions else None
    if kind == "model":
        return ModelStep(
            span,
            agent,
            error,
            keys,
            read_input,
            read_output,
            usage,
            cost,
            instructions,
            _text(dialect.model, span),
            _text(dialect.provider, span),
            _text(dialect.response_id, span) if dialect.response_id else None,
            _is_for_tools(_first(dialect.finish_reason, span)),
        )
    answer = _first(dialect.answer, span) if dialect.answer else None
    answer = None if answer is None or is_placeholder(answer) else as_text(answer)
    if kind == "chain":
        return ChainStep(span, agent, error, keys, read_input, read_output, usage, cost, instructions, answer)
    if agent is None and span.name.startswith("invoke_agent "):
        agent = span.name.removeprefix("invoke_agent ")
    stated = _first(dialect.lost, span) if dialect.lost else None
    lost = tuple(kind for kind in _GAP_KINDS if kind in stated) if isinstance(stated, list) else ()
    silent = bool(dialect.silent and _first(dialect.silent, span))
    return AgentStep(span, agent, error, keys, read_input, read_output, usage, cost, instructions, answer, lost, silent)


def _is_for_tools(finish_reason: Json) -> bool | None:
    if not finish_reason:
        return None
    is_lone = isinstance(finish_reason, list) and len(finish_reason) == 1
    stated = str(finish_reason[0] if is_lone else finish_reason).lower()
    return "tool" in stated or "function" in stated


def read_as_call(step: Step, name: str, names: AttributeNames = ()) -> ToolStep:
    """For a span that does not say that it is a tool's. Its input may be anything, so the request must tell."""
    span = step.span
    dialect, _ = _dialect_for(tuple(span.attributes), span.scope, names)
    return replace(_tool_step(dialect, span, step.agent, step.error, step.attribute_keys), name=name, arguments=UNKNOWN)


def _query(text: str | None) -> str | None:
    if text is None or not isinstance(data := decode(text), dict):
        return text
    return next((message.text for message in read_messages(data, "user")), text)


def _best_messages(witnesses: Witnesses, span: Span, role: str) -> list[ChatMessage]:
    """From the first witness that is complete, or else from the one that shows most."""
    best: list[ChatMessage] = []
    for witness in witnesses:
        payload = span.attributes[witness] if isinstance(witness, str) else witness(span)
        if not best and isinstance(payload, str) and (plain := read_plain_messages(payload)):
            return plain
        messages = read_messages(payload, role) if payload is not None else []
        if messages and not any(map(_has_holes, messages)):
            return messages if _shown(messages) >= _shown(best) else best
        if messages and (not best or _shown(messages) > _shown(best)):
            best = messages
    return best


def _has_holes(message: ChatMessage) -> bool:
    return message.hidden or any(request.arguments.named is None for request in message.requests)


def _shown(messages: list[ChatMessage]) -> tuple[int, bool]:
    return sum([len(message.requests) for message in messages]), any(message.text for message in messages)


def _usage(dialect: Dialect, span: Span) -> Usage | None:
    if not dialect.input_tokens and not dialect.output_tokens:
        return _first(dialect.usage, span) if dialect.usage else None
    return inclusive_usage(
        _first(dialect.input_tokens, span),
        _first(dialect.output_tokens, span),
        _first(dialect.cache_read_tokens, span) if dialect.cache_read_tokens else None,
        _first(dialect.cache_write_tokens, span) if dialect.cache_write_tokens else None,
        _first(dialect.total_tokens, span) if dialect.total_tokens else None,
    )


def _cost(dialect: Dialect, span: Span) -> float | None:
    try:
        cost = float(_first(dialect.cost_usd, span))
    except (TypeError, ValueError):
        return None
    return cost if math.isfinite(cost) and cost >= 0 else None


def _tool_step(dialect: Dialect, span: Span, agent: str | None, error: str | None, keys: tuple[str, ...]) -> ToolStep:
    result = _result(dialect, span)
    status: Status | None = _first(dialect.status, span) if dialect.status else None
    if error and status in (None, "error"):
        status = outcomes.status_of_error(error)
    status = status or (result.status if result else None) or ("ok" if span.ended else "requested")
    handoff = bool(dialect.handoff and _first(dialect.handoff, span))
    name = _text(dialect.tool_name, span)
    # The input and output of a span that only marks a handoff are the agents' names.
    marks_only = handoff and name is not None and name not in span.attributes.values()
    if result is None and dialect.silent and not handoff and _first(dialect.silent, span):
        result = UNTOLD
    name = name or tool_in(span.name)
    return ToolStep(
        span,
        agent,
        error,
        keys,
        result.name if result and result.name and is_generic(name) else name,
        _text(dialect.call_id, span) or (result.id if result else None),
        UNKNOWN if marks_only else _arguments(dialect, span),
        result,
        status,
        handoff,
        bool(dialect.transport and _first(dialect.transport, span)),
        _first(dialect.read_only, span) if dialect.read_only else None,
    )


def _arguments(dialect: Dialect, span: Span) -> Arguments:
    best = UNKNOWN
    for witness in dialect.arguments:
        payload = span.attributes[witness] if isinstance(witness, str) else witness(span)
        arguments = executed_arguments(payload, _first(dialect.parameters, span) if dialect.parameters else None)
        if arguments.named is not None:
            return arguments
        best = best if best.unnamed else arguments
    return best


def _result(dialect: Dialect, span: Span) -> Result | None:
    withheld = None
    for witness in dialect.result:
        if (value := span.attributes[witness] if isinstance(witness, str) else witness(span)) is not None:
            result = read_result(value)
            if result.captured:
                return result
            withheld = result
    return withheld


def _documents(dialect: Dialect, span: Span) -> tuple[Document, ...] | None:
    found = (read_documents(_first((witness,), span)) for witness in dialect.documents)
    return next((documents for documents in found if documents is not None), None)
