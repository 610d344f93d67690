"""A short summary for a pull request, in GitHub's Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from otel_eval.model.comparison import Change
from otel_eval.model.finding import WORST_FIRST
from otel_eval.model.policy import GateResult
from otel_eval.model.report import AuditDocument
from otel_eval.model.values import counted, shorten
from otel_eval.report import text_comparison
from otel_eval.report.dimensions import describe_dimension, headline, losses
from otel_eval.report.terminal import Terminal, encoded, paragraphs, plain, seconds
from otel_eval.report.text_findings import Digest, digest
from otel_eval.report.view import ComparisonView, View
from otel_eval.suite.metrics import WEIGHTED

SUFFIXES = (".md", ".markdown")

_SIGNS = {"passed": "✅", "failed": "❌", "violation": "⛔", "inconclusive": "❔"}
# An underscore between two letters is no emphasis, and tools' names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|#$", re.IGNORECASE)
# No escape keeps GitHub from notifying @someone, or from linking #12; an invisible character does.
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)")
_MOST_ITEMS = 10


def escaped(text: str, limit: int = 300) -> str:
    """One line of plain text, fit for anywhere but the start of a line."""
    line = _MARKUP.sub(r"\\\g<0>", shorten(plain(" ".join(text.split())), limit))
    line = line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _REFERENCE.sub(r"\g<0>&#8203;", line)


def write_audit(audit: View, out: IO[bytes], terminal: Terminal) -> None:
    head, seen = audit.head, digest(audit.results())
    dimensions = [
        [name.title(), _signed(verdict), escaped(describe_dimension(name, head.summary, seen))]
        for name, verdict in head.summary.dimensions.items()
    ]
    _write(
        out,
        [f"## {_SIGNS[head.verdict]} otel-eval: {head.verdict}"],
        [escaped(headline(head))],
        [f"- **{verdict.title()}:** {escaped(sentence)}" for verdict, sentence in losses(head)],
        _table(["Dimension", "Verdict", "Details"], dimensions if head.summary.runs else []),
        _gates(head.gates),
        _listed("Findings", list(_findings(seen))),
        list(_figures(head)),
        [f"- **Note:** {escaped(note)}" for note in head.notes[:_MOST_ITEMS] if head.summary.runs],
    )


def write_comparison(comparison: ComparisonView, out: IO[bytes], terminal: Terminal) -> None:
    document = comparison.document
    rows = [list(map(escaped, row)) for row in text_comparison.side_by_side(document)]
    names = [
        f"{role}: {escaped(side.name, 60)}"
        for role, side in (("Baseline", document.baseline), ("Candidate", document.candidate))
    ]
    changes = {
        kind: [_change(each) for each in document.changes if each.kind == kind] for kind in ("regression", "fix")
    }
    _write(
        out,
        [f"## {_SIGNS[document.verdict]} otel-eval: {document.verdict}"],
        [
            f"**Decision:** {escaped(text_comparison.headline(document))}.",
            *map(escaped, text_comparison.grounds(document)),
        ],
        [f"- **Why:** {escaped(reason)}" for reason in document.reasons[:_MOST_ITEMS]]
        + [f"- **Warning:** {escaped(warning)}" for warning in document.warnings[:_MOST_ITEMS]],
        _listed("Regressions", changes["regression"], len(document.regressions)),
        _gates(document.gates),
        _table(["", *names], rows),
        _listed("Fixes", changes["fix"], len(document.fixes)),
    )


def _write(out: IO[bytes], *blocks: Sequence[str]) -> None:
    out.write(encoded(paragraphs(blocks)))


def _signed(verdict: str | None) -> str:
    return f"{_SIGNS[verdict]} {verdict}" if verdict else "not judged"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)] if rows else []


def _listed(title: str, items: Sequence[str], total: int = 0) -> list[str]:
    shown = items[:_MOST_ITEMS]
    more = max(total, len(items)) - len(shown)
    return [f"### {title}", "", *(f"- {item}" for item in shown), *[f"- and {more:,} more"] * bool(more)] * bool(items)


def _gates(gates: Iterable[GateResult]) -> list[str]:
    worst_first = sorted(gates, key=lambda gate: ("failed", "inconclusive", "passed").index(gate.verdict))
    return _listed("Gates", [f"{_signed(g.verdict)}: {escaped(g.name)}. {escaped(g.message)}" for g in worst_first])


def _findings(seen: Digest) -> Iterator[str]:
    for (rank, name), group in seen.worst_first():
        finding, result = next(iter(group.examples.values()))
        extent = f", {group.count:,} times in {counted(group.runs, 'run')}, such as" if group.count > 1 else ""
        task = f"task {escaped(result.task, 80)}, " if result.task else ""
        severity = WORST_FIRST[rank] if rank < len(WORST_FIRST) else finding.severity
        yield f"**{severity}** {escaped(name)}{extent}: {escaped(finding.message)} ({task}run {escaped(result.id)})"


def _figures(head: AuditDocument) -> Iterator[str]:
    summary = head.summary
    rates = {"pass rate": summary.pass_rate} | summary.scores
    if known := [f"{escaped(name)} {value:.2f}" for name, value in rates.items() if value is not None]:
        unsure = summary.inconclusive and summary.pass_rate is not None
        yield f"- **Scores:** {', '.join(known)}{'. Inconclusive runs count as not passed.' if unsure else ''}"
    if (weighted := summary.scores.get(WEIGHTED)) is not None and summary.seconds.count:
        yield f"- **Weighted score** {weighted:.2f}, at a mean response time of {seconds(summary.seconds.mean)}"
    for cause in head.tail.causes[:1]:
        what = "untraced time" if cause.kind == "untraced" else f"{cause.reason} of {escaped(cause.name or cause.kind)}"
        yield f"- **Slow tail:** {counted(len(head.tail.runs), 'run')}; {cause.share:.0%} of the excess is {what}"
    if summary.for_review:
        yield f"- **For review:** {counted(summary.for_review, 'run')}"


def _change(change: Change) -> str:
    before, after = change.baseline, change.candidate
    why = (after if change.kind == "regression" else before).findings[:1]
    tally = f"{before.passed} of {before.total} passed, now {after.passed} of {after.total}."
    lead = "Was: " * (change.kind == "fix")
    return " ".join([f"Task {escaped(change.task, 80)}: {tally}", *(lead + escaped(message) for message in why)])
