"""What the commands that keep running share: their log, and the options of a follower."""

import logging
from functools import partial
from typing import Annotated

import typer

from otel_eval.report.terminal import plain

live_option = partial(typer.Option, rich_help_panel="Live audit")

QuietPeriod = Annotated[
    str | None, live_option(metavar="DURATION", help="Judge a run this long after its last span.  [default: 10s]")
]


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{'warning: ' if record.levelno >= logging.WARNING else ''}{plain(record.getMessage())}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("otel_eval").setLevel(logging.INFO)
