"""Tells what kind of thing a stream holds, and hands it to the reader that fits."""

import re
from collections.abc import Iterator
from typing import IO

from otel_eval.model.values import Json
from otel_eval.sources import json_text, limits
from otel_eval.sources.batch import Batch, Damage
from otel_eval.sources.documents import read_table
from otel_eval.sources.huge_values import without_huge_values
from otel_eval.sources.parquet import PARQUET, parquet_rows
from otel_eval.sources.records import records
from otel_eval.sources.tables import OPENS_JSON, Fault, Grid, Likeness, find_csv, rows_of
from otel_eval.sources.trace_tables import likeness_to_traces, trace_rows
from otel_eval.sources.unpacking import HEAD, Chunks, Unpacker, as_stream, chunks_of, lines_of, whole_of
from otel_eval.sources.workbooks import NoWorkbook, OtherDocument, find_sheets, is_workbook

_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_FRAME = re.compile(rb"(?:\x00{4})?[\x00-\x09]...(?:\x0a|\{|\x28\xb5|\x1f\x8b)", re.DOTALL)
_PROTOBUF_TAG = re.compile(rb"[\x00-\x06\x0e-\x1a]")  # not a bell or a backspace, as a terminal's output may have
_NAMED_JSON = re.compile(r"\.(?:nd)?jsonl?(?:\.gz|\.zst)?$", re.IGNORECASE)
_NOT_READ = {
    re.compile(rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|.{257}ustar(?:\0|  \0)", re.DOTALL): (
        "an archive other than gzip or zstd; unpack it"
    ),
    re.compile(rb"(?:[\t-~]\0){4}|(?:\0[\t-~]){4}|(?:[\t-~]\0\0\0){4}"): (
        "text in UTF-32, or in UTF-16 with no byte order mark; save it as UTF-8"
    ),
}


class Foreign(Exception):
    """A file of a kind that is not read. The message says what it is, and what to do."""


class Closed(Foreign):
    """One that may well hold traces, so that passing over it is a loss."""


def read_stream(stream: IO[bytes], source: str) -> Iterator[Batch | Damage]:
    """If the content is not telemetry, it yields nothing at all, or raises Foreign where it can say why."""
    unpacker = Unpacker()
    try:
        head, chunks = unpacker.unpack(chunks_of(stream))
        items = _within_limits(_read(head, chunks, unpacker, source), source)
        if first := next(items, None):
            yield first
            yield from items
        elif _BINARY.search(head) and _NAMED_JSON.search(source):
            raise Closed("not text, despite its name")
    except limits.OverLimit as refusal:
        unpacker.faults.append(str(refusal))
    except Foreign:
        if not unpacker.faults:
            raise
    yield from unpacker.damage(source)


def _within_limits(items: Iterator[Batch | Damage], source: str) -> Iterator[Batch | Damage]:
    damaged = 0
    for item in items:
        if isinstance(item, Batch) and item.size > limits.ATTRIBUTE_BYTES:
            yield from without_huge_values(item, source)
            continue
        yield item
        if isinstance(item, Damage) and (damaged := damaged + 1) >= limits.DAMAGED_PARTS:
            raise limits.OverLimit(f"at the limit of {damaged:,} damaged parts, so the rest is not read")


def _read(head: bytes, chunks: Chunks, unpacker: Unpacker, source: str) -> Iterator[Batch | Damage]:
    if not head.strip() and len(head) < HEAD:
        yield from () if unpacker.faults else [Batch([], [])]
    elif not _BINARY.search(head):
        yield from _read_text(chunks, source)
    elif cause := next((cause for start, cause in _NOT_READ.items() if start.match(head)), None):
        raise Closed(cause)
    elif _FRAME.match(head):
        yield from _read_frames(as_stream(chunks), unpacker, source)
    elif head.startswith(PARQUET):
        yield from read_table(parquet_rows(whole_of(chunks, "the Parquet file")), source)
    elif is_workbook(head):
        for sheet in _sheets(chunks, likeness_to_traces):
            yield from read_table(trace_rows(sheet), f"{source}[{sheet.sheet}]" if sheet.sheet else source)
    else:
        yield from _read_binary(head, chunks, source)


def _read_text(chunks: Chunks, source: str) -> Iterator[Batch | Damage]:
    grid, lines = find_csv(lines_of(chunks), likeness_to_traces)
    return read_table(trace_rows(grid), source) if grid else json_text.read(lines, source)


