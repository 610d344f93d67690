"""Takes apart a trace that holds several runs, as when one span is around a whole evaluation."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from otel_eval.dialects.own import RUN_ID, TASK_KEYS
from otel_eval.model.span import Span
from otel_eval.model.step import ModelStep, RetrievalStep, Step, ToolStep
from otel_eval.model.values import as_text
from otel_eval.reconstruct.traces import Trace

_KEYS = (RUN_ID, *TASK_KEYS)


def runs_within(traces: Sequence[Trace]) -> list[list[Trace]]:
    """Empty unless spans side by side name different runs or tasks. Calls under none of them make one more run."""
    attributes = [step.span.attributes for trace in traces for step in trace.steps]
    if all(len({as_text(each[key]) for each in attributes if key in each}) < 2 for key in _KEYS):
        return []
    runs: defaultdict[str | None, list[Trace]] = defaultdict(list)
    for trace in traces:
        spans = {step.span.span_id: step.span for step in trace.steps}
        owners = {span_id: _owner(span, spans) for span_id, span in spans.items()}
        steps: defaultdict[str | None, list[Step]] = defaultdict(list)
        for step in trace.steps:
            owner, parent = owners[step.span.span_id], step.span.parent_id or ""
            if owner is not None and owners.get(parent, owner) is None:
                step = replace(step, span=replace(step.span, parent_id=None))
            steps[owner].append(step)
        for owner, own in steps.items():
            runs[owner].append(replace(trace, steps=own))
    if not any(isinstance(step, (ModelStep, ToolStep, RetrievalStep)) for t in runs[None] for step in t.steps):
        del runs[None]
    if len(runs.keys() - {None}) < 2:
        return []
    return sorted(runs.values(), key=lambda own: min((s.span.start, s.span.span_id) for t in own for s in t.steps))


def _owner(span: Span, spans: dict[str, Span]) -> str | None:
    """The outermost name counts."""
    if RUN_ID in span.resource:
        return None
    owner = None
    above: Span | None = span
    for _ in spans:  # parents may form a cycle
        if above is None:
            break
        owner = next((as_text(above.attributes[key]) for key in _KEYS if key in above.attributes), owner)
        above = spans.get(above.parent_id or "")
    return owner
