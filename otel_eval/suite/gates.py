"""The suite's `gates`, `labels` and `review`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from otel_eval.model.values import Json, folded
from otel_eval.suite.matchers import Combination, Label, Matcher, Not
from otel_eval.suite.nodes import Node, closest, nearest
from otel_eval.suite.selectors import HIDDEN, Facts, Selector

if TYPE_CHECKING:
    from otel_eval.suite.format import SuiteFile, Task

Kind = Literal["pass_rate", "inconclusive_rate", "pass^k", "count", "amount", "score", "finding"]

ABOUT_THE_TASK = ("task", "tag", "expected")

_KEYS = (*ABOUT_THE_TASK, "run", "input", "answer", "agent", "model", "tool", "service")
_PLAIN: tuple[Kind, ...] = ("pass_rate", "inconclusive_rate", "count")
_SHARES: tuple[Kind, ...] = ("pass_rate", "inconclusive_rate", "pass^k", "score")
_PASS_HAT_K = re.compile(r"pass(?:\^|_hat_)([1-9][0-9]{0,3})")
_AMOUNT = re.compile(r"(mean|total|max|p[1-9][0-9]?)_(seconds|tokens|usd)")
_EXAMPLES = ("pass^3", "p95_seconds", "mean_seconds", "mean_tokens", "total_tokens", "mean_usd", "total_usd")
# By how a name begins, where the nearest in spelling would mislead.
_HINTS = {
    ("pass^", "pass_hat", "pass@", "pass_at"): "for the chance that 3 trials all pass, write `pass^3`",
    ("recall",): "a label's recall is `pass_rate` with `where: {expected: LABEL}`",
    ("precision",): "a label's precision is `pass_rate` with `where: {answer: LABEL}`",
    ("cost",): "for cost, write `mean_usd` or `total_usd`",
    ("weighted",): "it is the mean of the suite's `metrics`, and there are none",
}


class Gate(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A limit on one figure, over the runs that `where` selects.

    `metric` is `pass_rate`, `inconclusive_rate`, `pass^3`, `count`, a score's name, a check's name, or one of `mean`,
    `total`, `max` and `p1` to `p99` joined to `_seconds`, `_tokens` or `_usd`. `bound` holds that end of the 95%
    interval to the limit, in place of the figure itself.
    """

    metric: str
    min: float | None = None
    max: float | None = None
    where: Selector | None = None
    bound: Literal["lower", "upper"] | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("a gate needs `min` or `max`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`, so the gate could never pass")
        if self.bound and (self.min if self.bound == "lower" else self.max) is None:
            raise ValueError("`bound: lower` goes with `min`, and `bound: upper` with `max`")


class Figure(Struct, frozen=True):
    """What a gate's `metric` names: `statistic` of each run's `subject`, which is a unit, a score or a check."""

    kind: Kind
    statistic: str = "mean"
    subject: str = ""
    k: int = 1

    @property
    def is_share(self) -> bool:
        return self.kind in _SHARES


def figure_of(metric: str, scores: Collection[str]) -> Figure:
    """A name that is nothing else is taken for a check's."""
    if kind := next((kind for kind in _PLAIN if kind == metric), None):
        return Figure(kind, "total" if kind == "count" else "mean")
    if match := _PASS_HAT_K.fullmatch(metric):
        return Figure("pass^k", k=int(match[1]))
    if match := _AMOUNT.fullmatch(metric):
        return Figure("amount", match[1], match[2])
    return Figure("score", "mean", metric) if metric in scores else Figure("finding", "total", metric)


def as_written(selector: Selector) -> dict[str, Json]:
    return {key: matcher.source for key, matcher in selector.conditions.items()}


def expected_label(task: Task | None) -> str | None:
    answer = task.expect.answer if task and task.expect else None
    return answer.text.strip() if isinstance(answer, Label) else None


def task_facts(task: Task) -> Facts:
    """What a selector can tell from the task alone."""
    label = expected_label(task)
    known: dict[str, Sequence[Json]] = {"task": (task.id,), "tag": task.tags, "expected": (label,) if label else ()}
    return lambda key: known.get(key, (HIDDEN,))


def check_gates(file: SuiteFile, root: Node, checks: Collection[str], scores: Collection[str]) -> None:
    """`checks` has every check that the suite can name."""
    _check_labels(file, root)
    for index, gate in enumerate(file.gates):
        if cause := _fault(gate, file, checks, scores):
            raise root.at("gates", index).error(cause)
    for index, rule in enumerate(file.review):
        # Unlike a gate, a rule that selects nothing says nothing.
        for key in rule.conditions:
            if key not in _KEYS and "." not in key and (close := closest(key, _KEYS, 0.8)):
                raise root.at("review", index, key).error(f"unknown key `{key}`; did you mean `{close}`?")
    selectors = [(gate.where, root.at("gates", index, "where")) for index, gate in enumerate(file.gates)]
    selectors += [(rule, root.at("review", index)) for index, rule in enumerate(file.review)]
    known = set(map(folded, file.labels))
    for selector, node in selectors if known else ():
        for key in ("expected", "answer"):
            # A misspelt label would select nothing, and `max: 0` would hold for ever.
            for label in _labels_in(selector.conditions.get(key) if selector else None):
                if folded(label) not in known:
                    raise node.at(key).error(not_a_label(label, file.labels))


def not_a_label(text: str, labels: Collection[str]) -> str:
    return f"`{text}` is not among the suite's `labels`; {nearest(text, labels)}"


def _check_labels(file: SuiteFile, root: Node) -> None:
    known: set[str] = set()
    for index, label in enumerate(file.labels):
        if folded(label) in known:
            raise root.at("labels", index).error(f"duplicate label `{label}`; letter case does not tell labels apart")
        known.add(folded(label))
    for index, task in enumerate(file.tasks if known else ()):
        if (expected := expected_label(task)) is not None and folded(expected) not in known:
            raise root.at("tasks", index, "expect", "answer").error(not_a_label(expected, file.labels))


def _labels_in(matcher: Matcher | None) -> Iterator[str]:
    if isinstance(matcher, Label):
        yield matcher.text
    elif isinstance(matcher, Not):
        yield from _labels_in(matcher.inner)
    elif isinstance(matcher, Combination):
        yield from (label for part in matcher.parts for label in _labels_in(part))


def _fault(gate: Gate, file: SuiteFile, checks: Collection[str], scores: Collection[str]) -> str | None:
    figure = figure_of(gate.metric, scores)
    if figure.kind == "finding" and gate.metric not in checks:
        hint = next((hint for start, hint in _HINTS.items() if gate.metric.startswith(start)), None)
        return (
            f"unknown metric `{gate.metric}`; {hint or nearest(gate.metric, [*_PLAIN, *_EXAMPLES, *scores, *checks])}"
        )
    if figure.kind == "finding" and file.checks.get(gate.metric) == "off":
        return f"`{gate.metric}` is switched off under `checks`, so this gate would count nothing"
    if figure.is_share and (limit := max(gate.min or 0, gate.max or 0)) > 1:
        return f"`{gate.metric}` is a share from 0 to 1, not {limit:g}; for 95% write 0.95"
    if gate.bound and not figure.is_share:
        return f"`bound` is for rates and scores; `{gate.metric}` has no interval"
    return None
