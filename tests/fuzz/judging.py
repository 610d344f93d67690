"""Judges runs that are put together directly, as reading traces would take most of a fuzzer's time."""

from datetime import date

from msgspec.structs import replace

from otel_eval.checks.engine import Engine, verdict_of
from otel_eval.checks.registry import built_in_checks
from otel_eval.metrics import METRICS
from otel_eval.model.run import Message, Run, ToolCall
from otel_eval.suite.context import context_for
from otel_eval.suite.loader import load_suite

EMPTY = Run("r", ("r",), None, None, 1.0, 1, "Go.", None, (), {}, (), (), 1, 1, None, (), ())


def loaded(suite):
    return load_suite(suite, {name: check.settings for name, check in built_in_checks().items()})


def run_of(*calls, answer="Done."):
    """Each call is a name and arguments, and perhaps a result."""
    made = tuple(
        ToolCall(name, args, (*rest, "done")[0], "ok", 0, step) for step, (name, args, *rest) in enumerate(calls)
    )
    messages = (Message("user", "Go.", 0), Message("assistant", answer, 0))
    return replace(EMPTY, tool_calls=made, output=answer, messages=messages)


def verdict(suite, run, scored=False):
    """Under the suite's first task, if it has one. No check may crash."""
    context = context_for(suite, next(iter(suite.file.tasks), None))
    findings = Engine(suite, date(2026, 1, 5)).findings(run, context)
    assert [finding.message for finding in findings if finding.check == "check-error"] == []
    for metric in METRICS.values() if scored else ():
        assert 0 <= (metric(run, context) or 0) <= 1
    return verdict_of(findings)
