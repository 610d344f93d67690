"""The report on the runs of a follower's window, put together from the verdicts that it has."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from otel_eval.model.report import Intake, Loss
from otel_eval.model.run import Run
from otel_eval.pipeline.auditing import assemble
from otel_eval.pipeline.follow.settings import Settings
from otel_eval.pipeline.follow.state import State
from otel_eval.pipeline.follow.traces import Traces
from otel_eval.pipeline.follow.verdicts import stored_verdict
from otel_eval.pipeline.joining import join_traces
from otel_eval.pipeline.plan import PassedOver, Plan
from otel_eval.reconstruct.conversations import runs_of
from otel_eval.report.report import Report
from otel_eval.suite.context import Context, context_for

MOST_RUNS = 50_000


def window_start(state: State, settings: Settings, now: float) -> float:
    """Later than the setting says, if the window would hold too many runs."""
    query = "SELECT arrived FROM runs WHERE judged IS NOT NULL ORDER BY arrived DESC LIMIT 1 OFFSET ?"
    return max(now - settings.window_seconds, float(state.value(query, MOST_RUNS - 1) or 0))


def recent_report(state: State, settings: Settings, plan: Plan, since: float) -> Report:
    """Make and use it within one transaction."""
    options = plan.suite.reading_options(join_conversations=settings.run_by == "conversation")
    traces = Traces(state, options)
    ids = state.column("SELECT id FROM runs WHERE judged IS NOT NULL AND arrived >= ? ORDER BY start, id", since)

    def replay(wanted: Collection[str] | None) -> Iterator[tuple[Run, Context]]:
        # Runs that share their traces are rebuilt together.
        chosen: defaultdict[frozenset[str], set[str]] = defaultdict(set)
        for run_id in (each for each in ids if wanted is None or each in wanted):
            chosen[frozenset(traces.of_run(run_id))].add(run_id)
        for own, run_ids in chosen.items():
            for group in join_traces(() if traces.not_held(own) else filter(None, map(traces.entry, own)), options):
                runs = (run for run in runs_of(traces.parts_of(group), options) if run.id in run_ids)
                yield from ((run, context_for(plan.suite, plan.join(run).task)) for run in runs)

    def intake() -> Intake:
        in_a_run = "EXISTS (SELECT 1 FROM members WHERE trace = id)"
        counts = f"SELECT count(*), coalesce(sum({in_a_run}), 0) FROM traces WHERE held IN (0, 1) AND arrived >= ?"
        read, used = state.execute(counts, [since]).fetchone()
        damage = state.execute("SELECT source, cause FROM damage WHERE trace = '' AND arrived >= ?", [since])
        losses = [Loss(source, None, cause) for source, cause in (*(state.note("silent") or ()), *damage)]
        return Intake(read, read - used, 0, losses)

    judged = (stored_verdict(state, run_id) for run_id in ids)
    return assemble(judged, plan, intake, PassedOver(), replay)
