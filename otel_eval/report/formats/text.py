"""Text for a terminal."""

from typing import IO

from otel_eval.report.terminal import Terminal, encoded
from otel_eval.report.text import render_audit
from otel_eval.report.text_comparison import render_comparison
from otel_eval.report.view import ComparisonView, View

SUFFIXES = (".txt",)


def write_audit(audit: View, out: IO[bytes], terminal: Terminal) -> None:
    out.write(encoded(render_audit(audit.head, audit.results(), terminal)))


def write_comparison(comparison: ComparisonView, out: IO[bytes], terminal: Terminal) -> None:
    out.write(encoded(render_comparison(comparison.document, terminal)))
