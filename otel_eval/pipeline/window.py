"""Chooses the parts of a store to read: those of a time window, and those of the runs that cross into it."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from otel_eval.dialects.records import place
from otel_eval.pipeline.pieces import Stored
from otel_eval.pipeline.selection import Selection
from otel_eval.reconstruct.entries import EVER, TraceEntry, ties_of
from otel_eval.sources.batch import Batch, Damage
from otel_eval.sources.store import Snapshot
from otel_eval.store.index import Outline, Summary, is_timeless, key_of, stubs_of
from otel_eval.store.layout import Location

_Reach = dict[int, tuple[float, float]]  # for each key, the times between which it can join a trace that we want


class Unread:
    """The parts of some stores that have not been handed out yet. Make it once their logs have been read."""

    def __init__(self, stores: Sequence[Snapshot]) -> None:
        self._stores = stores
        self._hours = [(number, hour) for number, store in enumerate(stores) for hour in store.hours()]
        self._summaries: dict[Stored, Summary | None] = {}  # of the hours that have been looked into

    def within(self, selection: Selection) -> list[Stored]:
        def overlaps(held: Outline | Summary) -> bool:
            return selection.may_take(held.start, held.end)

        return self._take(overlaps, overlaps)

    def crossing(self, selection: Selection, idle: float, traces: Mapping[str, TraceEntry]) -> Iterator[Stored]:
        """`traces` holds all other input already. The caller adds each part to it before asking for the next."""
        reach: _Reach = {}
        while self._hours or self._summaries:
            _extend(reach, traces.values(), selection, idle * 1e9)
            if not (needed := self.reached(reach)):
                return
            yield from needed

    def reached(self, reach: _Reach) -> list[Stored]:
        stubs = set(stubs_of(reach))
        stretches = sorted(times for key, times in reach.items() if not is_timeless(key))
        starts, ends = [start for start, _ in stretches], list(accumulate((end for _, end in stretches), max))

        def may_hold(outline: Outline) -> bool:
            begun = bisect_right(starts, outline.end)
            return (begun > 0 and ends[begun - 1] >= outline.start) or not stubs.isdisjoint(outline.stubs)

        return self._take(may_hold, lambda each: _meets(reach, reach.keys() & each.keys, each.start, each.end))

    def _take(self, may_hold: Callable[[Outline], bool], holds: Callable[[Summary], bool]) -> list[Stored]:
        """What the index says nothing of is always taken."""
        hours, self._hours = self._hours, []
        for number, hour in hours:
            if hour.outline is None or may_hold(hour.outline):
                summaries = self._stores[number].summaries(hour.parts)
                self._summaries |= {Stored(number, part): summary for part, summary in summaries.items()}
            else:
                self._hours.append((number, hour))
        taken = [each for each, summary in self._summaries.items() if summary is None or holds(summary)]
        for each in taken:
            del self._summaries[each]
        return taken


def read_traces(store: Location, trace_ids: Collection[str]) -> Iterator[Batch | Damage]:
    """Every span and log record of these traces, from the logs and from only the parts that have them."""
    snapshot, wanted = Snapshot(store), set(trace_ids)

    def items() -> Iterator[Batch | Damage]:
        yield from snapshot.read_logs()
        for each in Unread([snapshot]).reached({key_of("trace", trace_id): EVER for trace_id in wanted}):
            yield from snapshot.read_part(each.part, wanted)

    for item in items():
        if isinstance(item, Batch):
            spans = [span for span in item.spans if span.trace_id in wanted]
            logs = [log for log in item.logs if (place(log) or log).trace_id in wanted]
            if spans or logs:
                yield Batch(spans, logs, item.size * (len(spans) + len(logs)) // (len(item.spans) + len(item.logs)))
        elif not wanted.isdisjoint(item.trace_ids):
            yield item


def _extend(reach: _Reach, entries: Iterable[TraceEntry], selection: Selection, idle: float) -> None:
    """By the traces in the window, and by all that may join them. It takes in more than joining will, never less."""
    rest = [(entry, {key_of(*tie): times for tie, times in ties_of(entry, idle)}) for entry in entries]
    while True:
        left = []
        for entry, keys in rest:
            if selection.may_take(entry.start, entry.end) or _meets(reach, keys, entry.start, entry.end):
                for key, (start, end) in keys.items():
                    earliest, latest = reach.get(key, (start, end))
                    reach[key] = min(start, earliest), max(end, latest)
            else:
                left.append((entry, keys))
        if len(left) == len(rest):
            return
        rest = left[::-1]  # turns follow each other forwards and backwards in time


def _meets(reach: _Reach, keys: Iterable[int], start: int, end: int) -> bool:
    return any(key in reach and reach[key][0] <= end and start <= reach[key][1] for key in keys)
