"""Resolves traces to the groups that runs are made from, by the index alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from otel_eval.reconstruct.entries import TraceEntry
from otel_eval.reconstruct.options import Options
from otel_eval.reconstruct.relays import relayed_pairs

Part = list[TraceEntry]  # traces that are one run's for certain
Group = list[Part]  # a stretch of conversation, oldest first; its messages say where one run ends and the next begins
_Ids = tuple[str | None, tuple[str, str] | None]  # of the run, and of the conversation in its service


class _Parts:
    """Union-find that never unites two run ids, or two conversations."""

    def __init__(self, traces: dict[str, TraceEntry]) -> None:
        self._traces = traces
        self._leader: dict[str, str] = {}
        self._ids: dict[str, _Ids] = {}

    def leader(self, trace_id: str) -> str:
        while (above := self._leader.get(trace_id, trace_id)) != trace_id:
            self._leader[trace_id] = self._leader.get(above, above)
            trace_id = above
        return trace_id

    def ids(self, trace_id: str) -> _Ids:
        entry = self._traces[self.leader(trace_id)]
        return self._ids.get(entry.id) or (entry.run and entry.run[1], entry.conversation and entry.conversation[1:])

    def unite(self, one: str, other: str) -> None:
        first, second = self.ids(one), self.ids(other)
        if not _cross(first, second):
            kept, dropped = sorted((self.leader(one), self.leader(other)))
            self._leader[dropped] = kept
            self._ids[kept] = first[0] or second[0], first[1] or second[1]


def _cross(first: _Ids, second: _Ids) -> bool:
    if first[0] and second[0]:
        return first[0] != second[0]
    return bool(first[1] and second[1]) and first[1] != second[1]


def join_traces(entries: Iterable[TraceEntry], options: Options) -> list[Group]:
    """Oldest first. Traces with no agent activity are in none, unless they carry a run's id."""
    ordered = sorted((entry for entry in entries if entry.has_activity or entry.run), key=lambda e: (e.start, e.id))
    traces = {entry.id: entry for entry in ordered}
    parts = _Parts(traces)
    first_of_run: dict[str, str] = {}
    for entry in ordered:
        if entry.run:
            parts.unite(first_of_run.setdefault(entry.run[1], entry.id), entry.id)
    for one, other in _twins(ordered):
        parts.unite(one, other)
    legs = ((entry.id, *entry.relay) for entry in ordered if entry.relay and _is_loose(entry, entry.relay[1].logged))
    for one, other in relayed_pairs(legs if options.join_conversations else (), options.idle_seconds):
        parts.unite(one, other)
    _follow_links(traces, parts, options)
    members: defaultdict[str, Part] = defaultdict(list)
    for entry in ordered:
        members[parts.leader(entry.id)].append(entry)
    groups: list[Group] = []
    open_groups: dict[tuple[str, str], tuple[Group, int]] = {}  # each with the time when it was last active
    for leader, part in members.items():
        if not any(entry.has_activity for entry in part):
            continue
        run_id, conversation = parts.ids(leader)
        if run_id or conversation is None or not options.join_conversations:
            groups.append([part])
            continue
        group, last_active = open_groups.get(conversation, ([], 0))
        if not group or part[0].start - last_active > options.idle_seconds * 1e9:
            groups.append(group := [])
        group.append(part)
        open_groups[conversation] = group, max(last_active, part[0].start, *(entry.end for entry in part))
    return groups


def _is_loose(entry: TraceEntry, logged: bool) -> bool:
    """Log records do not say whether their span is a root, so their trace must be seen to hold one model call."""
    if entry.run or entry.conversation:
        return False
    return not logged or (entry.only_model_calls and len({each[0] for each in entry.responses}) == 1)


def _twins(entries: list[TraceEntry]) -> Iterator[tuple[str, str]]:
    """A second instrumentor may record a model call as a trace of its own."""
    lone = [entry for entry in entries if entry.only_model_calls and len({each[0] for each in entry.responses}) == 1]
    wanted = {entry.responses[0][0] for entry in lone}
    calls: defaultdict[str, list[tuple[int, int, TraceEntry]]] = defaultdict(list)
    for entry in entries if wanted else ():
        for response_id, start, end in set(entry.responses):
            if response_id in wanted:
                calls[response_id].append((start, end, entry))
    lone_ids = {entry.id for entry in lone}
    best: dict[str, tuple[int, str]] = {}
    for same_id in calls.values():
        running: list[tuple[int, int, TraceEntry]] = []
        for call in sorted(same_id, key=lambda call: (call[0], -call[1], call[2].id)):
            running = [other for other in running if other[1] >= call[0]]
            for other in running:
                # Scripted models reuse their ids, so among several the closest in time is the twin.
                distance = abs(call[0] - other[0]) + abs(call[1] - other[1])
                for copy, host in ((call, other), (other, call)):
                    nested = host[0] <= copy[0] and copy[1] <= host[1]
                    if copy[2].id in lone_ids and copy[2] is not host[2] and (nested or host[2].id not in lone_ids):
                        best[copy[2].id] = min(best.get(copy[2].id, (distance, host[2].id)), (distance, host[2].id))
            running.append(call)
    return ((copy, host) for copy, (_, host) in sorted(best.items()))


def _follow_links(traces: dict[str, TraceEntry], parts: _Parts, options: Options) -> None:
    links = sorted({(entry.id, other) for entry in traces.values() for other in entry.links if other in traces})
    for one, other in links:
        if parts.ids(one) == parts.ids(other) == (None, None):
            parts.unite(one, other)
    # A batch job that links to many runs belongs to none of them.
    neighbours: defaultdict[str, set[_Ids]] = defaultdict(set)
    for one, other in links:
        for near, far in ((one, other), (other, one)):
            if parts.ids(near) == (None, None) != parts.ids(far):
                run_id, conversation = parts.ids(far)
                neighbours[parts.leader(near)].add((run_id, None if run_id else conversation))
    torn = {leader for leader, ids in neighbours.items() if len(ids) > 1}
    for one, other in links:
        are_turns = traces[one].conversation and traces[other].conversation
        if torn.isdisjoint((parts.leader(one), parts.leader(other))) and (options.join_conversations or not are_turns):
            parts.unite(one, other)
