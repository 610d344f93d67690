"""Gates, label confusions, runs for review and a report's origin, as text."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from otel_eval.model.policy import Confusion, GateResult, Interval, LabelError, ReviewItem
from otel_eval.model.report import SuiteIdentity, Summary
from otel_eval.model.values import counted, quote, shorten, some_of
from otel_eval.report.terminal import Terminal

STYLES = {"passed": "green", "failed": "red", "violation": "red", "inconclusive": "yellow"}
MOST_CASES = 20
_WIDEST_MATRIX = 8
_INDENT = 16


def verdict_line(verdict: str, headline: str, terminal: Terminal) -> list[str]:
    first, *rest = terminal.wrap(headline, len(verdict) + 2)
    return [terminal.paint(verdict.upper(), STYLES[verdict]) + first[len(verdict) :], *rest]


def and_more(total: int, shown: int, terminal: Terminal) -> list[str]:
    return terminal.wrap(f"and {total - shown:,} more in --format json", 2, "dim") if total > shown else []


def share(value: float | None, interval: Interval | None = None) -> str:
    return "-" if value is None else f"{value:.2f}" + (f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "")


def render_gates(title: str, gates: Sequence[GateResult], terminal: Terminal) -> Iterator[str]:
    if gates:
        yield from terminal.wrap(title, 0, "bold")
    for gate in gates:
        first, *rest = terminal.wrap(f"{gate.name}: {gate.message}", _INDENT)
        yield from (
            f"  {terminal.paint(gate.verdict.ljust(_INDENT - 2), STYLES[gate.verdict])}{first[_INDENT:]}",
            *rest,
        )
        if gate.verdict == "failed" and gate.examples:
            yield from terminal.wrap(f"such as run {', '.join(gate.examples[:2])}", _INDENT, "dim")


def render_rates(summary: Summary, terminal: Terminal) -> Iterator[str]:
    rates = {"pass_rate": summary.pass_rate} if summary.runs > 1 else {}
    if (k := str(len(summary.pass_hat_k))) not in ("0", "1"):
        rates |= {f"pass^{k}": summary.pass_hat_k[k], f"pass@{k}": summary.pass_at_k[k]}
    told = [
        f"{name.replace('_', ' ')} {share(rate, summary.intervals.get(name))}"
        for name, rate in rates.items()
        if rate is not None
    ]
    if told:
        yield from terminal.wrap(f"Rates, with 95% intervals: {', '.join(told)}")
    if summary.flaky_tasks:
        yield from terminal.wrap(f"Flaky, passing in some trials only: {some_of(summary.flaky_tasks)}", 0, "yellow")


def render_matrix(title: str, confusion: Confusion | None, terminal: Terminal) -> list[str]:
    rows = confusion.matrix if confusion else []
    if len(rows) < 2:
        return []
    others = {
        "(other)": [row.outside_labels for row in rows],
        "(none)": [row.unanswered for row in rows],
        "(unknown)": [row.unknown for row in rows],
    }
    if len(rows) <= _WIDEST_MATRIX:
        columns = [(shorten(each.label, 12), [row.answers.get(each.label, 0) for row in rows]) for each in rows]
    else:
        right = [row.answers.get(row.label, 0) for row in rows]
        confused = [sum(row.answers.values()) - count for row, count in zip(rows, right, strict=True)]
        columns = [("right", right), ("confused", confused)]
    columns += [(name, counts) for name, counts in others.items() if any(counts)]
    cells = [
        [
            row.label,
            *(f"{counts[index]:,}" for _, counts in columns),
            share(row.precision, row.precision_interval),
            share(row.recall, row.recall_interval),
        ]
        for index, row in enumerate(rows[:MOST_CASES])
    ]
    table = terminal.table(["expected", *(name for name, _ in columns), "precision", "recall"], cells)
    return [*terminal.wrap(title, 0, "bold"), *table, *and_more(len(rows), MOST_CASES, terminal)]


def render_labels(confusion: Confusion | None, terminal: Terminal) -> Iterator[str]:
    matrix = render_matrix("Labels, expected against answered", confusion, terminal)
    yield from matrix
    if confusion and matrix:
        for error in confusion.errors[:MOST_CASES]:
            yield from terminal.wrap(_label_error(error), 2)
        yield from and_more(confusion.error_count, MOST_CASES, terminal)


def _label_error(error: LabelError) -> str:
    answered = "gave no answer" if error.actual is None else f"answered {quote(error.actual)}"
    outside = ", which is no label" * (error.kind == "outside-labels")
    return f"task {error.task}: expected {error.expected}, {answered}{outside}"


def render_review(items: Sequence[ReviewItem], total: int, terminal: Terminal) -> Iterator[str]:
    if total:
        yield from terminal.wrap(f"For review: {counted(total, 'run')}", 0, "yellow")
    for item in items[:MOST_CASES]:
        place = f"run {item.run}{f', task {item.task}' if item.task else ''}"
        said = f": {quote(item.input)}" if item.input else ""
        answered = f", answered {quote(item.answer, 60)}" if item.answer else ""
        doubt = "" if item.certain else " (the traces do not show whether it fits a rule)"
        yield from terminal.wrap(f"{place}{said}{answered}{doubt}", 2)
    yield from and_more(total, MOST_CASES, terminal)


def origin(
    day: date, version: str, suite: SuiteIdentity | None, models: Sequence[str], labels: Mapping[str, str]
) -> str:
    parts = [f"{day}, otel-eval {version}", f"suite {suite.digest[: len('sha256:') + 16]}" if suite else ""]
    parts += [f"models {some_of(models, 5)}" if models else "", *(f"{key}={value}" for key, value in labels.items())]
    return "; ".join(filter(None, parts))
