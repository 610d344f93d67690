"""A table of recorded answers, audited as if each answer were a run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from otel_eval.dialects.own import TASK_ID
from otel_eval.model.errors import InputError
from otel_eval.model.report import Intake
from otel_eval.model.run import Gap, Message, Run
from otel_eval.model.values import counted, folded, some_of
from otel_eval.pipeline.auditing import audit_runs
from otel_eval.pipeline.plan import PassedOver, Plan
from otel_eval.report.report import Report
from otel_eval.suite.decode import decode
from otel_eval.suite.format import SuiteFile, Task
from otel_eval.suite.gates import expected_label, not_a_label
from otel_eval.suite.loader import Suite
from otel_eval.suite.tables import read_table, with_plain_numbers
from otel_eval.suite.task_files import task_from_cells

_INPUT_NAMES = ("input", "message", "question", "prompt", "text", "query")
_NO_CALLS = Gap("calls-not-captured", "A table holds only answers. Compare traces to judge the calls.")
_NO_ANSWER = Gap("answer-not-captured", "Its cell is empty. If the agent gave no answer, write that in the cell.")


class RecordedAnswers:
    """Each row is a task, numbered from 1. Its other columns are the attributes of its runs."""

    def __init__(self, path: Path, expected: str, answers: Sequence[str], labels: Sequence[str]) -> None:
        table = with_plain_numbers(read_table(path, [expected, *answers]), [expected, *answers])
        self._names = {folded(name): name for name in table.columns}
        self._input = self._input_column({folded(name) for name in (expected, *answers)}, table.rows)
        self._rows: list[tuple[Task, dict[str, str]]] = []
        self.notes: list[str] = []
        known, skipped = set(map(folded, labels)), []
        for number, (line, cells) in enumerate(table.rows, 1):
            if folded(expected) not in cells:
                skipped.append(str(line))
                continue
            stated: dict[str, str] = {key: cells[key] for key in ("tags", "holdout") if key in cells}
            node = task_from_cells({"id": str(number), "answer": cells[folded(expected)], **stated}, table.place, line)
            task = decode(Task, node, "the row")
            if known and (label := expected_label(task)) is not None and folded(label) not in known:
                raise node.error(not_a_label(label, labels))
            self._rows.append((task, cells))
        if not self._rows:
            raise InputError(f"{table.place}: no row has a value under `{expected}`")
        if skipped:
            lines = some_of(skipped, 5)
            self.notes.append(f"Left out {counted(len(skipped), 'row')} with nothing under `{expected}`: line {lines}.")

    def _input_column(self, taken: set[str], rows: Sequence[tuple[int, dict[str, str]]]) -> str | None:
        """The one with a usual name, or else the one with the most text."""
        others = [key for key in self._names if key not in (*taken, "tags", "holdout")]
        wordiest = max(others, key=lambda key: sum(len(cells.get(key, "")) for _, cells in rows), default=None)
        return next((name for name in _INPUT_NAMES if name in others), wordiest)

    def suite_from(self, suite: Suite, metric: str) -> Suite:
        """The rows as tasks, under those parts of the suite that need no traces."""
        file = suite.file
        selectors = filter(None, (*file.review, *(gate.where for gate in file.gates)))
        if self._input and self._input not in _INPUT_NAMES and any("input" in each.conditions for each in selectors):
            self.notes.append(f"No column is named `input`, so `{self._names[self._input]}` was taken for it.")
        kept = SuiteFile(
            tasks=tuple(task for task, _ in self._rows), labels=file.labels, review=file.review, gates=file.gates
        )
        if {metric, *(gate.metric for gate in file.gates)} & {*file.metrics, "weighted"}:
            kept = msgspec.structs.replace(kept, metrics=file.metrics, judge=file.judge, prices=file.prices)
        return replace(suite, file=kept, user_checks=())

    def audit(self, column: str, plan: Plan) -> Report:
        # Every row has its run, so one that the selection leaves out is not a missing task.
        taken = {run.id for run, _ in plan.admitted(self._runs(folded(column)), PassedOver())}
        plan = replace(plan, tasks=tuple(task for task in plan.tasks if task.id in taken))
        return audit_runs(lambda ids: self._runs(folded(column)), plan, lambda: Intake(len(self._rows), 0, 0, []))

    def _runs(self, column: str) -> Iterator[Run]:
        for task, cells in self._rows:
            asked, answer = cells.get(self._input) if self._input else None, cells.get(column)
            said = [Message("user", asked, 0)] if asked else []
            said += [Message("assistant", answer, 0)] if answer else []
            named = {name: cell for key, cell in cells.items() if key for name in (key, self._names[key])}
            yield Run(
                id=task.id,
                trace_ids=(),
                conversation_id=None,
                started_at=None,
                seconds=None,
                turns=1,
                input=asked,
                output=answer,
                messages=tuple(said),
                attributes=named | {TASK_ID: task.id},
                tool_calls=(),
                model_calls=(),
                input_tokens=None,
                output_tokens=None,
                cost_usd=None,
                documents=(),
                gaps=(_NO_CALLS,) if answer else (_NO_CALLS, _NO_ANSWER),
            )
