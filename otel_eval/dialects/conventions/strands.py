"""Strands Agents. On a tool span its message events mean something else than the conventions say."""

from collections.abc import Callable

from otel_eval.dialects.dialect import Dialect, translated
from otel_eval.dialects.pseudo_tools import ANSWER_TOOL
from otel_eval.model.span import Span
from otel_eval.model.values import Json


def _in_event(name: str, key: str) -> Callable[[Span], Json]:
    return lambda span: next((event.attributes.get(key) for event in span.events if event.name == name), None)


def _answer_tool(span: Span) -> str | None:
    """The tool for structured output is named after the user's class."""
    return ANSWER_TOOL if "This StructuredOutputTool" in str(span.attributes.get("gen_ai.tool.description")) else None


DIALECT = Dialect(
    "strands",
    marks=("gen_ai.tool.status", "gen_ai.event.start_time", "event_loop.", "tool.status"),
    content=("event_loop.", "system_prompt"),
    instructions=("system_prompt",),
    tool_name=(_answer_tool,),
    arguments=("gen_ai.tool.call.arguments", _in_event("gen_ai.tool.message", "content")),
    result=("gen_ai.tool.call.result", _in_event("gen_ai.choice", "message")),
    status=(translated("gen_ai.tool.status", {"error": "error"}), translated("tool.status", {"error": "error"})),
)
