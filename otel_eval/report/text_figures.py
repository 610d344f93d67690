"""The audit's scores, latencies, tail and waste, as text."""

from collections.abc import Iterator, Sequence

from otel_eval.model.report import Activity, AuditDocument, Cause, Group, Latency
from otel_eval.model.values import counted, some_of
from otel_eval.report.terminal import Terminal, amount, seconds, usd
from otel_eval.report.text_policy import and_more
from otel_eval.report.text_scores import render_scores

_MOST_ROWS = 5
_MOST_GROUPS = 20


def figures(head: AuditDocument, terminal: Terminal) -> Iterator[list[str]]:
    summary = head.summary
    yield list(render_scores(head, terminal))
    if len(head.tasks) > 1:
        yield _groups("task", sorted(head.tasks, key=health), _MOST_ROWS, terminal)
    if head.by:
        yield _groups(head.by, sorted(head.groups, key=lambda group: -group.runs), _MOST_GROUPS, terminal)
    if summary.runs > 1 and summary.seconds.count:
        yield _latencies(head, terminal)
    yield list(_tail(head, terminal))
    yield _waste(head.tools, terminal)


def health(group: Group) -> tuple[float, ...]:
    """Sorts the worst first."""
    return -group.violation, group.passed / group.runs, -(group.seconds.p95 or 0)


def _percentiles(latency: Latency) -> list[str]:
    return [seconds(value) for value in (latency.mean, latency.p50, latency.p95, latency.p99, latency.max)]


def _groups(key: str, groups: Sequence[Group], most: int, terminal: Terminal) -> list[str]:
    rows = [
        [
            group.name or "(none)",
            f"{group.passed:,}/{group.runs:,}",
            f"{group.violation:,}",
            *_percentiles(group.seconds)[:3],
            usd(group.cost_usd),
        ]
        for group in groups[:most]
    ]
    return terminal.table([key, "passed", "violations", "mean", "p50", "p95", "cost"], rows) + and_more(
        len(groups), most, terminal
    )


def _latencies(head: AuditDocument, terminal: Terminal) -> list[str]:
    named = [("run", head.summary.seconds)]
    for kind, listed in (("model", head.models[:3]), ("tool", head.tools[:_MOST_ROWS])):
        named += [(f"{kind} {each.name or '(unnamed)'}", each.seconds) for each in listed if each.seconds.count]
    rows = [[name, f"{latency.count:,}", *_percentiles(latency)] for name, latency in named]
    return terminal.table(["latency", "count", "mean", "p50", "p95", "p99", "max"], rows)


def _tail(head: AuditDocument, terminal: Terminal) -> Iterator[str]:
    runs = head.tail.runs
    if runs:
        yield from terminal.wrap(f"Slow tail: {counted(len(runs), 'run')} ({some_of(runs, 2)})")
        for cause in head.tail.causes[:3]:
            yield from terminal.wrap(
                f"{cause.share:.0%} of their excess, {seconds(cause.seconds)} a run: {_cause(cause)}", 2
            )


def _cause(cause: Cause) -> str:
    return cause.reason if cause.kind == "untraced" else f"{cause.reason} of {cause.kind} {cause.name or '(unnamed)'}"


def _waste(tools: Sequence[Activity], terminal: Terminal) -> list[str]:
    wasted = sorted(((tool.name or "", tool.waste) for tool in tools if tool.waste), key=lambda item: -item[1].calls)
    rows = [
        [
            name,
            f"{w.repeats:,}",
            f"{w.calls - w.repeats:,}",
            amount(w.model_calls),
            seconds(w.seconds),
            amount(w.tokens),
            usd(w.usd),
        ]
        for name, w in wasted[:_MOST_ROWS]
    ]
    header = ["waste", "repeats", "failures", "model calls", "time", "tokens", "cost"]
    return terminal.table(header, rows) + and_more(len(wasted), _MOST_ROWS, terminal) if rows else []
