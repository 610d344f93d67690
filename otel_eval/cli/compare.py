"""`otel-eval compare`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import otel_eval
from otel_eval.cli.delivery import Reports, delivering_comparison
from otel_eval.cli.options import Selection, SuiteFile, Versioning
from otel_eval.cli.output import EXIT_STATUS

_one_source = partial(typer.Option, rich_help_panel="Both sides in one place")


class FailOn(StrEnum):
    undecided = "undecided"
    worse = "worse"


def compare(
    *,
    baseline: Annotated[
        str, typer.Argument(metavar="BASELINE", help="The old version: its traces, or its saved JSON report.")
    ],
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help="The same, for the new version.")],
    suite: SuiteFile = None,
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="Decide on this score, such as goal_accuracy or weighted.")
    ] = "pass_rate",
    margin: Annotated[
        float, typer.Option(metavar="SHARE", help="The largest drop that still counts as not worse.")
    ] = 0.05,
    fail_on: Annotated[
        FailOn,
        typer.Option(metavar="WHEN", help="`undecided`: too little evidence does not pass. `worse`: it does."),
    ] = FailOn.undecided,
    source: Annotated[
        list[str] | None, _one_source("--from", metavar="SOURCE", help="Traces of both versions. Repeatable.")
    ] = None,
    by: Annotated[
        str | None,
        _one_source(metavar="KEY", help="With --from: model, agent or any attribute. The sides are two of its values."),
    ] = None,
    table: Annotated[
        Path | None,
        _one_source(metavar="FILE", help="Recorded answers in CSV, TSV or xlsx. The sides are two of its columns."),
    ] = None,
    expected: Annotated[str | None, _one_source(metavar="COLUMN", help="With --table: the right answers.")] = None,
    reports: Reports,
    selection: Selection,
    versioning: Versioning,
) -> None:
    """Decide whether a new version is better or worse.

    Both versions must have run the same tasks.

    Example: otel-eval compare old.json new-traces/ --suite suite.yaml
    """
    from otel_eval.pipeline.garbage import collect_garbage_rarely

    collect_garbage_rarely()
    inputs = [suite, *([table] if table else source or [baseline, candidate])]
    with delivering_comparison(reports, inputs) as deliver:
        comparison = otel_eval.compare(
            baseline,
            candidate,
            suite=suite,
            metric=metric,
            margin=margin,
            fail_on=fail_on.value,
            source=source,
            by=by,
            table=table,
            expected=expected,
            **selection.keywords,
            **versioning.keywords,
        )
        deliver(comparison)
    raise typer.Exit(EXIT_STATUS[comparison.verdict])
