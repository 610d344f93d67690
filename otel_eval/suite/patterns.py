"""Patterns that pick out tool calls."""

from fnmatch import fnmatchcase
from typing import ClassVar

from msgspec import Struct

from otel_eval.model.run import ToolCall
from otel_eval.model.values import Json, quote
from otel_eval.suite.logic import Truth, every
from otel_eval.suite.matchers import Fields, Matcher

_NO_ARGUMENTS = Fields({}, {}, in_text=False)


def name_matches(name: str, pattern: str) -> bool:
    return name == pattern or (("*" in pattern or "?" in pattern or "[" in pattern) and fnmatchcase(name, pattern))


class CallPattern(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Calls of a tool, named or globbed, whose arguments and result match. A plain name stands for `{tool: name}`."""

    shorthand: ClassVar[str] = "tool"

    tool: str
    args: Matcher | None = None
    result: Matcher | None = None
    exact_args: bool = False

    def __post_init__(self) -> None:
        if self.args is not None and not isinstance(self.args.source, dict):
            raise ValueError("`args` must be a mapping of argument names to matchers")

    @property
    def arguments(self) -> Matcher | None:
        return _NO_ARGUMENTS if self.args is None and self.exact_args else self.args

    def names(self, call: ToolCall) -> bool:
        return name_matches(call.name, self.tool) or (
            call.executed_as is not None and name_matches(call.executed_as, self.tool)
        )

    def test(self, call: ToolCall, result_known: bool) -> Truth:
        if not self.names(call):
            return False
        if self.result is None:
            return self.test_arguments(call)
        return every((self.test_arguments(call), self.test_result(call, result_known)))

    def test_arguments(self, call: ToolCall) -> Truth:
        matcher = self.arguments
        if matcher is None or not (matcher.source or self.exact_args):
            return True
        return None if call.arguments is None else matcher.test(call.arguments, self.exact_args)

    def test_result(self, call: ToolCall, result_known: bool) -> Truth:
        if self.result is None:
            return True
        return self.result.test(call.result) if result_known else None

    def as_written(self) -> Json:
        matchers = {"args": self.args, "result": self.result}
        written = {"tool": self.tool} | {key: matcher.source for key, matcher in matchers.items() if matcher}
        return written | ({"exact_args": True} if self.exact_args else {})

    def __str__(self) -> str:
        arguments = f" {quote(self.args.source)}" if self.args and self.args.source else ""
        return f"{self.tool}{arguments}{f' returning {quote(self.result.source)}' if self.result else ''}"
