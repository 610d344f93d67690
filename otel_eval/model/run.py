"""A run: one attempt at one task, rebuilt from its spans. Unknown is always None."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from otel_eval.model.values import Json

Status = Literal["ok", "error", "denied", "requested"]

GapKind = Literal[
    "input-not-captured",
    "answer-not-captured",
    "arguments-not-captured",
    "results-not-captured",
    "calls-not-captured",
    "status-unknown",
    "attributes-dropped",
    "parent-missing",
    "root-missing",
    "start-missing",
    "end-missing",
    "span-not-ended",
    "earlier-turns-missing",
    "turns-missing",
    "damaged-input",
    "no-spans",
    "in-progress",
]

_HIDE_END: frozenset[GapKind] = frozenset(
    {"root-missing", "end-missing", "span-not-ended", "damaged-input", "no-spans", "in-progress"}
)
_HIDE_CALLS: frozenset[GapKind] = _HIDE_END | {"calls-not-captured", "parent-missing", "start-missing", "turns-missing"}


class Gap(Struct, frozen=True, gc=False):
    """A sign that evidence was lost. The message gives the cause and the cure."""

    kind: GapKind
    message: str
    span_ids: tuple[str, ...] = ()
    call_indexes: tuple[int, ...] = ()


class Message(Struct, frozen=True, gc=False):
    """Something the user said, or a reply to the user."""

    role: Literal["user", "assistant"]
    text: str
    turn: int
    span_id: str | None = None


class ToolCall(Struct, frozen=True, gc=False):
    """One use of a tool. Calls that share a `step` have no order among themselves.

    `start` counts seconds from the run's start. `parent` and `model_call` are indexes: of the tool call inside which
    this one was made, and of the model call that asked for it. `unnamed_arguments` holds values that were recorded
    without their parameter names; `executed_as`, the tool's own name where the model used another.
    `step_inferred` says that no model response shows the calls of its step together: they may have had an order.
    """

    name: str
    arguments: dict[str, Json] | None
    result: Json
    status: Status
    turn: int
    step: int
    agent: str | None = None
    span_id: str | None = None
    seconds: float | None = None
    trace_id: str | None = None
    start: float | None = None
    parent: int | None = None
    model_call: int | None = None
    error: str | None = None
    unnamed_arguments: tuple[Json, ...] = ()
    executed_as: str | None = None
    handoff: bool = False
    read_only_hint: bool | None = None
    step_inferred: bool = False


class ModelCall(Struct, frozen=True, gc=False):
    """One request to a model. `input_tokens` includes the cached ones; `start` and `parent` are as for a tool call."""

    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    span_id: str | None
    seconds: float | None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    turn: int = 0
    agent: str | None = None
    start: float | None = None
    parent: int | None = None
    error: str | None = None


class Document(Struct, frozen=True, gc=False):
    """A retrieved passage."""

    id: str | None
    text: str | None


class Retrieval(Struct, frozen=True, gc=False):
    """One search. `documents` are in rank order; `start` and `parent` are as for a tool call."""

    name: str
    query: str | None
    span_id: str | None
    seconds: float | None
    turn: int = 0
    start: float | None = None
    parent: int | None = None
    documents: tuple[Document, ...] | None = None
    error: str | None = None


class Harness(Struct, frozen=True):
    """What `otel-eval run` saw from outside the agent's process.

    `error` says how the process crashed or timed out. `state` is what the verifier read once it had exited, if
    `state_read`. `changed` lists the guarded files that this run changed; `changed_by_someone`, those that changed
    while other runs could reach them too. `protected` holds the paths of the suite and the store.
    """

    error: str | None = None
    state: Json = None
    state_read: bool = False
    state_error: str | None = None
    changed: tuple[str, ...] = ()
    changed_by_someone: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    working_folder: str | None = None
    span_id: str | None = None
    forged: bool = False


class Run(Struct, frozen=True):
    """One attempt at one task.

    `seconds` leaves out the user's pauses between turns. `span_id` is the outermost span of the first trace, and
    `error` says how the run crashed, if it did. `earlier_messages` and `earlier_calls` are history: replayed to the
    first model call, but no part of the run. `system_prompt` is that of the outermost agent's first model call.
    """

    id: str
    trace_ids: tuple[str, ...]
    conversation_id: str | None
    started_at: datetime | None
    seconds: float | None
    turns: int
    input: str | None
    output: str | None
    messages: tuple[Message, ...]
    attributes: dict[str, Json]
    tool_calls: tuple[ToolCall, ...]
    model_calls: tuple[ModelCall, ...]
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    documents: tuple[Document, ...]
    gaps: tuple[Gap, ...]
    retrievals: tuple[Retrieval, ...] = ()
    agents: tuple[str, ...] = ()
    span_id: str | None = None
    error: str | None = None
    earlier_messages: tuple[Message, ...] = ()
    earlier_calls: tuple[ToolCall, ...] = ()
    harness: Harness | None = None
    system_prompt: str | None = None


def find_gap(run: Run, *kinds: GapKind) -> Gap | None:
    return next((gap for gap in run.gaps if gap.kind in kinds), None) if run.gaps else None


def gap_hiding_calls(run: Run) -> Gap | None:
    """A gap behind which whole calls may have been made."""
    return find_gap(run, *_HIDE_CALLS) if run.gaps else None


def gap_hiding_end(run: Run) -> Gap | None:
    """A gap behind which the run may have gone on."""
    return find_gap(run, *_HIDE_END) if run.gaps else None


def calls_in_gap(run: Run, kind: GapKind) -> frozenset[int]:
    gap = find_gap(run, kind) if run.gaps else None
    return frozenset(gap.call_indexes if gap else ())
