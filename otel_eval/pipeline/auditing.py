"""Judges runs one by one, then adds what only shows across them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

import polars as pl
from msgspec.structs import replace

import otel_eval
from otel_eval.analysis.confusion import MOST_LISTED, ConfusionBook
from otel_eval.analysis.gates import GateBook
from otel_eval.analysis.judged import Judged
from otel_eval.analysis.latency import ENOUGH_FOR
from otel_eval.analysis.ledger import Ledger
from otel_eval.analysis.metric_book import MetricBook
from otel_eval.analysis.summary import activities, groups_of, summarise, task_groups
from otel_eval.analysis.tail import SlowRun, find_tail
from otel_eval.checks.engine import with_ids
from otel_eval.checks.slow_run import slow_run_finding
from otel_eval.model.policy import ReviewItem
from otel_eval.model.report import AuditDocument, AuditVerdict, Intake, RunResult, SuiteIdentity, Summary
from otel_eval.model.run import Run
from otel_eval.model.score import JudgeUsage
from otel_eval.model.values import counted, some_of
from otel_eval.pipeline.judge import Judge
from otel_eval.pipeline.judging import judged_by
from otel_eval.pipeline.plan import PassedOver, Plan
from otel_eval.pipeline.reading import Reading
from otel_eval.pipeline.spool import Spilled, Spool
from otel_eval.report.progress import tracked
from otel_eval.report.report import Replay, Report
from otel_eval.suite.context import Context, context_for
from otel_eval.suite.digests import rules_digest
from otel_eval.suite.loader import Suite
from otel_eval.suite.metrics import score_names

# Gives runs oldest first, as often as it is called: at least those with these ids, or all for None.
Runs = Callable[[Collection[str] | None], Iterable[Run]]

# Results, their findings, calls and evidence, counted together.
_KEPT_IN_MEMORY = 100_000


def audit_reading(reading: Reading, plan: Plan) -> Report:
    runs = partial(reading.runs, plan.selection)
    # A judge's endpoint has one cap on calls, and one process keeps it busy.
    workers = None if plan.suite.file.judge else reading.crew.workers_for(reading.size)
    if workers is None:
        return audit_runs(runs, plan, reading.intake)
    passed_over = PassedOver()
    judged = judged_by(workers, reading, plan, passed_over)
    return assemble(judged, plan, reading.intake, passed_over, partial(_replay, runs, plan))


def audit_runs(runs: Runs, plan: Plan, intake: Callable[[], Intake]) -> Report:
    passed_over = PassedOver()
    with Judge(plan.suite, plan.by, plan.today) as judge:
        judged = judge.each(plan.admitted(runs(None), passed_over))
        return assemble(judged, plan, intake, passed_over, partial(_replay, runs, plan), judge.usage)


def _replay(runs: Runs, plan: Plan, ids: Collection[str] | None) -> Iterator[tuple[Run, Context]]:
    wanted = (run for run in runs(ids) if ids is None or run.id in ids)
    return ((run, context_for(plan.suite, joined.task)) for run, joined in plan.admitted(wanted, PassedOver()))


def assemble(
    judged_runs: Iterable[Judged],
    plan: Plan,
    intake: Callable[[], Intake],
    passed_over: PassedOver,
    replay: Replay | None = None,
    judge_usage: Callable[[], JudgeUsage | None] = lambda: None,
) -> Report:
    """The runs come oldest first. `intake`, `passed_over` and `judge_usage` are read once they are all through."""
    suite = plan.suite
    ledger, spool = Ledger(score_names(suite.file.metrics)), Spool(RunResult, _KEPT_IN_MEMORY)
    gates, labels, metrics = GateBook(suite.file), ConfusionBook(suite.file), MetricBook(suite.file)
    handles: list[RunResult | Spilled] = []
    review: list[ReviewItem] = []
    slow_waivers: dict[int, str] = {}
    changed_files: set[str] = set()
    trials: Counter[str | None] = Counter()
    in_progress = 0
    for judged in tracked(judged_runs, "Judging runs"):
        result = judged.result
        changed_files.update(judged.changed_files)
        # Whatever else an unfinished run may yet do, it cannot take back a violation.
        if judged.in_progress and result.verdict != "violation":
            in_progress += 1
            continue
        if judged.is_trial:
            result = replace(result, trial=trials[result.task]) if result.trial is None else result
            trials[result.task] += 1
        if judged.slow_run_waiver:
            slow_waivers[len(handles)] = judged.slow_run_waiver
        if judged.review and len(review) < MOST_LISTED:
            review.append(judged.review)
        ledger.add(judged)
        gates.add(result, judged.gates)
        labels.add(result)
        size = 1 + len(result.findings) + len(result.calls or ())
        if result.metrics:
            metrics.add(result)
            size += sum(1 + len(score.evidence) for score in result.metrics.values())
        handles.append(spool.put(result, size))

    frame, names = ledger.runs.frame(), list(ledger.names)
    left_out = {"in_progress": in_progress, **vars(passed_over)}
    summary = summarise(frame, ledger, suite, plan.tasks, left_out, metrics.summaries())
    tail, slow = find_tail(frame, ledger.path.frame(), names, summary.seconds)
    if suite.file.checks.get("slow-run") == "off":
        slow = {}
    if slow:
        counts = dict(sorted((summary.findings | {"slow-run": len(slow)}).items()))
        summary = replace(summary, findings=counts, waived=summary.waived + len(slow.keys() & slow_waivers.keys()))
    by_kind = activities(ledger.calls(), ledger.waste.frame(), names)
    grouped = frame.join(ledger.groups.frame().cast({"run": pl.Int64}), on="run") if plan.by else None
    head = AuditDocument(
        schema_version=1,
        verdict="inconclusive",
        date=plan.today,
        version=otel_eval.__version__,
        labels=plan.labels,
        suite=identity_of(suite),
        summary=summary,
        tail=tail,
        gates=gates.results(slow.keys() - slow_waivers.keys()),
        confusion=labels.confusion(),
        review=review,
        changed_files=sorted(changed_files),
        tasks=task_groups(frame, suite.file.tasks),
        by=plan.by,
        groups=[] if grouped is None else groups_of(grouped, "group"),
        tools=by_kind["tool"],
        models=by_kind["model"],
        judge=judge_usage(),
        input=intake(),
        notes=[],
        runs=[],
    )
    forced: list[AuditVerdict] = [*gates.untolerated]
    if metrics.proves_nothing:
        forced.append("inconclusive")
    notes = [*metrics.notes(), *_notes(head, plan, ledger, gates)]
    head = replace(head, verdict=_verdict(head, forced), notes=notes)

    def results() -> Iterator[RunResult]:
        for position, handle in enumerate(handles):
            result = spool.get(handle)
            yield (
                _with_slow_run(result, slow[position], summary, slow_waivers.get(position))
                if position in slow
                else result
            )

    return Report(head, results, replay)


def identity_of(suite: Suite) -> SuiteIdentity | None:
    return SuiteIdentity(suite.name, suite.digest, rules_digest(suite)) if suite.digest else None


def _with_slow_run(result: RunResult, cause: SlowRun, summary: Summary, waived: str | None) -> RunResult:
    finding = slow_run_finding(result, summary.seconds, *cause.name, cause.extra_seconds)
    return replace(result, findings=(*result.findings, *with_ids(result.id, [replace(finding, waived=waived)])))


def _verdict(head: AuditDocument, untolerated: Collection[AuditVerdict]) -> AuditVerdict:
    summary, verdicts = head.summary, {*untolerated, *(gate.verdict for gate in head.gates)}
    if "failed" in verdicts or head.changed_files:
        return "failed"
    incomplete = summary.missing_tasks or head.input.damage or summary.maybe_selected or not summary.runs
    return "inconclusive" if incomplete or "inconclusive" in verdicts else "passed"


def _notes(head: AuditDocument, plan: Plan, ledger: Ledger, gates: GateBook) -> Iterator[str]:
    summary, intake, suite, today = head.summary, head.input, plan.suite, plan.today
    if head.changed_files:
        files = some_of(head.changed_files)
        yield f"The audit fails because {files} changed while several runs could reach them; no run is blamed."
    if tolerated := summary.runs - summary.passed - gates.untolerated.total():
        yield f"{counted(tolerated, 'run')} did not pass, and counted only toward the gates on their rates."
    if summary.held_out:
        yield f"Left out {counted(summary.held_out, 'run')} of held-out tasks; --holdout takes them in."
    if summary.in_progress:
        yield f"{counted(summary.in_progress, 'run')} still in progress, and not judged yet."
    if not summary.runs and not summary.in_progress and not summary.held_out:
        selected_out = intake.traces > intake.traces_without_agent
        cause = "None fits the selection" if selected_out else "No span is a model call, tool call, retrieval or agent"
        in_window = " in this time window" * bool(plan.selection.since or plan.selection.until)
        where = (
            f" in {counted(intake.traces, 'trace')}. {cause}" if intake.traces else f": there is no trace{in_window}"
        )
        yield f"No agent run found{where}."
    elif intake.traces_without_agent:
        yield f"Left out {counted(intake.traces_without_agent, 'trace')} with no agent activity."
    if summary.maybe_selected:
        runs = counted(summary.maybe_selected, "run")
        yield f"Left out {runs} whose traces do not show whether they fit the selection."
    if intake.files_skipped:
        yield f"Skipped {counted(intake.files_skipped, 'file')} with no telemetry."
    if summary.unmatched and suite.file.tasks:
        yield f"{counted(summary.unmatched, 'run')} fit no task: held to the suite's own rules, but in no pass rate."
    if ledger.unpriced_models:
        yield f"No price is known for {', '.join(sorted(ledger.unpriced_models)[:10])}; give one under `prices`."
    if shaky := [name for name, enough in ENOUGH_FOR.items() if 0 < summary.seconds.count < enough]:
        sample = counted(summary.seconds.count, "timed run")
        yield f"{sample}: too few for {' or '.join(shaky)} to mean more than the slowest run."
    for waiver in suite.file.waive:
        if waiver.until and waiver.until < today:
            yield f"The waiver of {waiver.check} ({waiver.reason}) expired on {waiver.until}, and was not applied."
