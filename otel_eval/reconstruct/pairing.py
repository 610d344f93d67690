"""Pairs what models asked for with what ran."""

from collections import defaultdict
from itertools import islice
from operator import attrgetter

from msgspec import Struct

from otel_eval.dialects.pseudo_tools import ANSWER_TOOL, is_generic
from otel_eval.model.step import Arguments, Request, Result, ToolStep
from otel_eval.reconstruct.executions import Execution, dispatched, looks_like_dispatcher
from otel_eval.reconstruct.inferences import Inference
from otel_eval.reconstruct.tree import Node

# Requests that never ran pile up in a long run; only this many of the latest are searched.
_MOST_CANDIDATES = 256
_MOST_SKEW = 60 * 10**9
_ORDER = attrgetter("node.order")


class Attempt(Struct, eq=False):
    """One call, known from its request, its execution or both. Those that share `step` were asked for together."""

    node: Node  # where it is first seen
    step: tuple[int, int]
    request: Request | None = None
    inference: Inference | None = None
    execution: Execution | None = None
    replayed: Result | None = None  # its result as a later model call was told it
    unasked: bool = False  # no model response shows it, so its step is a guess
    delivers: bool = False  # it only hands over the answer, though its name does not say so

    @property
    def name(self) -> str:
        if self.request is not None:
            return self.request.name
        return self.execution.step.name if self.execution else ""

    @property
    def call_id(self) -> str | None:
        return (self.request.id if self.request else None) or (self.execution.step.call_id if self.execution else None)


class _Pairer:
    def __init__(self) -> None:
        self.attempts: list[Attempt] = []
        self._open: dict[Attempt, None] = {}  # requests that have not run, as an ordered set
        self._by_id: defaultdict[str, list[Attempt]] = defaultdict(list)
        self._latest: dict[Node | None, Inference] = {}
        self._unasked: dict[Node | None, tuple[tuple[int, int], int]] = {}  # each thread's last such step, and its end
        self._early: dict[tuple[str, str], Attempt] = {}

    def ask(self, inference: Inference) -> None:
        node = inference.node
        self._latest[node.under] = inference
        for request in inference.requests:
            attempt = Attempt(node, (node.order, 0), request, inference)
            early = self._early.pop((request.name, request.id or ""), None) if self._early else None
            if early is not None and node.span.start - early.node.span.start < _MOST_SKEW and not early.inference:
                # Clocks disagree: the tool's span starts before that of the model that asked.
                early.node, early.step, early.request, early.inference = node, attempt.step, request, inference
                early.unasked, inference.acted_on = False, True
                continue
            self.attempts.append(attempt)
            self._open[attempt] = None
            if request.id:
                self._by_id[request.id].append(attempt)

    def run(self, execution: Execution) -> None:
        attempt = self._requested(execution.step, execution.node)
        if attempt is None and (inner := dispatched(execution.step)):
            attempt = self._requested(inner, execution.node)
            if attempt is not None or looks_like_dispatcher(execution.step):
                execution.step = inner
        attempt = attempt or self._retry(execution.step) or self._unrequested(execution)
        if attempt.request and attempt.request.name != execution.step.name and (inner := dispatched(execution.step)):
            execution.step = inner if inner.name == attempt.request.name else execution.step
        attempt.execution, attempt.delivers = execution, execution.step.name == ANSWER_TOOL
        if (inference := attempt.inference or self._latest.get(execution.node.under)) is not None:
            inference.acted_on = True

    def _requested(self, step: ToolStep, node: Node) -> Attempt | None:
        with_id = self._by_id.get(step.call_id or "", ())
        if len(with_id) == 1 and (only := with_id[0]).execution is None and only.name == step.name:
            del self._open[only]
            return only
        same_id = [attempt for attempt in with_id[-_MOST_CANDIDATES:] if attempt.execution is None]
        candidates = [attempt for attempt in same_id if attempt.name == step.name]
        if not candidates:
            recent = list(islice(reversed(self._open), _MOST_CANDIDATES))[::-1]
            reserved = step.call_id in self._by_id  # its own request is known, so another with an id is not it
            free = [attempt for attempt in recent if not (reserved and attempt.call_id)]
            candidates = [a for a in free if a.name == step.name and self._is_due(a, step, node)]
            candidates = candidates or [a for a in same_id if a.node.under is node.under]
            if not candidates and not reserved:
                candidates = [a for a in free if _is_alias(step, a) and self._is_due(a, step, node)]
        if not candidates:
            return None
        best = candidates[0]
        if len(candidates) > 1:
            best = max(
                candidates, key=lambda a: (a.node.under is node.under, likeness(a.request, step.arguments), a.step)
            )
        del self._open[best]
        return best

    @staticmethod
    def _is_due(attempt: Attempt, step: ToolStep, node: Node) -> bool:
        """A request goes stale once its agent has consulted the model again, unless this is the very same call."""
        following = attempt.inference.next if attempt.inference else None
        fresh = following is None or following.node.order > node.order
        same_thread = attempt.node.under is node.under
        return (fresh and same_thread) or ((fresh or same_thread) and likeness(attempt.request, step.arguments) == 1)

    def _retry(self, step: ToolStep) -> Attempt | None:
        """A framework that retries by itself runs one request twice."""
        earlier = self._by_id.get(step.call_id or "")
        first = earlier[-1] if earlier else None
        if first is None or first.name != step.name or first.inference is not self._latest.get(first.node.under):
            return None
        self.attempts.append(Attempt(first.node, first.step, first.request, first.inference))
        return self.attempts[-1]

    def _unrequested(self, execution: Execution) -> Attempt:
        node = execution.node
        inference = self._latest.get(node.under)
        if (
            inference is not None
            and _may_hide_requests(inference)
            and inference.node.span.trace_id == node.span.trace_id
        ):
            attempt = Attempt(node, (inference.node.order, 0), None, inference, unasked=True)
        else:
            # With no model response to go by, only overlap in time says that calls have no order.
            step, end = self._unasked.get(node.under, ((0, 0), 0))
            if node.span.start >= end:
                step = (node.order, 0)
            # Nor is there an order between calls that start in the same instant.
            self._unasked[node.under] = step, max(end, node.span.end, node.span.start + 1)
            attempt = Attempt(node, step, unasked=True)
        if execution.step.call_id:
            self._early[execution.step.name, execution.step.call_id] = attempt
        self.attempts.append(attempt)
        return attempt


