"""Notes the signs of lost evidence, each with its cause and its cure."""

from collections.abc import Iterable, Iterator, Sequence

from otel_eval.dialects.conventions.genai import names_model
from otel_eval.model.run import Gap, GapKind
from otel_eval.model.step import AgentStep, ChatMessage, ModelStep, RetrievalStep, ToolStep
from otel_eval.reconstruct.answers import Ending
from otel_eval.reconstruct.calls import Calls
from otel_eval.reconstruct.inferences import Inference
from otel_eval.reconstruct.tree import Node, Tree, ancestors, top_of
from otel_eval.reconstruct.turns import Turn, last_user_text

_CAPTURE = "Turn on content capture in the instrumentor, and lift any limit on attribute length."
_FLUSH = "Flush the exporter before the process exits, and pass every file that holds a part of the trace."
_MESSAGES: dict[GapKind, str] = {
    "input-not-captured": f"The user's message was not captured, or is redacted or cut. {_CAPTURE}",
    "answer-not-captured": f"The agent's answer was not captured, or is redacted or cut. {_CAPTURE}",
    "arguments-not-captured": f"Tool arguments were not captured, or are redacted, cut or unnamed. {_CAPTURE}",
    "results-not-captured": f"Tool results were not captured, or are redacted or cut. {_CAPTURE}",
    "calls-not-captured": (
        "A model response may have asked for tools, but neither its content nor a tool span shows which. "
        "Turn on content capture, or trace the tools."
    ),
    "status-unknown": (
        "Neither a tool span nor a clear result shows whether a call worked. Trace the tools, with content capture on."
    ),
    "attributes-dropped": (
        "The SDK dropped attributes or events that no other span makes good. "
        "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT."
    ),
    "parent-missing": f"A span in the middle of the run is missing, so others may be. {_FLUSH}",
    "root-missing": f"The outermost span never came, so the run was killed, is still going, or lost its end. {_FLUSH}",
    "start-missing": (
        "The first call is a trace of its own that does not show the user's message, or it replays tool results, "
        "so the run may have begun out of sight. "
        "Put one span around the whole run, or set gen_ai.conversation.id, and pass all of its traces."
    ),
    "end-missing": (
        "The last call asked for tools or ran one, and no span shows that the run stopped there. "
        "Trace the tools, put one span around the whole run, and pass all of its traces."
    ),
    "span-not-ended": "A span has no end time, so it was exported while the run went on. Audit once the run has ended.",
    "earlier-turns-missing": (
        "The first model call replays earlier turns that are not in the input. "
        "Set gen_ai.conversation.id on every turn, and pass all of their traces."
    ),
    "turns-missing": "A later model call replays a turn that is not in the input. Pass all of the run's traces.",
    "damaged-input": "A part of this run is in input that could not be read: ",
}
_WITHOUT_MODEL_CALLS: dict[GapKind, str] = _MESSAGES | {
    "input-not-captured": f"{_MESSAGES['input-not-captured']} With the SDK, pass `input=` to `otel_eval.task()`.",
    "answer-not-captured": (
        f"{_MESSAGES['answer-not-captured']} With the SDK, set `run.answer` inside `with otel_eval.task() as run:`."
    ),
}
_MOST_SPANS = 20


