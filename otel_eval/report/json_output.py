"""JSON. Runs are written one by one, each on a line of its own."""

from collections.abc import Iterable
from typing import IO

import msgspec

from otel_eval.model.report import AuditDocument, RunResult, RunsDocument
from otel_eval.model.run import Run

# It writes NaN and infinity as null.
_encode = msgspec.json.Encoder().encode


def indented(document: msgspec.Struct) -> bytes:
    return msgspec.json.format(_encode(document), indent=2) + b"\n"


def write_audit(head: AuditDocument, results: Iterable[RunResult], out: IO[bytes]) -> None:
    _write(head, results, out)


def write_runs(runs: Iterable[Run], out: IO[bytes]) -> None:
    _write(RunsDocument(1, []), runs, out)


def _write(head: AuditDocument | RunsDocument, runs: Iterable[RunResult | Run], out: IO[bytes]) -> None:
    # `runs` is the last field, and empty in the head.
    out.write(indented(head).removesuffix(b"]\n}\n"))
    separator = b"\n    "
    for run in runs:
        out.write(separator + _encode(run))
        separator = b",\n    "
    out.write(b"\n  ]\n}\n")
