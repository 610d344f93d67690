"""Cuts large OTLP files into slices that workers read apart, with the same result as reading them whole."""

import io
import re
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Literal

import msgspec
from msgspec import Struct

from otel_eval.model.errors import InputError
from otel_eval.sources import json_text, limits, otlp_json
from otel_eval.sources.batch import Batch, Damage
from otel_eval.sources.files import File, Skipped, read_file
from otel_eval.sources.records import REQUEST_START
from otel_eval.sources.streams import read_frames

SLICE_BYTES = 8 << 20

_LONGEST_LINE = 1 << 27
_REQUEST_LINE = re.compile(REQUEST_START.encode())
_FIRST_FRAME = re.compile(rb"\x00...(?:\n|\{|\x28\xb5)", re.DOTALL)


class Slice(Struct, frozen=True):
    file: File
    start: int
    end: int
    unit: Literal["file", "lines", "frames"] = "file"
    frames_before: int = 0


def slices_of(file: File) -> Iterator[Slice]:
    """Compressed files and other formats cannot be entered in the middle, so each is one slice."""
    size = size_of(file)
    if size > 2 * SLICE_BYTES:
        try:
            with _path_of(file).open("rb") as stream:
                cuts = list(_at_frames(file, stream, size) or _at_lines(file, stream, size))
        except OSError:
            cuts = []  # reading it will say why
        # A longer slice may hold a record that is over a limit, which only the file's own reader says.
        if cuts and max(cut.end - cut.start for cut in cuts) <= limits.ATTRIBUTE_BYTES:
            yield from cuts
            return
    yield Slice(file, 0, size)


def size_of(file: File) -> int:
    """0 for what only this process can read, such as standard input or a pipe."""
    try:
        is_plain = file.path is not None and file.path.parts[1:2] not in (("dev",), ("proc",))
        return _path_of(file).stat().st_size if is_plain and _path_of(file).is_file() else 0
    except OSError:
        return 0


def _path_of(file: File) -> Path:
    return Path(file.base or "", file.path or "")


def _at_frames(file: File, stream: IO[bytes], size: int) -> list[Slice]:
    if not _FIRST_FRAME.match(stream.read(6)):
        return []
    cuts: list[Slice] = []
    start = position = before = count = 0
    while position < size:
        stream.seek(position)
        if not any(head := stream.read(8)):
            return []  # zeros that a crash left, which the file's own reader skips at once
        position, count = position + 4 + int.from_bytes(head[:4]), count + 1
        if position - start >= SLICE_BYTES or position >= size:
            cuts.append(Slice(file, start, min(position, size), "frames", before))
            start, before = position, count
    return cuts


def _at_lines(file: File, stream: IO[bytes], size: int) -> Iterator[Slice]:
    stream.seek(0)
    if not _is_request(stream.readline(_LONGEST_LINE)):
        return
    start = 0
    while start < size:
        stream.seek(start + SLICE_BYTES)
        line = stream.readline(_LONGEST_LINE)
        # A line that merely follows a line break may be the middle of an indented document.
        while line and not (line.endswith(b"\n") and _REQUEST_LINE.match(_peek(stream))):
            line = stream.readline(_LONGEST_LINE)
        end = min(stream.tell(), size)
        yield Slice(file, start, end, "lines")
        start = end


def _peek(stream: IO[bytes]) -> bytes:
    head = stream.read(32)
    stream.seek(-len(head), io.SEEK_CUR)
    return head.partition(b"\n")[0]


def _is_request(line: bytes) -> bool:
    try:
        return _REQUEST_LINE.match(line) is not None and otlp_json.read(line) is not None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def read_slice(cut: Slice) -> Iterator[Batch | Damage | Skipped]:
    if cut.unit == "file":
        yield from read_file(cut.file)
        return
    try:
        with _path_of(cut.file).open("rb") as stream:
            items = list(_read(cut, stream, 0))
            is_otlp = all(isinstance(item, Batch) and item.format.startswith("OTLP") for item in items)
            if cut.unit == "lines" and not is_otlp:
                # Anything else is placed by its number in the file, so it is read again after as many empty ones.
                items = list(_read(cut, stream, _lines_before(cut, stream)))
    except OSError as error:
        raise InputError(f"{cut.file.path}: {error.strerror or error}") from None
    yield from items


def _read(cut: Slice, stream: IO[bytes], empty_ones: int) -> Iterator[Batch | Damage]:
    stream.seek(cut.start)
    content, name = stream.read(cut.end - cut.start), str(cut.file.path)
    if cut.unit == "frames":
        return read_frames(io.BytesIO(content), name, cut.frames_before)
    return json_text.read(chain(repeat(b"\n", empty_ones), io.BytesIO(content)), name)


def _lines_before(cut: Slice, stream: IO[bytes]) -> int:
    stream.seek(0)
    blocks = (stream.read(min(SLICE_BYTES, cut.start - at)) for at in range(0, cut.start, SLICE_BYTES))
    return sum(block.count(b"\n") for block in blocks)
