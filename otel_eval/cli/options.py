"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from otel_eval.report.formats import format_names


class Format(StrEnum):
    text = "text"
    json = "json"


if TYPE_CHECKING:
    ReportFormat = StrEnum
else:
    ReportFormat = StrEnum("ReportFormat", format_names())


class RunBy(StrEnum):
    conversation = "conversation"
    trace = "trace"


Sources = Annotated[
    list[str], typer.Argument(metavar="SOURCE...", help="Files, folders, globs, or - for standard input.")
]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Runs that start at or after this: ISO 8601 (UTC), or an age such as 2h."),
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Runs that start before this.")]
Where = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Runs that match, such as agent=support. Repeatable.")
]
RunByOption = Annotated[RunBy, typer.Option(help="`trace` keeps the turns of a conversation apart.")]
FormatOption = Annotated[
    Format | None, typer.Option("--format", help="The default is text, or json if -o ends in .json.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here instead of standard output.")
]
ReportFormatOption = Annotated[
    ReportFormat | None,
    typer.Option("--format", metavar="FORMAT", help=f"{', '.join(ReportFormat)}. By default, after the suffix of -o."),
]
Outputs = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here instead of standard output. Repeatable."),
]
NoContent = Annotated[bool, typer.Option("--no-content", help="Leave out messages, arguments and results.")]
Tables = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also write runs, calls, findings and scores here, as Parquet.")
]
ExportOtlp = Annotated[
    str | None, typer.Option(metavar="URL", help="Also send verdicts and scores to this OTLP/HTTP endpoint.")
]


def is_json(chosen: Format | None, output: Path | None) -> bool:
    return chosen is Format.json or (chosen is None and output is not None and output.suffix.lower() == ".json")
