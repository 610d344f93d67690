"""The traces that a follower has read: their index entries, and a copy of their spans for as long as that helps."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from otel_eval.pipeline.follow.neighbours import file_keys
from otel_eval.pipeline.follow.state import State
from otel_eval.pipeline.index import Index
from otel_eval.pipeline.joining import Group
from otel_eval.pipeline.pieces import Piece, pieces_of
from otel_eval.pipeline.shards import trace_of
from otel_eval.reconstruct.entries import TraceEntry
from otel_eval.reconstruct.options import Options
from otel_eval.reconstruct.traces import Trace
from otel_eval.sources.batch import Batch, Damage
from otel_eval.store.retention import Horizon

_decode_entry = msgspec.json.Decoder(TraceEntry).decode
_decode_piece = msgspec.json.Decoder(Piece).decode
_encode = msgspec.json.Encoder().encode


class Traces:
    def __init__(self, state: State, options: Options) -> None:
        self._state, self._options = state, options

    def entry(self, trace_id: str) -> TraceEntry | None:
        stored = self._state.value("SELECT entry FROM traces WHERE id = ?", trace_id)
        return _decode_entry(stored) if stored else None

    def add(self, batch: Batch, arrived: float, horizon: Horizon | None) -> None:
        """Each trace in the batch becomes due at once."""
        index = Index(self._options.attribute_names)
        for trace_id in pieces_of(batch):
            if known := self.entry(trace_id):
                index.traces[trace_id] = known
        index.add(batch)
        for entry in index.traces.values():
            self._state.execute(
                "INSERT INTO traces VALUES (?, ?, ?, ?, 0, 1, 0) ON CONFLICT (id) DO UPDATE SET due = 0,"
                " entry = excluded.entry, start = excluded.start, arrived = max(arrived, excluded.arrived)",
                (entry.id, _encode(replace(entry, pieces=())), entry.start / 1e9, arrived),
            )
            self._hold(entry)
            file_keys(self._state, entry)
            if horizon and arrived <= horizon.at / 1e9:
                self._note_cut(entry.id, horizon)

    def _note_cut(self, trace_id: str, horizon: Horizon) -> None:
        self._state.execute("UPDATE traces SET cut = 1 WHERE id = ? AND start < ?", (trace_id, horizon.before / 1e9))

    def any_cut(self, trace_ids: Iterable[str]) -> bool:
        return any(self._state.value("SELECT cut FROM traces WHERE id = ?", each) for each in trace_ids)

    def _hold(self, entry: TraceEntry) -> None:
        copies = [(entry.id, zlib.compress(_encode(piece), 1)) for piece in entry.pieces]
        self._state.execute_many("INSERT INTO pieces VALUES (?, ?)", copies)
        self._state.adjust("held_bytes", sum(len(content) for _, content in copies))

    def add_damage(self, damage: Damage, arrived: float) -> bool:
        """False if it was known."""
        rows = [(damage.source, damage.cause, trace_id, arrived) for trace_id in ("", *damage.trace_ids)]
        if not self._state.execute_many("INSERT OR IGNORE INTO damage VALUES (?, ?, ?, ?)", rows).rowcount:
            return False
        self._state.execute_many("UPDATE traces SET due = 0 WHERE id = ?", [[each] for each in damage.trace_ids])
        self._state.count("damage")
        return True

    def unassign(self, trace_ids: Iterable[str]) -> tuple[dict[str, set[str]], set[str]]:
        """Gives the runs that they were in, each with its traces; and those of them that were not settled."""
        runs: dict[str, set[str]] = {}
        waiting = set()
        for trace_id in trace_ids:
            for run_id in self._state.column("SELECT run FROM members WHERE trace = ?", trace_id):
                runs.setdefault(run_id, set()).add(trace_id)
            self._state.execute("DELETE FROM members WHERE trace = ?", [trace_id])
            if self._state.execute(
                "UPDATE traces SET due = NULL WHERE id = ? AND due IS NOT NULL", [trace_id]
            ).rowcount:
                waiting.add(trace_id)
        return runs, waiting

    def assign(self, run_id: str, trace_ids: Collection[str], due: float | None) -> None:
        """A run's traces all take its last arrival, so that they fall due, and are forgotten, together."""
        arrived = self.last_arrival(trace_ids)
        self._state.execute_many("REPLACE INTO members VALUES (?, ?)", [(run_id, each) for each in trace_ids])
        self._state.execute_many(
            "UPDATE traces SET due = coalesce(min(due, :due), due, :due), arrived = :arrived WHERE id = :id",
            [{"due": due, "arrived": arrived, "id": each} for each in trace_ids],
        )

    def of_run(self, run_id: str) -> list[str]:
        return self._state.column("SELECT trace FROM members WHERE run = ?", run_id)

    def last_arrival(self, trace_ids: Iterable[str]) -> float:
        return max(float(self._state.value("SELECT arrived FROM traces WHERE id = ?", each)) for each in trace_ids)

    def let_go(self, trace_ids: Iterable[str]) -> None:
        for trace_id in trace_ids:
            size = self._state.value("SELECT sum(length(content)) FROM pieces WHERE trace = ?", trace_id)
            self._state.adjust("held_bytes", -(size or 0))
            self._state.execute("DELETE FROM pieces WHERE trace = ?", (trace_id,))
            self._state.execute("UPDATE traces SET held = 0 WHERE id = ?", (trace_id,))

    def not_held(self, trace_ids: Iterable[str]) -> list[str]:
        return [each for each in trace_ids if not self._state.value("SELECT held FROM traces WHERE id = ?", each)]

    def take_back(
        self, trace_ids: Collection[str], from_the_store: Iterable[Batch | Damage], horizon: Horizon | None
    ) -> None:
        index = Index(self._options.attribute_names)
        for item in from_the_store:
            if isinstance(item, Batch):
                index.add(item)
        for trace_id in trace_ids:
            if trace_id in index.traces:
                self._hold(index.traces[trace_id])
            self._state.execute("UPDATE traces SET held = 1 WHERE id = ?", (trace_id,))
            if horizon:
                self._note_cut(trace_id, horizon)

    def parts_of(self, group: Group) -> Sequence[Sequence[Trace]]:
        """Without the traces that retention has deleted meanwhile."""
        return [traces for part in group if (traces := list(self._rebuilt(part)))]

    def _rebuilt(self, entries: Iterable[TraceEntry]) -> Iterator[Trace]:
        for entry in entries:
            copies = self._state.column("SELECT content FROM pieces WHERE trace = ?", entry.id)
            damage = self._state.value("SELECT source || ': ' || cause FROM damage WHERE trace = ?", entry.id)
            if copies:
                pieces = [_decode_piece(zlib.decompress(content)) for content in copies]
                yield trace_of(entry, pieces, self._options, damage)
