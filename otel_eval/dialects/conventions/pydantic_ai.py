"""What Pydantic AI adds to the GenAI conventions."""

from otel_eval.dialects.dialect import Dialect
from otel_eval.model.span import Span


def _deferred(span: Span) -> str | None:
    return "requested" if "pydantic_ai.tool.deferral.name" in span.attributes else None


def _kind(span: Span) -> str | None:
    """An output function delivers the answer, though its span looks like a tool's. A pending span is a preview."""
    message = span.attributes.get("logfire.msg")
    delivers_answer = isinstance(message, str) and message.startswith("running output function")
    return "other" if delivers_answer or span.attributes.get("logfire.span_type") == "pending_span" else None


DIALECT = Dialect(
    "pydantic-ai",
    marks=("pydantic_ai.", "logfire.", "operation.cost"),
    content=("pydantic_ai.", "logfire.", "operation.cost", "final_result", "model_request_parameters", "tool_"),
    kind=(_kind,),
    agent=("gen_ai.agent.name", "agent_name"),
    output=("gen_ai.output.messages", "pydantic_ai.all_messages"),
    answer=("final_result",),
    cost_usd=("operation.cost",),
    arguments=("tool_arguments",),
    result=("tool_response",),
    status=(_deferred,),
)
