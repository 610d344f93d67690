"""The jobs that keep a store: each takes plain arguments, to run in another process, and may be done twice."""

import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from otel_eval.dialects.own import RUN_ID
from otel_eval.dialects.reader import Glance, glance
from otel_eval.dialects.records import glance_at_record, place
from otel_eval.model.span import LogRecord, Span
from otel_eval.model.values import as_text
from otel_eval.sources.batch import Batch
from otel_eval.sources.store_rows import read_rows
from otel_eval.store import index, receipts
from otel_eval.store.index import KeyKind, Summary, key_of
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
    names: set[tuple[KeyKind, str]] = set()
    chunks = (rows[at : at + _CHUNK] for at in range(0, len(rows), _CHUNK))
    for item in (item for chunk in chunks for item in read_rows(chunk, store.name, part.segment)):
        names.update(_names_in(item) if isinstance(item, Batch) else (("trace", each) for each in item.trace_ids))
    start = min(row.start or row.filed_at for row in rows)
    end = max(max(row.start, row.end) or row.filed_at for row in rows)
    return Summary.of(start, end, {key_of(*name) for name in names})


def _names_in(batch: Batch) -> Iterator[tuple[KeyKind, str]]:
    for span in batch.spans:
        yield from _names_of(span, glance(span))
        for other in span.linked_traces:
            yield "trace", other
    for record in filter(None, map(place, batch.logs)):
        yield from _names_of(record, glance_at_record(record))


def _names_of(item: Span | LogRecord, seen: Glance) -> Iterator[tuple[KeyKind, str]]:
    yield "trace", item.trace_id or ""
    if run_id := item.attributes.get(RUN_ID) or item.resource.get(RUN_ID):
        yield "run", as_text(run_id)
    if seen.conversation_id:
        yield "conversation", seen.conversation_id
    if seen.response_id:
        yield "response", seen.response_id
    if seen.relay:
        yield from (("relay", each) for each in (*seen.relay.gives, *seen.relay.takes))
