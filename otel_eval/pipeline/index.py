"""The entry of each trace that has been read, and where its spans are kept."""

import sys
from collections.abc import Callable, Iterable

from otel_eval.dialects.reader import AttributeNames
from otel_eval.pipeline.pieces import Handle, Piece, pieces_of
from otel_eval.reconstruct.entries import TraceEntry, absorb, add_pieces, note
from otel_eval.sources.batch import Batch


class Index:
    def __init__(self, names: AttributeNames) -> None:
        self.traces: dict[str, TraceEntry] = {}
        self._names = names

    def add(self, batch: Batch, keep: Callable[[Piece, int], Handle] = lambda piece, size: piece) -> None:
        """`keep` is given each piece with its size, and says where it can be found again."""
        each_size = batch.size / max(len(batch.spans) + len(batch.logs), 1)
        for trace_id, piece in pieces_of(batch).items():
            entry = self.traces.get(trace_id) or self.traces.setdefault(trace_id, TraceEntry(trace_id))
            size = int(each_size * (len(piece.spans) + len(piece.records)))
            add_pieces(entry, keep(piece, size))
            entry.size += size
            note(entry, piece.spans, piece.records, self._names)

    def merge(self, entries: Iterable[TraceEntry]) -> None:
        """Takes in what another process has indexed."""
        for other in entries:
            if other.conversation:
                rank, service, conversation_id = other.conversation
                other.conversation = rank, sys.intern(service), conversation_id
            entry = self.traces.setdefault(other.id, other)
            if entry is not other:
                absorb(entry, other)
