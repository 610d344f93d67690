"""The figures of one side of a comparison."""

from collections.abc import Sequence

import polars as pl

from otel_eval.analysis.columns import Table
from otel_eval.analysis.confusion import MOST_LISTED
from otel_eval.analysis.decision import Tally, known_of
from otel_eval.analysis.gate_readings import amount_of
from otel_eval.analysis.intervals import share_interval, tidy
from otel_eval.analysis.latency import latency_columns, latency_from, rounded
from otel_eval.analysis.samples import Audited, Sample, value_of
from otel_eval.model.comparison import RunError, Side
from otel_eval.model.finding import Finding
from otel_eval.model.report import RunResult

_MEANS = ("redundant_calls", "tool_calls", "tokens", "usd")


def describe_side(side: Audited, compared: Sequence[Sample], cases: Tally, metric: str) -> Side:
    """A figure that lost evidence may have left too low stays out of its mean."""
    tasks = {sample.id for sample in compared}
    table = Table(passed=pl.Boolean, unknown=pl.Boolean, **dict.fromkeys(("seconds", *_MEANS), pl.Float64))
    errors: list[RunError] = []
    runs = violations = error_count = for_review = 0
    for result in side.results():
        runs += 1
        violations += result.verdict == "violation"
        for_review += result.for_review
        if result.verdict in ("failed", "violation"):
            error_count += 1
            errors += [_error(result)] if len(errors) < MOST_LISTED else []
        if (result.task or "") in tasks and result.id not in side.shared:
            table.rows.append(_row(result, metric))
            table.pack()
    counts = pl.col("passed", "unknown").sum(), pl.len().alias("total")
    row = table.frame().select(*counts, *latency_columns(), pl.col(*_MEANS).mean()).row(0, named=True)
    head, known = side.head, known_of(cases)
    return Side(
        name=side.name,
        passed=row["passed"],
        total=row["total"],
        unknown=row["unknown"],
        value=tidy(known.mean) if known else None,
        interval=share_interval(known) if known else None,
        mean_redundant_calls=rounded(row["redundant_calls"]),
        mean_tool_calls=rounded(row["tool_calls"]),
        seconds=latency_from(row),
        mean_tokens=rounded(row["tokens"]),
        mean_usd=rounded(row["usd"]),
        runs=runs,
        violations=violations,
        date=head.date,
        version=head.version,
        suite=head.suite,
        labels=head.labels,
        models=sorted(model.name for model in head.models if model.name),
        gates=head.gates,
        confusion=head.confusion,
        for_review=for_review,
        review=head.review,
        error_count=error_count,
        errors=errors,
    )


def _row(result: RunResult, metric: str) -> tuple[object, ...]:
    value = value_of(result, metric)
    amounts = {
        "seconds": result.seconds,
        "redundant_calls": sum(finding.check == "redundant-call" for finding in result.findings),
        "tool_calls": result.calls_used,
        "tokens": amount_of("tokens", result),
        "usd": result.cost_usd,
    }
    known = (None if key in result.understated else amount for key, amount in amounts.items())
    return result.verdict == "passed", value is not None and value.low != value.high, *known


def _error(result: RunResult) -> RunError:
    unlisted = Finding(check=result.verdict, message="The saved report lists no finding for it.")
    worst = next((finding for finding in result.findings if finding.waived is None), unlisted)
    label = result.label
    if label and label.status not in ("right", "unknown") and worst.severity != "violation":
        message = next((each for each in result.findings if each.dimension == "outcome"), worst).message
        return RunError(result.task, label.expected, result.answer, label.status, message, result.id)
    return RunError(result.task, worst.expected, worst.actual, worst.check, worst.message, result.id)
