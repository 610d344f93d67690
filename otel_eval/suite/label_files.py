"""A user's own judgements of runs, in a CSV or JSON Lines file."""

import csv
import io
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Literal

from otel_eval.model.errors import InputError
from otel_eval.sources.text import read_text
from otel_eval.suite.nodes import parse

Labelled = tuple[Literal["run", "task"], str]

_WORDS = {
    **dict.fromkeys(("true", "yes", "good", "pass", "passed", "correct"), 1.0),
    **dict.fromkeys(("false", "no", "bad", "fail", "failed", "incorrect"), 0.0),
}


def read_labels(path: Path) -> dict[Labelled, float]:
    """Other columns, and rows with an empty label, are passed over. Several labels of one run give their median."""
    labels: dict[Labelled, list[float]] = {}
    for line, row in _rows(read_text(path), path):
        run, task = row.get("run") or row.get("id"), row.get("task")
        if "label" not in row:
            raise InputError(f"{path}:{line}: no `label`; a row has `run` (or `task`) and `label`")
        if not row["label"]:
            continue
        if not (run or task):
            raise InputError(f"{path}:{line}: the label names no `run` or `task`")
        key: Labelled = ("run", run) if run else ("task", task or "")
        labels.setdefault(key, []).append(_value(row["label"], f"{path}:{line}"))
    if not labels:
        raise InputError(f"{path}: holds no label")
    return {key: median(values) for key, values in labels.items()}


def _value(text: str, place: str) -> float:
    try:
        value = _WORDS[text.lower()] if text.lower() in _WORDS else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place}: a label is a number, `good` or `bad`, not `{text}`")
    return value


def _rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    if text.lstrip().startswith(("{", "[")):
        lines = ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())
        whole = parse(text, str(path)).value if text.lstrip().startswith("[") else None
        for node in whole if isinstance(whole, list) else (parse(line, str(path), number) for number, line in lines):
            if not isinstance(node.value, dict):
                raise node.error(f"expected an object with `run` and `label`, not {node.describe()}")
            yield node.line or 1, {key: "" if item.value is None else item.text for key, item in node.value.items()}
        return
    reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count))
    try:
        columns = [cell.strip().lower() for cell in next(reader, [])]
        for cells in filter(any, reader):
            yield reader.line_num, dict.fromkeys(columns, "") | dict(zip(columns, map(str.strip, cells), strict=False))
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: not valid CSV: {error}") from None
