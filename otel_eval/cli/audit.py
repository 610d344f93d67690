"""`otel-eval audit`."""

import logging
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import otel_eval
from otel_eval.cli.delivery import AuditReports, delivering
from otel_eval.cli.options import By, Selection, Sources, SuiteFile, Versioning, refuse_given, seconds_of
from otel_eval.cli.output import EXIT_STATUS
from otel_eval.cli.serving import QuietPeriod, live_option, log_to_stderr
from otel_eval.model.errors import InputError

if TYPE_CHECKING:
    from otel_eval.pipeline.follow.settings import Settings

_PAGE_HOST, _PAGE_PORT = "127.0.0.1", 4319
_scaling = partial(typer.Option, rich_help_panel="Large input")


@dataclass(frozen=True)
class Following:
    quiet_period: QuietPeriod = None
    window: Annotated[
        str | None, live_option(metavar="DURATION", help="How far back the page goes.  [default: 24h]")
    ] = None
    state: Annotated[
        Path | None, live_option(metavar="DIR", help="Where it keeps its place, to resume.  [default: STORE/follow]")
    ] = None
    host: Annotated[
        str | None, live_option(metavar="ADDRESS", help=f"Where the page listens.  [default: {_PAGE_HOST}]")
    ] = None
    http_port: Annotated[
        int | None, live_option(metavar="PORT", min=0, max=65535, help=f"The page's port, if not {_PAGE_PORT}.")
    ] = None
    token: Annotated[
        str | None, live_option(metavar="TEXT", help="The page's password.  [env var: OTEL_EVAL_TOKEN]")
    ] = None


def audit(
    *,
    sources: Sources,
    suite: SuiteFile = None,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="Hold every run to this task of the suite, whatever its input.")
    ] = None,
    by: By = None,
    reports: AuditReports,
    selection: Selection,
    versioning: Versioning,
    jobs: Annotated[
        int | None, _scaling(metavar="N", help="Processes to use. The default is all cores, if the input repays it.")
    ] = None,
    scheduler: Annotated[str | None, _scaling(metavar="ADDRESS", help="Run on this Dask cluster instead.")] = None,
    follow: Annotated[
        bool,
        live_option(
            "--follow",
            help="Keep auditing a store as it grows: log violations, and serve a page and /metrics. "
            "The options below need this one.",
        ),
    ] = False,
    following: Following,
) -> None:
    """Judge recorded traces against a suite.

    Without a suite, it reports waste, failed calls, cost and slow runs.

    Example: otel-eval audit traces/ --suite suite.yaml -o - -o report.html
    """
    if follow:
        from otel_eval.pipeline.follow.settings import QUIET_SECONDS, WINDOW_SECONDS, Settings

        batch_only = {"until": selection.until, "output": reports.output or None, "tables": reports.tables}
        refuse_given("does not go with --follow", **batch_only, jobs=jobs, scheduler=scheduler)
        if len(sources) > 1 or reports.format not in (None, "text", "json"):
            raise InputError("--follow reads one store, and writes lines of text or json")
        settings = Settings(
            sources[0],
            suite=suite,
            task=task,
            by=by,
            since=selection.since,
            where=tuple(selection.where or ()),
            run_by=selection.run_by.value,
            holdout=versioning.holdout,
            labels=tuple(versioning.label or ()),
            digest=versioning.digest,
            quiet_seconds=seconds_of("--quiet-period", following.quiet_period) or QUIET_SECONDS,
            window_seconds=seconds_of("--window", following.window) or WINDOW_SECONDS,
            state=following.state,
            content=not reports.no_content,
            as_json=reports.format == "json",
            export_otlp=reports.export_otlp,
        )
        _follow(settings, following)
        return
    refuse_given("needs --follow", **vars(following))
    from otel_eval.pipeline.garbage import collect_garbage_rarely, keep_until_exit

    collect_garbage_rarely()
    shared = selection.keywords | versioning.keywords
    with delivering(reports, [*sources, suite]) as deliver:
        report = otel_eval.audit(*sources, suite=suite, task=task, by=by, jobs=jobs, scheduler=scheduler, **shared)
        deliver(report)
    keep_until_exit(report)
    raise typer.Exit(EXIT_STATUS[report.verdict])


def _follow(settings: "Settings", following: Following) -> None:
    from otel_eval.pipeline.follow.server import Door
    from otel_eval.pipeline.follow.service import follow, stop_on_signals
    from otel_eval.store.layout import open_store

    host, port = following.host or _PAGE_HOST, _PAGE_PORT if following.http_port is None else following.http_port
    token = os.environ.get("OTEL_EVAL_TOKEN") or None if following.token is None else following.token

    def announce(bound: int) -> None:
        address = f"[{host.strip('[]')}]" if ":" in host else host
        logging.getLogger(__name__).info("following %s; the page is at http://%s:%s/", settings.store, address, bound)

    open_store(settings.store)
    log_to_stderr()
    follow(settings, Door(host, port, token), announce, stop_on_signals())
