"""Compares two audits, and says whether the candidate may ship."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from otel_eval.analysis.changes import changes_in, gain_in
from otel_eval.analysis.decision import UNKNOWN, Contest
from otel_eval.analysis.intervals import tidy
from otel_eval.analysis.lineup import Lineup, Pair, Samples, line_up
from otel_eval.analysis.samples import PASS_RATE, Audited, gather
from otel_eval.analysis.sides import describe_side
from otel_eval.analysis.slices import slices_of
from otel_eval.model.comparison import ComparisonDocument, Decision, Side, Uncompared
from otel_eval.model.report import AuditDocument, SuiteIdentity
from otel_eval.model.values import counted, some_of
from otel_eval.suite.gates import figure_of
from otel_eval.suite.metrics import ALWAYS_GIVEN

FailOn = Literal["worse", "undecided"]

_ACCEPTED = ("better", "not_worse")
_MOST_NAMED = 5
_HOW_RUNS_FIT = "A run fits by otel_eval.task.id, or by its first user message."


@dataclass(frozen=True)
class Terms:
    """How to decide, and what to record. `doubts` keep the comparison from passing, whatever it finds."""

    metric: str
    margin: float
    fail_on: FailOn
    suite: SuiteIdentity | None
    labels: dict[str, str]
    today: date
    version: str
    has_own_checks: bool
    doubts: Sequence[str] = ()
    notes: Sequence[str] = ()


def compare_audits(baseline: Audited, candidate: Audited, terms: Terms) -> ComparisonDocument:
    metric, samples = terms.metric, (gather(baseline, terms.metric), gather(candidate, terms.metric))
    lineup, traffic, uncompared = line_up(*samples)
    judged = terms.has_own_checks or any(_was_judged(side.head) for side in (baseline, candidate))
    contest = lineup.contest() if judged else None
    cases = lineup.cases() if judged else (Counter(), Counter())
    before = describe_side(baseline, lineup.baseline, cases[0], metric)
    after = describe_side(candidate, lineup.candidate, cases[1], metric)

    found: Decision = contest.decision(terms.margin) if contest else "undecided"
    outweighed = list(_outweighed(lineup, after, terms)) if metric != PASS_RATE and contest else []
    vetoed = found in _ACCEPTED and metric != PASS_RATE and (outweighed or after.violations)
    failures = [*_failures(found, candidate, after), *outweighed]
    doubts = [
        *terms.doubts,
        *_input_doubts(baseline, candidate),
        *_missing(lineup, samples, candidate, found, terms),
    ]
    if contest is None:
        doubts.insert(0, _why_nothing(baseline, candidate, judged, uncompared, metric))
    elif found == "undecided" and (doubt := _undecided(contest, after, terms)):
        doubts.insert(0, doubt)
    elif found in _ACCEPTED and terms.fail_on != "worse" and _rules_differ(before, after):
        doubts.append("The change of rules may explain the result. Audit both sides with the same suite.")

    changes = changes_in(lineup.pairs, baseline, candidate, metric)
    slices = slices_of(lineup, traffic, by_label=after.confusion is not None) if judged else []
    worse = [f"{each.key} {each.name}" for each in slices if each.decision == "worse"]
    warnings = [f"The candidate is significantly worse on {some_of(worse)}."] * bool(worse)
    return ComparisonDocument(
        schema_version=1,
        verdict="failed" if failures else "inconclusive" if doubts else "passed",
        decision="undecided" if vetoed else found,
        reasons=[*failures, *doubts],
        metric=metric,
        margin=terms.margin,
        paired=lineup.paired,
        test=contest.test if contest else None,
        cases=contest.cases if contest else 0,
        difference=None if before.value is None or after.value is None else tidy(after.value - before.value),
        p_value=contest.p_value if contest else None,
        interval=contest.interval if contest else None,
        cases_needed=contest.cases_needed(terms.margin) if contest and found == "undecided" else None,
        fixes=[change.task for change in changes if change.kind == "fix"],
        regressions=[change.task for change in changes if change.kind == "regression"],
        unknown=[pair[1].id for pair in lineup.pairs if _is_unknown(pair)],
        uncompared=uncompared,
        gates=after.gates,
        date=terms.today,
        version=terms.version,
        suite=terms.suite,
        labels=terms.labels,
        baseline=before,
        candidate=after,
        slices=slices,
        changes=changes,
        warnings=[*_unlike(lineup, before, after), *warnings],
        notes=[*terms.notes, *_notes(lineup, samples, candidate)],
    )


def _was_judged(head: AuditDocument) -> bool:
    """A run that nothing judged has passed nothing."""
    summary = head.summary
    scored = any(score is not None for score in summary.scores.values())
    return bool(head.tasks or scored or (head.suite and any(summary.dimensions.values())))


def _is_unknown(pair: Pair) -> bool:
    return any(value.low != value.high for sample in pair for value in sample.values)


def _tasks(names: Sequence[str]) -> str:
    return f"{counted(len(names), 'task')} ({some_of(names, _MOST_NAMED)})"


def _failures(decision: Decision, candidate: Audited, side: Side) -> Iterator[str]:
    if side.violations:
        yield f"The candidate has a violation in {counted(side.violations, 'run')}."
    if candidate.head.changed_files:
        yield f"Guarded files changed while the candidate ran: {some_of(candidate.head.changed_files)}."
    if decision == "worse":
        yield "The candidate is significantly worse."
    yield from (f"The candidate fails the gate {gate.name}." for gate in side.gates if gate.verdict == "failed")


def _outweighed(lineup: Lineup, candidate: Side, terms: Terms) -> Iterator[str]:
    """A score must not make up for checks that newly fail.

    One such task is enough, unless the score is itself a measure of those checks, or a gate says how many may fail.
    """
    sound = lineup.by_soundness()
    rates = (gate for gate in candidate.gates if figure_of(gate.metric, ()).kind in ("pass_rate", "pass^k"))
    lenient = terms.metric in ALWAYS_GIVEN or any(gate.min is not None and not gate.where for gate in rates)
    broken = [] if lenient else [pair[1].id for pair in sound.pairs if gain_in(pair) < 0]
    if broken:
        yield f"The candidate newly fails checks on {_tasks(broken)}, which no score makes up for."
    elif (contest := sound.contest()) and contest.decision(terms.margin) == "worse":
        yield "The candidate fails checks significantly more often, which no score makes up for."


def _undecided(contest: Contest, candidate: Side, terms: Terms) -> str | None:
    if contest.may_be_worse:
        return "The candidate may be significantly worse: it depends on runs whose result is unknown."
    if candidate.unknown == candidate.total:
        return "No run of the candidate has a known result."
    if terms.fail_on == "worse":
        return None
    return f"These cases show neither a difference, nor that any loss is under {terms.margin:g}."


def _why_nothing(baseline: Audited, candidate: Audited, judged: bool, uncompared: Uncompared, metric: str) -> str:
    for side, other in ((baseline, candidate), (candidate, baseline)):
        if side.shared and all(result.id in side.shared for result in side.results()):
            return f"Every run of {side.name} fits {other.name} too. Compare by a key that has one value in each run."
    if empty := [side.name for side in (baseline, candidate) if not any(side.results())]:
        return f"No agent run was found for {' or '.join(empty)}."
    if not judged:
        return "Nothing judged these runs. Give a suite with tasks that they fit, a scope, a budget or metrics."
    if uncompared.changed and not uncompared.unscored:
        return "No task has the same expectation on both sides. Audit both with the same suite."
    if bool(uncompared.baseline_only) != bool(uncompared.candidate_only) and not uncompared.unscored:
        unmatched = candidate if uncompared.baseline_only else baseline
        return f"No run of {unmatched.name} fits a task. {_HOW_RUNS_FIT}"
    return f"No run has a value of {metric} to compare."


def _input_doubts(baseline: Audited, candidate: Audited) -> Iterator[str]:
    for gate in candidate.head.gates:
        if gate.verdict == "inconclusive":
            yield f"It cannot be told whether the candidate keeps the gate {gate.name}."
    for role, head in (("baseline", baseline.head), ("candidate", candidate.head)):
        if head.input.damage:
            yield f"The {role}'s input has {counted(len(head.input.damage), 'damaged part')}: {head.input.damage[0]}."
        if unsure := head.summary.maybe_selected:
            yield f"The traces of {counted(unsure, 'run')} do not show whether they belong to the {role}."


def _missing(
    lineup: Lineup, samples: tuple[Samples, Samples], candidate: Audited, found: Decision, terms: Terms
) -> Iterator[str]:
    """A candidate must not pass by leaving out the tasks that it would have failed."""
    missing = candidate.head.summary.missing_tasks
    only_shared = [task.name for task in candidate.head.tasks if task.has_trials and task.name not in samples[1]]
    lost = [sample for task in (*missing, *only_shared) if (sample := samples[0].get(task)) and sample.values]
    if missing and all(side.keys() == {None} for side in samples):
        yield (
            f"No run fits a task, so nothing that the tasks expect was checked. {_HOW_RUNS_FIT} "
            "For production traffic, use a suite with only `when` tasks, or none."
        )
    elif missing and candidate.head.gates:
        yield f"The candidate has no run of {_tasks(missing)}, so the gates have not seen everything."
    elif lost:
        blanks = [replace(sample, values=Counter({UNKNOWN: sample.values.total()})) for sample in lost]
        whole = Lineup([*lineup.baseline, *lost * lineup.paired], [*lineup.candidate, *blanks], lineup.paired).contest()
        if whole and (whole.may_be_worse or (found in _ACCEPTED and whole.decision(terms.margin) not in _ACCEPTED)):
            yield f"The candidate has no run of {_tasks([each.id for each in lost])}, which could change the decision."


def _rules_differ(*sides: Side) -> bool:
    return len({side.suite and side.suite.rules_digest for side in sides}) > 1


def _unlike(lineup: Lineup, baseline: Side, candidate: Side) -> Iterator[str]:
    """What else differs between the sides, and may explain the result."""
    for what, field in (("input", "inputs"), ("system prompt", "prompts")):
        digests = ((other.id, getattr(one, field), getattr(other, field)) for one, other in lineup.pairs)
        if tasks := [task for task, one, other in digests if one and other and one != other]:
            yield f"The {what} differs between the sides on {_tasks(tasks)}."
    if _rules_differ(baseline, candidate):
        yield "The sides were judged by different tools, scope, budget, checks, waivers or metrics."
    if baseline.version != candidate.version:
        yield f"The baseline was judged by otel-eval {baseline.version}, and the candidate by {candidate.version}."


def _notes(lineup: Lineup, samples: tuple[Samples, Samples], candidate: Audited) -> Iterator[str]:
    if not lineup.paired and all(samples):
        yield "Unpaired: no case was run on both sides, so a difference may come from the traffic that each got."
    if renamed := [f"{one.id} is now {other.id}" for one, other in lineup.pairs if one.id != other.id]:
        yield f"Paired by their input, under another id: {_tasks(renamed)}."
    if candidate.shared:
        yield f"Not compared: {counted(len(candidate.shared), 'run')} that fit both sides."
    heads = zip(("baseline", "candidate"), samples, (lineup.baseline, lineup.candidate), strict=True)
    for role, side, compared in heads:
        taken = {each.id for each in compared}
        if left := sum(each.values.total() for each in side.values() if not each.are_trials and each.id not in taken):
            yield f"Not in the decision: {counted(left, 'run')} of the {role} that are no trials of a task."
    if missing := [task for task in candidate.head.summary.missing_tasks if task not in samples[0]]:
        yield f"Neither side has a run of {_tasks(missing)}."
    if unfinished := candidate.head.summary.in_progress:
        yield f"{counted(unfinished, 'run')} of the candidate still in progress, and not judged yet."
    if held_out := candidate.head.summary.held_out:
        yield f"Left out {counted(held_out, 'run')} of the candidate's held-out tasks; --holdout takes them in."
