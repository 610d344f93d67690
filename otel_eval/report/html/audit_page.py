"""The page of an audit."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from otel_eval.model.finding import WORST_FIRST
from otel_eval.model.report import AuditDocument
from otel_eval.model.values import Json
from otel_eval.report.dimensions import facts_about, findings_in, headline, losses
from otel_eval.report.html.clipping import bounded
from otel_eval.report.html.detail import detail_of
from otel_eval.report.html.histogram import histogram
from otel_eval.report.html.page import page
from otel_eval.report.html.run_table import RunTable, Want
from otel_eval.report.html.shortlist import Shortlist, embeddable
from otel_eval.report.progress import progress, tracked
from otel_eval.report.terminal import Terminal
from otel_eval.report.text import render_audit
from otel_eval.report.text_figures import health
from otel_eval.report.text_findings import Digest, digest
from otel_eval.report.text_scores import describe_judge
from otel_eval.report.view import View

# Bytes of data: of the whole page, and of the runs that it has in full.
ROOM = 18_500_000
ROOM_FOR_DETAILS = 8_000_000
_MOST_IN_FULL = 2_000
_MOST_IN_FULL_LIVE = 200  # someone is waiting, and rebuilding runs is most of the work
_CITED_FROM_A_LIST = 20


def audit_page(audit: View, live: Json = None) -> bytes:
    """`live` describes the window of a followed store."""
    head, table = (
        audit.head,
        RunTable(audit.head, _MOST_IN_FULL_LIVE if live else _MOST_IN_FULL, newest_first=bool(live)),
    )
    with progress("Writing the page"):
        seen = digest(table.noting(tracked(audit.results(), "Listing runs", head.summary.runs)))
        overview = {
            "head": bounded(_worst_first(head)),
            "headline": headline(head),
            "losses": bounded(losses(head)),
            "judge": head.judge and describe_judge(head.judge),
            "dimensions": bounded(list(_dimensions(head, seen))),
            "findings": bounded(list(finding_groups(seen))),
            "histogram": histogram(table.durations, head.summary.seconds, len(head.tail.runs)),
            "table": table.as_data(),
        }
        details = Shortlist(min(ROOM - len(embeddable(overview)), ROOM_FOR_DETAILS))
        add_details(details, audit, table.wanted_in_full(set(_cited(head, seen))))
        data = {"audit": overview, "details": details.as_json(), "content": audit.content, "live": live}
        title = f"{head.verdict.title()}: {head.suite.name if head.suite and head.suite.name else 'audit'}"
        return page(title, render_audit(head, audit.results(), Terminal()), data)


def add_details(details: Shortlist, audit: View, wanted: Mapping[str, Want], prefix: str = "") -> None:
    results = {result.id: result for result in audit.results() if result.id in wanted}
    for run, context in tracked(audit.replay(results.keys()), "Rebuilding the worst runs", len(results)):
        details.offer(detail_of(prefix + run.id, run, context, results[run.id], audit.content), wanted[run.id])


def finding_groups(seen: Digest) -> Iterator[Json]:
    for (rank, _), group in seen.worst_first():
        examples = list(group.examples.values())
        yield {
            "check": examples[0][0].check,
            "severity": (*WORST_FIRST, "waived")[rank],
            "count": group.count,
            "runs": group.runs,
            "tools": group.tools.most_common(3),
            "examples": [
                {
                    "finding": replace(found, expected=None, actual=None),
                    "run": it.id,
                    "task": it.task,
                    "trial": it.trial,
                }
                for found, it in examples
            ],
        }


def _dimensions(head: AuditDocument, seen: Digest) -> Iterator[Json]:
    for name, verdict in head.summary.dimensions.items():
        facts = facts_about(name, head.summary, seen)
        yield {"name": name, "verdict": verdict, "facts": facts, "findings": findings_in(name, seen)}


def _worst_first(head: AuditDocument) -> AuditDocument:
    """Long lists lose their ends, so the ends must matter least."""
    tools = sorted(head.tools, key=lambda tool: tool.waste is None) if len(head.tools) > 100 else head.tools
    groups = sorted(head.groups, key=lambda group: -group.runs)
    return replace(head, tasks=sorted(head.tasks, key=health), groups=groups, tools=tools)


def _cited(head: AuditDocument, seen: Digest) -> Iterable[str]:
    yield from (result.id for group in seen.groups.values() for _, result in group.examples.values())
    yield from head.tail.runs[:_CITED_FROM_A_LIST]
    yield from (run for gate in head.gates for run in gate.examples[:3])
    yield from (item.run for item in head.review[:_CITED_FROM_A_LIST])
    yield from (error.run for error in (head.confusion.errors[:_CITED_FROM_A_LIST] if head.confusion else ()))
