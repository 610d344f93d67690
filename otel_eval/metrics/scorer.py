"""Gives a run the scores that its suite names."""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from otel_eval.metrics.case import (
    Case,
    JudgeFailure,
    Measure,
    MissingEvidence,
    NoScore,
    NothingSeen,
    NothingToJudge,
    NotSampled,
)
from otel_eval.metrics.cases import Asked
from otel_eval.metrics.extras import require_extra
from otel_eval.metrics.methods import Pending, Recipe, recipe_for
from otel_eval.model.finding import Finding
from otel_eval.model.run import Run
from otel_eval.model.score import Evidence, JudgeUsage, Score
from otel_eval.model.values import shorten
from otel_eval.suite.code import describe_exception
from otel_eval.suite.context import Context
from otel_eval.suite.loader import Suite
from otel_eval.suite.metrics import WEIGHTED, Metric, weights
from otel_eval.suite.selectors import values_of

if TYPE_CHECKING:
    from otel_eval.metrics.judge.endpoint import Endpoint

_MOST_EVIDENCE = 50
_LONGEST_TEXT = 500
_MOST_SPANS = 20
_EXPECTED_OF_TURNS = ("answer_accuracy", "context_recall", "goal_accuracy")
_ASK_AGAIN = "This says nothing about the agent. Audit again: only what is not in the cache is sent."


@dataclass
class Scored:
    """`findings` say why each unknown score is unknown."""

    scores: dict[str, Score] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


@dataclass
class _Started:
    parts: list[Pending | Exception] = field(default_factory=list)
    span_ids: list[str | None] = field(default_factory=list)


class _Crash(JudgeFailure):
    pass


class Scorer:
    """Raises InputError for a metric that cannot run here. Close it, since it may hold a connection."""

    def __init__(self, suite: Suite) -> None:
        self._suite, self._metrics = suite, suite.file.metrics
        self._marks_retrievers = any(tool.retriever for tool in suite.file.tools.values())
        self._endpoint: Endpoint | None = None
        named = {name: metric for name, metric in self._metrics.items() if name != WEIGHTED}
        try:
            self._recipes = {name: recipe_for(name, metric, suite, self._connect) for name, metric in named.items()}
        except BaseException:
            self.close()
            raise

    def _connect(self, needed_by: str) -> "Endpoint":
        if self._endpoint is None:
            require_extra("judge", needed_by, "openai")
            from otel_eval.metrics.judge.endpoint import Endpoint

            assert self._suite.file.judge
            self._endpoint = Endpoint(self._suite.file.judge, self._suite.folder, self._suite.file.prices)
        return self._endpoint

    @property
    def runs_ahead(self) -> int:
        """How many runs to start before finishing the first, so that one slow reply does not idle the judge."""
        judge = self._suite.file.judge
        return min(int(8 * judge.concurrency / judge.sample), 1024) if judge and self._endpoint else 0

    def usage(self) -> JudgeUsage | None:
        return self._endpoint.usage() if self._endpoint else None

    def traffic(self) -> Iterator[str]:
        return self._endpoint.traffic() if self._endpoint else iter(())

    def close(self) -> None:
        if self._endpoint:
            self._endpoint.close()

    def start(self, run: Run, context: Context) -> Callable[[], Scored]:
        """Sends the run's questions off. Calling the result waits for the replies."""
        started = {name: self._start(name, recipe, run, context) for name, recipe in self._recipes.items()}
        return lambda: self._finish(started, run, context)

    def _start(self, name: str, recipe: Recipe, run: Run, context: Context) -> _Started:
        metric, started = self._metrics[name], _Started()
        try:
            _refuse_if_not_selected(metric, run, context)
            if recipe.remote and not self._is_sampled(run, context):
                raise NotSampled("The run is not in the judge's sample.")
            # All are laid out first: nothing is sent for a score that could not be given anyway.
            cases = list(recipe.cases(Asked(run, context, metric.is_judged, self._marks_retrievers)))
        except Exception as error:
            return _Started([error])
        for case in cases:
            started.span_ids += case.span_ids if isinstance(case, Case) else ()
            started.parts.append(_measured(case, recipe))
        return started

    def _is_sampled(self, run: Run, context: Context) -> bool:
        """By the run's id, so that every audit picks the same runs. A task's trials are never left out."""
        judge, task = self._suite.file.judge, context.task
        lot = int.from_bytes(hashlib.sha256(run.id.encode()).digest()[:6]) / 2**48
        return judge is None or lot < judge.sample or (task is not None and task.when is None)

    def _finish(self, started: Mapping[str, _Started], run: Run, context: Context) -> Scored:
        scored, parts = Scored(), weights(self._metrics)
        overall = self._metrics.get(WEIGHTED, Metric())
        for name, each in started.items():
            metric = self._metrics[name]
            blank = Score(
                value=None,
                status="scored",
                method="judge" if metric.is_judged else "local",
                model=self._recipes[name].model,
                min=metric.min,
                span_ids=tuple(dict.fromkeys(filter(None, each.span_ids)))[:_MOST_SPANS],
            )
            results = [_awaited(part) for part in each.parts]
            result = _combined(results, has_min=bool(metric.min))
            if name in _EXPECTED_OF_TURNS and len(results) > 1 and isinstance(result, Measure):
                blank = replace(blank, lowest_turn=min(round(r.value, 12) for r in results if isinstance(r, Measure)))
            _record(scored, name, blank, result)
        if parts:
            judged = any(self._metrics[name].is_judged for name in parts)
            blank = Score(value=None, status="scored", method="judge" if judged else "local", min=overall.min)
            try:
                _refuse_if_not_selected(overall, run, context)
                scored.scores[WEIGHTED] = _weighted(blank, parts, scored.scores)
            except NoScore as error:
                _record(scored, WEIGHTED, blank, error)
        return scored


