"""Assembles one run from its traces."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct

from otel_eval.dialects.dispatchers import unwrapped
from otel_eval.dialects.messages import read_messages
from otel_eval.dialects.own import RUN_ID
from otel_eval.dialects.payloads import decode, unquoted
from otel_eval.model.run import Message, ModelCall, Retrieval, Run
from otel_eval.model.step import AgentStep, ChatMessage, ModelStep, RetrievalStep, Step, TalkingStep, Usage
from otel_eval.model.values import Json
from otel_eval.reconstruct.answers import Ending, find_ending
from otel_eval.reconstruct.calls import Calls, replayed_calls, settle
from otel_eval.reconstruct.deliveries import mark_deliveries
from otel_eval.reconstruct.executions import find_executions
from otel_eval.reconstruct.gaps import find_gaps
from otel_eval.reconstruct.inferences import Inference, find_inferences
from otel_eval.reconstruct.limits import within_depth
from otel_eval.reconstruct.options import Options
from otel_eval.reconstruct.pairing import Attempt, pair
from otel_eval.reconstruct.prices import cost_of
from otel_eval.reconstruct.replay import attach_results, calls_in_transcripts, recover_lost_calls
from otel_eval.reconstruct.searches import find_searches
from otel_eval.reconstruct.traces import Trace
from otel_eval.reconstruct.tree import Node, Tree, ancestors, build_tree
from otel_eval.reconstruct.turns import Turn, find_turns
from otel_eval.reconstruct.unmarked import unmarked_calls

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST = 10**9  # a source with no timings numbers its spans 1, 2, 3
_LATEST = 1 << 64
_LONGEST_ATTRIBUTE = 1000
_NO_USAGE = Usage(None, None)


class Outline(Struct, frozen=True):
    """The shape of some traces: enough to tell whether they open a new run."""

    traces: Sequence[Trace]
    tree: Tree
    inferences: list[Inference]
    attempts: list[Attempt]
    turns: list[Turn]


def outline(traces: Sequence[Trace], options: Options) -> Outline:
    steps = [step for trace in traces for step in trace.steps]
    if options.dispatchers:
        steps = [unwrapped(step, options.dispatchers) for step in steps]
    tree, inferences, attempts = _paired(steps, options)
    if calls := unmarked_calls(attempts, tree.nodes, options):
        tree, inferences, attempts = _paired([calls.get(id(step), step) for step in steps], options)
    mark_deliveries(attempts)
    return Outline(traces, tree, inferences, attempts, find_turns(tree.nodes, inferences))


def _paired(steps: list[Step], options: Options) -> tuple[Tree, list[Inference], list[Attempt]]:
    tree = build_tree(steps, options.ignores)
    inferences = find_inferences(tree.nodes)
    return tree, inferences, pair(inferences, find_executions(tree.nodes))


def assemble(shape: Outline, options: Options) -> Run | None:
    """None if nothing that an agent did is left, once what the suite ignores is gone."""
    tree, inferences, turns = shape.tree, shape.inferences, shape.turns
    nodes = tree.nodes
    if not (inferences or shape.attempts or any(isinstance(node.step, (AgentStep, RetrievalStep)) for node in nodes)):
        return None
    origin = next((node.begin for node in nodes if node.begin), 0)
    attach_results(shape.attempts, inferences)
    lost = recover_lost_calls(shape.attempts, inferences)
    told = calls_in_transcripts(shape.attempts, turns, nodes) if _show_no_requests(inferences) else []
    calls = settle([*shape.attempts, *lost, *told], inferences, nodes, origin, options)
    endings = [find_ending(turn) for turn in turns]
    model_calls = tuple([_model_call(inference, calls, origin, options) for inference in inferences])
    # A call that only a replay shows was asked for by a model call whose usage is lost with it.
    # So was one that ran inside a model's span, which then stands for a whole loop and counts only its last call.
    around = [a.node.parent.step for a in shape.attempts if a.unasked and a.node.parent]
    looped = [step for step in around if type(step) is ModelStep and not step.finished_for_tools]
    sent, received, cost = (None, None, None) if lost or looped else _totals(model_calls, nodes)
    searches = find_searches(nodes)
    trace_ids = tuple(dict.fromkeys([node.span.trace_id for node in nodes]))
    history = turns[0].opening.prompt
    damage = conversation_id = None
    for trace in shape.traces:
        conversation_id = conversation_id or trace.conversation_id or None
        if trace.damage:
            damage = min(damage or trace.damage, trace.damage)
    answered = [message for message in history if message.role == "assistant" or message.requests]
    attributes = _attributes(nodes)
    return Run(
        id=trace_ids[0],
        trace_ids=trace_ids,
        conversation_id=conversation_id,
        started_at=_EPOCH + timedelta(microseconds=origin // 1000) if _EARLIEST < origin < _LATEST else None,
        seconds=_seconds(nodes, turns),
        turns=len(turns),
        input=turns[0].opening.text,
        output=endings[-1].answer.text if endings[-1].answer else None,
        messages=tuple(_messages(turns, endings)),
        attributes=attributes,
        tool_calls=within_depth(calls.calls),
        model_calls=model_calls,
        input_tokens=sent,
        output_tokens=received,
        cost_usd=cost,
        documents=tuple([document for _, step in searches for document in step.documents or ()]),
        gaps=find_gaps(
            tree, inferences, turns, endings, calls, damage, not conversation_id and RUN_ID not in attributes
        ),
        retrievals=tuple([_retrieval(node, step, calls, origin) for node, step in searches]),
        agents=tuple(dict.fromkeys([node.agent for node in nodes if node.agent])),
        span_id=nodes[0].span.span_id,
        error=endings[-1].error,
        earlier_messages=_earlier_messages(history) if answered else (),
        earlier_calls=within_depth(replayed_calls(history, options)) if answered else (),
        system_prompt=_system_prompt(turns[0]),
    )


def _show_no_requests(inferences: list[Inference]) -> bool:
    """No model call is traced, or those that asked for tools never say which."""
    if any(inference.requests for inference in inferences):
        return False
    return not inferences or any(inference.finished_for_tools and inference.output for inference in inferences)


def _model_call(inference: Inference, calls: Calls, origin: int, options: Options) -> ModelCall:
    node, steps = inference.node, inference.steps
    first, usage, span = steps[0], inference.usage or _NO_USAGE, node.span
    model, recorded = first.model, first.cost_usd
    if len(steps) > 1:
        model = next((step.model for step in steps if step.model), None)
        recorded = next((step.cost_usd for step in steps if step.cost_usd is not None), None)
    cost = cost_of(model, first.provider, usage, node.begin, recorded, options.prices)
    start, parent = node.seconds_since(origin), calls.index_of.get(node.under) if node.under else None
    return ModelCall(
        model,
        usage.input,
        usage.output,
        span.span_id,
        span.seconds,
        usage.cache_read,
        cost,
        node.turn,
        node.agent,
        start,
        parent,
        first.error,
    )


def _retrieval(node: Node, step: RetrievalStep, calls: Calls, origin: int) -> Retrieval:
    start = node.seconds_since(origin)
    parent = calls.index_of.get(node.under) if node.under else None
    span = node.span
    return Retrieval(
        step.name, step.query, span.span_id, span.seconds, node.turn, start, parent, step.documents, step.error
    )


def _system_prompt(turn: Turn) -> str | None:
    said = [message.text for message in turn.opening.prompt if message.role == "system" and message.text]
    if not said and turn.inferences:
        first = turn.inferences[0]
        steps = (*first.steps, *(node.step for node in ancestors(first.node)))
        stated = next(
            (step.instructions for step in steps if isinstance(step, TalkingStep) and step.instructions), None
        )
        said = [message.text for message in read_messages(stated, "user") if message.text] if stated else []
    return "\n".join(said) or None


def _totals(model_calls: Sequence[ModelCall], nodes: list[Node]) -> tuple[int | None, int | None, float | None]:
    """An agent's own totals leave out its sub-agents or pile up over turns, so they are the last resort."""
    rows = [(c.input_tokens, c.output_tokens, c.cost_usd) for c in model_calls if not c.error or c.input_tokens]
    if not any(sent is not None for sent, _, _ in rows):
        agents = [node.step for node in nodes if node.invocation is None and node.under is None]
        stated = [(step.usage, step.cost_usd) for step in agents if isinstance(step, TalkingStep)]
        rows = [(usage.input, usage.output, cost) for usage, cost in stated if usage] or rows
    sent, received, cost = [
        None if None in column else sum(column) for column in zip(*rows or [(None,) * 3], strict=True)
    ]
    return sent, received, None if cost is None else round(cost, 12)


