"""What `audit` returns."""

import io
import os
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from otel_eval.model.policy import Confusion, GateResult, ReviewItem
from otel_eval.model.report import AuditDocument, AuditVerdict, RunResult, Summary, Tail
from otel_eval.model.run import Run
from otel_eval.report import formats, frames
from otel_eval.report.json_output import write_audit
from otel_eval.report.terminal import Terminal
from otel_eval.report.text import render_audit
from otel_eval.report.whole_file import whole_file
from otel_eval.suite.context import Context

if TYPE_CHECKING:
    import polars as pl

# Rebuilds the runs with these ids, or all of them, oldest first.
Replay = Callable[[Collection[str] | None], Iterator[tuple[Run, Context]]]


class Report:
    """The result of an audit. Its runs are read back as they are needed, so it can be larger than memory."""

    def __init__(
        self, head: AuditDocument, results: Callable[[], Iterator[RunResult]], replay: Replay | None = None
    ) -> None:
        self._head = head
        self._results = results
        self._replay = replay

    @property
    def verdict(self) -> AuditVerdict:
        return self._head.verdict

    @property
    def summary(self) -> Summary:
        return self._head.summary

    @property
    def tail(self) -> Tail:
        return self._head.tail

    @property
    def gates(self) -> list[GateResult]:
        return self._head.gates

    @property
    def confusion(self) -> Confusion | None:
        return self._head.confusion

    @property
    def review(self) -> list[ReviewItem]:
        return self._head.review

    @cached_property
    def runs(self) -> "pl.DataFrame":
        """A row for each run, oldest first, with a column for each score."""
        scores = list(self.summary.scores)
        return frames.frame((frames.run_row(run, scores) for run in self._results()), frames.run_columns(scores))

    @cached_property
    def findings(self) -> "pl.DataFrame":
        """A row for each finding. `expected` and `actual` are text, or JSON as text."""
        return frames.frame(
            (row for run in self._results() for row in frames.finding_rows(run)), frames.FINDING_COLUMNS
        )

    def write(self, path: str | os.PathLike[str], *, content: bool = True) -> None:
        """In the format that the suffix names, as with `-o`. `content=False` is `--no-content`."""
        from otel_eval.report.view import view_of

        with whole_file(Path(path)) as out:
            formats.write_audit(view_of(self, content), formats.format_of(Path(path)), out, Terminal())

    def to_json(self) -> str:
        """As `audit --format json` prints it."""
        buffer = io.BytesIO()
        write_audit(self._head, self._results(), buffer)
        return buffer.getvalue().decode()

    def __str__(self) -> str:
        return render_audit(self._head, self._results(), Terminal())

    def __repr__(self) -> str:
        return f"<Report {self.verdict}: {self.summary.passed} of {self.summary.runs} runs passed>"


def contents(report: Report) -> tuple[AuditDocument, Iterator[RunResult]]:
    """For renderers: everything but the runs, and then the runs."""
    return report._head, report._results()


def replayed(report: Report, ids: Collection[str] | None) -> Iterator[tuple[Run, Context]]:
    """For renderers: the runs themselves, rebuilt from the sources. A saved report has none."""
    return report._replay(ids) if report._replay else iter(())
