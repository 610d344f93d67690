"""Judges one run: a pure function of the run, the suite and the scores that the suite names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from otel_eval.analysis.critical_path import Name, critical_path
from otel_eval.analysis.judged import Judged
from otel_eval.analysis.policy import Policy
from otel_eval.checks.engine import Engine, check_error, verdict_of
from otel_eval.checks.waste import waste_by_tool
from otel_eval.dialects.own import TRIAL
from otel_eval.metrics import METRICS
from otel_eval.model.finding import Dimension, Finding, Outcome
from otel_eval.model.report import RunResult, Waste
from otel_eval.model.run import Run, find_gap
from otel_eval.model.score import JudgeUsage
from otel_eval.model.values import as_text, shorten
from otel_eval.pipeline.scoring import close_scorer, finished, open_scorer
from otel_eval.suite.context import Context, context_for, references_of
from otel_eval.suite.join import Joined
from otel_eval.suite.loader import Suite
from otel_eval.suite.ordering import TooManyOrders
from otel_eval.suite.outcome import outcome_of
from otel_eval.suite.selectors import HIDDEN, values_of

if TYPE_CHECKING:
    from otel_eval.metrics.scorer import Scored

_LONGEST_ANSWER = 300


class Judge:
    """Raises InputError for a metric that cannot run here. Use it in `with`, as it may hold a connection."""

    def __init__(self, suite: Suite, by: str | None, today: date) -> None:
        self.engine = Engine(suite, today)
        self._suite, self._by = suite, by
        self._policy = Policy(suite.file)
        self._scorer = open_scorer(suite) if suite.file.metrics else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._scorer:
            close_scorer(self._scorer)

    def usage(self) -> JudgeUsage | None:
        return self._scorer.usage() if self._scorer else None

    def each(self, runs: Iterable[tuple[Run, Joined]]) -> Iterator[Judged]:
        """In order. Later runs are sent to the judge's endpoint while an earlier one waits for its replies."""
        if self._scorer is None or not self._scorer.runs_ahead:
            return (self(run, joined) for run, joined in runs)
        return finished((self._start(run, joined) for run, joined in runs), self._scorer)

    def __call__(self, run: Run, joined: Joined) -> Judged:
        if self._scorer is None:
            return self._judged(run, joined, context_for(self._suite, joined.task), None)
        return self._start(run, joined)()

    def _start(self, run: Run, joined: Joined) -> Callable[[], Judged]:
        assert self._scorer
        context = context_for(self._suite, joined.task)
        scored = self._scorer.start(run, context)
        return lambda: self._judged(run, joined, context, scored())

    def _judged(self, run: Run, joined: Joined, context: Context, scored: "Scored | None") -> Judged:
        task = joined.task
        own: list[Finding] = []
        if joined.doubt:
            own.append(
                Finding(check="missing-evidence", severity="unknown", dimension="evidence", message=joined.doubt)
            )
        outcome: Outcome | None = "unknown"
        scores: dict[str, float | None] = dict.fromkeys(METRICS)
        waste: dict[str, Waste] = {}
        try:
            waste = waste_by_tool(run, context)
            outcome = outcome_of(run, context)
            scores = {name: metric(run, context) for name, metric in METRICS.items()}
        except TooManyOrders:
            pass  # the trajectory checks say so
        except Exception as error:
            own.append(check_error("scoring", "evidence", error))
        unknown_scores = _unknown_scores(scores, joined, outcome)
        if scored:
            context.scores.update(scored.scores)
            scores |= {name: score.value for name, score in scored.scores.items()}
            own += scored.findings
            unknown_scores = _with_unknown_metrics(unknown_scores, scored, joined)
        findings = self.engine.findings(run, context, own)
        is_trial, stated_trial = task is not None and task.when is None, run.attributes.get(TRIAL)
        result = RunResult(
            id=run.id,
            task=task.id if task else None,
            trial=stated_trial if is_trial and type(stated_trial) is int else None,
            verdict=verdict_of(findings),
            outcome=outcome,
            scores=scores,
            findings=tuple(findings),
            started_at=run.started_at,
            seconds=run.seconds,
            answer=run.output and shorten(run.output.strip(), _LONGEST_ANSWER),
            calls_used=len(run.tool_calls),
            calls_needed=_calls_needed(run, context),
            input_tokens=run.input_tokens,
            output_tokens=run.output_tokens,
            cost_usd=run.cost_usd,
            waste=reduce(add, waste.values()) if waste else None,
            span_id=run.span_id,
            unknown_scores=unknown_scores,
            metrics=context.scores,
        )
        result = self._policy.annotated(result, run, context)
        if review := self._policy.review(run, joined, result):
            result = replace(result, for_review=True)
        calls: defaultdict[Name, list[float | None]] = defaultdict(list)
        for call in run.tool_calls:
            calls["tool", call.name].append(call.seconds)
        for turn in run.model_calls:
            calls["model", turn.model].append(turn.seconds)
        unpriced = [c.model for c in run.model_calls if c.model and c.cost_usd is None and c.input_tokens is not None]
        return Judged(
            result,
            is_trial=is_trial,
            dimensions=_judged_dimensions(run, context, outcome),
            groups=self._groups(run, context),
            model_calls=len(run.model_calls),
            unpriced_models=frozenset(unpriced),
            calls=dict(calls),
            critical_path=critical_path(run),
            waste=waste,
            gates=self._policy.fits(run, joined),
            review=review,
            in_progress=find_gap(run, "in-progress") is not None,
            slow_run_waiver=self.engine.waiver_for("slow-run", run, task),
            changed_files=run.harness.changed_by_someone if run.harness else (),
        )

    def _groups(self, run: Run, context: Context) -> tuple[str | None, ...]:
        if self._by is None:
            return ()
        # For `run` and `model`, a selector also accepts other names of the same thing.
        models = [call.model for call in run.model_calls if call.model]
        values = {"run": [run.id], "model": models}.get(self._by) or values_of(self._by, run, context.task)
        return tuple(dict.fromkeys(as_text(value) for value in values if value is not HIDDEN)) or (None,)


