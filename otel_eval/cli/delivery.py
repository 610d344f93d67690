"""Hands a report over in every form that the command line asks for."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from otel_eval.cli.output import Inputs, file_named, opened, output_option, remark, terminal_for, warn_of_damage
from otel_eval.model.errors import InputError
from otel_eval.report.formats import format_names, format_of, write_audit, write_comparison
from otel_eval.report.terminal import Terminal

if TYPE_CHECKING:
    from otel_eval.report.comparison import Comparison
    from otel_eval.report.otlp_export import Exporter
    from otel_eval.report.report import Report
    from otel_eval.report.view import View

    ReportFormat = StrEnum
else:
    ReportFormat = StrEnum("ReportFormat", format_names())

_Write = Callable[[str, IO[bytes], Terminal], None]

EXPORT_HELP = "Also send verdicts and scores to this OTLP/HTTP endpoint."


@dataclass(frozen=True)
class Reports:
    output: Annotated[
        list[Path] | None,
        output_option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write here, in the format that the suffix names: .html, .json, .md, .xml (JUnit), .csv or .txt. "
            "Repeatable; - is standard output.",
        ),
    ] = None
    format: Annotated[
        ReportFormat | None,
        output_option("--format", metavar="FORMAT", help=f"{', '.join(format_names())}. The default is text."),
    ] = None
    no_content: Annotated[
        bool, output_option("--no-content", help="Leave out messages, and tools' arguments and results.")
    ] = False


@dataclass(frozen=True)
class AuditReports(Reports):
    tables: Annotated[
        Path | None, output_option(metavar="DIR", help="Also write runs, calls, findings and scores here, as Parquet.")
    ] = None
    export_otlp: Annotated[str | None, output_option(metavar="URL", help=EXPORT_HELP)] = None


@contextlib.contextmanager
def delivering(reports: AuditReports, inputs: Inputs) -> Iterator[Callable[["Report"], None]]:
    """Do the work inside, and call what this yields with the report. A wrong option is refused before the work."""
    from otel_eval.report.view import view_of

    exporter = _exporter_for(reports.export_otlp)
    if reports.tables:
        from otel_eval.report.tables import prepare_folder, write_tables

        prepare_folder(reports.tables)
    with _destinations(reports, inputs) as write_each:

        def deliver(report: "Report") -> None:
            audit = view_of(report, content=not reports.no_content)
            warn_of_damage([str(loss) for loss in audit.head.input.damage])
            write_each(lambda *how: write_audit(audit, *how), report.verdict)
            if reports.tables:
                write_tables(audit, reports.tables)
            if exporter:
                _export(audit, exporter)

        yield deliver


@contextlib.contextmanager
def delivering_comparison(reports: Reports, inputs: Inputs) -> Iterator[Callable[["Comparison"], None]]:
    """As `delivering`."""
    from otel_eval.report.view import comparison_view_of

    with _destinations(reports, inputs) as write_each:

        def deliver(comparison: "Comparison") -> None:
            view = comparison_view_of(comparison, content=not reports.no_content)
            write_each(lambda *how: write_comparison(view, *how), comparison.verdict)

        yield deliver


def _exporter_for(url: str | None) -> "Exporter | None":
    if url is None:
        return None
    from otel_eval.report.otlp_export import Exporter

    return Exporter(url)


def _export(audit: "View", exporter: "Exporter") -> None:
    from otel_eval.model.values import counted
    from otel_eval.report.evaluation_events import events_of
    from otel_eval.report.progress import tracked

    results = tracked(audit.results(), "Exporting", audit.head.summary.runs)
    sent = exporter.export(event for result in results for event in events_of(result))
    remark(f"Exported {counted(sent, 'evaluation event')}.")


@contextlib.contextmanager
def _destinations(reports: Reports, inputs: Inputs) -> Iterator[Callable[[_Write, str], None]]:
    paths, inputs = [file_named(path) for path in reports.output or ()] or [None], list(inputs)
    if len({path and path.resolve() for path in paths}) < len(paths):
        raise InputError("-o names one place twice")
    if reports.format and len(paths) > 1 and None not in paths:
        raise InputError("with several -o, each file's suffix gives its format, and --format is only for `-o -`")
    with contextlib.ExitStack() as everything:
        files = []
        for path in paths:
            name = (reports.format if path is None or len(paths) == 1 else None) or format_of(path)
            # Each has a stack of its own, so that one's failure cannot take back another that is complete.
            own = everything.enter_context(contextlib.ExitStack())
            files.append((path, name, own, own.enter_context(opened(path, inputs, is_prose=name == "text"))))

        def write_each(write: _Write, verdict: str) -> None:
            for path, name, own, out in files:
                with own:
                    write(name, out, terminal_for(path))
            if None not in paths:
                remark(f"{verdict.upper()}  Wrote {', '.join(map(str, paths))}")

        yield write_each
