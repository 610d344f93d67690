"""Sources to runs, in both passes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from otel_eval.model.errors import InputError
from otel_eval.model.report import Intake, Loss
from otel_eval.model.run import Run
from otel_eval.pipeline.gathering import Gathering, unread
from otel_eval.pipeline.joining import Group, join_traces
from otel_eval.pipeline.liveness import Liveness
from otel_eval.pipeline.pieces import Handle, Piece
from otel_eval.pipeline.selection import Selection
from otel_eval.pipeline.shards import Shard, cut, entries_of, oldest_first, rebuild
from otel_eval.pipeline.spool import Spilled, pack
from otel_eval.pipeline.workers import Crew
from otel_eval.reconstruct.entries import TraceEntry
from otel_eval.report.progress import progress
from otel_eval.sources.batch import Batch, Damage
from otel_eval.sources.files import Source
from otel_eval.suite.loader import Suite

RunBy = Literal["conversation", "trace"]

SHARD_BYTES = 4 << 20
_STORE_SHARD_BYTES = 32 << 20  # larger than a part, which a shard has to read whole


class Reading:
    """Making one is the first pass, which raises InputError if the input is unusable.

    Of a store, it reads only what the runs in `window` need. `observe` sees every batch that this process reads.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        suite: Suite,
        run_by: RunBy,
        window: Selection | None = None,
        observe: Callable[[Batch], None] = lambda batch: None,
        crew: Crew | None = None,
    ) -> None:
        if run_by not in ("conversation", "trace"):
            raise InputError(f"run_by must be `conversation` or `trace`, not `{run_by}`")
        self.crew = crew or Crew(jobs=1)
        self._options = suite.reading_options(join_conversations=run_by == "conversation")
        with progress("Reading spans") as advance:
            gathering = Gathering(self._options, self.crew, observe, advance)
            gathering.read(sources, window)
        self.damage = gathering.found.damage
        self._damage_of = {trace_id: str(damage) for damage in reversed(self.damage) for trace_id in damage.trace_ids}
        self._files_skipped = gathering.found.files_skipped
        self._spool, self._scratch, self._stores = gathering.spool, gathering.scratch, gathering.stores
        self._traces = len(gathering.index.traces)
        entries = list(gathering.index.traces.values())
        del gathering  # its table of traces is large, and joining builds one of its own
        self.size = sum(entry.size for entry in entries)
        self._groups = join_traces(entries, self._options)

    def intake(self) -> Intake:
        used = sum(len(part) for group in self._groups for part in group)
        losses = [Loss(damage.source, damage.line, damage.cause) for damage in self.damage]
        return Intake(self._traces, self._traces - used, self._files_skipped, losses)

    def note(self, damage: Iterable[Damage]) -> None:
        """What the second pass loses. It may be made more than once."""
        self.damage += [each for each in dict.fromkeys(damage) if each not in self.damage]

    def runs(self, selection: Selection, only: Collection[str] | None = None) -> Iterator[Run]:
        """Oldest first. It leaves out only what the selection's times rule out at a glance.

        Given `only`, it rebuilds at least the runs with those ids.
        """
        damage: list[Damage] = []
        rebuilt = (group for shard in self._shards(selection, only) for group in rebuild(shard, self._spool, damage))
        yield from oldest_first(rebuilt, lambda run: (run.started_at, run.id))
        self.note(damage)

    def shards_to_send(self, selection: Selection) -> Iterator[Shard]:
        """Each takes along the spans that only this process has."""

        def sendable(handle: Handle) -> Handle:
            if isinstance(handle, Spilled) and handle.file is None:
                return self._spool.read(handle)
            return pack(handle) if isinstance(handle, Piece) else handle

        def with_spans(entry: TraceEntry) -> TraceEntry:
            return replace(entry, pieces=tuple(map(sendable, entry.pieces)), packed_responses=b"")

        for shard in self._shards(selection, None):
            shard.groups[:] = [[list(map(with_spans, part)) for part in group] for group in shard.groups]
            yield shard

    def _shards(self, selection: Selection | None, only: Collection[str] | None) -> Iterator[Shard]:
        groups: Iterable[Group] = self._groups
        if only is not None:
            named = {run_id.partition("-")[0] for run_id in only} | set(only)
            having = [group for group in groups if any(entry.id in named for entry in entries_of(group))]
            found = {entry.id for group in having for entry in entries_of(group)}
            # A run is named after its first trace, unless it is one of a coding agent's prompts: then all are searched.
            groups = having if all(each in found or each.partition("-")[0] in found for each in only) else groups
        if selection and (selection.since or selection.until):
            groups = (g for g in groups if selection.may_take(g[0][0].start, max(each.end for each in entries_of(g))))
        return map(self._shard, cut(groups, _STORE_SHARD_BYTES if self._stores else SHARD_BYTES))

    def _shard(self, groups: list[Group]) -> Shard:
        ids = [entry.id for group in groups for entry in entries_of(group)] if self._stores or self._damage_of else []
        liveness = Liveness(self._options.idle_seconds)
        for store in self._stores:
            liveness.note(
                {each: store.arrivals[each] for each in ids if each in store.arrivals}, store.complete_through
            )
        damage_of = {each: self._damage_of[each] for each in ids if each in self._damage_of}
        expired = frozenset(each for store in self._stores for each in store.expired.intersection(ids))
        return Shard(groups, self._options, list(map(unread, self._stores)), damage_of, liveness, expired)
