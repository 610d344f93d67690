"""Settles each call's arguments, result and status from its witnesses."""

from collections import Counter
from operator import attrgetter

from msgspec import Struct

from otel_eval.dialects.dispatchers import keys_for
from otel_eval.dialects.envelopes import UNKNOWN, UNTOLD
from otel_eval.dialects.outcomes import is_barred, status_of_result, status_without_span
from otel_eval.dialects.pseudo_tools import END_A_LOOP, is_generic, is_pseudo_tool
from otel_eval.model.run import Status, ToolCall
from otel_eval.model.step import Arguments, ChatMessage, Result
from otel_eval.model.values import as_text, is_partial, shorten
from otel_eval.reconstruct.handoffs import hands_off
from otel_eval.reconstruct.inferences import Inference
from otel_eval.reconstruct.options import Options
from otel_eval.reconstruct.pairing import Attempt
from otel_eval.reconstruct.replay import exchanges_in
from otel_eval.reconstruct.tree import Node, ancestors, top_of

_LONGEST_ERROR = 300
_STEP = attrgetter("step")


class Calls(Struct, frozen=True):
    calls: list[ToolCall]
    index_of: dict[Node, int]  # for each tool span
    unsure: list[int]  # calls that may or may not have taken effect
    without_result: list[int]
    unnamed: list[Node]  # calls of which even the tool is unknown


def settle(
    attempts: list[Attempt], inferences: list[Inference], nodes: list[Node], origin: int, options: Options
) -> Calls:
    has_spans = any(attempt.execution for attempt in attempts)
    unnamed = [a for a in attempts if (a.request is None or options.dispatchers) and _hides_its_tool(a, options)]
    attempts = sorted([a for a in attempts if not _is_the_frameworks(a) and a not in unnamed], key=_STEP)
    index_of = {node: i for i, attempt in enumerate(attempts) if attempt.execution for node in attempt.execution.nodes}
    model_call = {inference: index for index, inference in enumerate(inferences)}
    steps: dict[tuple[int, int], int] = {}
    guessed = {attempt.step for attempt in attempts if attempt.unasked}
    sizes = Counter(attempt.step for attempt in attempts) if guessed else None
    settled = Calls([], index_of, [], [], [attempt.node for attempt in unnamed])
    for index, attempt in enumerate(attempts):
        name, execution = attempt.name, attempt.execution
        ran, node = (execution.step, execution.node) if execution else (None, attempt.node)
        result = ran.result if ran and ran.result and ran.result.captured else attempt.replayed
        status, sure = _status(attempt, name, result, has_spans, options)
        arguments = _arguments(attempt)
        handoff = (ran is not None and ran.handoff) or hands_off(name, arguments, node, nodes)
        if handoff and ran is None and result is None and _changed_hands(attempt, inferences):
            status, sure = "ok", True
        if not sure:
            settled.unsure.append(index)
        if status == "ok" and not handoff and not (result and result.captured):
            settled.without_result.append(index)
        via = attempt.request.via if attempt.request else None
        value, span = result.value if result else None, node.span
        error = (ran.error if ran else None) or (as_text(value) if status in ("error", "denied") and value else None)
        # By position, as keywords take several times as long.
        call = ToolCall(
            name,
            arguments.named,
            value,
            status,
            node.turn,
            steps.setdefault(attempt.step, len(steps)),
            attempt.node.agent or node.agent,
            span.span_id,
            span.seconds if ran else None,
            span.trace_id,
            node.seconds_since(origin) if ran else None,
            index_of.get(node.under) if node.under else None,
            model_call[attempt.inference] if attempt.inference else None,
            error and shorten(error, _LONGEST_ERROR),
            arguments.unnamed,
            ran.name if ran and ran.name != name and ran.name != via and not ran.handoff else None,
            handoff,
            ran.read_only if ran else None,
            sizes is not None and attempt.step in guessed and sizes[attempt.step] > 1,
        )
        settled.calls.append(call)
    return settled


def _is_the_frameworks(attempt: Attempt) -> bool:
    name = attempt.name
    if name not in END_A_LOOP:
        return attempt.delivers or is_pseudo_tool(name)
    scope, loop = END_A_LOOP[name]
    top = top_of(attempt.node).span
    loop_is_lost = top.parent_id is not None and not top.remote_parent and top.scope == scope
    return loop_is_lost or any(node.span.name.startswith(loop) for node in ancestors(attempt.node))


