"""Reads a store as it stood at one moment, whatever its collectors do meanwhile."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from operator import attrgetter

from otel_eval.model.errors import InputError
from otel_eval.model.span import LogRecord
from otel_eval.sources.batch import Batch, Damage
from otel_eval.sources.store_losses import lost_part, lost_segments, silent_collectors
from otel_eval.sources.store_rows import read_rows
from otel_eval.store.index import Hour, Summary, indexed, read_hours, read_summaries
from otel_eval.store.layout import Location, Part, Segment, open_store
from otel_eval.store.locks import is_held
from otel_eval.store.parts import DamagedFile, read_part, read_segment
from otel_eval.store.presence import read_presences
from otel_eval.store.retention import horizons
from otel_eval.store.rows import Row

# The parts of one batch reach their collectors in any order, and those have clocks of their own.
_SLACK = 10 * 10**9


class Snapshot:
    """Read the logs first, then list the parts: a segment is deleted only once all its parts are there.

    Every method raises InputError if the storage fails.
    """

    def __init__(self, location: Location, home_of: Callable[[LogRecord], str | None] = attrgetter("trace_id")) -> None:
        """`home_of` gives the trace whose arrival a log record counts for."""
        self._home_of = home_of
        self._store = store = open_store(location)
        self._began = time.time_ns()
        self._seen: set[Segment] = set()
        with self._failures():
            self._presences = read_presences(store)
            self._is_held = any(map(is_held, store.log_folders()))
            self._horizon = max(horizons(store), default=None)
        marks = [each.published_through - _SLACK for each in self._presences.values()]
        self.complete_through = min(marks, default=None)  # collectors elsewhere still hold what came later
        self.arrivals: dict[str, int] = {}  # while a collector is running: when each trace was last added to
        self.expired: set[str] = set()  # traces of which retention may have deleted a part

    def missing(self, since: datetime | None, until: datetime | None) -> Iterator[Damage]:
        """What logs that cannot be read may hold of that time."""
        with self._failures():
            yield from silent_collectors(self._store, self._presences, until)
            yield from lost_segments(self._store, since)

    def read_logs(self) -> Iterator[Batch | Damage]:
        with self._failures():
            for segment, path in self._store.segments().items():
                try:
                    requests = read_segment(path)
                except FileNotFoundError:
                    continue
                self._seen.add(segment)
                for rows, _ in requests:
                    yield from self._items(rows, segment)

    def parts(self) -> list[Part]:
        """With those that only the index remembers, so that reading them reports the loss."""
        with self._failures():
            found = {(part.hour, part.segment): part for part in (*indexed(self._store), *self._store.parts())}
            # Retention may have run since the start, and what it deleted is in no listing.
            self._horizon = max(horizons(self._store), default=None)
        return sorted(part for part in found.values() if part.segment not in self._seen)

    def hours(self) -> list[Hour]:
        with self._failures():
            return read_hours(self._store, self.parts())

    def summaries(self, parts: Iterable[Part]) -> dict[Part, Summary | None]:
        with self._failures():
            return read_summaries(self._store, parts)

    def read_part(self, part: Part, only: Collection[str] | None = None) -> Iterator[Batch | Damage]:
        """`only` is for a second reading: it leaves out the spans of other traces, and damage that the first gave."""
        with self._failures():
            try:
                rows = read_part(self._store, part, only)
            except DamagedFile as error:
                yield Damage(f"{self._store.name}/{part.key}", None, str(error), error.trace_ids)
                return
            if rows is None and only is not None:
                yield Damage(f"{self._store.name}/{part.key}", None, "it was deleted during the audit")
            elif rows is None:
                self._horizon = max(horizons(self._store), default=None)  # it may just have expired
                yield from lost_part(self._store, part, self._horizon)
            yield from self._items(rows or [], part.segment)

    def _items(self, rows: list[Row], segment: Segment) -> Iterator[Batch | Damage]:
        if self._is_held:
            # What comes later is left out, or a run's end could be seen without its middle.
            rows = [row for row in rows if row.received <= self._began or row.kind == "damage"]
        if self._horizon:
            deleted, recent = self._horizon.cuts(rows)
            self.expired |= deleted
            for trace_id in sorted(recent):
                yield Damage(self._store.name, None, f"trace {trace_id} began before what --retain keeps", (trace_id,))
        for item in read_rows(rows, self._store.name, segment):
            if isinstance(item, Batch) and (self._is_held or self.complete_through is not None):
                self._note_arrivals(rows, item.logs)
            yield item

    def _note_arrivals(self, rows: list[Row], records: Iterable[LogRecord]) -> None:
        homes = map(self._home_of, records)  # in the order of their rows
        for row in rows:
            trace_id = next(homes) if row.kind == "log" else row.trace_id
            if trace_id and row.received > self.arrivals.get(trace_id, 0):
                self.arrivals[trace_id] = row.received

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{error.filename or self._store.name}: {error.strerror or error}") from None
