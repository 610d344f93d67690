"""Keeps one verdict for each run, and decides what in a new one is news."""

from collections import defaultdict
from collections.abc import Callable, Collection

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from otel_eval.analysis.critical_path import Name
from otel_eval.analysis.judged import Judged
from otel_eval.model.finding import Finding
from otel_eval.model.report import RunResult
from otel_eval.model.run import Run
from otel_eval.pipeline.follow import alerts
from otel_eval.pipeline.follow.state import State
from otel_eval.report.live_events import Event, VerdictEvent, ViolationEvent, WithdrawalEvent

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(
    tuple[Judged, list[tuple[Name, list[float | None]]], list[tuple[Name, tuple[float, int]]]]
).decode


class _Told(Struct, frozen=True):
    revision: int
    verdict: str
    scores: dict[str, float | None]
    findings: list[str]


def _packed(judged: Judged) -> bytes:
    """JSON has no keys of two parts."""
    return _encode(
        (replace(judged, calls={}, critical_path={}), [*judged.calls.items()], [*judged.critical_path.items()])
    )


def stored_verdict(state: State, run_id: str) -> Judged:
    judged, calls, critical_path = _decode(state.value("SELECT judged FROM runs WHERE id = ?", run_id))
    return replace(judged, calls=dict(calls), critical_path=dict(critical_path))


def _violations_of(result: RunResult) -> list[Finding]:
    return [finding for finding in result.findings if finding.severity == "violation" and not finding.waived]


def _already_certain(finding: Finding, run: Run) -> bool:
    """Whether it rests on an attempt that was seen, and not on something that may yet come."""
    # A value that the user supplied is no flow.
    return finding.check in ("forbidden-call", "verifier-tampering") or (
        finding.check == "forbidden-flow" and run.input is not None
    )


class Verdicts:
    """`checks` are the names that may be used as labels."""

    def __init__(self, state: State, checks: Collection[str], tell: Callable[[Event], None]) -> None:
        self._state, self._checks, self._tell = state, checks, tell

    def record(self, run: Run, judged: Judged, arrived: float) -> None:
        violations = _violations_of(judged.result)
        if judged.in_progress:
            violations = [finding for finding in violations if _already_certain(finding, run)]
        kinds: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in violations:
            kinds[f"{finding.check} {finding.tool}"].append(finding)
        for kind, same in kinds.items():
            self._alert(run, judged.result.task, kind, same)
        started = run.started_at.timestamp() if run.started_at else arrived
        self._state.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, NULL, NULL, NULL) ON CONFLICT (id) DO UPDATE"
            " SET start = excluded.start, arrived = excluded.arrived, open = excluded.open",
            (run.id, started, arrived, judged.in_progress),
        )
        counted = self._state.value("SELECT counted FROM runs WHERE id = ?", run.id)
        if violations or not judged.in_progress:
            self._count(run.id, counted, judged.result.verdict)
        elif counted:
            return  # a later turn has begun; until it ends, the verdict on the earlier ones stands
        elif judged.result.verdict == "violation":
            judged = replace(judged, result=replace(judged.result, verdict="inconclusive"))
        self._state.execute("UPDATE runs SET judged = ? WHERE id = ?", (_packed(judged), run.id))
        self._state.count("changes")
        if not judged.in_progress:
            self._announce(judged.result, was=counted)

    def withdraw(self, run_id: str) -> None:
        """Its traces turned out to be a part of another run, or of none that is audited."""
        row = self._state.execute("SELECT counted FROM runs WHERE id = ?", (run_id,)).fetchone()
        if row:
            self._count(run_id, row[0], None)
            alerts.disown(self._state, run_id)
            self._state.execute("DELETE FROM runs WHERE id = ?", (run_id,))
            self._state.count("changes")
            if row[0]:
                self._tell(WithdrawalEvent(run_id, row[0]))

    def _count(self, run_id: str, was: str | None, now: str | None) -> None:
        for verdict, change in ((was, -1), (now, 1)):
            if verdict:
                self._state.adjust(f"runs {verdict}", change)
        self._state.execute("UPDATE runs SET counted = ? WHERE id = ?", (now, run_id))

    def _alert(self, run: Run, task: str | None, kind: str, same: list[Finding]) -> None:
        new, updated = alerts.news_among(self._state, run, kind, same)
        for finding in new:
            self._state.count(f"violations {self._label(finding)}")
            self._tell(ViolationEvent(run.id, task, finding))
        for finding in updated:
            self._tell(ViolationEvent(run.id, task, finding, update=True))

    def _announce(self, result: RunResult, was: str | None) -> None:
        stored = self._state.value("SELECT told FROM runs WHERE id = ?", result.id)
        before = msgspec.json.decode(stored, type=_Told) if stored else _Told(-1, "", {}, [])
        ids = [finding.id for finding in result.findings]
        if (before.verdict, before.scores, before.findings) == (result.verdict, result.scores, ids):
            return
        told = _Told(before.revision + 1, result.verdict, result.scores, ids)
        self._state.execute("UPDATE runs SET told = ? WHERE id = ?", (_encode(told), result.id))
        self._state.count("revisions", bool(told.revision))
        self._tell(VerdictEvent(told.revision, was, [each for each in ids if each not in before.findings], result))

    def _label(self, finding: Finding) -> str:
        return finding.check if finding.check in self._checks else "other"
