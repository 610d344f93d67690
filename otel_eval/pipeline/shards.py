"""The second pass: rebuilds runs, a shard at a time. A shard holds whole conversations, and can go to any worker."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import TYPE_CHECKING, TypeVar

from otel_eval.model.errors import InputError
from otel_eval.model.run import Run
from otel_eval.pipeline.joining import Group
from otel_eval.pipeline.liveness import Liveness
from otel_eval.pipeline.pieces import Fetcher, Piece
from otel_eval.pipeline.spool import Spool
from otel_eval.reconstruct.conversations import runs_of
from otel_eval.reconstruct.entries import TraceEntry
from otel_eval.reconstruct.limits import MOST_SPANS, TooLarge, check_span_count
from otel_eval.reconstruct.options import Options
from otel_eval.reconstruct.traces import Trace, read_steps
from otel_eval.sources.batch import Damage
from otel_eval.suite.code import describe_exception

if TYPE_CHECKING:
    from otel_eval.sources.store import Snapshot

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    groups: list[Group]
    options: Options
    stores: Sequence[Snapshot]
    damage_of: Mapping[str, str]  # by trace: where a part of it could not be read
    liveness: Liveness
    expired: frozenset[str]


def entries_of(group: Group) -> Iterator[TraceEntry]:
    return (entry for part in group for entry in part)


def span_count(group: Group) -> int:
    return sum([entry.count for part in group for entry in part])


def cut(groups: Iterable[Group], most_bytes: int) -> Iterator[list[Group]]:
    shard: list[Group] = []
    size = 0
    for group in groups:
        shard.append(group)
        # A trace costs something to rebuild, however few bytes it took.
        if (size := size + sum([max(entry.size, 4096) for part in group for entry in part])) >= most_bytes:
            yield shard
            shard, size = [], 0
    if shard:
        yield shard


def rebuild(shard: Shard, spool: Spool[Piece] | None, damage: list[Damage]) -> Iterator[tuple[int, list[Run]]]:
    """The start and the runs of each group. What is lost on the way is added to `damage`."""
    fetcher = _fetcher(shard, spool, damage)
    for group in shard.groups:
        runs: list[Run] = []
        try:
            check_span_count(span_count(group))
            parts = _traces_of(group, shard, fetcher)
            for run in shard.liveness.marked(runs_of(parts, shard.options), parts):
                if shard.expired.isdisjoint(run.trace_ids):
                    runs.append(run)
        except InputError:
            raise
        except Exception as error:
            damage.append(not_rebuilt(group, error))
        yield group[0][0].start, runs


def not_rebuilt(group: Group, error: Exception) -> Damage:
    """Spans that we cannot make sense of must cost neither the other runs nor the truth."""
    if isinstance(error, TooLarge):
        return Damage(f"trace {group[0][0].id}", None, f"its run was not rebuilt: {error}")
    return Damage(f"trace {group[0][0].id}", None, f"its run could not be rebuilt ({describe_exception(error)})")


def _fetcher(shard: Shard, spool: Spool[Piece] | None, damage: list[Damage]) -> Fetcher:
    groups = [group for group in shard.groups if span_count(group) <= MOST_SPANS]
    fetcher = Fetcher({entry.id: entry.pieces for group in groups for entry in entries_of(group)}, shard.stores, spool)
    damage += fetcher.damage
    return fetcher


def _traces_of(group: Group, shard: Shard, fetcher: Fetcher) -> list[list[Trace]]:
    return [
        [trace_of(each, list(fetcher.pieces(each.id)), shard.options, shard.damage_of.get(each.id)) for each in part]
        for part in group
    ]


def trace_of(entry: TraceEntry, pieces: Sequence[Piece], options: Options, damage: str | None) -> Trace:
    spans = [span for piece in pieces for span in piece.spans]
    records = [record for piece in pieces for record in piece.records]
    steps = read_steps(spans, records, options.attribute_names)
    return Trace(entry.id, steps, entry.conversation and entry.conversation[2], damage)


def oldest_first(groups: Iterable[tuple[int, list[T]]], key: Callable[[T], tuple[datetime | None, str]]) -> Iterator[T]:
    """`groups` come by their start, but a conversation's later runs must wait for those that began before them."""
    waiting: list[tuple[float, str, int, T]] = []
    tiebreak = count()
    for start, items in groups:
        while waiting and waiting[0][0] < start / 1e9 - 1e-3:
            yield heapq.heappop(waiting)[-1]
        for item in items:
            started_at, run_id = key(item)
            # A source with no timings numbers its spans, which keeps the file's order.
            began = started_at.timestamp() if started_at else start / 1e9
            heapq.heappush(waiting, (began, run_id, next(tiebreak), item))
    while waiting:
        yield heapq.heappop(waiting)[-1]
