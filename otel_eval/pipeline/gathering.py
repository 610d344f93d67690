"""The first pass: reads the sources once, and indexes their traces. Workers take what they can reach themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from otel_eval.dialects.reader import AttributeNames
from otel_eval.model.errors import InputError
from otel_eval.pipeline import slices
from otel_eval.pipeline.index import Index
from otel_eval.pipeline.pieces import Handle, Piece, Stored, home_of
from otel_eval.pipeline.selection import Selection
from otel_eval.pipeline.slices import Slice, read_slice, size_of, slices_of
from otel_eval.pipeline.spool import Scratch, Spool
from otel_eval.pipeline.workers import Crew
from otel_eval.reconstruct.entries import TraceEntry
from otel_eval.reconstruct.options import Options
from otel_eval.sources.batch import Batch, Damage, Page
from otel_eval.sources.files import File, Skipped, Source, StoreFound, find_files, nothing_readable, read_file
from otel_eval.sources.pages import missing_pages

if TYPE_CHECKING:
    from otel_eval.sources.store import Snapshot

# Bytes of input. As objects, spans take up to twice as much.
MEMORY_LIMIT = 200_000_000

_TYPICAL_PART_BYTES = 4 << 20
_UNSHARED = (
    "a worker cannot reach {}: to audit files on a cluster, they and TMPDIR must be on a disk that its workers share; "
    "a store on S3 needs none"
)


class Found(Struct):
    """What was found in some of the input, besides spans."""

    damage: list[Damage] = []
    pages: list[Page] = []
    files_skipped: int = 0
    readable: bool = False

    def batches(self, items: Iterable[Batch | Damage | Skipped]) -> Iterator[Batch]:
        for item in items:
            if isinstance(item, Batch):
                self.readable = True
                if item.page:
                    self.pages.append(item.page)
                yield item
            elif isinstance(item, Damage):
                self.damage.append(item)
            else:
                self.files_skipped += 1


class Gathering:
    def __init__(self, options: Options, crew: Crew, observe: Callable[[Batch], None], advance: Callable[[int], None]):
        self.index = Index(options.attribute_names)
        self.spool = Spool(Piece, MEMORY_LIMIT)
        self.scratch = Scratch()
        self.found = Found()
        self.stores: list[Snapshot] = []
        self._options, self._crew, self._observe, self._advance = options, crew, observe, advance

    def read(self, sources: Sequence[Source], window: Selection | None) -> None:
        """Raises InputError for a missing source, a named file that is not telemetry, and if nothing is readable."""
        inputs = find_files(sources)
        self._read_files([each for each in inputs if isinstance(each, File)])
        self.found.damage += missing_pages(self.found.pages)
        if locations := [each.location for each in inputs if isinstance(each, StoreFound)]:
            self._read_stores(locations, window)
        elif inputs and not self.found.readable:
            raise nothing_readable(sources, next(iter(self.found.damage), None))

    def _add(self, items: Iterable[Batch | Damage | Skipped]) -> None:
        for batch in self.found.batches(items):
            self._observe(batch)
            self.index.add(batch, self.spool.put)
            self._advance(len(batch.spans))

    def _merge(self, indexed: _Indexed) -> None:
        self.index.merge(indexed.entries)
        self.found.damage += indexed.found.damage
        self.found.pages += indexed.found.pages
        self.found.files_skipped += indexed.found.files_skipped
        self.found.readable |= indexed.found.readable
        self._advance(indexed.spans)

    def _read_files(self, files: list[File]) -> None:
        sizes = [size_of(file) for file in files] if self._crew.can_help else []
        if (workers := self._crew.workers_for(sum(sizes)) if any(sizes) else None) is None:
            self._add(item for file in files for item in read_file(file))
            return
        work = partial(_index_slices, self._options.attribute_names, self.scratch.folder)
        waiting: list[File] = []
        # In the order of the files, so that damage is listed as it would be without workers.
        for file, size in (*zip(files, sizes, strict=True), (None, 0)):
            if file and size:
                waiting.append(replace(file, base=Path.cwd()))
                continue
            for indexed in workers.map(work, _bundles(cut for each in waiting for cut in slices_of(each))):
                self._merge(indexed)
            waiting = []
            self._add(read_file(file) if file else ())

    def _read_stores(self, locations: list[str], window: Selection | None) -> None:
        # These bring in protobuf, which JSON input does without.
        from otel_eval.pipeline.window import Unread
        from otel_eval.sources.store import Snapshot

        self.stores = [Snapshot(location, home_of) for location in locations]
        for store in self.stores:
            self._add(store.missing(window.since, window.until) if window else store.missing(None, None))
            self._add(store.read_logs())
        numbered = list(enumerate(self.stores))
        # A store's index knows nothing of a suite's own name for the conversation id.
        if not (window and (window.since or window.until)) or "conversation_id" in dict(self._options.attribute_names):
            self._read_parts([Stored(number, part) for number, store in numbered for part in store.parts()])
            return
        rest = Unread(self.stores)
        self._read_parts(rest.within(window))
        for each in rest.crossing(window, self._options.idle_seconds, self.index.traces):
            self._add(self.stores[each.store].read_part(each.part))

    def _read_parts(self, parts: list[Stored]) -> None:
        workers = self._crew.workers_for(len(parts) * _TYPICAL_PART_BYTES) if parts else None
        if workers is None:
            self._add(item for each in parts for item in self.stores[each.store].read_part(each.part))
            return
        work = partial(_index_part, self._options.attribute_names, [unread(store) for store in self.stores])
        for each, (indexed, arrivals, expired) in zip(parts, workers.map(work, parts), strict=True):
            self._merge(indexed)
            store = self.stores[each.store]
            store.expired |= expired
            store.arrivals |= {key: at for key, at in arrivals.items() if at > store.arrivals.get(key, 0)}


def unread(store: Snapshot) -> Snapshot:
    """The same moment of the store, without the notes on each trace that reading it has piled up."""
    fresh = copy(store)
    fresh.arrivals, fresh.expired = {}, set()
    return fresh


def _bundles(cuts: Iterable[Slice]) -> Iterator[list[Slice]]:
    """Small files travel together."""
    bundle: list[Slice] = []
    size = 0
    for cut in cuts:
        bundle.append(cut)
        if (size := size + cut.end - cut.start) >= slices.SLICE_BYTES:
            yield bundle
            bundle, size = [], 0
    if bundle:
        yield bundle


class _Indexed(Struct, frozen=True):
    entries: list[TraceEntry]
    found: Found
    spans: int


def _indexed(
    items: Iterable[Batch | Damage | Skipped], names: AttributeNames, keep: Callable[[Piece, int], Handle]
) -> _Indexed:
    index, found, spans = Index(names), Found(), 0
    for batch in found.batches(items):
        index.add(batch, keep)
        spans += len(batch.spans)
    return _Indexed(list(index.traces.values()), found, spans)


def _index_slices(names: AttributeNames, folder: str, cuts: list[Slice]) -> _Indexed:
    if not Path(folder).is_dir():
        raise InputError(_UNSHARED.format(folder))
    spool = Spool(Piece, -1, folder)
    indexed = _indexed((item for cut in cuts for item in read_slice(cut)), names, spool.put)
    spool.close()
    return indexed


def _index_part(
    names: AttributeNames, stores: list[Snapshot], stored: Stored
) -> tuple[_Indexed, dict[str, int], set[str]]:
    store = unread(stores[stored.store])
    return _indexed(store.read_part(stored.part), names, lambda piece, size: stored), store.arrivals, store.expired
