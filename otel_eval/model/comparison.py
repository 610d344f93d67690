"""The result of a comparison, as `compare --format json` writes it."""

from datetime import date
from typing import Literal

from msgspec import Struct

from otel_eval.model.finding import Verdict
from otel_eval.model.policy import AuditVerdict, Confusion, GateResult, Interval, ReviewItem
from otel_eval.model.report import CallSummary, Latency, SuiteIdentity
from otel_eval.model.values import Json

Decision = Literal["better", "worse", "not_worse", "undecided"]
Test = Literal["mcnemar", "sign-flip", "fisher", "permutation"]


class RunError(Struct, frozen=True):
    """A run that failed, by its worst finding. For a label, `kind` says what sort of wrong answer it gave."""

    task: str | None
    expected: Json
    actual: Json
    kind: str
    message: str
    run: str


class Side(Struct, frozen=True):
    """One of the two versions.

    `passed`, `total`, `unknown`, `value` (of the metric) with its `interval`, `seconds` and the means are over the runs
    that were compared; the rest is over all its `runs`. `errors` has the first 10,000 of `error_count`.
    """

    name: str
    passed: int
    total: int
    unknown: int
    value: float | None
    interval: Interval | None
    mean_redundant_calls: float | None
    mean_tool_calls: float | None
    seconds: Latency
    mean_tokens: float | None
    mean_usd: float | None
    runs: int
    violations: int
    date: date
    version: str
    suite: SuiteIdentity | None
    labels: dict[str, str]
    models: list[str]
    gates: list[GateResult]
    confusion: Confusion | None
    for_review: int
    review: list[ReviewItem]
    error_count: int
    errors: list[RunError]


class Attempt(Struct, frozen=True):
    """One side's trials of a task, and the one `run` that shows the change best, with its findings' messages."""

    passed: int
    total: int
    value: float | None
    run: str
    verdict: Verdict
    answer: str | None
    findings: list[str]


class Edit(Struct, frozen=True):
    """One line of the difference between two trajectories: a call on one side, or the same tool on both."""

    kind: Literal["same", "added", "removed", "changed"]
    baseline: CallSummary | None
    candidate: CallSummary | None


class Change(Struct, frozen=True):
    """A task on which one side did better, however its unknown runs are counted. `expected` is its label."""

    task: str
    kind: Literal["fix", "regression"]
    expected: str | None
    baseline: Attempt
    candidate: Attempt
    trajectory: list[Edit]


class Slice(Struct, frozen=True):
    """The comparison within one tag, expected label or `when` task. `adjusted_p_value` is Holm's, over all slices."""

    key: Literal["tag", "expected", "task"]
    name: str
    paired: bool
    cases: int
    baseline: float | None
    candidate: float | None
    interval: Interval
    p_value: float
    adjusted_p_value: float
    decision: Literal["better", "worse", "undecided"]


class Uncompared(Struct, frozen=True):
    """Tasks that could not be paired. `changed` have another expectation on each side; `unscored`, nothing to score."""

    baseline_only: list[str]
    candidate_only: list[str]
    changed: list[str]
    unscored: list[str]


class ComparisonDocument(Struct, frozen=True, kw_only=True):
    """A comparison's report.

    `difference` is the candidate's `value` less the baseline's. Its 95% `interval` and `p_value` allow for the unknown
    runs going either way. `cases` are tasks, or runs if not `paired`. `cases_needed` is about how many would decide if
    the results stayed in proportion. `gates` are the candidate's. `reasons` says what keeps `verdict` from `passed`.
    """

    schema_version: Literal[1]
    verdict: AuditVerdict
    decision: Decision
    reasons: list[str]
    metric: str
    margin: float
    paired: bool
    test: Test | None
    cases: int
    difference: float | None
    p_value: float | None
    interval: Interval | None
    cases_needed: int | None
    fixes: list[str]
    regressions: list[str]
    unknown: list[str]
    uncompared: Uncompared
    gates: list[GateResult]
    date: date
    version: str
    suite: SuiteIdentity | None
    labels: dict[str, str]
    baseline: Side
    candidate: Side
    slices: list[Slice]
    changes: list[Change]
    warnings: list[str]
    notes: list[str]