def _changed_hands(attempt: Attempt, inferences: list[Inference]) -> bool:
    """For a handoff that has no span. Of several that are asked for at once, a framework carries out only one."""
    asking = attempt.inference
    following = next((each for each in inferences if each.node.order > attempt.node.order), None)
    return bool(asking and following and len(asking.requests) == 1 and following.node.agent != asking.node.agent)


def _hides_its_tool(attempt: Attempt, options: Options) -> bool:
    if keys_for(attempt.name, options.dispatchers) is None:
        return attempt.request is None and is_generic(attempt.name)
    arguments = _arguments(attempt).named
    return arguments is None or is_partial(arguments)


def replayed_calls(history: list[ChatMessage], options: Options) -> tuple[ToolCall, ...]:
    """The calls in history, numbered with negative steps because they come before all of the run's own."""
    calls = []
    for exchange in exchanges_in(history):
        if (request := exchange.request) is not None and not is_pseudo_tool(request.name):
            result = exchange.result
            status, _ = _status_of_replay(request.name, result, False, options) if result else ("requested", False)
            step = exchange.position - len(history)
            calls.append(ToolCall(request.name, request.arguments.named, result and result.value, status, -1, step))
    return tuple(calls)


def _arguments(attempt: Attempt) -> Arguments:
    """What ran is the better witness, since middleware may change a call, unless its span lost the names."""
    asked = attempt.request.arguments if attempt.request else UNKNOWN
    ran = attempt.execution.step.arguments if attempt.execution else UNKNOWN
    if attempt.request and attempt.execution and attempt.request.via == attempt.execution.step.name:
        return asked
    if asked.named is None:
        return asked if asked.unnamed and ran == UNKNOWN else ran
    # A function's span also shows the defaults, and whatever the framework passed in.
    if asked.named and ran.named and (asked.named == ran.named or asked.named.items() <= ran.named.items()):
        return asked
    if not ran.named or (ran.named.keys().isdisjoint(asked.named) and asked.named):
        return asked
    return asked if len(asked.named) == 1 and ran.named in asked.named.values() else ran


def _status(
    attempt: Attempt, name: str, result: Result | None, has_spans: bool, options: Options
) -> tuple[Status, bool]:
    """The status, and whether it is certain."""
    if attempt.execution is not None:
        step = attempt.execution.step
        if step.status != "ok":
            return _narrowed(step.status, result), step.span.ended
        if step.result is UNTOLD and not (result and (result.captured or result.status)):
            return "requested", False
        return _status_of_result(name, result, options)
    if result is not None:
        hosted = attempt.request is not None and attempt.request.hosted
        if hosted:
            return _status_of_result(name, result, options)
        return _status_of_replay(name, result, has_spans, options)
    # Where other calls have spans, having none and no result shows that it never ran; unless the agent carried on
    # with input that we cannot see.
    following = attempt.inference.next if attempt.inference else None
    unseen = following is not None and not any(message.requests or message.results for message in following.input)
    if following is not None and not (attempt.node.parent and attempt.node.parent.step.error):
        # A result that names no call may be this one's.
        unseen = unseen or any(not r.id and not r.name for message in following.input[-1:] for r in message.results)
    return "requested", has_spans and not unseen and not (attempt.request and attempt.request.hosted)


def _narrowed(status: Status, result: Result | None) -> Status:
    """Frameworks mark a refusal as an error, and only its words say more."""
    return "denied" if status == "error" and result and status_of_result(result.value) == "denied" else status


def _status_of_result(name: str, result: Result | None, options: Options) -> tuple[Status, bool]:
    if result is not None and result.status is not None:
        return _narrowed(result.status, result), True
    failure_test = options.failure_test(name) if options.failure_test else None
    if result is None or not result.captured:
        return "ok", failure_test is None
    admitted = status_of_result(result.value)
    if failure_test is None or admitted in ("denied", "requested"):
        return admitted or "ok", True
    failed = failure_test(result.value)
    return "error" if failed else "ok", failed is not None


def _status_of_replay(name: str, result: Result, has_spans: bool, options: Options) -> tuple[Status, bool]:
    """For a call with no span. Its span may be lost, or the framework may have answered in the tool's place."""
    if not result.captured and result.status is None:
        return "requested", False
    status, sure = _status_of_result(name, result, options)
    has_own_test = options.failure_test is not None and options.failure_test(name) is not None
    if status != "ok" or result.status is not None or (has_own_test and not has_spans):
        return status, sure
    if is_barred(result.value):
        return "denied", sure
    guess = status_without_span(result.value)
    if guess is None:
        return ("requested", False) if has_spans else ("ok", sure)
    return guess, sure
