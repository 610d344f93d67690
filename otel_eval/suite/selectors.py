"""Selectors pick out runs: `KEY: matcher`, where the key is one of ours or any attribute's name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otel_eval.model.errors import InputError
from otel_eval.model.run import Run, find_gap, gap_hiding_calls
from otel_eval.model.step import ModelStep, Step, ToolStep
from otel_eval.model.values import Json, as_text, is_partial
from otel_eval.suite.logic import Truth, every, negate, some
from otel_eval.suite.matcher_syntax import parse_matcher
from otel_eval.suite.matchers import ABSENT, Combination, Equals, Label, Matcher, Not, Presence
from otel_eval.suite.nodes import Node, parse
from otel_eval.suite.patterns import name_matches

if TYPE_CHECKING:
    from otel_eval.suite.format import Task

# Among a key's values: there may be one more that was not captured.
HIDDEN: Json = object()
Facts = Callable[[str], Sequence[Json]]

_LABELS = ("input", "answer", "expected")
_NAMES = ("tool", "agent", "model")


@dataclass(frozen=True)
class Selector:
    conditions: dict[str, Matcher]

    @staticmethod
    def parse(node: Node) -> Selector:
        if not isinstance(node.value, dict):
            raise node.error(f"a selector is a mapping such as `{{agent: support}}`, not {node.describe()}")
        return Selector({key: _condition(key, item) for key, item in node.value.items()})

    def test(self, facts: Facts) -> Truth:
        return every(_holds(key, matcher, facts(key)) for key, matcher in self.conditions.items())


def _condition(key: str, node: Node) -> Matcher:
    if isinstance(node.value, list):
        raise node.error(f"`{key}` takes one matcher; for any of several, write `{{$in: [...]}}`")
    if key in (*_NAMES, "run", "task", "tag", "service") and node.text:
        return Equals(node.text)
    return parse_matcher(node, label=key in _LABELS)


def from_option(option: str) -> Selector:
    """From `KEY=VALUE`, where the value is plain text or a matcher in braces."""
    key, equals, value = option.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--where {option}: expected KEY=VALUE, such as service=billing")
    node = parse(value, f"--where {key}") if value.startswith("{") else Node(value, value, f"--where {key}", None)
    return Selector({key.strip(): _condition(key.strip(), node)})


def _holds(key: str, matcher: Matcher, values: Sequence[Json]) -> Truth:
    """A run has many tools and tags: a matcher asks for one that fits, and `$not` for none."""
    if isinstance(matcher, Not):
        return negate(_holds(key, matcher.inner, values))
    if isinstance(matcher, Combination) and not matcher.needs_all:
        return some(_holds(key, part, values) for part in matcher.parts)
    if isinstance(matcher, Presence) and not values:
        return matcher.test(ABSENT)
    if key in _NAMES and isinstance(matcher, Equals) and isinstance(matcher.source, str):
        return some(None if value is HIDDEN else name_matches(value, matcher.source) for value in values)
    return some(None if value is HIDDEN else matcher.test(value) for value in values)


def values_of(key: str, run: Run, task: Task | None) -> Sequence[Json]:
    match key:
        case "run":
            return (run.id, *run.trace_ids[1:])
        case "task":
            return (task.id,) if task else ()
        case "tag":
            return task.tags if task else ()
        case "input":
            return (HIDDEN if run.input is None else run.input,)
        case "answer":
            return (run.output,) if run.output is not None else (HIDDEN,) * bool(find_gap(run, "answer-not-captured"))
        case "expected":
            answer = task.expect.answer if task and task.expect else None
            return (answer.text,) if isinstance(answer, Label) else ()
        case "agent":
            return run.agents
        case "model":
            answered = [call.model for call in run.model_calls if call.model]
            return tuple(dict.fromkeys([*answered, *_attribute(run.attributes, "gen_ai.request.model")]))
        case "tool":
            return (*dict.fromkeys(call.name for call in run.tool_calls), *(HIDDEN,) * bool(gap_hiding_calls(run)))
    return _attribute(run.attributes, key)


def selects_span(selector: Selector, step: Step, agent: str | None) -> bool:
    """A span is in a run or it is not, so a pattern that runs out of time here can only stop the audit."""
    truth = selector.test(lambda key: _values_of_step(key, step, agent))
    for key, matcher in selector.conditions.items() if truth is None else ():
        values = _values_of_step(key, step, agent)
        if '"$regex"' in as_text(matcher.source) and not is_partial(values) and _holds(key, matcher, values) is None:
            raise InputError(f"`traces.ignore`: the `$regex` for `{key}` took too long on span {step.span.span_id}")
    return bool(truth)


def _values_of_step(key: str, step: Step, agent: str | None) -> Sequence[Json]:
    match key:
        case "agent":
            return (agent,) if agent else ()
        case "model":
            named = (
                (step.model, *_attribute(step.span.attributes, "gen_ai.request.model"))
                if isinstance(step, ModelStep)
                else ()
            )
            return tuple(filter(None, named))
        case "tool":
            return (step.name,) if isinstance(step, ToolStep) else ()
    return _attribute(step.span.attributes, key) or _attribute(step.span.resource, key)


def _attribute(attributes: dict[str, Json], key: str) -> Sequence[Json]:
    value = attributes.get("service.name" if key == "service" else key)
    return () if value is None else value if isinstance(value, list) else (value,)