def find_gaps(
    tree: Tree,
    inferences: list[Inference],
    turns: list[Turn],
    endings: list[Ending],
    calls: Calls,
    damage: str | None,
    stands_alone: bool,
) -> tuple[Gap, ...]:
    """`stands_alone`: no id ties the run's traces to any others."""
    nodes, first = tree.nodes, turns[0]
    fragments = _lone_calls(turns) if stands_alone and not inferences else []
    unknown_calls = [*(_asked_for_unknown_tools(inferences) if inferences else _answers_unseen(nodes)), *calls.unnamed]
    at_spans: dict[GapKind, Sequence[Node]] = {
        "input-not-captured": [turn.opening.node for turn in turns if turn.opening.text is None],
        "answer-not-captured": [turns[number].nodes[-1] for number, end in enumerate(endings) if end.hidden],
        "calls-not-captured": unknown_calls if inferences or calls.calls else [*unknown_calls, *_opaque(nodes)],
        "attributes-dropped": _still_lossy(nodes, inferences),
        "parent-missing": tree.orphans,
        "root-missing": () if endings[-1].concluded else tree.rootless,
        "start-missing": fragments or ([first.opening.node] if _began_out_of_sight(first, stands_alone) else ()),
        "end-missing": fragments or list(_last_heard_of(nodes, inferences, endings, calls)),
        "span-not-ended": [node for node in nodes if not node.span.end and node.span.start],
        "earlier-turns-missing": [first.opening.node] if _has_history(first.opening.prompt) else (),
        "turns-missing": list(_after_lost_turns(turns, endings)) if len(turns) > 1 else (),
    }
    for turn in turns:
        for node in turn.nodes:
            if type(node.step) is AgentStep:
                for kind in node.step.lost:
                    at_spans[kind] = [*at_spans.get(kind, ()), node]
    at_calls: dict[GapKind, list[int]] = {
        "arguments-not-captured": [index for index, call in enumerate(calls.calls) if call.arguments is None],
        "results-not-captured": calls.without_result,
        "status-unknown": calls.unsure,
    }
    messages = _MESSAGES if inferences else _WITHOUT_MODEL_CALLS
    gaps = [Gap(kind, messages[kind], _cite(n.span.span_id for n in at)) for kind, at in at_spans.items() if at]
    for kind, indexes in at_calls.items():
        if indexes:
            gaps.append(Gap(kind, _MESSAGES[kind], _cite(calls.calls[i].span_id for i in indexes), tuple(indexes)))
    if damage:
        gaps.append(Gap("damaged-input", f"{_MESSAGES['damaged-input']}{damage}. Export it again."))
    return tuple(gaps)


def _cite(span_ids: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, span_ids)))[:_MOST_SPANS]


def _asked_for_unknown_tools(inferences: list[Inference]) -> Iterator[Node]:
    unclear = []
    for each in inferences:
        for message in each.output:
            if message.hides_call and (each.requests or not each.acted_on):
                yield each.node
        if not (each.known and each.corroborated) and not (each.acted_on or each.error):
            unclear.append(each)
    if not unclear:
        return
    # Some providers say "stop" whatever they ask for. One that ever says otherwise can be believed.
    trust_reasons = any(inference.finished_for_tools for inference in inferences)
    tools_are_traced = any(inference.acted_on for inference in inferences)
    for inference in unclear:
        node, following = inference.node, inference.next
        carried_on = following is not None and (following.node.turn == node.turn or _may_be_same_turn(following))
        stopped = (inference.known and not inference.requests) or (
            trust_reasons and inference.finished_for_tools is False
        )
        if inference.finished_for_tools or inference.requests or (carried_on and not stopped):
            yield node
        elif not (inference.known or inference.finished_for_tools is False or node.invocation or tools_are_traced):
            yield node  # nothing at all would show a call


def _may_be_same_turn(inference: Inference) -> bool:
    """Nothing shows that the user spoke before a call that is a trace of its own, with its input hidden."""
    return inference.node.span.parent_id is None and not any(message.text for message in inference.input)


def _lone_calls(turns: list[Turn]) -> list[Node]:
    """A tool call that is a whole trace, and addresses its result to a model, is one step of a run out of sight."""
    roots = (turn.home for turn in turns if turn.home.span.parent_id is None)
    return [root for root in roots if type(root.step) is ToolStep and root.step.result and root.step.result.id]


def _began_out_of_sight(turn: Turn, stands_alone: bool) -> bool:
    """A model call that is a whole trace, with its input hidden, may be any step of a loop."""
    opening = turn.opening
    is_bare = stands_alone and type(turn.home.step) is ModelStep and turn.home.span.parent_id is None
    if not opening.resumes:
        return is_bare and not any(message.text for message in opening.prompt)
    if not opening.declared:
        return True
    # The results that the first model call is handed came after the user spoke, yet no call is seen before it.
    first = next((node for node in turn.nodes if isinstance(node.step, (ModelStep, ToolStep))), None)
    in_this_turn = (opening.text or "") in (last_user_text(opening.prompt) or "")
    return in_this_turn and first is not None and type(first.step) is ModelStep


