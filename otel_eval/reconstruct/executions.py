"""Tool spans, merged so that each run of a tool counts once."""

import re

from msgspec import Struct
from msgspec.structs import replace

from otel_eval.dialects.envelopes import UNTOLD, requested_arguments
from otel_eval.dialects.outcomes import status_of_result
from otel_eval.dialects.payloads import pick
from otel_eval.model.step import AgentStep, ModelStep, ToolStep
from otel_eval.model.values import fingerprint
from otel_eval.reconstruct.tree import Node, ancestors, nearest_agent

_DISPATCHER = re.compile(r"toolset|dispatch|call[_. ]?tool|tools?[_./ ]?call|(?:^|[\W_])mcp$", re.IGNORECASE)
_DISPATCH_KEYS = {"name", "tool", "tool_name", "arguments", "args", "tool_args", "input", "parameters", "server", "id"}
_MOST_AT_ONCE = 64


class Execution(Struct, eq=False):
    """`step` holds the best of what all its spans say; `nodes` are those spans, from `node`, the outermost."""

    step: ToolStep
    node: Node
    nodes: list[Node]


def find_executions(nodes: list[Node]) -> list[Execution]:
    executions: list[Execution] = []
    of_node: dict[Node, Execution] = {}
    latest_by_id: dict[tuple[str, str], Execution] = {}
    waiting: dict[tuple[str, str | bytes], Execution] = {}
    superseded: set[Execution] = set()
    for node in nodes:
        step = node.step
        if type(step) is not ToolStep:
            continue
        same = of_node[node.under] if node.under is not None and _wraps(of_node[node.under], node, step) else None
        if same is None and step.call_id and (twin := latest_by_id.get((step.name, step.call_id))):
            overlaps = node.span.start < twin.node.span.end and node.under is twin.node.under
            same = twin if overlaps and not _conflict(twin.step, step) else None
            if same is None and twin.step.result and status_of_result(twin.step.result.value) == "requested":
                superseded.add(twin)
        if same is None and not step.call_id:
            same = next((each for each in executions[-_MOST_AT_ONCE:] if _is_seen_twice(each, node, step)), None)
        if same is not None:
            same.step = _combined(same.step, step)
            same.nodes.append(node)
            of_node[node] = same
            continue
        execution = of_node[node] = Execution(step, node, [node])
        executions.append(execution)
        if step.call_id:
            latest_by_id[step.name, step.call_id] = execution
        may_wait = step.status == "requested" or (step.result is UNTOLD and step.arguments.named is not None)
        if waiting or may_wait:
            # A call that waited for approval has a second span when it is resumed.
            identity = step.name, step.call_id or fingerprint(step.arguments)
            held = waiting.pop(identity, None)
            if held and (held.step.status == "requested" or nearest_agent(held.node) is not nearest_agent(node)):
                superseded.add(held)
            if may_wait:
                waiting[identity] = execution
    return [execution for execution in executions if execution not in superseded] if superseded else executions


def _wraps(outer: Execution, node: Node, inner: ToolStep) -> bool:
    """Whether a span is the same call one layer down: a framework's tool, the MCP client, the MCP server."""
    if outer.nodes[-1] is not node.under:
        return False  # a second span at this layer is a second call
    for above in ancestors(node):
        if above is node.under:
            break
        if isinstance(above.step, (AgentStep, ModelStep)):
            return False
    if inner.transport:
        # Frameworks put the server's name before the tool's.
        return re.search(rf"(?:^|[\W_]){re.escape(inner.name)}$", outer.step.name) is not None
    different_ids = inner.call_id and outer.step.call_id and inner.call_id != outer.step.call_id
    return outer.step.name == inner.name and not different_ids and not _conflict(outer.step, inner)


def _is_seen_twice(outer: Execution, node: Node, inner: ToolStep) -> bool:
    """A span made from callbacks is not the current one, so a span in the tool's own code lands beside it."""
    return (
        node.span.end <= outer.node.span.end
        and outer.step.name == inner.name
        and outer.node.under is node.under
        and all(each.span.scope != node.span.scope for each in outer.nodes)
        and not _conflict(outer.step, inner)
    )


def _conflict(one: ToolStep, other: ToolStep) -> bool:
    first, second = one.arguments.named or {}, other.arguments.named or {}
    return any(str(first[key]) != str(second[key]) for key in first.keys() & second.keys())


def _combined(outer: ToolStep, inner: ToolStep) -> ToolStep:
    has_arguments = outer.arguments.named is not None or (outer.arguments.unnamed and inner.arguments.named is None)
    return replace(
        outer,
        call_id=outer.call_id or inner.call_id,
        arguments=outer.arguments if has_arguments else inner.arguments,
        result=outer.result if outer.result and outer.result.captured else inner.result or outer.result,
        status=inner.status if outer.status == "ok" or inner.status == "denied" else outer.status,
        error=outer.error or inner.error,
        read_only=inner.read_only if outer.read_only is None else outer.read_only,
    )


def dispatched(step: ToolStep) -> ToolStep | None:
    """The call inside a span whose arguments are nothing but another tool's name and arguments."""
    named = step.arguments.named
    if not named or not named.keys() <= _DISPATCH_KEYS:
        return None
    name = pick(named, "name", "tool_name", "tool")
    arguments = requested_arguments(pick(named, "arguments", "args", "tool_args", "input", "parameters"))
    return (
        replace(step, name=name, arguments=arguments) if isinstance(name, str) and arguments.named is not None else None
    )


def looks_like_dispatcher(step: ToolStep) -> bool:
    return _DISPATCHER.search(step.name) is not None
