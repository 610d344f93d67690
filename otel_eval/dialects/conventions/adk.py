"""Google's Agent Development Kit."""

from collections.abc import Callable

from otel_eval.dialects.dialect import Dialect
from otel_eval.dialects.payloads import decode
from otel_eval.model.span import Span
from otel_eval.model.values import Json

_KEY = "gcp.vertex.agent."
# What ADK writes in place of any content when capture is off.
_WITHHELD = "{}"


def _kind(span: Span) -> str | None:
    if span.attributes.get("gen_ai.tool.name") == "(merged tools)" or span.name.startswith("execute_tool (merged"):
        return "other"  # a summary of parallel calls, which have spans of their own
    return "model" if span.name == "call_llm" else None


def _unless_withheld(name: str) -> Callable[[Span], Json]:
    def witness(span: Span) -> Json:
        value = span.attributes.get(_KEY + name)
        return None if value == _WITHHELD else value

    return witness


def _arguments(span: Span) -> Json:
    arguments = span.attributes.get(f"{_KEY}tool_call_args")
    withheld = arguments == _WITHHELD == span.attributes.get(f"{_KEY}tool_response", _WITHHELD)
    return None if withheld else arguments


def _response(span: Span) -> Json:
    """OpenInference records the whole part that goes back to the model."""
    part = decode(span.attributes.get("output.value"))
    return (
        part.get("response")
        if isinstance(part, dict) and part.get("name") == span.attributes.get("tool.name")
        else None
    )


def _result(span: Span) -> Json:
    """ADK wraps a result that is not an object."""
    recorded = span.attributes.get("gen_ai.tool.call.result") or _unless_withheld("tool_response")(span)
    raw = _response(span) if recorded is None else recorded
    result = decode(raw)
    if isinstance(result, dict) and result.keys() == {"result"}:
        return "null" if result["result"] is None else result["result"]
    return raw


def _is_handoff(span: Span) -> bool | None:
    return span.attributes.get("gen_ai.tool.name") == "transfer_to_agent" or None


DIALECT = Dialect(
    "google-adk",
    marks=(_KEY,),
    scopes=("openinference.instrumentation.google_adk",),
    content=(_KEY,),
    kind=(_kind,),
    conversation_id=("gen_ai.conversation.id", f"{_KEY}session_id"),
    input=(_unless_withheld("llm_request"),),
    output=(_unless_withheld("llm_response"),),
    arguments=("gen_ai.tool.call.arguments", _arguments),
    result=(_result,),
    handoff=(_is_handoff,),
)