def _opaque(nodes: list[Node]) -> Iterator[Node]:
    """An agent that used a model, though its instrumentor shows neither a model call, a tool nor a transcript."""
    for node in nodes:
        if type(step := node.step) is AgentStep:
            output = step.read_output()
            shows_nothing = names_model(node.span) and not (output or step.answer or step.error)
            if shows_nothing or (step.usage and not any(message.role == "user" for message in output)):
                yield node


def _answers_unseen(nodes: list[Node]) -> Iterator[Node]:
    """An agent that goes on from the reply to a call, such as a refusal, when no span shows that call."""
    seen = {node.step.call_id for node in nodes if type(node.step) is ToolStep}
    for node in nodes:
        if type(node.step) is AgentStep:
            replies = [result for message in node.step.read_input()[-1:] for result in message.results]
            if any(reply.id not in seen for reply in replies):
                yield node


def _last_heard_of(
    nodes: list[Node], inferences: list[Inference], endings: list[Ending], calls: Calls
) -> Iterator[Node]:
    """A run that ends on a request for tools is seen to stop only if a span around it ends with nothing more in it."""
    last = inferences[-1] if inferences else None
    if last is None or not last.requests or endings[-1].concluded:
        return
    wrapper = last.node.parent
    unanswered = (calls.calls[index] for index in calls.unsure if calls.calls[index].status == "requested")
    out_of_sight = any(call.model_call == len(inferences) - 1 for call in unanswered)
    if (
        wrapper is None
        or out_of_sight
        or isinstance(top_of(last.node).step, ModelStep)
        or (not endings[-1].error and any(type(n.step) is AgentStep and n.step.silent for n in ancestors(last.node)))
        or (not endings[-1].error and _had_time_to_answer(nodes, inferences))
    ):
        yield last.node
    else:
        # Frameworks open a wrapper for each model call, so an empty one has lost its call.
        parents = {node.parent for node in nodes}
        later = nodes[last.node.order :]
        yield from (node for node in later if node.span.name == wrapper.span.name and node not in parents)


def _had_time_to_answer(nodes: list[Node], inferences: list[Inference]) -> bool:
    """Whether the tools ran, and the span around them then lasted long enough for a model call that we do not see."""
    last = inferences[-1]
    if not last.acted_on or not last.node.span.timed:
        return False
    busy = max(node.span.end for node in nodes if isinstance(node.step, (ModelStep, ToolStep)))
    shortest = min(each.node.span.end - each.node.span.start for each in inferences)
    return (last.node.invocation or top_of(last.node)).span.end - busy > shortest / 4


def _still_lossy(nodes: list[Node], inferences: list[Inference]) -> list[Node]:
    lossy = [node for node in nodes if node.span.dropped]
    if not lossy:
        return lossy
    made_good = {inference.node for inference in inferences if inference.known and inference.corroborated}
    return [
        node
        for node in lossy
        if type(step := node.step) is RetrievalStep
        or (type(step) is ModelStep and node not in made_good)
        or (type(step) is ToolStep and (step.arguments.named is None or step.result is None))
    ]


def _has_history(prompt: list[ChatMessage]) -> bool:
    """A greeting before the user's first message, or a prefilled answer after it, is none."""
    roles = "".join([message.role[0] for message in prompt if message.role in ("user", "assistant", "tool")])
    return "t" in roles or "a" in roles.lstrip("a").rstrip("a")


def _after_lost_turns(turns: list[Turn], endings: list[Ending]) -> Iterator[Node]:
    """Between one turn's answer and the next turn's message, the replay should hold no other answer."""
    for ending, turn in zip(endings, turns[1:], strict=False):
        said = [(message.text or "").strip() for message in turn.opening.prompt if message.role == "assistant"]
        answer = ending.answer.text.strip() if ending.answer else None
        if answer in said and said[-1] != answer and not turn.opening.resumes:
            yield turn.opening.node
