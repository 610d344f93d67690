"""`otel-eval collect`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from otel_eval.cli.delivery import EXPORT_HELP
from otel_eval.cli.options import refuse_given, seconds_of
from otel_eval.cli.serving import QuietPeriod, live_option, log_to_stderr
from otel_eval.model.errors import InputError


def collect(
    store: Annotated[
        str, typer.Option(metavar="DIR", help="A folder, or s3://BUCKET/PREFIX. It is made if need be.")
    ] = "otel-eval-store",
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    http_port: Annotated[
        int, typer.Option(metavar="PORT", min=0, max=65535, help="For OTLP/HTTP; 0 takes a free one.")
    ] = 4318,
    grpc_port: Annotated[int, typer.Option(metavar="PORT", min=0, max=65535, help="For OTLP/gRPC.")] = 4317,
    token: Annotated[
        str | None, typer.Option(metavar="TEXT", envvar="OTEL_EVAL_TOKEN", help="Require this bearer token.")
    ] = None,
    allow_unauthenticated: Annotated[
        bool, typer.Option("--allow-unauthenticated", help="Listen beyond loopback with no token.")
    ] = False,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve TLS with this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")] = None,
    retain: Annotated[str | None, typer.Option(metavar="DURATION", help="Delete what is older, such as 30d.")] = None,
    redact: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="Hide email, card, api-key, key:NAME or regex:PATTERN. Repeatable."),
    ] = None,
    log: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="This collector's own log, where several share a store or it is on S3."),
    ] = None,
    suite: Annotated[
        Path | None,
        live_option(metavar="FILE", help="Also judge runs as they come: log violations, and serve a page at /."),
    ] = None,
    quiet_period: QuietPeriod = None,
    export_otlp: Annotated[str | None, live_option(metavar="URL", help=EXPORT_HELP)] = None,
) -> None:
    """Receive traces by OTLP, and keep them in a store.

    It runs until it is stopped. The other commands can read the store meanwhile.
    """
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # it would repeat our own errors, less clearly
    from otel_eval.collector.ports import Address, Tls
    from otel_eval.collector.service import Settings, serve

    if (tls_cert is None) != (tls_key is None):
        raise InputError("--tls-cert and --tls-key go together")
    address = Address(host, http_port, grpc_port, Tls(tls_cert, tls_key) if tls_cert and tls_key else None)
    kept = seconds_of("--retain", retain)
    settings = Settings(store, address, log, token, allow_unauthenticated, kept, redact or ())
    log_to_stderr()
    if suite is None:
        refuse_given("needs --suite", quiet_period=quiet_period, export_otlp=export_otlp)
        serve(settings)
        return
    from otel_eval.pipeline.follow import settings as follower
    from otel_eval.pipeline.follow.beside import following

    beside = follower.Settings(
        store,
        suite,
        quiet_seconds=seconds_of("--quiet-period", quiet_period) or follower.QUIET_SECONDS,
        window_seconds=min(kept or follower.WINDOW_SECONDS, follower.WINDOW_SECONDS),  # it keeps a copy for so long
        state=log / "follow" if log and store.startswith("s3://") else None,
        export_otlp=export_otlp,
    )
    serve(settings, following(beside, token, log_to_stderr))
