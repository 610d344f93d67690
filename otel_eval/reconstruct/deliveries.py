"""Finds the requests that deliver a structured answer, where the tool for it has a name of the user's."""

from msgspec.structs import replace

from otel_eval.dialects.pseudo_tools import ANSWER_TOOL, acknowledges_answer, may_deliver_answer
from otel_eval.model.step import ChainStep
from otel_eval.reconstruct.inferences import Inference
from otel_eval.reconstruct.pairing import Attempt
from otel_eval.reconstruct.tree import ancestors


def mark_deliveries(attempts: list[Attempt]) -> None:
    """No span runs such a request. Where nothing shows whether it is one, what the model said counts as unknown."""
    unrun = [(attempt, attempt.inference) for attempt in attempts if attempt.execution is None and attempt.inference]
    for name, last in {attempt.name: inference for attempt, inference in unrun}.items():
        delivers = _delivers(name, last)
        if delivers is False or (delivers is None and _is_real(name, last, attempts)):
            continue
        for attempt, inference in unrun:
            if attempt.name == name:
                attempt.delivers = True
                renamed = [replace(r, name=ANSWER_TOOL) if r.name == name else r for r in inference.requests]
                inference.requests, inference.known = (renamed, True) if delivers else ([], False)


def _is_real(name: str, last: Inference, attempts: list[Attempt]) -> bool:
    """Whether a span ran such a tool, or the model went on from its result, as in a loop written by hand."""
    ids = {request.id for request in last.requests if request.name == name}
    replies = [result for message in (last.next.input if last.next else ()) for result in message.results]
    answered = any(reply.id in ids and not acknowledges_answer(reply.value) for reply in replies)
    return answered or any(attempt.execution and attempt.name == name for attempt in attempts)


def _delivers(name: str, last: Inference) -> bool | None:
    """A real tool could return the same words, so they count only where the invocation ends on them."""
    if last.next is not None and last.next.node.invocation is last.node.invocation:
        return False
    outputs = [node.step.read_output() for node in ancestors(last.node) if isinstance(node.step, ChainStep)]
    replies = [result for output in outputs for message in output[-1:] for result in message.results]
    if any(reply.name == name and acknowledges_answer(reply.value) for reply in replies):
        return True
    is_whole = any(message.role == "user" for output in outputs for message in output)
    return None if not is_whole and may_deliver_answer(name, last.node.span.scope) else False
