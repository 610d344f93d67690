"""`otel-eval run`."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import otel_eval
from otel_eval.cli.delivery import AuditReports, delivering
from otel_eval.cli.options import By, SuiteFile, Versioning, seconds_of
from otel_eval.cli.output import EXIT_STATUS, remark
from otel_eval.model.errors import InputError

_DEAF = "warning: the tasks differ, but every run opens with the same message. Does the agent read OTEL_EVAL_INPUT?"


def run(
    *,
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Starts the agent, in any language. No shell is used.")
    ],
    suite: SuiteFile = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Run only this task.")] = None,
    agent_input: Annotated[
        str | None, typer.Option("--input", metavar="TEXT", help="What to ask the agent, if no suite has tasks for it.")
    ] = None,
    trials: Annotated[int, typer.Option(min=1, metavar="N", help="How often to run each task.")] = 1,
    concurrency: Annotated[int, typer.Option(min=1, metavar="N", help="How many to run at once.")] = 1,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Stop and fail a run that takes longer, such as 90s or 5m.")
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the traces here. Otherwise they are deleted if the audit passes."),
    ] = None,
    show_output: Annotated[bool, typer.Option("--show-output", help="Print what the agent prints.")] = False,
    by: By = None,
    reports: AuditReports,
    versioning: Versioning,
) -> None:
    """Run an agent, record its traces, and audit them.

    The command runs once for each task and trial, and finds the task's input in the variable OTEL_EVAL_INPUT.
    Without a suite, it runs once for each trial, and finds --input there.

    Example: otel-eval run --suite suite.yaml --trials 5 -- python agent.py
    """
    from otel_eval.pipeline.plan import read_labels, read_suite
    from otel_eval.pipeline.scoring import require_metrics
    from otel_eval.runner.plan import RunPlan, tasks_to_run
    from otel_eval.runner.session import ignores_its_input, record_trials

    with delivering(reports, [suite]) as deliver:
        loaded, labels = read_suite(suite, versioning.digest), read_labels(versioning.label)
        outputs = [path.resolve() for path in (*(reports.output or ()), reports.tables) if path]
        if clash := next((path for path in outputs if path in loaded.files), None):
            raise InputError(f"-o {clash}: that is one of the suite's files, and would be lost")
        if store and store.parts[:1] == ("s3:",):
            raise InputError("--store: `run` writes to a local folder")
        require_metrics(loaded)
        holdout, seconds = versioning.holdout, seconds_of("--timeout", timeout, needs_unit=False)
        tasks = tasks_to_run(loaded, task, holdout)
        plan = RunPlan(command, loaded, tasks, trials, concurrency, seconds, outputs, input=agent_input)
        with contextlib.nullcontext(store) if store else _temporary_store() as folder:
            recorded = record_trials(plan, folder, show_output=show_output)
            report = otel_eval.audit(
                folder, suite=loaded, task=task, by=by, where=recorded.where, holdout=holdout, labels=labels
            )
            recorded.confirm(report)
            deliver(report)
            if report.verdict != "passed" and ignores_its_input(plan, report):
                remark(_DEAF)
            if not store and report.verdict == "passed":
                shutil.rmtree(folder, ignore_errors=True)
    raise typer.Exit(EXIT_STATUS[report.verdict])


@contextlib.contextmanager
def _temporary_store() -> Iterator[Path]:
    """Runs cost money, so whatever the block leaves in it is kept."""
    from otel_eval.runner.session import trace_ids_in

    folder = Path(tempfile.mkdtemp(prefix="otel-eval-store-"))
    try:
        yield folder
    finally:
        if any(trace_ids_in(folder)):
            remark(f"The traces are kept: otel-eval show {folder}")
        else:
            shutil.rmtree(folder, ignore_errors=True)
