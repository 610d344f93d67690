"""`otel-eval show`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

import otel_eval
from otel_eval.cli.options import ReadingSuite, Selection, Sources
from otel_eval.cli.output import EXIT_STATUS, TextOrJson, remark, warning_of_damage
from otel_eval.report.terminal import encoded

if TYPE_CHECKING:
    from otel_eval.model.run import Run


def show(
    *,
    sources: Sources,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the run with this id or trace id. Its start is enough.")
    ] = None,
    suite: ReadingSuite = None,
    form: TextOrJson,
    selection: Selection,
) -> None:
    """Print what the agent did in each run, call by call."""
    from otel_eval.report.json_output import write_runs
    from otel_eval.report.tree import render_run

    shown = 0

    def chosen(runs: Iterator["Run"]) -> Iterator["Run"]:
        nonlocal shown
        for each in runs:
            if run is None or any(name.startswith(run.lower()) for name in (each.id, *each.trace_ids)):
                shown += 1
                yield each

    with warning_of_damage(), form.opened([*sources, suite]) as out:
        runs = chosen(otel_eval.load(*sources, suite=suite, **selection.keywords))
        if form.is_json:
            write_runs(runs, out)
        else:
            for each in runs:
                out.write(encoded("\n" * (shown > 1) + render_run(each, form.terminal)))
    if not shown:
        remark(f"No agent run found{f' with the id {run}' if run else ''}.")
        raise typer.Exit(EXIT_STATUS["inconclusive"])
