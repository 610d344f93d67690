"""A table of tasks or answers, in CSV, TSV or xlsx. A fault anywhere in it is an error."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from otel_eval.model.errors import InputError
from otel_eval.model.values import folded
from otel_eval.sources.limits import OverLimit
from otel_eval.sources.tables import Cells, Fault, Grid, find_csv
from otel_eval.sources.text import decode_text, read_bytes
from otel_eval.sources.workbooks import NoWorkbook, find_sheets, is_workbook
from otel_eval.suite.nodes import nearest


@dataclass(frozen=True)
class Table:
    """`columns` are spelt as in the file. Each row has its line, and its cells that are not blank, by folded name."""

    place: str  # the file, and the sheet if there are several
    header_line: int
    columns: list[str]
    rows: list[tuple[int, dict[str, str]]]


def read_table(path: Path, needed: Sequence[str], raw: bytes | None = None) -> Table:
    """The header is the first row that names the columns `needed`, in any letter case."""
    raw, file = read_bytes(path) if raw is None else raw, str(path)
    try:
        grid = _grid(raw, file, set(map(folded, needed)))
        return _table(grid, f"{file}[{grid.sheet}]" if grid.sheet else file, needed)
    except (NoWorkbook, OverLimit) as error:
        raise InputError(f"{file}: {error}") from None


def _grid(raw: bytes, file: str, wanted: set[str]) -> Grid:
    def likeness(cells: Cells) -> int:
        """A title has one cell, and may name a column too."""
        return 2 * len(wanted & set(map(folded, cells))) + min(sum(map(bool, cells)), 2)

    if is_workbook(raw):
        grids = find_sheets(raw, likeness)
        if len(grids) > 1 and wanted <= set(map(folded, grids[0].header)):
            names = " and ".join(str(grid.sheet) for grid in grids)
            raise InputError(f"{file}: the sheets {names} each have these columns; keep or show only one")
        grid = next(iter(grids), None)
    else:
        grid, _ = find_csv(decode_text(raw, file).encode().splitlines(keepends=True), likeness, typed=True)
    if grid is None:
        raise InputError(f"{file}: is empty, or holds no table")
    return grid


def _table(grid: Grid, place: str, needed: Sequence[str]) -> Table:
    keys, columns = [folded(name) for name in grid.header], [name for name in grid.header if name]
    for name in needed:
        if (found := keys.count(folded(name))) != 1:
            cause = f"duplicate column `{name}`" if found else f"no column `{name}`; {nearest(name, columns)}"
            raise InputError(f"{place}:{grid.header_line}: {cause}")
    table = Table(place, grid.header_line, columns, [])
    for line, cells in grid.rows:
        if isinstance(cells, Fault):
            raise InputError(f"{place}:{line}: {cells.cause}")
        table.rows.append((line, {key: text for key, cell in zip(keys, cells, strict=False) if (text := cell.strip())}))
    return table
