"""What judging a run hands on to the analysis across runs."""

from msgspec import Struct

from otel_eval.analysis.critical_path import Name
from otel_eval.analysis.gate_readings import Fit
from otel_eval.model.finding import Dimension
from otel_eval.model.policy import ReviewItem
from otel_eval.model.report import RunResult, Waste


class Judged(Struct, frozen=True):
    """All that is kept of a run once it has been checked."""

    result: RunResult  # its `trial` is the one that the run states, if any
    is_trial: bool  # as opposed to an independent case of a `when` task
    dimensions: tuple[Dimension, ...]  # those that the suite judged
    groups: tuple[str | None, ...]
    model_calls: int
    unpriced_models: frozenset[str]
    calls: dict[Name, list[float | None]]  # the seconds of each
    critical_path: dict[Name, tuple[float, int]]
    waste: dict[str, Waste]
    gates: tuple[Fit, ...]
    review: ReviewItem | None
    in_progress: bool
    slow_run_waiver: str | None
    changed_files: tuple[str, ...]  # by this run or another; no one can tell
