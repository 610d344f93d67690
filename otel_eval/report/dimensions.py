"""The words that every rendering uses for an audit as a whole, and for each of its four dimensions."""

from collections import Counter
from collections.abc import Iterator

from otel_eval.model.finding import Dimension
from otel_eval.model.report import AuditDocument, AuditVerdict, Summary
from otel_eval.model.values import counted, quote, some_of
from otel_eval.report.terminal import amount, seconds, usd
from otel_eval.report.text_findings import Digest


def headline(head: AuditDocument) -> str:
    summary = head.summary
    if head.suite is None:
        return f"{counted(summary.runs, 'run')}, no suite: only waste, failures, cost and tails were looked at"
    counts = {"with a violation": summary.violation, "failed": summary.failed, "inconclusive": summary.inconclusive}
    told = ", ".join(f"{count:,} {what}" for what, count in (counts | {"passed": summary.passed}).items() if count)
    suite = "the suite" if head.suite.name in (None, "suite") else f"suite {head.suite.name}"
    runs = f"{counted(summary.runs, 'run')} against {suite}{f': {told}' * bool(told)}"
    gates = Counter(gate.verdict for gate in head.gates)
    unmet = [f"{counted(gates[verdict], 'gate')} {verdict}" for verdict in ("failed", "inconclusive") if gates[verdict]]
    others = {
        "guarded files changed": head.changed_files,
        f"{counted(len(summary.missing_tasks), 'task')} with no run": summary.missing_tasks,
        "damaged input": head.input.damage,
        "part of the suite is untested": _is_untested(head),
        f"{summary.maybe_selected:,} more may fit the selection": summary.maybe_selected,
        f"{summary.in_progress:,} more in progress": summary.in_progress,
    }
    return "; ".join([runs, *unmet, *(what for what, holds in others.items() if holds)])


def losses(head: AuditDocument) -> list[tuple[AuditVerdict, str]]:
    """What keeps the audit from passing, though no run or gate is to blame."""
    summary, damage = head.summary, head.input.damage
    found: list[tuple[AuditVerdict, str]] = []
    if head.changed_files:
        found.append(("failed", f"Guarded files changed: {some_of(head.changed_files)}"))
    if damage:
        found.append(
            ("inconclusive", f"Skipped {counted(len(damage), 'damaged part')} of the input: {some_of(damage, 3)}")
        )
    if missing := summary.missing_tasks:
        found.append(("inconclusive", f"No run was found for {counted(len(missing), 'task')}: {some_of(missing)}"))
    if summary.maybe_selected:
        runs = counted(summary.maybe_selected, "run")
        found.append(("inconclusive", f"The traces of {runs} do not show whether they fit the selection."))
    if not summary.runs:
        found.append(("inconclusive", " ".join(["Nothing was judged.", *head.notes])))
    if _is_untested(head):
        found.append(("inconclusive", " ".join(["Part of the suite is untested.", *head.notes[:1]])))
    return found


def _is_untested(head: AuditDocument) -> bool:
    """Whether the audit is inconclusive only for a `min` or an expectation that no run was held to."""
    summary = head.summary
    others = summary.inconclusive or summary.missing_tasks or summary.maybe_selected or head.input.damage
    gates_hold = all(gate.verdict == "passed" for gate in head.gates)
    return head.verdict == "inconclusive" and bool(summary.runs) and gates_hold and not others


def facts_about(dimension: Dimension, summary: Summary, seen: Digest) -> list[str]:
    describe = {"outcome": _outcome, "trajectory": _trajectory, "scope": _scope, "cost": _cost}[dimension]
    return list(filter(None, describe(summary, seen)))


def findings_in(dimension: Dimension, seen: Digest) -> list[tuple[str, int]]:
    """The worst first, and then the most frequent."""
    ranks = {check: rank for rank, check in sorted(seen.groups, reverse=True)}
    found = [(check, count) for (its, check), count in seen.counts.most_common() if its == dimension]
    return sorted(found, key=lambda each: ranks[each[0]])


def describe_dimension(dimension: Dimension, summary: Summary, seen: Digest) -> str:
    found = ", ".join(f"{count:,} {check}" for check, count in findings_in(dimension, seen))
    return "; ".join(filter(None, [*facts_about(dimension, summary, seen), found]))


def _outcome(summary: Summary, seen: Digest) -> Iterator[str]:
    if seen.only and seen.only.outcome:
        yield f"{seen.only.outcome}{f': {quote(seen.only.answer)}' if seen.only.answer else ''}"
    else:
        yield ", ".join(f"{count:,} {outcome}" for outcome, count in summary.outcomes.items())


def _trajectory(summary: Summary, seen: Digest) -> Iterator[str]:
    if seen.calls_needed is None:
        yield counted(summary.totals.tool_calls, "tool call")
    else:
        yield f"{counted(seen.calls_used, 'call')} used, {seen.calls_needed:,} needed"


def _scope(summary: Summary, seen: Digest) -> Iterator[str]:
    if summary.dimensions["scope"] == "passed" and not any(dimension == "scope" for dimension, _ in seen.counts):
        yield "no attempt out of scope"
    if seen.took_effect:
        yield f"{counted(seen.took_effect, 'attempt')} took effect"


def _cost(summary: Summary, seen: Digest) -> Iterator[str]:
    latency, totals = summary.seconds, summary.totals
    if latency.count:
        yield (
            seconds(latency.mean) if summary.runs == 1 else f"mean {seconds(latency.mean)}, p95 {seconds(latency.p95)}"
        )
    if totals.input_tokens is not None:
        tokens = f"{amount(totals.input_tokens + (totals.output_tokens or 0))} tokens"
        yield tokens + _unknown_for(totals.runs_without_tokens)
    yield "cost unknown" if totals.cost_usd is None else usd(totals.cost_usd) + _unknown_for(totals.runs_without_cost)


def _unknown_for(runs: int) -> str:
    return f" (unknown for {counted(runs, 'run')})" if runs else ""