def pair(inferences: list[Inference], executions: list[Execution]) -> list[Attempt]:
    pairer = _Pairer()
    events: list[Inference | Execution] = [*inferences, *executions]
    for event in sorted(events, key=_ORDER):
        if type(event) is Inference:
            pairer.ask(event)
        else:
            pairer.run(event)
    return pairer.attempts


def _may_hide_requests(inference: Inference) -> bool:
    """Some instrumentors run parallel requests together, into one whose arguments cannot be read."""
    return not inference.known or any(request.arguments.unnamed for request in inference.requests)


def _is_alias(step: ToolStep, attempt: Attempt) -> bool:
    """Whether a span under another name, a label or a name with a server's prefix, ran this request."""
    if is_generic(step.name) or (attempt.request is not None and attempt.request.via == step.name):
        return True
    if step.handoff:
        return "transfer" in attempt.name.lower() or "handoff" in attempt.name.lower()
    short, long = sorted((_squashed(step.name), _squashed(attempt.name)), key=len)
    related = len(short) > 3 and (long.endswith(short) or long.startswith(short))
    return short == long or (related and likeness(attempt.request, step.arguments) == 1)


def _squashed(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def likeness(request: Request | None, executed: Arguments) -> float:
    """The share of the requested arguments that the execution shows too."""
    asked = request.arguments.named if request else None
    if asked is None:
        return 0.0
    if executed.named is not None:
        if asked and list(executed.named.values()) == [asked]:
            return 1.0  # in an envelope
        same = sum(key in executed.named and str(executed.named[key]) == str(value) for key, value in asked.items())
    else:
        same = len({str(value) for value in executed.unnamed} & {str(value) for value in asked.values()})
    return same / len(asked) if asked else float(not executed.named and not executed.unnamed)
