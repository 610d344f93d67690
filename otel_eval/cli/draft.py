"""`otel-eval draft`."""

import itertools
import json
from pathlib import Path
from typing import Annotated

import typer

from otel_eval.cli.options import Selection
from otel_eval.cli.output import EXIT_STATUS, file_named, has_suffix, opened, remark


def draft(
    *,
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="Traces of good runs, as for `audit`. Or references: an ADK eval set, tau-bench tasks, "
            "or a table with the columns `input` and `expected`.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, with a schema for editors beside it."),
    ] = None,
    redact: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RULE",
            help="Keep this out of the suite: email, card, api-key, key:NAME or regex:PATTERN. Repeatable.",
        ),
    ] = None,
    selection: Selection,
) -> None:
    """Write a first suite from good runs, for you to edit.

    Example: otel-eval draft good-runs/ -o suite.yaml
    """
    from otel_eval.model.values import counted
    from otel_eval.pipeline.drafting import SCHEMA_FILE, draft_suite
    from otel_eval.report.schemas import schemas

    output = file_named(output)
    with opened(output, sources) as out:
        drafted = draft_suite(sources, redact or (), **selection.keywords)
        if drafted is None:
            remark("No finished agent run found, so there is nothing to draft from.")
            raise typer.Exit(EXIT_STATUS["inconclusive"])
        content = (drafted.json if has_suffix(output, ".json") else drafted.yaml).encode()
        kept = _keep_earlier(output, content) if output else None
        out.write(content)
    for warning in drafted.warnings:
        remark(f"warning: {warning}")
    if output and output.is_file() and not output.is_symlink():
        with opened(output.with_name(SCHEMA_FILE)) as out:
            out.write(json.dumps(schemas()["suite.schema.json"], indent=2).encode() + b"\n")
        earlier = f" The earlier file is now {kept}." if kept else ""
        remark(f"Wrote {counted(drafted.tasks, 'task')} to {output}, and {SCHEMA_FILE} beside it.{earlier}")


def _keep_earlier(output: Path, content: bytes) -> Path | None:
    """A suite is edited by hand, and that work must outlive a slip of the shell's history."""
    if not output.is_file() or (earlier := output.read_bytes()) in (b"", content):
        return None
    names = (f"{output.name}.bak{number or ''}" for number in itertools.count())
    backup = next(path for path in map(output.with_name, names) if not path.exists() or path.read_bytes() == earlier)
    with opened(backup) as out:
        out.write(earlier)
    return backup