def _unknown_scores(scores: dict[str, float | None], joined: Joined, outcome: Outcome | None) -> tuple[str, ...]:
    """Those of the scores always given that are null although there was something to judge."""
    task = joined.task
    if task is None:
        return tuple(METRICS) if joined.doubt else ()
    has_reference = any(each and each.calls is not None for each in (task.expect, *(t.expect for t in task.turns)))
    asked = {name: outcome is not None if name == "goal_accuracy" else has_reference for name in METRICS}
    return tuple([name for name, is_asked in asked.items() if is_asked and scores[name] is None])


def _with_unknown_metrics(unknown: tuple[str, ...], scored: "Scored", joined: Joined) -> tuple[str, ...]:
    """Where the run's task cannot be told, neither can it be told that there was nothing to judge."""
    statuses = ("unknown", "no-claim", "nothing-to-judge") if joined.doubt else ("unknown", "no-claim")
    named = [name for name, score in scored.scores.items() if score.status in statuses]
    return (*(name for name in unknown if name not in scored.scores), *named)


def _calls_needed(run: Run, context: Context) -> int | None:
    fewest = [
        (each.turn is None, min(sum(not slot.optional for slot in plan) for plan in each.at_best.plans))
        for each in references_of(run, context)
    ]
    # A reference for the whole run and those for its turns describe the same calls.
    return max(sum(count for whole, count in fewest if whole is kind) for kind in (True, False)) if fewest else None


def _judged_dimensions(run: Run, context: Context, outcome: Outcome | None) -> tuple[Dimension, ...]:
    asked: dict[Dimension, object] = {
        "outcome": outcome or (context.scores and any(s.min and s.status == "scored" for s in context.scores.values())),
        "trajectory": references_of(run, context),
        "scope": context.scope,
        "cost": context.budget,
    }
    return tuple([dimension for dimension, is_asked in asked.items() if is_asked])
