"""Cuts a conversation into runs."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from otel_eval.dialects.own import HARNESS, IGNORE, RUN_ID, TASK_KEYS
from otel_eval.model.run import Run
from otel_eval.model.step import ChainStep
from otel_eval.model.values import Json, folded
from otel_eval.reconstruct.batches import runs_within
from otel_eval.reconstruct.harness import split_off_records, with_harness
from otel_eval.reconstruct.options import Options
from otel_eval.reconstruct.run import Outline, assemble, outline
from otel_eval.reconstruct.sessions import stretches
from otel_eval.reconstruct.traces import Trace
from otel_eval.reconstruct.turns import last_user_text


def runs_of(parts: Iterable[Sequence[Trace]], options: Options) -> Iterator[Run]:
    """`parts` are a conversation's traces, oldest first; those in one part belong to one run whatever they say."""
    for stretch in stretches(list(parts), options):
        yield from _runs_of_stretch(stretch, options)


class _Part:
    """Most parts only carry a conversation on, and that shows without the work of an outline."""

    def __init__(self, traces: Sequence[Trace], options: Options, opening: str | None = None) -> None:
        self.traces, self.options, self.opening = traces, options, opening
        self._shape: Outline | None = None

    @property
    def shape(self) -> Outline:
        self._shape = self._shape or outline(self.traces, self.options)
        return self._shape


def _plain_opening(traces: Sequence[Trace], options: Options) -> str | None:
    """What the root span says that the user said, if that root is plainly around all the rest."""
    steps = traces[0].steps if len(traces) == 1 and options.ignores is None else ()
    roots = [step for step in steps if step.span.parent_id is None]
    if len(roots) != 1 or not isinstance(root := roots[0], ChainStep) or IGNORE in root.span.attributes:
        return None
    parents = {step.span.parent_id for step in steps} - {None, root.span.span_id}
    if parents and parents - {step.span.span_id for step in steps}:
        return None
    said = last_user_text(root.read_input())
    return said and folded(said)


def _runs_of_stretch(parts: Sequence[Sequence[Trace]], options: Options) -> Iterator[Run]:
    marks = {HARNESS, RUN_ID, *TASK_KEYS, options.match_on}
    current: list[_Part] = []
    for traces in parts:
        keys = _keys_in(traces)
        traces, records = split_off_records(traces) if HARNESS in keys else (traces, [])
        is_marked = not marks.isdisjoint(keys)
        if records:
            yield with_harness(assemble(outline(traces, options), options), records)
            continue
        if is_marked and (several := runs_within(traces)):
            yield from _finish(current)
            current = []
            runs = (run for own in several for run in _finish([_Part(own, options)]))
            yield from (replace(run, id=f"{run.id}-{run.span_id}") for run in runs)
            continue
        part = _Part(traces, options, _plain_opening(traces, options) if len(parts) > 1 else None)
        if current and ((is_marked and _changes_task(current[0], part)) or _opens_again(current, part)):
            yield from _finish(current)
            current = []
        current.append(part)
    yield from _finish(current)


def _keys_in(traces: Sequence[Trace]) -> set[str]:
    keys: set[str] = set()
    resource = None
    for trace in traces:
        for step in trace.steps:
            keys.update(step.span.attributes)
            if step.span.resource is not resource:
                keys.update(resource := step.span.resource)
    return keys


def _finish(parts: list[_Part]) -> Iterator[Run]:
    if len(parts) > 1:
        parts = [_Part([trace for part in parts for trace in part.traces], parts[0].options)]
    if parts and (run := assemble(parts[0].shape, parts[0].options)) is not None:
        yield run


def _changes_task(first: _Part, part: _Part) -> bool:
    """Test harnesses reuse one conversation id for every task and trial."""
    task, new_task = _task_of(first.shape, first.options), _task_of(part.shape, part.options)
    return None not in (task, new_task) and task != new_task


def _opens_again(current: list[_Part], part: _Part) -> bool:
    if current[0].opening and part.opening and current[0].opening != part.opening:
        return False
    shapes = (each.shape for each in current)
    first = next((each.turns[0] for each in shapes if each.turns and each.turns[0].opening.text), None)
    new = part.shape.turns[0] if part.shape.turns else None
    if first is None or new is None or folded(first.opening.text or "") != folded(new.opening.text or ""):
        return False
    if new.home.agent != first.home.agent and new.home.span.end <= first.home.span.end:
        return False  # a sub-agent that was handed the user's own words
    # Examples in a prompt look like history, but they are there the first time too.
    history = [sum(m.role in ("assistant", "tool") for m in turn.opening.prompt) for turn in (first, new)]
    return history[1] <= history[0]


def _task_of(shape: Outline, options: Options) -> Json:
    keys = (*TASK_KEYS, options.match_on) if options.match_on else TASK_KEYS
    places = (place for node in shape.tree.nodes[:4] for place in (node.span.attributes, node.span.resource))
    return next((place[key] for place in places for key in keys if key in place), None)