def _refuse_if_not_selected(metric: Metric, run: Run, context: Context) -> None:
    selected = metric.when is None or metric.when.test(lambda key: values_of(key, run, context.task))
    if selected is None:
        raise MissingEvidence("The traces do not show whether the metric's `when` selects this run.")
    if not selected:
        raise NothingToJudge("The metric's `when` does not select this run.")


def _measured(case: Case | Measure, recipe: Recipe) -> Pending | Exception:
    if isinstance(case, Measure):
        return case
    assert recipe.measure
    try:
        return recipe.measure(case)
    except Exception as error:
        return error


def _awaited(part: Pending | Exception) -> Measure | NoScore:
    try:
        result = part.result() if isinstance(part, Future) else part
    except Exception as error:
        result = error
    if isinstance(result, Measure | NoScore):
        return result
    return _Crash("The metric crashed.", describe_exception(result))


def _combined(parts: Sequence[Measure | NoScore], has_min: bool) -> Measure | NoScore:
    """The mean of the turns or searches. One that is unknown is never left out to make a mean of the rest."""
    measures = [part for part in parts if isinstance(part, Measure)]
    others = [part for part in parts if isinstance(part, NoScore)]
    if unknown := next((part for part in others if part.status == "unknown"), None):
        return unknown
    if measures:
        mean = math.fsum(measure.value for measure in measures) / len(measures)
        value = min(mean, *(measure.ceiling for measure in measures))
        return Measure(value, [each for measure in measures for each in measure.evidence])
    reason = others[0] if others else NothingSeen("The run shows no answer to score.")
    return MissingEvidence(reason.cause) if has_min and isinstance(reason, NothingSeen) else reason


def _record(scored: Scored, name: str, blank: Score, result: Measure | NoScore) -> None:
    if isinstance(result, Measure):
        scored.scores[name] = replace(blank, value=round(result.value, 12), evidence=_trimmed(result.evidence))
        return
    detail = shorten(result.detail.strip(), _LONGEST_TEXT) if result.detail else None
    evidence = (Evidence(detail, None),) if detail else ()
    scored.scores[name] = replace(blank, status=result.status, cause=result.cause, evidence=evidence)
    if result.status == "unknown":
        broken = isinstance(result, JudgeFailure)
        cause, _, cure = (result.cause, "", "") if broken else result.cause.rpartition(". ")
        advice = "Report it, with the trace." if isinstance(result, _Crash) else _ASK_AGAIN if broken else cure
        scored.findings.append(
            Finding(
                check="check-error" if broken else "missing-evidence",
                severity="unknown",
                dimension="outcome",
                about=name,
                message=f"Cannot score {name}. {(cause or cure).rstrip('.')}.",
                actual=detail,
                advice=advice if cause else None,
                span_ids=blank.span_ids,
            )
        )


def _trimmed(evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """In order. Of a long list, what holds least is kept."""
    kept = sorted(sorted(range(len(evidence)), key=lambda index: evidence[index].value or 0)[:_MOST_EVIDENCE])
    return tuple(
        Evidence(
            shorten(each.text, _LONGEST_TEXT),
            each.value and round(each.value, 4),
            each.note and shorten(each.note, _LONGEST_TEXT),
        )
        for each in (evidence[index] for index in kept)
    )


def _weighted(blank: Score, parts: Mapping[str, float], scores: Mapping[str, Score]) -> Score:
    """An agent that declines, or does not search, must not drop out of the mean: its score is unknown."""
    evidence = tuple(Evidence(name, scores[name].value, f"weight {weight:g}") for name, weight in parts.items())
    evaded = {name for name in parts if scores[name].status == "no-claim"}
    statuses = {n: "unknown" if n in evaded else scores[n].status for n in parts if scores[n].value is None}
    if statuses:
        # A part that the suite does not ask of this run settles it, whatever became of the others.
        name = min(statuses, key=lambda name: statuses[name] == "unknown")
        cause = f"Its part {name} has no score."
        if blank.min and name in evaded:
            raise MissingEvidence(f"{cause} {scores[name].cause}")
        return replace(blank, status=statuses[name], cause=cause, evidence=evidence)
    total = math.fsum((scores[name].value or 0) * weight for name, weight in parts.items())
    return replace(blank, value=round(total / math.fsum(parts.values()), 12), evidence=evidence)
