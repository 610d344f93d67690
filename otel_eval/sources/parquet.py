"""The rows of a Parquet file."""

import io
from typing import Any

import msgspec

from otel_eval.sources import limits
from otel_eval.sources.tables import Fault, Rows

PARQUET = b"PAR1"

_CURE = "save it in parts, or as JSON Lines"
_BYTES_A_VALUE = 8  # in memory, even for a null that takes no room in the file
_BYTES_AT_ONCE = 8 * limits.MIB


def parquet_rows(content: bytes) -> Rows:
    import polars as pl  # slow to import

    try:
        stated = _stated_size(content)
    except (LookupError, TypeError, RecursionError):
        yield None, Fault("not a Parquet file that can be read: its end is cut off or corrupt")
        return
    _check(content, stated)
    try:
        frame = pl.read_parquet(io.BytesIO(content))
        # A text that is stored once may fill every row.
        _check(content, size := int(frame.estimated_size()))
        for part in frame.iter_slices(max(1, min(1000, len(frame) * _BYTES_AT_ONCE // (size + 1)))):
            yield from ((None, row) for row in msgspec.json.decode(part.write_json()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError, RecursionError) as error:
        yield None, Fault(f"not a Parquet file that can be read: {str(error).partition(chr(10))[0]}")


def _check(content: bytes, size: int) -> None:
    limits.check_ratio(len(content), size, "Parquet", _CURE)
    limits.check_size(size, limits.PARQUET_BYTES, "the unpacked Parquet file", _CURE)


def _stated_size(content: bytes) -> int:
    """By the footer. Polars does not tell it, and ends the process if it cannot get the memory."""
    footer = _thrift_struct(io.BytesIO(content[-8 - int.from_bytes(content[-8:-4], "little") : -8]))
    # The numbers are those of parquet.thrift: row_groups, columns, meta_data; num_values, total_uncompressed_size.
    columns = [column[3] for group in footer[4] for column in group[1]]
    return int(sum(abs(column[5]) * _BYTES_A_VALUE + abs(column[6]) for column in columns))


def _thrift_struct(stream: io.BytesIO) -> dict[int, Any]:
    """In Thrift's compact protocol, by field number."""
    fields, number = {}, 0
    while head := stream.read(1)[0]:
        number = number + (head >> 4) if head >> 4 else _thrift_value(stream, 4)
        fields[number] = head & 15 == 1 if head & 15 < 3 else _thrift_value(stream, head & 15)
    return fields


def _thrift_value(stream: io.BytesIO, kind: int) -> Any:
    match kind:
        case 1 | 2 | 3:
            return stream.read(1)[0]
        case 4 | 5 | 6:
            zigzag = _varint(stream)
            return (zigzag >> 1) ^ -(zigzag & 1)
        case 8:
            return stream.read(min(_varint(stream), limits.RECORD_BYTES))
        case 7:
            return stream.read(8)[7]
        case 9 | 10:
            head = stream.read(1)[0]
            return [_thrift_value(stream, head & 15) for _ in range(head >> 4 if head < 0xF0 else _varint(stream))]
        case 12:
            return _thrift_struct(stream)
    raise LookupError(kind)


def _varint(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise LookupError(number)
