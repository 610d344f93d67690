"""What one request may hold, and how long it may take. docs/limits.md lists them."""

import contextlib
from functools import cache
from typing import Any

from otel_eval.collector.refusals import Cause, Refusal

MOST_BYTES = 64 << 20  # once decompressed
MOST_ITEMS = 250_000  # spans or log records
# An empty message takes two bytes in a request, and over a hundred in memory. So these are counted before parsing.
MOST_VALUES = 4_000_000
MOST_SHARED_BYTES = 4 << 30  # of resources and scopes, counted for each item: Parquet goes through them that often
UPLOAD_SECONDS = 30.0

_NOT_JSON_MARKS = bytes(set(range(256)) - set(b'"{[,'))
_VARINT, _FIXED_64, _DELIMITED, _FIXED_32 = 0, 1, 2, 5
_NOT_DELIMITED_TAGS = bytes(each for each in range(256) if each & 7 != _DELIMITED)


def too_large(limit: str = f"{MOST_BYTES >> 20} MiB once decompressed") -> Refusal:
    return Refusal(Cause.TOO_LARGE, f"a request may have at most {limit}; send smaller batches")


def check_values(body: bytes, descriptor: Any, is_json: bool) -> None:
    if len(body) > MOST_VALUES and (_is_crowded_json(body) if is_json else _is_crowded_protobuf(body, descriptor)):
        raise too_large(f"{MOST_VALUES:,} values, of which an attribute takes four")


def _is_crowded_json(body: bytes) -> bool:
    if sum(map(body.count, (b",", b"{", b"["))) <= MOST_VALUES:
        return False
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_JSON_MARKS)
    # A value has at most a name and a text, so four quotes.
    return marks.count(b'"') > 4 * MOST_VALUES or sum(map(len, marks.split(b'"')[::2])) > MOST_VALUES


def _is_crowded_protobuf(body: bytes, descriptor: Any) -> bool:
    # The walk is slow, and needless unless that many bytes could be the tag of a message or a text.
    if len(body.translate(None, _NOT_DELIMITED_TAGS)) <= MOST_VALUES:
        return False
    above: list[tuple[int, Any]] = []
    at, end, inner = 0, len(body), _messages_in(descriptor)
    with contextlib.suppress(IndexError):  # it is malformed, and the parser stops at the same place
        for _ in range(MOST_VALUES + 1):
            while at >= end:
                end, inner = above.pop()
            tag, at = _varint(body, at)
            if tag & 7 in (_VARINT, _DELIMITED):
                number, at = _varint(body, at)
                if tag in inner:
                    above.append((end, inner))
                    end, inner = at + number, _messages_in(inner[tag])
                elif tag & 7 == _DELIMITED:
                    at += number
            else:
                at += {_FIXED_64: 8, _FIXED_32: 4}.get(tag & 7, 0)
        return True
    return False


@cache
def _messages_in(descriptor: Any) -> dict[int, Any]:
    """By their tags."""
    return {field.number << 3 | _DELIMITED: field.message_type for field in descriptor.fields if field.message_type}


def _varint(body: bytes, at: int) -> tuple[int, int]:
    """With the place after it."""
    if (number := body[at]) < 0x80:
        return number, at + 1
    number = 0
    for place in range(10):
        number |= (body[at + place] & 0x7F) << 7 * place
        if body[at + place] < 0x80:
            return number, at + place + 1
    raise IndexError
