"""Turns a coding agent's records into the spans of an agent: one for each prompt, model call and tool call."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from otel_eval.dialects.coding import claude_code, codex, gemini_cli
from otel_eval.dialects.coding.entry import CALL_ID, DENIED, INPUT, NAME, OUTPUT, Entry
from otel_eval.dialects.dialect import Dialect
from otel_eval.dialects.own import RUN_ID
from otel_eval.dialects.payloads import pick, text_or_none
from otel_eval.dialects.usage import count
from otel_eval.model.span import Attributes, LogRecord, Span
from otel_eval.model.values import fingerprint
from otel_eval.sources.batch import made_up_id

FROM_RECORDS = "otel_eval.records"  # the scope of the spans made here, followed by the program's name
_LOST = "otel_eval.lost"
DIALECT = Dialect("log records", marks=(_LOST,), content=(_LOST,), lost=(_LOST,))

_READERS: dict[str, tuple[str, Callable[[str, LogRecord], Entry | None]]] = {
    prefix + event: (program, read)
    for program, prefix, events, read in (
        ("claude-code", claude_code.PREFIX, claude_code.EVENTS, claude_code.read_record),
        ("codex-cli", codex.PREFIX, codex.EVENTS, codex.read_record),
        ("gemini-cli", gemini_cli.PREFIX, gemini_cli.EVENTS, gemini_cli.read_record),
    )
    for event in events
}
_OPERATIONS = {"prompt": "invoke_agent", "model": "chat", "tool": "execute_tool"}
_OF_THE_PROMPT = ("prompt", "event.", "message.uuid")


def event_of(record: LogRecord) -> str | None:
    """The record's full name, if it is one that is read. Each program keeps it somewhere else."""
    names = [record.name, record.attributes.get("event.name"), record.body]
    if str(record.resource.get("service.name")).startswith("claude-code"):
        names.append(claude_code.PREFIX + record.name)
    return next((name for name in names if isinstance(name, str) and name in _READERS), None)


def program_of(event: str) -> str:
    return _READERS[event][0]


def placed(record: LogRecord, event: str) -> LogRecord | None:
    """Puts a session's records in one trace. Only Claude Code's trace ids are of use: a trace is a whole turn."""
    record = replace(record, name=event)
    if _entry(record) is None:
        return None
    if record.trace_id and event.startswith(claude_code.PREFIX):
        return record
    session = program_of(event), session_of(record), record.resource.get(RUN_ID)
    return replace(record, trace_id=made_up_id(session, 32), span_id=None)


def session_of(item: LogRecord | Span) -> str | None:
    return text_or_none(pick(item.attributes, "session.id", "conversation.id") or item.resource.get("session.id"))


def is_placed(record: LogRecord) -> bool:
    return record.name in _READERS


def is_from_records(span: Span) -> bool:
    return span.scope.startswith(FROM_RECORDS)


def repeats_records(span: Span) -> bool:
    """Whether the span, in a trace of its own, says nothing that its program's records do not."""
    return span.scope == gemini_cli.SCOPE


def _entry(record: LogRecord) -> Entry | None:
    return _READERS[record.name][1](record.name.partition(".")[2], record)


def spans_of_session(spans: Sequence[Span], records: Sequence[LogRecord]) -> list[Span]:
    """The trace's own spans with what the records add to them, and a made-up span for all that has none."""
    unique = {(r.time, count(r.attributes.get("event.sequence")) or 0, fingerprint(r.attributes)): r for r in records}
    logged = list(filter(None, (_entry(unique[key]) for key in sorted(unique))))
    traced = sorted(claude_code.read_spans(spans), key=lambda entry: entry.start)
    entries = sorted(_merged(traced, _whole_calls(logged)), key=lambda entry: (entry.start, entry.kind != "prompt"))
    program = program_of(records[0].name) if records else "claude-code"
    by_id = {span.span_id: span for span in spans}
    for turn in _turns(entries):
        by_id.update((span.span_id, span) for span in _spans_of_turn(turn, program, shares_trace=bool(spans)))
    return list(by_id.values())


def _whole_calls(entries: list[Entry]) -> list[Entry]:
    """Joins a request, its usage and its reply; and a decision with its result."""
    whole: list[Entry] = []
    requests: dict[bool | None, Entry] = {}
    answered: dict[bool | None, Entry] = {}
    decided: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        if entry.kind == "request":
            requests[entry.main] = entry
        elif entry.kind == "reply":
            if entry.main in answered:
                answered[entry.main].facts.update(entry.facts)
        elif entry.kind == "tool" and (waiting := decided.get(_identity(entry))) and not _is_decision(entry):
            _absorb(waiting.pop(0), entry)
        elif entry.kind == "tool" and CALL_ID in entry.facts and (waiting := decided.get(_identity(entry))):
            waiting[0].end = entry.end  # asked again, say to leave the sandbox: the last word counts
            waiting[0].facts = entry.facts
        else:
            whole.append(entry)
            if entry.kind == "tool" and _is_decision(entry):
                decided.setdefault(_identity(entry), []).append(entry)
            elif entry.kind == "model":
                answered[entry.main] = entry
                if request := requests.pop(entry.main, None):
                    entry.start, entry.facts = request.start, request.facts | entry.facts
    # A request that nothing answers is the sign that a run was cut off.
    return [*whole, *(request for main, request in requests.items() if main)]


def _is_decision(entry: Entry) -> bool:
    return entry.source.name.endswith("tool_decision")


