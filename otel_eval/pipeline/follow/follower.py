"""Reads what is new in a store, and judges each run that it touches."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

import msgspec

from otel_eval.checks.registry import built_in_checks
from otel_eval.model.run import Run
from otel_eval.pipeline.follow.forgetting import forget_the_old
from otel_eval.pipeline.follow.neighbours import with_neighbours
from otel_eval.pipeline.follow.settings import Settings
from otel_eval.pipeline.follow.state import State
from otel_eval.pipeline.follow.traces import Traces
from otel_eval.pipeline.follow.verdicts import Verdicts
from otel_eval.pipeline.joining import Group, join_traces
from otel_eval.pipeline.judge import Judge
from otel_eval.pipeline.liveness import IN_PROGRESS, awaits_its_end, with_their_traces
from otel_eval.pipeline.plan import PassedOver, Plan
from otel_eval.pipeline.shards import not_rebuilt, span_count
from otel_eval.pipeline.window import read_traces
from otel_eval.reconstruct.conversations import runs_of
from otel_eval.reconstruct.limits import check_span_count
from otel_eval.reconstruct.traces import Trace
from otel_eval.report.live_events import Event
from otel_eval.sources.batch import Damage
from otel_eval.sources.store_feed import read_new
from otel_eval.sources.store_losses import lost_segments, silent_collectors
from otel_eval.sources.store_rows import StoredBatch
from otel_eval.store.layout import locate
from otel_eval.store.locks import is_held
from otel_eval.store.presence import read_presences
from otel_eval.store.retention import Horizon, horizons
from otel_eval.suite.join import Joined

_TRACES_AT_ONCE = 200
_TRACES_AT_ONCE_WITH_A_MODEL = 16
_SECONDS_BETWEEN_COMMITS = _SECONDS_BETWEEN_READS = 1.0
_SECONDS_BETWEEN_SWEEPS = 60.0

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Moment:
    """All that arrived before `through` has been read. A run with no end may still get one if `is_collecting`."""

    through: float
    is_collecting: bool


class Follower:
    def __init__(self, settings: Settings, plan: Plan, state: State, tell: Callable[[Event], None]) -> None:
        self.read_through: float | None = None
        self._settings, self._state = settings, state
        self._store = locate(settings.store)
        self._options = plan.suite.reading_options(join_conversations=settings.run_by == "conversation")
        self._traces = Traces(state, self._options)
        self._verdicts = Verdicts(state, {*built_in_checks(), *(each.name for each in plan.suite.user_checks)}, tell)
        self._judges = contextlib.ExitStack()
        self._swept = 0.0
        self._adopt(plan)

    def _adopt(self, plan: Plan) -> None:
        self._judges.close()
        self._plan = plan
        self._judge = self._judges.enter_context(Judge(plan.suite, plan.by, plan.today))
        # A model's opinion of half a run would cost money, and be thrown away.
        unscored = replace(plan.suite, file=msgspec.structs.replace(plan.suite.file, metrics={}))
        self._glance = self._judges.enter_context(Judge(unscored, plan.by, plan.today))

    def resume(self) -> bool:
        """Before the first step. True if it has to start afresh; see `State.prepare`."""
        afresh = self._state.prepare(self._settings.fingerprint(self._plan))
        # An age counts from the first start, or a restart would skip what came while the follower was down.
        if first := self._state.note("since"):
            selection = replace(self._plan.selection, since=datetime.fromisoformat(first))
            self._plan = replace(self._plan, selection=selection)
        else:
            self._state.set_note("since", self._plan.selection.since)
        return afresh

    def close(self) -> None:
        self._judges.close()

    def step(self, now: float, stopping: Callable[[], bool] = lambda: False) -> bool:
        """True if it has caught up with the store as it was `now`. It may be cut short anywhere, and taken up again."""
        if self._plan.today != date.today():  # waivers expire
            self._adopt(replace(self._plan, today=date.today()))
        moment = self._moment(now)
        self._read(stopping)
        # Runs that wait to be closed, by a slow model perhaps, must not keep a new violation from being seen.
        read_again_at = time.monotonic() + _SECONDS_BETWEEN_READS
        while (due := self._due(moment)) and not stopping():
            self._look_at(due, moment)
            if time.monotonic() > read_again_at and not self._state.value("SELECT 1 FROM traces WHERE due = 0"):
                break
        if now - self._swept >= _SECONDS_BETWEEN_SWEEPS:
            self._swept = now
            forget_the_old(self._state, self._traces, now, self._settings.window_seconds, self._options.idle_seconds)
        if due or stopping():
            return False
        self.read_through = moment.through
        return True

    def _moment(self, now: float) -> _Moment:
        """As in any audit, runs wait for a collector that has gone silent: it may hold a part of them."""
        presences = read_presences(self._store)
        self._note_silence([*silent_collectors(self._store, presences, None)])
        through = min([now, *(each.published_through / 1e9 for each in presences.values())])
        return _Moment(through, bool(presences) or any(map(is_held, self._store.log_folders())))

    def _note_silence(self, silent: list[Damage]) -> None:
        """Unlike damage, it ends."""
        before, now = self._state.note("silent") or [], [[each.source, each.cause] for each in silent]
        if now != before:
            with self._state.transaction():
                self._state.set_note("silent", now)
                self._state.count("changes")
            for source, cause in (each for each in now if each not in before):
                _logger.warning("%s: %s; later runs stay in progress", source, cause)

    def _read(self, stopping: Callable[[], bool]) -> None:
        # What came so long before `--since` is of no run that starts after it, nor needed to tell that one does not.
        since = self._plan.selection.since
        too_old = since.timestamp() - 2 * self._options.idle_seconds if since else 0
        if lost := list(lost_segments(self._store, since)):
            with self._state.transaction():
                for damage in lost:
                    self._skip(damage)
        feed = read_new(self._store, self._state.note("position"))
        while not stopping() and (news := next(feed, None)):
            commit_at, horizon = time.monotonic() + _SECONDS_BETWEEN_COMMITS, self._horizon()
            with self._state.transaction():
                while news:
                    item, position = news
                    if isinstance(item, StoredBatch) and item.received / 1e9 >= too_old:
                        self._traces.add(item, item.received / 1e9, horizon)
                    elif isinstance(item, Damage):
                        self._skip(item)
                    news = next(feed, None) if time.monotonic() < commit_at else None
                self._state.set_note("position", position)

    def _horizon(self) -> Horizon | None:
        return max(horizons(self._store), default=None)

    def _skip(self, damage: Damage) -> None:
        if self._traces.add_damage(damage, time.time()):
            _logger.warning("%s; skipped", damage)

    def _due(self, moment: _Moment) -> list[str]:
        # With no collector, a run that waits for its end need only be quiet.
        quiet_since = -1 if moment.is_collecting else moment.through - self._settings.quiet_seconds
        most = _TRACES_AT_ONCE_WITH_A_MODEL if self._plan.suite.file.judge else _TRACES_AT_ONCE
        query = "SELECT id FROM traces WHERE due IS NOT NULL AND (due <= ? OR arrived <= ?) ORDER BY due, start LIMIT ?"
        return self._state.column(query, moment.through, quiet_since, most)

    def _look_at(self, due: list[str], moment: _Moment) -> None:
        """Joins these traces and their neighbours afresh, and judges the runs that are not as they were."""
        entries = with_neighbours(self._state, due, self._traces.entry, self._options.idle_seconds)
        ids = [entry.id for entry in entries]
        with self._state.transaction():
            if gone := self._traces.not_held(ids):
                self._traces.take_back(gone, read_traces(self._settings.store, gone), self._horizon())
            former, waiting = self._traces.unassign(ids)
            changed: list[tuple[Run, Joined]] = []
            for run, traces in (each for group in join_traces(entries, self._options) for each in self._runs_of(group)):
                own = {trace.id for trace in traces}
                if former.get(run.id) == own and waiting.isdisjoint(own):
                    self._traces.assign(run.id, own, None)
                    del former[run.id]
                else:
                    changed += self._plan.admitted([self._scheduled(run, traces, moment)], PassedOver())
            for run_id in sorted(former.keys() - {run.id for run, _ in changed}):
                self._verdicts.withdraw(run_id)
            self._record(changed)

    def _runs_of(self, group: Group) -> Iterator[tuple[Run, list[Trace]]]:
        try:
            check_span_count(span_count(group))
            parts = self._traces.parts_of(group)
            runs = list(runs_of(parts, self._options))
        except Exception as error:
            self._skip(not_rebuilt(group, error))
            return
        for run, traces in with_their_traces(runs, parts):
            # As in any audit, a run that retention has begun on counts as deleted.
            if not self._traces.any_cut(run.trace_ids):
                yield run, traces

    def _scheduled(self, run: Run, traces: Sequence[Trace], moment: _Moment) -> Run:
        """Notes when the run closes. Until then it has a gap, so that no check rests on what is absent."""
        patience = self._settings.quiet_seconds
        own = [trace.id for trace in traces]
        if moment.is_collecting and run.harness is None and awaits_its_end(run, traces):
            patience = max(patience, self._options.idle_seconds)
        closes = self._traces.last_arrival(own) + patience
        is_open = closes > moment.through
        self._traces.assign(run.id, own, closes if is_open else None)
        return msgspec.structs.replace(run, gaps=(*run.gaps, IN_PROGRESS)) if is_open else run

    def _record(self, changed: list[tuple[Run, Joined]]) -> None:
        closed = []
        for run, joined in changed:
            if IN_PROGRESS not in run.gaps:
                closed.append((run, joined))
                continue
            judged = self._glance(run, joined)
            if judged.result.verdict == "violation":  # it goes on the page now, so it needs every score's place
                judged = self._judge(run, joined)
            self._verdicts.record(run, judged, self._traces.last_arrival(self._traces.of_run(run.id)))
        for (run, _), judged in zip(closed, self._judge.each(closed), strict=True):
            self._verdicts.record(run, judged, self._traces.last_arrival(self._traces.of_run(run.id)))
