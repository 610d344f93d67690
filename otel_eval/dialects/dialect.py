"""A dialect is a table: for each fact about a span, the places that may hold it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from otel_eval.dialects.payloads import decode
from otel_eval.model.span import Span
from otel_eval.model.values import Json

Kind = Literal["model", "tool", "agent", "chain", "retrieval", "other"]
# Where several apply to a span, the more specific is believed. A platform takes in others' spans and adds a coarser
# account of its own.
Layer = Literal["framework", "convention", "standard", "platform", "fallback"]

# An attribute's name, or a function that gives None when the span has nothing to say. The first to speak is believed.
Witnesses = tuple[str | Callable[[Span], Json], ...]


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    layer: Layer = "framework"
    marks: tuple[str, ...] = ()  # the dialect applies to a span that has a key starting with one of these
    scopes: tuple[str, ...] = ()  # or whose instrumentation scope does
    content: tuple[str, ...] = ()  # likewise: keys that hold content or counters, and so do not describe a run

    kind: Witnesses = ()
    guessed_kind: Witnesses = ()  # asked only when no dialect states the kind
    conversation_id: Witnesses = ()
    agent: Witnesses = ()
    error: Witnesses = ()

    approval: Witnesses = ()  # whether an invocation stops for a person's approval, or goes on after it
    silent: Witnesses = ()  # whether the span ends well even if its work fails or waits, so that only a result can tell
    guards: Witnesses = ()  # whether it is a guardrail or an evaluator, whose model does not talk to the user
    lost: Witnesses = ()  # the kinds of gap that the span itself admits

    input: Witnesses = ()
    output: Witnesses = ()
    instructions: Witnesses = ()  # the system prompt, where it is not among the messages
    answer: Witnesses = ()  # the final answer itself, never a transcript

    model: Witnesses = ()
    provider: Witnesses = ()
    response_id: Witnesses = ()
    finish_reason: Witnesses = ()
    usage: Witnesses = ()  # all the counts at once, where no attribute has a single one
    input_tokens: Witnesses = ()
    output_tokens: Witnesses = ()
    cache_read_tokens: Witnesses = ()
    cache_write_tokens: Witnesses = ()
    total_tokens: Witnesses = ()
    cost_usd: Witnesses = ()

    tool_name: Witnesses = ()
    call_id: Witnesses = ()
    arguments: Witnesses = ()
    parameters: Witnesses = ()  # the tool's JSON Schema
    result: Witnesses = ()
    status: Witnesses = ()
    handoff: Witnesses = ()
    transport: Witnesses = ()
    read_only: Witnesses = ()

    query: Witnesses = ()
    documents: Witnesses = ()


def translated(key: str, table: dict[str, str]) -> Callable[[Span], str | None]:
    """A witness that looks an attribute's value up in a table."""

    def witness(span: Span) -> str | None:
        value = span.attributes.get(key)
        return table.get(value) or table.get(value.lower()) if isinstance(value, str) else None

    return witness


def names_guard(key: str) -> Callable[[Span], bool]:
    """A witness for the conventions that have these two kinds of span."""
    return lambda span: str(span.attributes.get(key)).strip('"').lower() in ("guardrail", "evaluator")


def inside(key: str, *path: str) -> Callable[[Span], Json]:
    """A witness that looks into an attribute's JSON."""

    def witness(span: Span) -> Json:
        value = decode(span.attributes.get(key))
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return value

    return witness


def in_metadata(key: str) -> Callable[[Span], str | None]:
    """A witness of one text in LangChain's metadata, which is too long to parse for every span."""
    pattern = re.compile(rf'"{key}": ?("(?:[^"\\]|\\.)*")')

    def witness(span: Span) -> str | None:
        metadata = span.attributes.get("metadata")
        match = pattern.search(metadata) if isinstance(metadata, str) else None
        found = decode(f"[{match[1]}]") if match else None
        return str(found[0]) if isinstance(found, list) else None

    return witness
