"""How each turn ended: with an answer, a crash, or out of sight."""

from msgspec import Struct

from otel_eval.dialects.payloads import decode, was_cut
from otel_eval.dialects.pseudo_tools import delivered_answer, delivers_answer
from otel_eval.dialects.reprs import is_object_repr
from otel_eval.dialects.text_actions import undecorated
from otel_eval.model.step import AgentStep, ChainStep, ToolStep
from otel_eval.reconstruct.inferences import Inference
from otel_eval.reconstruct.tree import Node, ancestors, nearest_agent
from otel_eval.reconstruct.turns import Turn

_SHORTEST_ID = 6  # of those that an answer does not contain by chance


class Reply(Struct, frozen=True):
    text: str
    node: Node
    failed: bool = False  # the text is an error's


class Ending(Struct, frozen=True):
    answer: Reply | None
    earlier: tuple[Reply, ...]  # what other agents told the user before
    error: str | None
    hidden: bool  # there may be an answer that was not captured
    concluded: bool  # the agent is seen to stop, whatever it said


def find_ending(turn: Turn) -> Ending:
    nodes, inferences = _of_last_agent(turn)
    last = inferences[-1] if inferences else None
    lead = last.node if last else nodes[-1]
    lineage = [*reversed(list(ancestors(lead))), lead]
    spoken = _spoken(last) or _delivered_by_tool(nodes[-1])
    declared, ends_in_result = _declared(lineage, spoken, last is None)
    if declared and spoken is None and last and _reports_stop(declared.text, last):
        declared = None
    if declared and declared.failed:
        return Ending(None, (), declared.text, False, True)
    answer = declared or spoken
    cut = answer is not None and was_cut(answer.text, [node.span.attributes for node in lineage])
    error = None if declared else _crash(lineage, nodes[-1], answered=spoken is not None)
    if error or cut or (answer and not answer.text.strip()):
        return Ending(None, (), error, cut, True)
    if answer:
        return Ending(answer, () if declared else _earlier_replies(inferences), None, False, True)
    seen_to_stop_short = last is not None and last.known and not last.answered
    hidden = ends_in_result or not seen_to_stop_short
    return Ending(None, (), None, hidden, last is not None and last.answered)


def _of_last_agent(turn: Turn) -> tuple[list[Node], list[Inference]]:
    """Leaves out what follows the last agent, such as a model call that titles the chat."""
    agents = [node for node in turn.nodes if type(node.step) is AgentStep]
    agent = agents[-1] if agents else None
    if agent is None or agent is turn.nodes[-1].invocation:
        return turn.nodes, turn.inferences
    nodes = [node for node in turn.nodes if node.order <= agent.order or node.invocation is agent]
    inferences = [each for each in turn.inferences if each.node.invocation is agent]
    declares = type(agent.step) is AgentStep and (agent.step.answer or agent.step.read_output())
    return (nodes, inferences) if inferences or declares else (turn.nodes, turn.inferences)


def _spoken(last: Inference | None) -> Reply | None:
    if last is None or last.error:
        return None
    delivery = next((request for request in last.requests if delivers_answer(request.name)), None)
    if delivery is not None:
        text = delivered_answer(delivery.arguments)
    else:
        text = last.text if last.known and not last.output[-1].requests else None
        text = text and undecorated(text)
    return None if text is None else Reply(text, last.node)


def _delivered_by_tool(node: Node) -> Reply | None:
    step = node.step
    text = delivered_answer(step.arguments) if type(step) is ToolStep and delivers_answer(step.name) else None
    return None if text is None else Reply(text, node)


def _declared(lineage: list[Node], spoken: Reply | None, is_silent: bool) -> tuple[Reply | None, bool]:
    """What the outermost invocation says that it returned, and whether that is a tool's result rather than a text.

    `is_silent`: no model call is traced, so an empty answer is not just an instrumentor's way to leave it out.
    """
    for node in lineage:
        if not isinstance(node.step, ChainStep):
            continue
        if node.step.error and spoken is None:
            break  # what it returned is the error's text
        if node.step.answer is not None:
            return _better(Reply(node.step.answer, node), spoken), False
        output = node.step.read_output()
        last = output[-1] if output else None
        if last is not None and last.role == "tool":
            return None, True
        if last is not None and last.role == "assistant" and last.text and not last.hidden and not last.requests:
            return _better(Reply(undecorated(last.text), node, last.failed), spoken), False
        if last is not None and last.text == "" and not (last.hidden or last.bare or last.requests) and is_silent:
            return Reply("", node), False
        if node.step.error:
            break  # what the steps inside it returned never reached the user
    return None, False


def _reports_stop(text: str, last: Inference) -> bool:
    """Whether an invocation returned the model's error, or the calls that wait for approval, in place of an answer."""
    if last.error:
        return text in last.error
    return any(request.id and len(request.id) >= _SHORTEST_ID and request.id in text for request in last.requests)


def _better(declared: Reply, spoken: Reply | None) -> Reply:
    """Code may rework the model's words, so the invocation's win, unless they are a poorer copy."""
    if spoken is None or declared.text == spoken.text:
        return declared
    text = declared.text.strip()
    cut_copy = len(text) >= 64 and spoken.text.strip().startswith(text)
    one_field = isinstance(decode(spoken.text), dict) and text in spoken.text and not isinstance(decode(text), dict)
    with_role = text == f"assistant: {spoken.text.strip()}"
    # With the root lost, the outermost span is one step, and what it returns is that step's log.
    node = declared.node
    one_step = node.parent is None and node.span.parent_id and type(node.step) is not AgentStep and spoken.text in text
    return spoken if one_step or cut_copy or with_role or one_field or is_object_repr(text) else declared


def _crash(lineage: list[Node], last: Node, answered: bool) -> str | None:
    outermost = next((node for node in lineage if isinstance(node.step, ChainStep)), lineage[0])
    suspects = [outermost, nearest_agent(lineage[-1]) or outermost] if answered else [*lineage, *ancestors(last)]
    return next((node.step.error for node in suspects if node.step.error and type(node.step) is not ToolStep), None)


def _earlier_replies(inferences: list[Inference]) -> tuple[Reply, ...]:
    final = inferences[-1].node.agent if inferences else None
    last_of = {each.node.agent: each for each in inferences if each.node.agent not in (None, final)}
    return tuple(Reply(each.text, each.node) for each in last_of.values() if each.answered and each.text)
