"""The audit as text: the verdict and the four dimensions first, then the worst findings, then the figures."""

from collections.abc import Iterable, Iterator

from otel_eval.model.finding import Dimension
from otel_eval.model.report import AuditDocument, RunResult
from otel_eval.model.values import counted, some_of
from otel_eval.report.dimensions import describe_dimension, headline
from otel_eval.report.terminal import Terminal, paragraphs
from otel_eval.report.text_figures import figures
from otel_eval.report.text_findings import Digest, digest, render_findings
from otel_eval.report.text_policy import (
    STYLES,
    origin,
    render_gates,
    render_labels,
    render_rates,
    render_review,
    verdict_line,
)

_MOST_LISTED = 5
_INDENT = 28


def render_audit(head: AuditDocument, results: Iterable[RunResult], terminal: Terminal) -> str:
    seen = digest(results)
    sections = [
        verdict_line(head.verdict, headline(head), terminal),
        [line for name in head.summary.dimensions for line in _dimension(name, head, seen, terminal)]
        * bool(head.summary.runs),
        list(_losses(head, terminal)),
        list(render_gates("Gates", head.gates, terminal)),
        *render_findings(seen, terminal),
        list(render_labels(head.confusion, terminal)),
        list(render_review(head.review, head.summary.for_review, terminal)),
        list(render_rates(head.summary, terminal)),
        *figures(head, terminal),
        [line for note in head.notes for line in terminal.wrap(note, style="dim" if head.summary.runs else None)],
        terminal.wrap(origin(head.date, head.version, head.suite, models_seen(head), head.labels), style="dim"),
    ]
    return paragraphs(sections)


def models_seen(head: AuditDocument) -> list[str]:
    return sorted(model.name for model in head.models if model.name)


def _dimension(name: Dimension, head: AuditDocument, seen: Digest, terminal: Terminal) -> list[str]:
    verdict = head.summary.dimensions[name]
    first, *rest = terminal.wrap(describe_dimension(name, head.summary, seen), _INDENT) or [""]
    state = (verdict or "not judged").ljust(12)
    return [
        f"  {name.title():<12}{terminal.paint(state, STYLES.get(verdict or '', 'dim'))}  {first[_INDENT:]}".rstrip(),
        *rest,
    ]


def _losses(head: AuditDocument, terminal: Terminal) -> Iterator[str]:
    damage, missing = head.input.damage, head.summary.missing_tasks
    if head.changed_files:
        yield from terminal.wrap(f"Guarded files changed: {some_of(head.changed_files)}", 0, "red")
    if damage:
        yield from terminal.wrap(
            f"Skipped {counted(len(damage), 'damaged part')} of the input, so the audit cannot pass:", 0, "yellow"
        )
        for loss in damage[:_MOST_LISTED]:
            yield from terminal.wrap(str(loss), 2)
    if missing:
        names = some_of(missing, _MOST_LISTED)
        yield from terminal.wrap(f"No run was found for {counted(len(missing), 'task')}: {names}", 0, "yellow")
        yield from terminal.wrap(
            "A run fits a task by the attribute otel_eval.task.id, or by its first user message.", 2
        )
