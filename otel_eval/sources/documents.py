"""Finds what a parsed JSON value or a table's row holds, however it is wrapped, and has its format read it."""

import re
from collections.abc import Generator, Iterator

from msgspec import ValidationError
from msgspec.structs import replace

from otel_eval.model.span import LogRecord, Span
from otel_eval.model.values import Json, as_text
from otel_eval.sources.batch import Batch, Damage, Page, Paging, trace_ids_of
from otel_eval.sources.fields import any_id, structured
from otel_eval.sources.formats import Format, Incomplete, Row, console, format_of, messages
from otel_eval.sources.pages import paging_of
from otel_eval.sources.tables import Fault, Rows, rows_of_columns
from otel_eval.sources.transcripts import Transcriber, Transcript, role_of

_TRACE_ID = re.compile(r'(?i:trace_?id)"\s*:\s*(?:"([^"\\]+)"|(\d{1,39})[\s,}])')
_BARE_TRACE_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{32}(?![0-9a-f])")
_SPAN_TIME = re.compile(r'"(?i:start_?time\w*|resource_?(?:spans|logs)|scope_?spans|binaryAnnotations)\\*"\s*:')
_OF_A_LOG_LINE = ("level", "levelname", "severity", "msg")
_OF_A_MESSAGE = frozenset({"role", "tool_calls", "tool_call_id", "call_id"})
_UNREADABLE = (ValueError, ValidationError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
_LIKE_THE_OTHERS = "a record like the others, but with a field that is missing or cannot be read"
_DEEPEST = 6
_MOST_HELD = 10_000_000
_MOST_SHAPES = 1000


def trace_ids_in(text: str) -> tuple[str, ...]:
    """Those that can still be made out in what could not be read."""
    found = {any_id(quoted or int(bare), 32) for quoted, bare in _TRACE_ID.findall(text)}
    return tuple(sorted(filter(None, found)))


class DocumentReader:
    """Reads the values of one source, in order. `finish` gives what could only be told at the end."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._transcriber = Transcriber()
        self._found_any = False
        # A program that prints its spans may print its messages too, and those are no second run.
        self._held: list[Batch] | None = []
        self._held_size = 0
        self._is_console = False
        self._loose_messages: list[Json] = []
        self._loose_size = 0
        self._shapes: dict[frozenset[str], bool] = {}  # the keys of what was read, and whether it was a transcript
        self._unread_shapes: dict[frozenset[str], Damage] = {}
        self._fragment: Damage | None = None

    def read(self, value: Json, line: int | None, size: int, spans_only: bool = False) -> Iterator[Batch | Damage]:
        if value == [] and not spans_only:
            yield Batch([], [])
        elif role_of(value) and not spans_only and format_of(value) in (None, messages.FORMAT):
            self._loose_messages.append(value)
            self._loose_size += size
        elif isinstance(value, list) and any(map(paging_of, value[:1])):
            for page in value:
                yield from self._read_whole(page, line, size // len(value), spans_only)
        else:
            yield from self._read_whole(value, line, size, spans_only)

    def _read_whole(self, value: Json, line: int | None, size: int, spans_only: bool) -> Iterator[Batch | Damage]:
        batches: dict[str, Batch] = {}
        found, paging = list(_search(value, 0, not spans_only)), paging_of(value)
        for kind, row in found:
            if kind is None:
                yield from self._pass_over(row, line)
                continue
            batch = batches.get(kind.name) or Batch([], [], 0, kind.name, kind.transcript)
            if (yield from self._read_row(kind, row, line, batch)):
                batches[kind.name] = replace(batch, size=batch.size + size // len(found))
        for batch in batches.values():
            yield from self._release(self._as_page(batch, paging, line) if paging else batch)
        if paging and not batches and [] in value.values() and not spans_only:
            yield self._as_page(Batch([], []), paging, line)

    def _as_page(self, batch: Batch, paging: Paging, line: int | None) -> Batch:
        return replace(batch, page=Page(self._source, line, batch.format, paging, trace_ids_of(batch)))

    def note_spans(self) -> None:
        """For spans that were read without this reader."""
        self._found_any = True

    def note_fragment(self, line: int, cause: str) -> None:
        """Amid spans it is a program's other output, but a file of transcripts has none."""
        self._fragment = self._fragment or Damage(self._source, line, cause)

    def finish(self, damaged: bool = False) -> Iterator[Batch | Damage]:
        if self._loose_messages and not self._found_any:
            batch = Batch([], [], self._loose_size, messages.FORMAT.name, transcript=True)
            if (yield from self._read_row(messages.FORMAT, {"messages": self._loose_messages}, 1, batch)):
                yield batch
            if damaged or self._fragment or any(_OF_A_MESSAGE & shape for shape in self._unread_shapes):
                yield Damage(self._source, None, "a message of this conversation is lost", trace_ids_of(batch))
        yield from self._held or ()
        shapes = [shape for shape, is_transcript in self._shapes.items() if not (is_transcript and self._is_console)]
        for shape, damage in self._unread_shapes.items():
            if any(_are_alike(shape, other) for other in shapes):
                yield damage
        if self._fragment and self._shapes and all(self._shapes.values()) and not self._loose_messages:
            yield self._fragment

    def _read_row(self, kind: Format, row: Row, line: int | None, batch: Batch) -> Generator[Damage, None, bool]:
        """Adds to the batch, and says whether the row could be read."""
        try:
            items = list(kind.read(row))
            made = [self._transcriber.spans(item) for item in items if isinstance(item, Transcript)]
        except _UNREADABLE as error:
            cause = (
                error if isinstance(error, ValueError | ValidationError) else "a field is missing or of the wrong type"
            )
            yield Damage(self._source, line, f"not valid as {kind.name}: {cause}", trace_ids_in(as_text(row)))
            return False
        batch.spans.extend([item for item in items if isinstance(item, Span)])
        batch.spans.extend([span for spans in made for span in spans])
        batch.logs.extend([item for item in items if isinstance(item, LogRecord)])
        if len(self._shapes) < _MOST_SHAPES:
            self._shapes[frozenset(row)] = kind.transcript
        losses = [item for item in items if isinstance(item, Incomplete)]
        yield from (Damage(self._source, line, loss.cause, loss.trace_ids) for loss in losses)
        return len(losses) < len(items) or not items

    def _pass_over(self, row: Row, line: int | None) -> Iterator[Damage]:
        """JSON that no format knows is a program's other output, unless it has the look of a span."""
        text = as_text(row)
        if _SPAN_TIME.search(text) and (trace_ids := trace_ids_in(text)) and row.keys().isdisjoint(_OF_A_LOG_LINE):
            yield Damage(self._source, line, "spans in a format that is not known", trace_ids)
        elif len(self._unread_shapes) < _MOST_SHAPES and (shape := frozenset(row)) not in self._unread_shapes:
            self._unread_shapes[shape] = Damage(self._source, line, _LIKE_THE_OTHERS, trace_ids_in(text))

    def _release(self, batch: Batch) -> Iterator[Batch]:
        self._found_any = True
        if batch.format == console.FORMAT.name:
            self._is_console, self._held = True, None
        if not batch.transcript or (self._held is None and not self._is_console):
            yield batch
        elif self._held is not None:
            self._held.append(batch)
            self._held_size += batch.size
            if self._held_size > _MOST_HELD:
                yield from self._held
                self._held = None


def _are_alike(keys: frozenset[str], others: frozenset[str]) -> bool:
    """The same keys, but for one that is lost or spoilt."""
    return keys == others or (len(keys & others) >= max(len(keys) - 1, len(others) - 1, 2))


def read_table(rows: Rows, source: str) -> Iterator[Batch | Damage]:
    reader = DocumentReader(source)
    for line, row in rows:
        if isinstance(row, Fault):
            yield Damage(source, line, row.cause, tuple(sorted(set(_BARE_TRACE_ID.findall(row.text)))))
        else:
            yield from reader.read(row, line, len(as_text(row)))
    yield from reader.finish()


def _search(value: Json, depth: int, transcripts: bool) -> Iterator[tuple[Format | None, Row]]:
    """Each record with its format; and, with None, each outermost object in which there is no record."""
    if isinstance(value, list):
        if transcripts and any(role_of(item) and format_of(item) in (None, messages.FORMAT) for item in value[:3]):
            yield messages.FORMAT, {"messages": value}
        else:
            for item in value if depth < _DEEPEST else ():
                yield from _search(item, depth + isinstance(item, list), transcripts)
    elif not isinstance(value, dict) or _is_our_report(value):
        return
    elif (rows := rows_of_columns(value)) and format_of(rows[0]):
        yield from _search(rows, depth, transcripts)
    elif (kind := format_of(value)) and (transcripts or not kind.transcript):
        yield kind, value
    else:
        inside = [found for item in value.values() for found in _search_inside(item, depth, transcripts)]
        yield from inside or [(None, value)]


def _search_inside(item: Json, depth: int, transcripts: bool) -> list[tuple[Format | None, Row]]:
    """Spans may lie deep in a wrapper, even as text. Messages that lie deep are a part of something else."""
    if depth >= _DEEPEST:
        return []
    if isinstance(item, str) and item.startswith(("{", "[")) and _SPAN_TIME.search(item):
        item = structured(item)
    is_rows = isinstance(item, list) and not any(map(role_of, item[:3]))
    found = list(_search(item, depth + 1, transcripts and depth == 0 and is_rows))
    return found if any(kind for kind, _ in found) else []


def _is_our_report(row: Row) -> bool:
    return "schema_version" in row and ("runs" in row or "verdict" in row)
