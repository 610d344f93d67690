"""Formats that are made of JSON objects or of a table's rows. A module here that defines `FORMAT` is one."""

import importlib
import pkgutil
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache

from otel_eval.model.span import LogRecord, Span
from otel_eval.model.values import Json
from otel_eval.sources.transcripts import Transcript

Row = dict[str, Json]


@dataclass(frozen=True)
class Incomplete:
    """The export itself says that it lacks something."""

    cause: str
    trace_ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class Format:
    """`fits` should go by keys alone, so that a record with a bad value is reported instead of passed over.

    `read` raises ValueError for such a record.
    """

    name: str
    fits: Callable[[Row], bool]
    read: Callable[[Row], Iterable[Span | LogRecord | Transcript | Incomplete]]
    general: bool = False  # asked only when no specific format fits
    transcript: bool = False
    columns: Collection[str] = ()  # names that a table's header may give in another letter case, or with spaces


@cache
def formats() -> list[Format]:
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return sorted((module.FORMAT for module in modules), key=lambda each: (each.transcript, each.general))


def format_of(row: Row) -> Format | None:
    return next((each for each in formats() if each.fits(row)), None)
