"""BeeAI under OpenInference."""

from otel_eval.dialects.dialect import Dialect, inside
from otel_eval.model.span import Span


def _kind(span: Span) -> str | None:
    """An event, such as an error or a retry, gets a span with the kind of the call that it happened in."""
    is_event = str(span.attributes.get("metadata.path")).endswith(f".{span.name}")
    return "other" if is_event and "tool.name" not in span.attributes else None


DIALECT = Dialect(
    "beeai",
    scopes=("openinference.instrumentation.beeai",),
    content=("metadata.",),
    kind=(_kind,),
    arguments=(inside("input.value", "input"),),
)
