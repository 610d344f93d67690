"""What a format's reader hands back."""

import base64
import binascii
import hashlib
import re
from typing import Literal

from msgspec import Struct

from otel_eval.model.report import Loss
from otel_eval.model.span import LogRecord, Span


class Paging(Struct, frozen=True):
    """An answer is whole when the sizes of its different pages reach the total. By cursor, only the last has a size."""

    by: Literal["pages", "records", "cursor"]
    total: int
    id: str
    size: int


class Page(Struct, frozen=True):
    source: str
    line: int | None
    format: str
    paging: Paging
    trace_ids: tuple[str, ...]


class Batch(Struct, frozen=True):
    spans: list[Span]
    logs: list[LogRecord]
    size: int = 0  # the bytes that it was read from
    format: str = ""  # as a user would name it
    transcript: bool = False  # its spans were made up from messages, so no instrumentor's setting bears on them
    page: Page | None = None  # where it is a page of an API's answer


class Damage(Loss, frozen=True):
    """`trace_ids` are those that can still be made out in the part that is lost."""

    trace_ids: tuple[str, ...] = ()


def trace_ids_of(batch: Batch) -> tuple[str, ...]:
    return tuple({span.trace_id: None for span in batch.spans})


_HEX = re.compile(r"[0-9a-f]+")


def hex_id(text: str | None, digits: int) -> str | None:
    """An id as lower-case hex of full width; None for an empty or all-zero one, which the protocol calls invalid."""
    if not text:
        return None
    if len(text) == digits and "1" <= text[0] <= "f" and text.islower() and text[-1] != "=":
        return text
    lowered = text.lower()
    if len(text) != digits or text.endswith("=") or lowered.startswith("0x"):
        lowered = lowered.removeprefix("0x")
        lowered = lowered.zfill(digits) if _HEX.fullmatch(lowered) else _from_base64(text, digits)
    return lowered if lowered.strip("0") else None


def _from_base64(text: str, digits: int) -> str:
    try:
        raw = base64.b64decode(text + "==", altchars=b"-_")
    except (binascii.Error, ValueError):
        return text
    return raw.hex() if len(raw) * 2 == digits else text


def made_up_id(content: object, digits: int) -> str:
    """A stand-in for a missing id. It follows from the content, so a repeated record is still one record."""
    return hashlib.blake2b(repr(content).encode(), digest_size=digits // 2).hexdigest()


def remote_parent(flags: int) -> bool | None:
    """Bit 8 of a span's flags says that bit 9, "the parent is remote", is meaningful."""
    return bool(flags & 0x200) if flags & 0x100 else None


def bytes_as_text(raw: bytes) -> str:
    """Some exporters pass JSON as a bytes value."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return base64.b64encode(raw).decode()
