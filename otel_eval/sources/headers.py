"""The header of a table of traces, in whatever letter case and spacing it has come to have."""

from otel_eval.sources.fields import plain_name
from otel_eval.sources.formats import Format, formats
from otel_eval.sources.tables import Cells, Grid, Rows, rows_of


def likeness_to_traces(header: Cells) -> int:
    return int(len(header) > 1 and _known(header) is not None)


def trace_rows(grid: Grid) -> Rows:
    return rows_of(grid, _known(grid.header) or grid.header)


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