def _seconds(nodes: list[Node], turns: list[Turn]) -> float | None:
    """The time that the turns took, without the pauses between them."""
    if [node for node in nodes if not node.span.end >= node.span.start > 0]:
        return None
    spanning = _over_several(turns, nodes) if len(turns) > 1 else set()
    extents: dict[int, list[int]] = {}
    for node in nodes:
        span = node.span
        if span.timed and node.turn >= 0 and node not in spanning:
            extent = extents.get(node.turn) or extents.setdefault(node.turn, [node.begin, node.begin])
            if span.end > extent[1]:
                extent[1] = span.end
    total = reached = 0
    for start, end in sorted(extents.values()):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total / 1e9 if extents else None


def _over_several(turns: list[Turn], nodes: list[Node]) -> set[Node]:
    """The spans that last over several turns, and so take in the pauses. Those in no turn are given turn -1."""
    spanning: set[Node] = set()
    turn_below: dict[Node, int] = {}
    for turn in turns:
        for node in turn.nodes:
            above: Node | None = node
            while above is not None:
                if turn_below.setdefault(above, node.turn) != node.turn:
                    spanning.add(above)
                above = above.parent
    for node in nodes:
        if node.span.timed:
            inherited = node.parent.turn if node.parent and node.parent not in spanning else -1
            node.turn = turn_below.get(node, inherited)
    return spanning


