"""Tells a handoff to another agent from a tool that transfers something else, such as money."""

import re

from otel_eval.model.step import Arguments, ToolStep
from otel_eval.reconstruct.tree import Node

_HANDOFF = re.compile(r"(?:transfer(?:_back)?|hand_?off)_to_(\w+)|handoff")
_NAME_THE_AGENT = ("agent_name", "to_agent", "agent")
_FARTHEST = 1000  # spans after the call


def hands_off(name: str, arguments: Arguments, node: Node, nodes: list[Node]) -> bool:
    """Either its arguments say that the target is an agent, or one of that name is seen to carry on."""
    match = _HANDOFF.fullmatch(name) if "_to_" in name or name == "handoff" else None
    if match is None:
        return False
    if match[1] in (None, "agent") and any(key in (arguments.named or ()) for key in _NAME_THE_AGENT):
        return True
    target = _squashed(match[1] or "agent")
    later = [each for each in nodes[node.order + 1 : node.order + _FARTHEST] if type(each.step) is not ToolStep]
    return target in map(_squashed, {label for each in later for label in (each.agent, each.span.name) if label})


def _squashed(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower())).removesuffix("agent") or "agent"
