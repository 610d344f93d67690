"""`otel-eval doctor`."""

import typer

from otel_eval.cli.options import ReadingSuite, RunBy, RunByOption, Sources
from otel_eval.cli.output import EXIT_STATUS, TextOrJson


def doctor(
    *, sources: Sources, suite: ReadingSuite = None, form: TextOrJson, run_by: RunByOption = RunBy.conversation
) -> None:
    """Say what traces lack, and which setting mends it.

    It lists what these traces can and cannot prove. Use it when an audit is inconclusive, or finds no run.
    """
    from otel_eval.pipeline.doctor.diagnosing import diagnose
    from otel_eval.report.doctor import render_diagnosis

    with form.opened([*sources, suite]) as out:
        diagnosis = diagnose(sources, suite, run_by.value)
        out.write(form.rendered(diagnosis, render_diagnosis))
    if not diagnosis.runs:
        raise typer.Exit(EXIT_STATUS["inconclusive"])