def _identity(entry: Entry) -> tuple[str, str]:
    """Older versions give a call no id."""
    if CALL_ID in entry.facts:
        return "id", str(entry.facts[CALL_ID])
    return "refused" if entry.facts.get("error.type") == DENIED else "allowed", str(entry.facts.get(NAME))


def _absorb(entry: Entry, more: Entry) -> None:
    refusal = {"error.type": DENIED} if entry.facts.get("error.type") == DENIED else {}
    entry.facts = entry.facts | more.facts | refusal
    entry.end, entry.error = max(entry.end, more.end), more.error or entry.error
    entry.main = more.main if entry.main is None else entry.main


def _merged(traced: list[Entry], logged: list[Entry]) -> Iterator[Entry]:
    """Each span takes in the record that is nearest in time among those that fit it."""
    free: dict[object, list[Entry]] = {}
    for entry in traced:
        free.setdefault(_likeness(entry), []).append(entry)
    yield from traced
    for entry in logged:
        rivals = free.get(_likeness(entry)) or free.get(("tool", str(entry.facts.get(NAME))))
        if rivals:
            nearest = min(rivals, key=lambda rival: abs(rival.start - entry.start))
            rivals.remove(nearest)
            _absorb(nearest, entry)
        else:
            yield entry


def _likeness(entry: Entry) -> object:
    if entry.kind == "tool":
        return "tool", str(pick(entry.facts, CALL_ID, NAME))
    return entry.kind, entry.facts.get("gen_ai.usage.input_tokens"), entry.facts.get("gen_ai.usage.output_tokens")


def _turns(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Leaves out what is no work on a task: chores before the first prompt, and commands such as `/model`."""
    turns: list[list[Entry]] = []
    for entry in entries:
        if entry.kind == "prompt" or not turns:
            turns.append([])
        turns[-1].append(entry)
    for turn in turns:
        worked = any(entry.kind == "tool" or (entry.kind != "prompt" and entry.main is not False) for entry in turn)
        if worked or isinstance(turn[0].source, Span) or (turn is turns[-1] and len(turns) == len(turn) == 1):
            yield turn


def _spans_of_turn(turn: list[Entry], program: str, shares_trace: bool) -> Iterator[Span]:
    first = turn[0]
    prompt = first if first.kind == "prompt" else Entry("prompt", first.start, first.start, {}, first.source)
    work = [entry for entry in turn if entry.kind in ("model", "tool")]
    _note_finish_reasons(work)
    last = next((e for e in reversed(turn) if e.kind != "prompt" and (e.main is not False or e.kind == "tool")), None)
    finished = last is not None and last.kind == "model"
    is_traced = prompt is first and isinstance(first.source, Span)
    if last is not None and finished:
        prompt.error = last.error
        prompt.facts |= {OUTPUT: last.facts[OUTPUT]} if OUTPUT in last.facts else {}
    lost = ["start-missing"] * (prompt is not first) + ["end-missing"] * (not finished and not is_traced)
    prompt.facts |= {"gen_ai.agent.name": program, _LOST: lost}
    if not is_traced:
        prompt.end = max(max(entry.start, entry.end) for entry in turn)
        prompt.facts = _description(first) | prompt.facts
    identity = program, session_of(first.source), first.start
    keeps_id = shares_trace or first.source.span_id is not None
    trace_id = (first.source.trace_id if keeps_id else None) or made_up_id(identity, 32)
    root = _span(prompt, program, trace_id, None, identity, is_traced)
    yield root
    for number, entry in enumerate(work):
        if entry.main is False:
            entry.facts["gen_ai.agent.name"] = f"{program} (aside)"
        if entry.kind == "model" and entry.facts.get("gen_ai.response.finish_reasons") and INPUT not in entry.facts:
            entry.facts.pop(OUTPUT, None)  # the text alone would suggest that it asked for nothing
        yield _span(entry, program, trace_id, root.span_id, (identity, number), isinstance(entry.source, Span))


def _note_finish_reasons(work: list[Entry]) -> None:
    """The records do not say what a model asked for, but the main loop goes on only if it asked for something."""
    goes_on = False
    for entry, following in reversed(list(zip(work, [*work[1:], None], strict=False))):
        if entry.kind == "model" and not entry.error and not isinstance(entry.source, Span):
            asked = (following is not None and following.kind == "tool") or (goes_on and entry.main)
            entry.facts["gen_ai.response.finish_reasons"] = ["tool_calls" if asked else "stop"]
        goes_on = goes_on or (entry.kind == "model" and bool(entry.main))


def _description(first: Entry) -> Attributes:
    if first.kind != "prompt":
        return {"session.id": session_of(first.source)}
    return {key: value for key, value in first.source.attributes.items() if not key.startswith(_OF_THE_PROMPT)}


def _span(entry: Entry, program: str, trace_id: str, parent: str | None, identity: object, is_traced: bool) -> Span:
    facts = entry.facts | {"gen_ai.operation.name": _OPERATIONS[entry.kind]}
    source, failed = entry.source, bool(entry.error or facts.get("error.type"))
    if is_traced and isinstance(source, Span):
        marks = {"failed": failed or source.failed, "status_message": entry.error or source.status_message}
        return replace(source, attributes=source.attributes | facts, end=entry.end, **marks)
    name = f"{_OPERATIONS[entry.kind]} {facts.get(NAME) or program}"
    ids = trace_id, made_up_id(identity, 16), parent
    scope = f"{FROM_RECORDS}.{program}"
    return Span(*ids, name, entry.start, entry.end, facts, source.resource, scope, failed, entry.error)