def _read_binary(head: bytes, chunks: Chunks, source: str) -> Iterator[Batch | Damage]:
    if head.startswith(b"\n") and _PROTOBUF_TAG.search(head):
        yield _read_protobuf(whole_of(chunks, "the protobuf request"), source)
        return
    # Any binary file has NUL bytes and stray braces. They are damage only in what turns out to hold traces.
    items = _read_text(chunks, source)
    first_damage: list[Damage] = []
    if not OPENS_JSON.match(head):
        for item in items:
            if isinstance(item, Batch):
                yield from first_damage
                yield item
                break
            first_damage = first_damage or [item]
    yield from items


def _sheets(chunks: Chunks, likeness: Likeness) -> list[Grid]:
    try:
        return find_sheets(whole_of(chunks, "the zip file"), likeness)
    except NoWorkbook as error:
        raise (Foreign if isinstance(error, OtherDocument) else Closed)(str(error)) from None


def read_values(stream: IO[bytes], likeness: Likeness) -> Iterator[tuple[int | None, Json | Fault]]:
    """The JSON values or the table's rows in a stream, each with its line: for input that is not telemetry."""
    unpacker = Unpacker()
    try:
        yield from _values(*unpacker.unpack(chunks_of(stream)), likeness)
    except (limits.OverLimit, Foreign) as refusal:
        unpacker.faults.append(str(refusal))
    yield from ((None, Fault(fault)) for fault in unpacker.faults)


def _values(head: bytes, chunks: Chunks, likeness: Likeness) -> Iterator[tuple[int | None, Json | Fault]]:
    if head.startswith(PARQUET):
        yield from parquet_rows(whole_of(chunks, "the Parquet file"))
    elif is_workbook(head):
        for sheet in _sheets(chunks, likeness):
            yield from rows_of(sheet, sheet.header)
    elif not _BINARY.search(head):
        grid, lines = find_csv(lines_of(chunks), likeness, typed=True)
        yield from rows_of(grid, grid.header) if grid else ()
        for number, record in records(lines):
            for item in json_text.values_in(record):
                if isinstance(item, json_text.Found):
                    yield number, item.value
                elif item.is_sure:
                    yield number + item.lines_in, Fault(item.cause)


def read_frames(stream: IO[bytes], source: str, before: int) -> Iterator[Batch | Damage]:
    """For a part of a file of length-prefixed messages, which comes after so many of them."""
    unpacker = Unpacker()
    try:
        yield from _within_limits(_read_frames(stream, unpacker, source, before), source)
    except limits.OverLimit as refusal:
        unpacker.faults.append(str(refusal))
    yield from unpacker.damage(source)


def _read_frames(stream: IO[bytes], unpacker: Unpacker, source: str, number: int = 0) -> Iterator[Batch | Damage]:
    """Messages that each follow their length, in 4 big-endian bytes, as the Collector's file exporter writes them."""
    size = None
    while prefix := stream.read(4):
        number, previous, size = number + 1, size, int.from_bytes(prefix)
        if size == previous == 0:
            yield Damage(source, None, f"message {number - 1} is overwritten with zeros, so the rest is not read")
            return
        body = whole_of(_up_to(stream, size), f"message {number}")
        if len(prefix) < 4 or len(body) < size:
            yield _broken_protobuf(source, f"message {number} is cut short", body)
        elif body:
            head, chunks = unpacker.unpack(iter([body]))
            items = _read_binary(head, chunks, source)
            yield next(items, None) or _broken_protobuf(source, f"message {number} is not OTLP", body)
            yield from items


def _up_to(stream: IO[bytes], size: int) -> Chunks:
    # A corrupt length must not make us reserve gigabytes.
    while size and (piece := stream.read(min(size, 16 * limits.MIB))):
        yield piece
        size -= len(piece)


def _read_protobuf(body: bytes, source: str) -> Batch | Damage:
    from otel_eval.sources import otlp_protobuf  # slow to import, and JSON input never needs it

    return otlp_protobuf.read(body) or _broken_protobuf(source, "OTLP protobuf that is corrupt or cut short", body)


def _broken_protobuf(source: str, cause: str, body: bytes) -> Damage:
    from otel_eval.sources import otlp_protobuf

    return Damage(source, None, cause, otlp_protobuf.trace_ids_in(body))
