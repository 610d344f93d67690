"""What later model inputs replay of earlier calls: their results, and calls whose own spans were lost."""

from collections import defaultdict

from msgspec import Struct

from otel_eval.model.step import ChainStep, ChatMessage, Request, Result
from otel_eval.reconstruct.inferences import Inference
from otel_eval.reconstruct.pairing import Attempt, likeness
from otel_eval.reconstruct.tree import Node, ancestors
from otel_eval.reconstruct.turns import Turn


class Exchange(Struct, eq=False):
    request: Request | None  # None where the provider keeps the history and only results are sent
    result: Result | None
    position: int  # of the message that asked


def exchanges_in(messages: list[ChatMessage]) -> list[Exchange]:
    """Each request with its result. Ids get reused, so a result answers the latest request that fits."""
    exchanges: list[Exchange] = []
    unanswered: list[Exchange] = []
    for position, message in enumerate(messages):
        if message.requests:
            asked = [Exchange(request, None, position) for request in message.requests]
            exchanges.extend(asked)
            unanswered = [*asked, *unanswered[:64]]
        for result in message.results:
            answered = next((exchange for exchange in unanswered if _answers(result, exchange.request)), None)
            if answered is None:
                exchanges.append(Exchange(None, result, position))
            else:
                answered.result = result
                unanswered.remove(answered)
    return exchanges


def _answers(result: Result, request: Request | None) -> bool:
    if request is None:
        return False
    if result.id and request.id:
        return result.id == request.id
    return result.name is None or result.name == request.name


def attach_results(attempts: list[Attempt], inferences: list[Inference]) -> None:
    """For calls whose own span is missing, or does not show the result."""
    waiting: defaultdict[Inference, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        result = attempt.execution.step.result if attempt.execution else None
        if attempt.inference is not None and not (result and result.captured):
            waiting[attempt.inference].append(attempt)
    if not waiting:
        return
    next_on_thread: dict[Node | None, Inference] = {}
    for inference in reversed(inferences):
        # Its own output has the results of hosted tools. After a handoff, another agent's input has the rest.
        for witness in (inference, inference.next, next_on_thread.get(inference.node.under)):
            if witness is not None and (open_ := [a for a in waiting.get(inference, ()) if a.replayed is None]):
                _take_results(open_, exchanges_in(witness.output if witness is inference else witness.input))
        next_on_thread[inference.node.under] = inference


def _take_results(attempts: list[Attempt], exchanges: list[Exchange]) -> None:
    if not exchanges:
        return
    recent = exchanges[-max(64, 2 * len(attempts)) :]
    for attempt in reversed(attempts):
        found = next((exchange for exchange in reversed(recent) if _shows(exchange, attempt)), None)
        if found is not None:
            attempt.replayed = found.result
            recent.remove(found)
    # Some instrumentors record the wrong one of a request's two ids. With one call, the one result is its own.
    last = exchanges[-1]
    alone = len(exchanges) == 1 and last.request is None and last in recent
    if alone and attempts[0].inference is not None and len(attempts[0].inference.requests) == 1:
        attempts[0].replayed = last.result


def _shows(exchange: Exchange, attempt: Attempt) -> bool:
    request, result = exchange.request, exchange.result
    shown_id = (request.id if request else None) or (result.id if result else None)
    same_name = request is None or request.name == attempt.name
    if shown_id and attempt.call_id:
        return shown_id == attempt.call_id and same_name
    if request is None or attempt.request is None:
        return False
    return same_name and request.arguments == attempt.request.arguments


def recover_lost_calls(attempts: list[Attempt], inferences: list[Inference]) -> list[Attempt]:
    """Calls that a thread's last input replays, though neither its first input nor any span shows them."""
    firsts: dict[tuple[Node | None, str | None], Inference] = {}
    lasts: dict[tuple[Node | None, str | None, int], Inference] = {}
    for inference in inferences:
        node = inference.node
        if firsts.setdefault((node.under, node.agent), inference) is not inference and not node.span.dropped:
            lasts[node.under, node.agent, node.turn] = inference
    lost: list[Attempt] = []
    known = {(call_id, a.request.name) for a in attempts if a.request and (call_id := a.request.id or a.call_id)}
    for (under, agent, _), last in lasts.items():
        if not known.issuperset([(request.id, request.name) for message in last.input for request in message.requests]):
            replayed = _since_opening(firsts[under, agent].input, last.input)
            earlier = [attempt for attempt in (*attempts, *lost) if attempt.node.order < last.node.order]
            lost.extend(_unaccounted(replayed, earlier, last.node, firsts[under, agent].node.order))
    return lost


def _since_opening(first: list[ChatMessage], last: list[ChatMessage]) -> list[Exchange]:
    """The exchanges that `last` adds to `first`; none unless it is plainly the same conversation."""
    opening = next((message.text for message in reversed(first) if message.role == "user" and message.text), None)
    anchor = next((i for i, message in enumerate(last) if message.role == "user" and message.text == opening), None)
    if opening is None or anchor is None:
        return []
    history = [request for message in first for request in message.requests]
    added = []
    for exchange in exchanges_in(last):
        if exchange.request in history:
            history.remove(exchange.request)
        elif exchange.request is not None and exchange.position > anchor:
            added.append(exchange)
    return added


def calls_in_transcripts(attempts: list[Attempt], turns: list[Turn], nodes: list[Node]) -> list[Attempt]:
    """Where no model call shows a request, an agent's own transcript may show calls that have no span."""
    told: list[Attempt] = []
    tellers: set[Node] = set()
    for node in nodes:
        if node.under is not None or not isinstance(node.step, ChainStep) or not tellers.isdisjoint(ancestors(node)):
            continue
        transcript = node.step.read_output()
        opening = turns[node.turn].opening.text or ""
        asked = [
            i for i, message in enumerate(transcript) if message.role == "user" and opening in (message.text or "")
        ]
        if asked and (exchanges := exchanges_in(transcript[asked[-1] :])):
            tellers.add(node)
            own = [attempt for attempt in (*attempts, *told) if attempt.node.turn == node.turn]
            told.extend(_unaccounted([each for each in exchanges if each.request], own, node, node.order))
    return told


def _unaccounted(exchanges: list[Exchange], attempts: list[Attempt], witness: Node, after: int) -> list[Attempt]:
    free: defaultdict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        free[attempt.name].append(attempt)
    # Replays may rewrite ids, so a call counts as lost only when its tool has no other call left to account for it.
    shown_by: dict[Exchange, Attempt] = {}
    for fits in (_same_id, _same_arguments, lambda request, attempt: True):
        for exchange in exchanges:
            if exchange not in shown_by and (request := exchange.request) is not None:
                match = next((attempt for attempt in free[request.name] if fits(request, attempt)), None)
                if match is not None:
                    shown_by[exchange] = match
                    free[request.name].remove(match)
                    if match.request is None and fits in (_same_id, _same_arguments):
                        match.request, match.replayed = request, exchange.result
    lost: list[Attempt] = []
    position = -1
    for exchange in exchanges:
        if exchange in shown_by:
            after, position = shown_by[exchange].step[0], exchange.position
        else:
            step = after, 0 if exchange.position == position else exchange.position
            lost.append(Attempt(witness, step, exchange.request, replayed=exchange.result))
    return lost


def _same_id(request: Request, attempt: Attempt) -> bool:
    return request.id is not None and request.id == attempt.call_id


def _same_arguments(request: Request, attempt: Attempt) -> bool:
    shown = attempt.request or (attempt.execution.step if attempt.execution else None)
    return shown is not None and likeness(request, shown.arguments) == 1
