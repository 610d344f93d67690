"""Tools that frameworks offer to a model for their own ends. They are not the agent's calls."""

import re

from otel_eval.model.step import Arguments
from otel_eval.model.values import Json, as_text

ANSWER_TOOL = "final_result"
_DELIVER_THE_ANSWER = frozenset({ANSWER_TOOL, "final_answer", "set_model_response", "StructuredOutput"})
_PLUMBING = frozenset({"adk_request_confirmation", "adk_request_credential"})
# Any agent may have a real tool of such a name, so it counts only in the loop (scope, span) that reserves it.
END_A_LOOP = dict.fromkeys(("submit", "finish"), ("openinference.instrumentation.dspy", "ReAct."))
_GENERIC = re.compile(
    r"execute_tool|tool|tools?[_ ./]?call|running tool|unknown"
    r"|ai\.toolCall|\w*Tool\.a?call|(?:Simple|Dynamic|(?:Dynamic)?Structured)Tool|Function: \{name\}"
)


def is_generic(name: str) -> bool:
    """Whether this is what a framework calls the span of any tool."""
    return _GENERIC.fullmatch(name) is not None


def tool_in(label: str) -> str:
    """The tool's name, from a span that is named after the method that ran it."""
    name, _, method = label.rpartition(".")
    return name if name and method in ("__call__", "acall") and not is_generic(label) else label


def delivers_answer(name: str) -> bool:
    return name in _DELIVER_THE_ANSWER or name.startswith("final_result_")


def acknowledges_answer(result: Json) -> bool:
    """LangChain names its tool for structured output after the user's class, and replies to it in the tool's place."""
    return isinstance(result, str) and result.startswith("Returning structured response")


def may_deliver_answer(name: str, scope: str) -> bool:
    """For a request whose reply is out of sight."""
    return "langchain" in scope and name[:1].isupper() and name.isalnum()


def is_pseudo_tool(name: str) -> bool:
    return delivers_answer(name) or name in _PLUMBING


def handoff_tool(agent: Json) -> str | None:
    """The name that the OpenAI Agents SDK offers to the model, for when the request was not captured."""
    return "transfer_to_" + re.sub(r"\W", "_", agent).lower() if isinstance(agent, str) else None


def delivered_answer(arguments: Arguments) -> str | None:
    if arguments.named is None:
        return as_text(arguments.unnamed[0]) if arguments.unnamed else None
    lone = next(iter(arguments.named)) if len(arguments.named) == 1 else None
    return as_text(arguments.named[lone] if lone in ("answer", "response") else arguments.named)
