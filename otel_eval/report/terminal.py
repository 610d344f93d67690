"""Lays text out for a terminal. Text from traces goes through `plain`, so it cannot act as an escape code."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A figure stays on one line with what it counts, an id with what it is the id of, and an interval whole.
_PAIR = re.compile(r"(?<!\S)(?:\(?[-+]?[\d.]+ to|\d+(?:[,.]\d+)*(?= [a-z])|task|run|span) \S+")
_TIE = "\x00"  # `plain` leaves none
_NARROWEST_NAMES = 12
_CODES = {"bold": "1", "dim": "2", "red": "1;31", "green": "1;32", "yellow": "1;33"}


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def encoded(text: str) -> bytes:
    """Text from traces may hold half of a surrogate pair."""
    return text.encode(errors="backslashreplace")


def paragraphs(blocks: Iterable[Sequence[str]]) -> str:
    """Blocks of lines, with a blank line between them."""
    return "\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n"


def cells(text: str) -> int:
    """How many columns the text takes: two for a Chinese character or an emoji, none for an accent."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def cropped(text: str, width: int) -> str:
    return text if cells(text) <= width else _start_of(text, width - 1) + "…"


def _start_of(text: str, width: int) -> str:
    start = text[:width]
    while (excess := cells(start) - width) > 0:
        start = start[: -((excess + 1) // 2)]
    return start


def _wrapped(text: str, width: int) -> Iterator[str]:
    tied = _PAIR.sub(lambda pair: pair[0].replace(" ", _TIE) if len(pair[0]) <= width else pair[0], text)
    for line in textwrap.wrap(tied, width, break_on_hyphens=False):
        line = line.replace(_TIE, " ")
        while cells(line) > width:
            yield (start := _start_of(line, width))
            line = line[len(start) :]
        yield line


@dataclass(frozen=True)
class Terminal:
    width: int = 80
    colour: bool = False

    def paint(self, text: str, style: str | None) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.colour and style else text

    def wrap(self, text: str, indent: int = 0, style: str | None = None) -> list[str]:
        lines = _wrapped(plain(text), max(self.width - indent, 20))
        return [" " * indent + self.paint(line, style) for line in lines]

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
        """The first column holds names, and gives way first. Figures that still do not fit go on below."""
        names, *columns = zip(*([plain(cell) for cell in row] for row in (header, *rows)), strict=True)
        longest, widths = max(map(cells, names)), [max(map(cells, column)) for column in columns]
        first = min(longest, max(self.width - 2 - sum(width + 2 for width in widths), _NARROWEST_NAMES))
        labels = ["  " + name + " " * (first - cells(name)) for name in (cropped(name, first) for name in names)]
        blocks = [labels]
        for column, width in zip(columns, widths, strict=True):
            if blocks[-1] is not labels and cells(blocks[-1][0]) + 2 + width > self.width:
                blocks.append(labels)
            padded = (" " * (2 + width - cells(figure)) + figure for figure in column)
            blocks[-1] = [line + figure for line, figure in zip(blocks[-1], padded, strict=True)]
        return [self.paint(line.rstrip(), None if row else "dim") for block in blocks for row, line in enumerate(block)]


def seconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.2f} s" if value >= 0.9995 else f"{value * 1000:.{0 if value >= 0.01 else 1}f} ms"


def usd(value: float | None) -> str:
    if value is None:
        return "-"
    return f"${value:,.2f}" if value >= 1 or value == 0 else f"${value:.4f}" if value >= 0.01 else f"${value:.6f}"


def amount(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}".removesuffix(".0")
