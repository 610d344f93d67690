"""The jobs that keep a store: each takes plain arguments, to run in another process, and may be done twice."""

import time
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from msgspec import Struct

from otel_eval.dialects.records import place
from otel_eval.reconstruct.entries import TraceEntry, note, ties_of
from otel_eval.sources.batch import Damage
from otel_eval.sources.store_rows import read_rows
from otel_eval.store import index, receipts
from otel_eval.store.index import Summary, key_of
from otel_eval.store.layout import Part, Segment, Store, open_store
from otel_eval.store.objects import Folder
from otel_eval.store.parts import DamagedFile, announce, read_part, write_parts
from otel_eval.store.retention import expire
from otel_eval.store.rows import Row

_CHUNK = 64  # spans at a time: few enough to stay in the processor's cache
_opened = lru_cache(maxsize=1)(open_store)


class Compacted(Struct, frozen=True):
    days: set[str]
    damaged: int  # stretches of the segment; they are moved along with the rest


def compact(location: str, segment: Segment, path: Path) -> Compacted:
    """Moves a sealed segment into the store."""
    store, parts, damaged = _opened(location), [], 0
    for part, rows in write_parts(store, segment, path):
        index.write_summary(store, part, _summarise(store, part, rows))
        parts.append(part)
        damaged += sum(row.kind == "damage" for row in rows)
    if parts:
        announce(store, segment, parts)
    receipts.settle(receipts.home_of_receipts(store, path.parent), segment)
    Folder(path.parent).delete(path.name)
    return Compacted({part.day for part in parts}, damaged)


def delete_old(location: str, retain_seconds: float) -> None:
    expire(_opened(location), retain_seconds)


def mend_index(location: str, day: str, seconds: float) -> bool:
    """Rebuilds what the day's index lacks, and its outline. False if the time ran out."""
    store = _opened(location)
    parts = store.parts(day)
    missing = index.unindexed(store, day, parts)
    deadline = time.monotonic() + seconds
    for part in missing:
        try:
            rows = read_part(store, part)
        except DamagedFile:
            continue  # with no summary, every reader opens it and reports it
        if rows:
            index.write_summary(store, part, _summarise(store, part, rows))
            if time.monotonic() > deadline:
                return False
    return index.outline_day(store, day, parts, deadline)


def _summarise(store: Store, part: Part, rows: list[Row]) -> Summary:
    entries: dict[str, TraceEntry] = {}

    def entry_of(trace_id: str) -> TraceEntry:
        return entries.get(trace_id) or entries.setdefault(trace_id, TraceEntry(trace_id))

    chunks = (rows[at : at + _CHUNK] for at in range(0, len(rows), _CHUNK))
    for item in (item for chunk in chunks for item in read_rows(chunk, store.name, part.segment)):
        if isinstance(item, Damage):
            for trace_id in item.trace_ids:
                entry_of(trace_id)
            continue
        for trace_id, spans in groupby(item.spans, attrgetter("trace_id")):
            note(entry_of(trace_id), list(spans), (), ())
        for record in filter(None, map(place, item.logs)):
            note(entry_of(record.trace_id or ""), (), [record], ())
    start = min(row.start or row.filed_at for row in rows)
    end = max(max(row.start, row.end) or row.filed_at for row in rows)
    return Summary.of(start, end, {key_of(*tie) for entry in entries.values() for tie, _ in ties_of(entry)})
