"""A table of traces that has been through a spreadsheet: its header's case and spacing, and its numbers."""

import re

from otel_eval.sources.fields import plain_name
from otel_eval.sources.formats import Format, formats
from otel_eval.sources.numerals import Mark, decimal_mark, plain_number
from otel_eval.sources.tables import Cells, Fault, Grid, Row, Rows, rows_of

# Other columns may hold what an agent said, which must stay as it is.
_COUNTS = re.compile(r"token|count(?!r)", re.IGNORECASE)
_MEASURES = re.compile(r"time|duration|latency|cost|(?:^|[._ ])(?:start|end)", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[.,][0-9]{3})+")


def likeness_to_traces(header: Cells) -> int:
    return int(len(header) > 1 and _known(header) is not None)


def trace_rows(grid: Grid) -> Rows:
    names = _known(grid.header) or grid.header
    numeric = [name for name in names if _COUNTS.search(name) or _MEASURES.search(name)]
    mark: Mark | None = "." if grid.separator == "," else None
    for line, row in rows_of(grid, names):
        if isinstance(row, Fault):
            yield line, row
            continue
        cells = {name: row[name] for name in numeric if row[name]}
        mark = mark or decimal_mark(cells.values())
        try:
            yield line, row | _plain(cells, mark)
        except ValueError as doubt:
            yield line, Fault(str(doubt), ",".join(filter(None, row.values())))


def _plain(cells: Row, mark: Mark | None) -> Row:
    """A count is whole, so 1.200 of something is twelve hundred."""
    counts = {name: cell for name, cell in cells.items() if _COUNTS.search(name) and _GROUPED.fullmatch(cell)}
    whole = {name: re.sub("[.,]", "", cell) for name, cell in counts.items()}
    return {name: plain_number(cell, mark) for name, cell in (cells | whole).items()}


def _known(header: Cells) -> Cells | None:
    """The names as the format that they fit spells them."""
    for kind in formats():
        if kind.fits(dict.fromkeys(names := _respelt(header, kind))):
            return names
    return None


def _respelt(header: Cells, kind: Format) -> Cells:
    own = {plain_name(name): name for name in kind.columns}
    # No convention starts an attribute's name with a capital.
    return [
        own.get(plain_name(name)) or (name.lower().replace(" ", "_") if "." in name and name[0].isupper() else name)
        for name in header
    ]
