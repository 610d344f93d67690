"""The result of an audit, as `audit --format json` writes it."""

from __future__ import annotations

from datetime import date, datetime
from typing import Literal

from msgspec import Struct

from otel_eval.model.finding import Dimension, Finding, Outcome, Verdict
from otel_eval.model.policy import AuditVerdict as AuditVerdict
from otel_eval.model.policy import Confusion, GateResult, Interval, LabelAnswer, ReviewItem
from otel_eval.model.run import Run, Status
from otel_eval.model.score import JudgeUsage, MetricSummary, Score

ActivityKind = Literal["tool", "model", "retrieval", "untraced"]


class Waste(Struct, frozen=True, gc=False):
    """Calls that repeated others or failed, with the model calls that asked for nothing else, and what they cost."""

    calls: int
    repeats: int
    model_calls: float
    seconds: float | None
    tokens: float | None
    usd: float | None

    def __add__(self, other: Waste) -> Waste:
        def both(one: float | None, another: float | None) -> float | None:
            return None if one is None or another is None else round(one + another, 12)

        return Waste(
            self.calls + other.calls,
            self.repeats + other.repeats,
            round(self.model_calls + other.model_calls, 12),
            both(self.seconds, other.seconds),
            both(self.tokens, other.tokens),
            both(self.usd, other.usd),
        )


class CallSummary(Struct, frozen=True, gc=False):
    """A tool call in brief. `arguments` is JSON as text, cut short if it is long."""

    name: str
    arguments: str | None
    status: Status
    step: int


class RunResult(Struct, frozen=True):
    """The verdict on one run. `calls_needed` is the fewest calls that satisfy its reference.

    `unknown_scores` are null although the suite asks for them: for want of evidence, or because the agent claimed
    nothing. `understated` has the keys of a budget that lost evidence may have left too low. The digests and the first
    200 `calls` are kept for trials only. `metrics` has the method and evidence of each score that the suite names.
    """

    id: str
    task: str | None
    trial: int | None
    verdict: Verdict
    outcome: Outcome | None
    scores: dict[str, float | None]
    findings: tuple[Finding, ...]
    started_at: datetime | None
    seconds: float | None
    answer: str | None
    calls_used: int
    calls_needed: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    waste: Waste | None
    span_id: str | None
    unknown_scores: tuple[str, ...] = ()
    understated: tuple[str, ...] = ()
    label: LabelAnswer | None = None
    for_review: bool = False
    input_digest: str | None = None
    prompt_digest: str | None = None
    calls: tuple[CallSummary, ...] | None = None
    metrics: dict[str, Score] = {}


class Latency(Struct, frozen=True):
    """Seconds. Percentiles are nearest-rank; with fewer than 20 values p95 is just the largest, and p99 below 100."""

    mean: float | None
    p50: float | None
    p95: float | None
    p99: float | None
    max: float | None
    count: int


class Totals(Struct, frozen=True):
    """Tokens and cost are summed over the runs that have them, and null if none has."""

    tool_calls: int
    model_calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    runs_without_tokens: int
    runs_without_cost: int


class Summary(Struct, frozen=True):
    """Where the suite has tasks, `pass_rate` is over the runs that fit one. `dimensions` is null for one not judged.

    `intervals` has the 95% interval of `pass_rate`, of each `pass^k` and `pass@k`, and of each score. Runs that are
    `in_progress`, `held_out` or `maybe_selected` (the traces do not show if `--where` takes them) are not in `runs`.
    """

    runs: int
    passed: int
    failed: int
    violation: int
    inconclusive: int
    unmatched: int
    in_progress: int
    held_out: int
    maybe_selected: int
    for_review: int
    pass_rate: float | None
    pass_hat_k: dict[str, float]
    pass_at_k: dict[str, float]
    intervals: dict[str, Interval]
    flaky_tasks: list[str]
    missing_tasks: list[str]
    seconds: Latency
    dimensions: dict[Dimension, Verdict | None]
    outcomes: dict[Outcome, int]
    findings: dict[str, int]
    waived: int
    scores: dict[str, float | None]
    totals: Totals
    metrics: dict[str, MetricSummary] = {}


class Cause(Struct, frozen=True):
    """Something that the slow runs spent more time on than the others: `seconds` more, on average."""

    kind: ActivityKind
    name: str | None
    share: float
    seconds: float
    reason: Literal["slower calls", "more calls", "untraced time"]


class Tail(Struct, frozen=True):
    """The runs at or above p95 and at least twice the median, slowest first, and what held them up."""

    runs: list[str]
    causes: list[Cause]


class Group(Struct, frozen=True):
    """The runs of one task, or with one value of the `--by` key."""

    name: str | None
    runs: int
    passed: int
    failed: int
    violation: int
    inconclusive: int
    seconds: Latency
    cost_usd: float | None
    mean_calls_used: float
    mean_calls_needed: float | None


class TaskGroup(Group, frozen=True):
    """`digest` stands for what the task expects. Its runs are trials, unless it is a `when` task."""

    digest: str
    tags: tuple[str, ...]
    holdout: bool
    has_trials: bool


class Activity(Struct, frozen=True):
    """All calls of one tool or model. Its waste is summed over the runs where it is known."""

    name: str | None
    calls: int
    seconds: Latency
    waste: Waste | None


class SuiteIdentity(Struct, frozen=True):
    """`digest` stands for the whole suite's meaning; `rules_digest`, for what judges every run, whatever its task."""

    name: str | None
    digest: str
    rules_digest: str | None


class Loss(Struct, frozen=True):
    """A part of the input that could not be read."""

    source: str
    line: int | None
    cause: str

    def __str__(self) -> str:
        return f"{self.source}{f':{self.line}' if self.line else ''}: {self.cause}"


class Intake(Struct, frozen=True):
    """What was read. Traces with no agent activity are left out, as are files in a folder that hold no telemetry."""

    traces: int
    traces_without_agent: int
    files_skipped: int
    damage: list[Loss]


class AuditDocument(Struct, frozen=True, kw_only=True):
    """An audit's report, made on `date` by this `version` of otel-eval. `labels` are those given with `--label`.

    `review` has the first 10,000 runs that are marked `for_review`. `changed_files` were guarded, and changed while
    several runs could reach them.
    """

    schema_version: Literal[1]
    verdict: AuditVerdict
    date: date
    version: str
    labels: dict[str, str]
    suite: SuiteIdentity | None
    summary: Summary
    tail: Tail
    gates: list[GateResult]
    confusion: Confusion | None
    review: list[ReviewItem]
    changed_files: list[str]
    tasks: list[TaskGroup]
    by: str | None
    groups: list[Group]
    tools: list[Activity]
    models: list[Activity]
    judge: JudgeUsage | None = None
    input: Intake
    notes: list[str]
    runs: list[RunResult]


class RunsDocument(Struct, frozen=True):
    """Reconstructed runs, oldest first."""

    schema_version: Literal[1]
    runs: list[Run]
