"""Runs the command line in this process, which spares a test the start of another."""

import gc
from subprocess import CompletedProcess

from typer.testing import CliRunner

from otel_eval import InputError
from otel_eval.cli.app import app


def invoke(*arguments, **options):
    thresholds = gc.get_threshold()
    try:
        result = CliRunner().invoke(app, list(map(str, arguments)), **options)
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
    if isinstance(result.exception, InputError):
        return CompletedProcess(arguments, 2, result.stdout, f"{result.stderr}error: {result.exception}\n")
    if not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)
