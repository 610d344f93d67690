"""Tasks kept beside the suite, in a JSON Lines, CSV, TSV or xlsx file."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from otel_eval.model.errors import InputError
from otel_eval.model.values import folded
from otel_eval.sources.text import decode_text, read_bytes
from otel_eval.sources.workbooks import is_workbook
from otel_eval.suite.nodes import Node, from_value, nearest, parse
from otel_eval.suite.tables import Table, read_table

_COLUMNS = ("id", "input", "answer", "tags", "holdout")
# For people, and ignored. Any other column is refused: it may be a misspelt `answer`.
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "description")
_FLAGS = {**dict.fromkeys(("true", "yes", "1", "x"), True), **dict.fromkeys(("false", "no", "0"), False)}
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def read_tasks(path: Path) -> Node:
    raw, file = read_bytes(path), str(path)
    text = "" if is_workbook(raw) else decode_text(raw, file)
    if text.lstrip().startswith("[") or path.suffix in (".yaml", ".yml"):
        return parse(text, file)
    if text.lstrip().startswith("{"):
        lines = enumerate(text.split("\n"), 1)
        tasks = [_with_answer_in_expect(parse(line, file, number)) for number, line in lines if line.strip()]
    else:
        tasks = list(_from_table(read_table(path, ["id"], raw), file))
    if not tasks:
        raise InputError(f"{file}: holds no task")
    return Node(tasks, "", file, 1)


def _with_answer_in_expect(task: Node) -> Node:
    if not isinstance(task.value, dict) or "answer" not in task.value or "expect" in task.value:
        return task
    fields = dict(task.value)
    fields["expect"] = Node({"answer": fields.pop("answer")}, "", task.file, task.line)
    return Node(fields, "", task.file, task.line)


def _from_table(table: Table, file: str) -> Iterator[Node]:
    columns = [folded(column) for column in table.columns if folded(column) not in _REMARKS]
    for column in columns:
        if column not in _COLUMNS:
            raise InputError(
                f"{table.place}:{table.header_line}: unknown column `{column}`; {nearest(column, _COLUMNS)}"
            )
        if columns.count(column) > 1:
            raise InputError(f"{table.place}:{table.header_line}: duplicate column `{column}`")
    for line, cells in table.rows:
        if "" in cells:
            raise InputError(f"{table.place}:{line}: a cell has no column; put text that holds the separator in quotes")
        yield task_from_cells(cells, file, line)


def task_from_cells(cells: Mapping[str, str], file: str, line: int) -> Node:
    """From those of `id`, `input`, `answer`, `tags` and `holdout` that the row has."""
    fields = {column: from_value(cells[column], file, line) for column in _COLUMNS if column in cells}
    if "tags" in cells:
        fields["tags"] = from_value(
            [tag.strip() for tag in re.split(r"[,;|]", cells["tags"]) if tag.strip()], file, line
        )
    if "holdout" in cells:
        fields["holdout"] = from_value(_FLAGS.get(folded(cells["holdout"]), cells["holdout"]), file, line)
    # As in a suite: braces hold a matcher, and the label 2 is also given as 2.0.
    if (answer := cells.get("answer", "")).startswith("{") or _NUMBER.fullmatch(answer):
        fields["answer"] = parse(answer, file, line)
    return _with_answer_in_expect(Node(fields, "", file, line))
