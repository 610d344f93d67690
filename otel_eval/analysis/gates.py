"""Holds the runs to a suite's gates, and tells which failures those tolerate."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from otel_eval.analysis.gate_readings import Fit, reading
from otel_eval.model.policy import AuditVerdict, GateResult
from otel_eval.model.report import RunResult
from otel_eval.suite.format import SuiteFile
from otel_eval.suite.gates import figure_of
from otel_eval.suite.logic import Truth, some
from otel_eval.suite.metrics import score_names

if TYPE_CHECKING:
    from otel_eval.analysis.gate_account import GateAccount


class GateBook:
    """`untolerated` counts the runs that keep the audit from passing, by the verdict that they force on it."""

    def __init__(self, file: SuiteFile) -> None:
        self._accounts = _accounts(file) if file.gates else []
        self._clusters: dict[str | None, int] = {}
        self._count = 0
        self.untolerated: Counter[AuditVerdict] = Counter()

    def add(self, result: RunResult, fits: Sequence[Fit]) -> None:
        position, self._count = self._count, self._count + 1
        cluster = None if result.trial is None else self._clusters.setdefault(result.task, len(self._clusters))
        for account, (selected, is_counted) in zip(self._accounts, fits, strict=True):
            if selected is not False and (read := reading(account.figure, result, is_counted)) is not None:
                account.add(result.id, position, cluster, selected is True, read)
        if result.verdict != "passed" and (tolerated := self._tolerated(result, fits)) is not True:
            self.untolerated["inconclusive" if tolerated is None or result.verdict == "inconclusive" else "failed"] += 1

    def _tolerated(self, result: RunResult, fits: Sequence[Fit]) -> Truth:
        if result.verdict == "violation":
            return False
        pairs = zip(self._accounts, fits, strict=True)
        return some(selected for account, (selected, _) in pairs if account.tolerates(result.verdict))

    def results(self, slow_runs: Collection[int] = ()) -> list[GateResult]:
        """`slow_runs` has the positions of the runs that got a `slow-run` finding after they were added."""
        return [account.result(slow_runs) for account in self._accounts]


def _accounts(file: SuiteFile) -> "list[GateAccount]":
    from otel_eval.analysis.gate_account import GateAccount  # Polars is slow to import

    scores = score_names(file.metrics)
    return [GateAccount(gate, figure_of(gate.metric, scores)) for gate in file.gates]
