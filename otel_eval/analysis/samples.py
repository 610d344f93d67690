"""One side of a comparison: its runs, gathered by task."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from otel_eval.analysis.decision import UNKNOWN, Tally, Value
from otel_eval.model.report import AuditDocument, RunResult, TaskGroup

PASS_RATE = "pass_rate"

_PASSED, _FAILED = Value(1, 1, 1), Value(0, 0, 0)
_BY_VERDICT = {"passed": _PASSED, "inconclusive": Value(0, 0, 1), "failed": _FAILED, "violation": _FAILED}


@dataclass(frozen=True)
class Audited:
    """An audit, fresh or saved. The runs in `shared` belong to the other side too, and so are not compared."""

    name: str
    head: AuditDocument
    results: Callable[[], Iterator[RunResult]]
    shared: Collection[str] = ()


@dataclass(slots=True)
class Sample:
    """The runs of one task, or those of none. `sound` has 0 for a run that fails a check other than a score's `min`."""

    task: TaskGroup | None
    expected: str | None = None
    values: Tally = field(default_factory=Counter)
    sound: Tally = field(default_factory=Counter)
    inputs: frozenset[str] = frozenset()
    prompts: frozenset[str] = frozenset()

    @property
    def id(self) -> str:
        return (self.task and self.task.name) or ""

    @property
    def are_trials(self) -> bool:
        return self.task is not None and self.task.has_trials


def value_of(result: RunResult, metric: str) -> Value | None:
    """None if there was nothing to score. A violation voids a run's score, and an inconclusive run may hide one."""
    if metric == PASS_RATE:
        return _BY_VERDICT[result.verdict]
    score = result.scores.get(metric)
    if score is None:
        return UNKNOWN if metric in result.unknown_scores else None
    if result.verdict == "violation":
        return _FAILED
    return Value(score, 0 if result.verdict == "inconclusive" else score, score)


def gather(side: Audited, metric: str) -> dict[str | None, Sample]:
    tasks = {task.name: task for task in side.head.tasks}
    samples: dict[str | None, Sample] = {}
    for result in side.results():
        if result.id in side.shared:
            continue
        sample = samples.get(result.task) or samples.setdefault(result.task, Sample(tasks.get(result.task)))
        if (value := value_of(result, metric)) is not None:
            sample.values[value] += 1
        if metric != PASS_RATE:
            sample.sound[_FAILED if _fails_a_check(result) else _PASSED] += 1
        if result.label:
            sample.expected = result.label.expected
        if result.input_digest and result.input_digest not in sample.inputs:
            sample.inputs |= {result.input_digest}
        if result.prompt_digest and result.prompt_digest not in sample.prompts:
            sample.prompts |= {result.prompt_digest}
    return samples


def _fails_a_check(result: RunResult) -> bool:
    return any(
        finding.severity in ("violation", "failure") and finding.waived is None and finding.check != "low-score"
        for finding in result.findings
    )
