"""JSON, as `schemas/` describes it."""

from typing import IO

from otel_eval.report import json_output
from otel_eval.report.terminal import Terminal
from otel_eval.report.view import ComparisonView, View

SUFFIXES = (".json",)


def write_audit(audit: View, out: IO[bytes], terminal: Terminal) -> None:
    json_output.write_audit(audit.head, audit.results(), out)


def write_comparison(comparison: ComparisonView, out: IO[bytes], terminal: Terminal) -> None:
    out.write(json_output.indented(comparison.document))