def _messages(turns: list[Turn], endings: list[Ending]) -> Iterable[Message]:
    for number, (turn, ending) in enumerate(zip(turns, endings, strict=True)):
        if turn.opening.text is not None:
            yield Message("user", turn.opening.text, number, turn.opening.node.span.span_id)
        for reply in (*ending.earlier, ending.answer):
            if reply is not None:
                yield Message("assistant", reply.text, number, reply.node.span.span_id)


def _earlier_messages(history: list[ChatMessage]) -> tuple[Message, ...]:
    roles: dict[str, Literal["user", "assistant"]] = {"user": "user", "assistant": "assistant"}
    answered = max((index for index, message in enumerate(history) if message.role == "assistant"), default=-1)
    return tuple(Message(roles[m.role], m.text, -1) for m in history[: answered + 1] if m.role in roles and m.text)


def _attributes(nodes: list[Node]) -> dict[str, Json]:
    """What describes the run. Where spans disagree, the outermost is believed."""
    found: dict[str, Json] = {}
    resource = None
    for node in reversed(nodes):
        span = node.span
        if span.resource is not resource:
            resource = span.resource
            found.update(resource)
    described: dict[tuple[str, ...], Node] = {}  # of spans with the same keys, only the first can be believed
    for node in nodes:
        described.setdefault(node.step.attribute_keys, node)
    for keys, node in reversed(described.items()):
        for key in keys:
            found[key] = node.span.attributes[key]
    if isinstance(metadata := decode(found.pop("metadata", None)), dict):
        found.update((f"metadata.{key}", value) for key, value in metadata.items())
    labels = [(key, found[key]) for key in sorted(found) if _is_label(found[key])]
    return {key: unquoted(value) if isinstance(value, str) else value for key, value in labels}


def _is_label(value: Json) -> bool:
    if isinstance(value, str):
        return len(value) <= _LONGEST_ATTRIBUTE
    if isinstance(value, list):
        return len(value) <= 32 and all(not isinstance(item, list) and _is_label(item) for item in value)
    return isinstance(value, (int, float))
