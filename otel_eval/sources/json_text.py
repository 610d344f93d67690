"""Finds the JSON documents in a text: one, one a line, or several amid a program's other output."""

import json
import re
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from otel_eval.model.values import Json
from otel_eval.sources import otlp_json
from otel_eval.sources.batch import Batch, Damage
from otel_eval.sources.documents import DocumentReader, trace_ids_in
from otel_eval.sources.records import REQUEST_START, records
from otel_eval.sources.text import UNWRITTEN, text_of

_START = re.compile(r'\{\s*+(?:"|$)|^\[\s*+$')
_REQUEST_START = re.compile(REQUEST_START)
_DEBRIS = re.compile(r'"\s*:|[\]}][,\]}]')
_CLOSES_NOTHING = re.compile(r"[\s,\]]*\}")
_SPAN_FIELD = re.compile(
    r'"(?:resource_?[sS]pans|resource_?[lL]ogs|scopeSpans|(?:start|end)(?:TimeUnixNano|_time)|stringValue|spanI[dD]|'
    r'operationName|parent_span_id|parent_id|localEndpoint|observations|context\.span_id|tool_calls|tool_call_id)"\s*:'
)
_SURROGATE = re.compile("[\ud800-\udfff]")
# Python writes NaN for an empty cell.
_raw_decode = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode
_decode = msgspec.json.Decoder().decode
_NO_START = "the start of this JSON is missing"
_NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Found(Struct, frozen=True):
    value: Json
    size: int
    in_log_line: bool = False


class Broken(Struct, frozen=True):
    cause: str
    text: str
    lines_in: int = 0
    is_sure: bool = True  # or else it may be a program's other output


def read(lines: Iterable[bytes], source: str) -> Iterator[Batch | Damage]:
    reader = DocumentReader(source)
    damaged = False
    for number, record in records(lines):
        try:
            batch = otlp_json.read(record)
        except _NOT_JSON:
            batch = None
        if batch is not None:
            reader.note_spans()
            yield batch
            continue
        for item in values_in(record):
            if isinstance(item, Found):
                yield from reader.read(item.value, number, item.size, spans_only=item.in_log_line)
            elif not item.is_sure:
                reader.note_fragment(number, item.cause)
            else:
                damaged = True
                yield Damage(source, number + item.lines_in, item.cause, trace_ids_in(item.text))
    yield from reader.finish(damaged)


def values_in(record: bytes) -> Iterable[Found | Broken]:
    try:
        return (Found(_decode(record), len(record)),)
    except _NOT_JSON:
        return _search(text_of(record))


def _search(text: str) -> Iterator[Found | Broken]:
    """For a record with text around it, several documents in it, bad characters, or damage."""
    position = 0
    while position < len(text):
        opening = _START.search(text, position)
        start = _with_brackets(text, position, opening.start()) if opening else len(text)
        before = text[position:start].strip(", \t\r\n\ufeff\x1e")
        if "\0" in before or (_DEBRIS.search(before) and _SPAN_FIELD.search(text, position)):
            end = start if _REQUEST_START.match(text, start) else _next_request(text, start)
            yield Broken(_NO_START, text[position:end])
            position = end
            continue
        if opening is None:
            if before.endswith("}") and '":' in before:
                yield Broken(_NO_START, before, is_sure=False)
            return
        try:
            value, position = _raw_decode(text, start)
            # JavaScript leaves half a surrogate pair behind when it cuts a string.
            value = _decode(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            resume = _next_request(text, start)
            if not before or _SPAN_FIELD.search(text, start, resume):
                read = text[: min(getattr(error, "pos", 0) + 1, resume)]
                yield Broken(_describe(error), text[start:resume], read.rstrip().count("\n"))
            position = resume
        else:
            yield Found(value, position - start, in_log_line=bool(before))
            if text.find(UNWRITTEN, start, position) >= 0:
                yield Broken("a piece of this JSON is overwritten with zeros", text[start:position])
            elif not before and _CLOSES_NOTHING.match(text, position) and _SPAN_FIELD.search(text, start, position):
                yield Broken("a piece of this JSON is missing", text)


def _with_brackets(text: str, earliest: int, start: int) -> int:
    """Where the lists open that an object is the first item of."""
    run = earliest + len(text[earliest:start].rstrip("[ \t\r\n"))
    return start if (bracket := text.find("[", run, start)) < 0 else bracket


def _next_request(text: str, broken_at: int) -> int:
    """A torn write is followed by the next request on the same line."""
    following = _REQUEST_START.search(text, broken_at + 1)
    return following.start() if following else len(text)


def _describe(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "JSON that is nested too deeply or holds too long a number"
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return "the JSON is cut short"
    return f"invalid JSON at column {error.colno}: {error.msg.lower()}"
