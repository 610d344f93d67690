"""The formats of a report. A module here is one, under its own name, and is loaded when it is first used."""

from __future__ import annotations

import importlib
import pkgutil
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    from otel_eval.report.terminal import Terminal
    from otel_eval.report.view import ComparisonView, View


class Format(Protocol):
    """What such a module defines."""

    SUFFIXES: tuple[str, ...]

    def write_audit(self, audit: View, out: IO[bytes], terminal: Terminal) -> None: ...

    def write_comparison(self, comparison: ComparisonView, out: IO[bytes], terminal: Terminal) -> None: ...


def format_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def format_named(name: str) -> Format:
    return cast(Format, importlib.import_module(f"{__name__}.{name}"))


def format_of(path: Path | None) -> str:
    if path is None:
        return "text"
    suffix = path.suffix.lower()
    # A suffix is most often its format's name, and then no other format is loaded.
    names = sorted(format_names(), key=lambda name: suffix != f".{name}")
    return next((name for name in names if suffix in format_named(name).SUFFIXES), "text")


def write_audit(audit: View, name: str, out: IO[bytes], terminal: Terminal) -> None:
    format_named(name).write_audit(audit, out, terminal)


def write_comparison(comparison: ComparisonView, name: str, out: IO[bytes], terminal: Terminal) -> None:
    format_named(name).write_comparison(comparison, out, terminal)
