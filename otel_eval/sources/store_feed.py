"""What is new in a store since a position."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from otel_eval.sources.batch import Damage
from otel_eval.sources.store_losses import lost_part
from otel_eval.sources.store_rows import StoredBatch, read_rows
from otel_eval.store.layout import JOURNAL, Segment, Store
from otel_eval.store.parts import DamagedFile, announced, read_part, read_segment
from otel_eval.store.retention import horizons

# For each writer: the number of the segment, and the offset in it, of what is to be read next. It is plain JSON.
Position = Mapping[str, Sequence[int]]
_Place = tuple[int, int]


def read_new(store: Store, position: Position | None = None) -> Iterator[tuple[StoredBatch | Damage, Position]]:
    """Each item with the position from which to go on after it. Raises OSError if the storage fails.

    Nothing is missed. Some items come again after stopping in the middle of a compacted segment.
    """
    # The log comes first: a segment leaves it only once it is in the journal.
    in_log = store.segments()
    writers = {key.rpartition("/")[2] for key in store.objects.folders(JOURNAL)} | {each.writer for each in in_log}
    reached = {writer: place for writer, place in (position or {}).items() if writer in writers}
    for writer in sorted(writers):
        first, offset = reached.get(writer, (0, 0))
        numbers = {each.number for each in in_log if each.writer == writer and each.number >= first}
        for number in sorted(numbers.union(_published(store, writer, first))):
            segment = Segment(writer, number)
            for item, place in _read(store, segment, in_log.get(segment), offset if number == first else 0):
                reached = reached | {writer: list(place)}
                yield item, reached


def _published(store: Store, writer: str, first: int) -> list[int]:
    # A listing may miss an entry that is made meanwhile, yet show the next one. A second listing cannot miss it.
    listed = store.published(writer, first)
    return [number for number in store.published(writer, first) if number <= listed[-1]] if listed else []


def _read(
    store: Store, segment: Segment, path: Path | None, offset: int
) -> Iterator[tuple[StoredBatch | Damage, _Place]]:
    try:
        requests = read_segment(path, offset) if path else None
    except FileNotFoundError:
        requests = None
    if requests is None:
        yield from ((item, (segment.number, offset)) for item in _read_parts(store, segment, offset))
        yield StoredBatch([], []), (segment.number + 1, 0)
        return
    for rows, end in requests:
        yield from ((item, (segment.number, end)) for item in read_rows(rows, store.name, segment))


def _read_parts(store: Store, segment: Segment, offset: int) -> Iterator[StoredBatch | Damage]:
    for part in announced(store, segment) or ():
        try:
            rows = read_part(store, part)
        except DamagedFile as error:
            yield Damage(f"{store.name}/{part.key}", None, str(error), error.trace_ids)
            continue
        if rows is None:
            yield from lost_part(store, part, max(horizons(store), default=None))
        else:
            yield from read_rows([row for row in rows if row.offset >= offset], store.name, segment)
