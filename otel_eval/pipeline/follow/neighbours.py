"""Finds the traces that may be of one run with a given few, so that joining need not look at the whole store.

It may take in more than joining will, but never less. Each trace is filed under what it offers, and seeks the same.
"""

from collections.abc import Callable, Iterable, Iterator

from otel_eval.pipeline.follow.state import State
from otel_eval.reconstruct.entries import TraceEntry
from otel_eval.store.index import key_of

_EVER = float("inf")


def _key(kind: str, *parts: str) -> int:
    return key_of(kind, repr(parts)) >> 1  # SQLite's integers are signed


def _conversation(entry: TraceEntry) -> int | None:
    return _key("conversation", *entry.conversation[1:]) if entry.conversation else None


def _offered(entry: TraceEntry) -> Iterator[int]:
    yield from (_key("trace", linked) for linked in entry.links)
    if entry.run:
        yield _key("run", entry.run[1])
    if (conversation := _conversation(entry)) is not None:
        yield conversation
    for response_id, _, _ in entry.responses:
        yield _key("response", "alone" if entry.only_model_calls else "in a run", response_id)
    if entry.relay and not (entry.run or entry.conversation):
        yield from (_key("relay", "gives", each) for each in entry.relay[1].gives)
        yield from (_key("relay", "takes", each) for each in entry.relay[1].takes)


def _sought(entry: TraceEntry, idle: float) -> Iterator[tuple[int, float, float]]:
    """Each key with the times between which it matters. Conversations are sought apart."""
    yield _key("trace", entry.id), -_EVER, _EVER
    if entry.run:
        yield _key("run", entry.run[1]), -_EVER, _EVER
    # Scripted models reuse their response ids, and only a lone model call can be another's twin.
    for response_id, start, end in entry.responses:
        for where in ("alone", "in a run") if entry.only_model_calls else ("alone",):
            yield _key("response", where, response_id), start / 1e9 - 1, end / 1e9 + 1
    if entry.relay and not (entry.run or entry.conversation):
        relay = entry.relay[1]
        yield from ((_key("relay", "takes", each), relay.end / 1e9 - 1, relay.end / 1e9 + idle) for each in relay.gives)
        yield from ((_key("relay", "gives", each), relay.start / 1e9 - idle, _EVER) for each in relay.takes)


def file_keys(state: State, entry: TraceEntry) -> None:
    state.execute("DELETE FROM keys WHERE trace = ?", (entry.id,))
    times = entry.start / 1e9, max(entry.start, entry.end) / 1e9
    state.execute_many(
        "INSERT INTO keys VALUES (?, ?, ?, ?)", [(key, entry.id, *times) for key in set(_offered(entry))]
    )


def with_neighbours(
    state: State, trace_ids: Iterable[str], entry_of: Callable[[str], TraceEntry | None], idle: float
) -> list[TraceEntry]:
    """`trace_ids` are those that have changed, oldest first."""
    queue = list(trace_ids)
    changed, seen = set(queue), set(queue)
    found: list[TraceEntry] = []
    conversations: dict[int, float] = {}  # from when on each has been taken in
    runs: set[str] = set()
    for trace_id in queue:
        if (entry := entry_of(trace_id)) is None:
            continue
        found.append(entry)
        near = list(entry.links)
        for sought in _sought(entry, idle):
            near += state.column("SELECT trace FROM keys WHERE key = ? AND end >= ? AND start <= ?", *sought)
        for run in set(state.column("SELECT run FROM members WHERE trace = ?", trace_id)) - runs:
            runs.add(run)
            near += state.column("SELECT trace FROM members WHERE run = ?", run)
        key = _conversation(entry)
        if key is not None and (key not in conversations or trace_id in changed):
            since = _start_of_last_run(state, key, entry.start / 1e9, idle)
            if since < conversations.get(key, _EVER):
                conversations[key] = since
                near += state.column("SELECT trace FROM keys WHERE key = ? AND end >= ?", key, since)
        queue += (new := [each for each in dict.fromkeys(near) if each not in seen])
        seen.update(new)
    return found


def _start_of_last_run(state: State, conversation: int, before: float, idle: float) -> float:
    """A new trace may carry on its conversation's last run, but no earlier one. Some agents never change the id."""
    start: float | None = state.value(
        "SELECT runs.start FROM keys JOIN traces ON traces.id = keys.trace"
        " JOIN members ON members.trace = keys.trace JOIN runs ON runs.id = members.run"
        " WHERE key = ? AND end >= ? AND end < ? AND traces.due IS NOT 0 ORDER BY end DESC LIMIT 1",
        *(conversation, before - idle, before),
    )
    return before - idle if start is None else start
