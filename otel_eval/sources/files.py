"""Reads what the user named: files, folders, globs and standard input."""

import glob
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from otel_eval.model.errors import InputError
from otel_eval.sources.batch import Batch, Damage
from otel_eval.sources.formats import formats
from otel_eval.sources.streams import Closed, Foreign, read_stream
from otel_eval.store.layout import is_store

Source = str | os.PathLike[str]

_STANDARD_INPUT = "standard input"
_ALWAYS_TRACES = (".pb", ".binpb", ".otlp")


class Unrecognised(InputError):
    """A source is there, but in no format that we know."""


class Skipped(Struct, frozen=True):
    """A file, found in a folder or by a glob, that holds no telemetry."""

    source: str


class File(Struct, frozen=True):
    path: Path | None  # None for standard input
    named: bool  # by the user, so it must be telemetry
    base: Path | None = None  # what a relative path starts from, for a process with another working folder


class StoreFound(Struct, frozen=True):
    """A store among the sources. It is left to the caller, who may need only a part of it."""

    location: str


def nothing_readable(sources: Sequence[Source], first_damage: Damage | None) -> InputError:
    names = ", ".join(os.fspath(source) for source in sources)
    if first_damage:
        return InputError(str(first_damage))
    return Unrecognised(f"{names}: no file there holds traces; {_expected()}")


def _expected() -> str:
    return f"expected one of: OTLP protobuf, {', '.join(sorted((each.name for each in formats()), key=str.lower))}"


def find_files(sources: Sequence[Source]) -> list[File | StoreFound]:
    if not sources:
        raise InputError("no source given: name a file, a folder, a glob, or - for standard input")
    return list(dict.fromkeys(file for source in sources for file in _find(os.fspath(source))))


def _find(source: str) -> list[File | StoreFound]:
    if source == "-":
        return [File(None, named=True)]
    if is_store(source):
        return [StoreFound(source)]
    path = Path(source)
    if os.path.isdir(source):  # noqa: PTH112 - unlike Path's, these never raise
        return _walk(path)
    if os.path.exists(source):  # noqa: PTH110
        return [File(path, named=True)]
    if not glob.has_magic(source):
        raise InputError(f"{source}: no such file or folder")
    matches = sorted(map(Path, glob.glob(source, recursive=True)))  # noqa: PTH207 - the pattern may be absolute
    if not matches:
        raise InputError(f"{source}: no file matches this pattern")
    return [file for match in matches for file in (_walk(match) if match.is_dir() else [File(match, named=False)])]


def _walk(folder: Path) -> list[File | StoreFound]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    found: list[Path] = []
    stores: list[StoreFound] = []
    visited: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [] if real in visited else [name for name in folders if not name.startswith(".")]
        if real not in visited and is_store(parent):
            stores.append(StoreFound(parent))
            folders.clear()
        elif real not in visited:
            found.extend(Path(parent, name) for name in names if not name.startswith("."))
        visited.add(real)
    return [*stores, *(File(path, named=False) for path in sorted(found) if path.is_file())]


def read_file(file: File) -> Iterator[Batch | Damage | Skipped]:
    name = str(file.path or _STANDARD_INPUT)
    path = file.base / file.path if file.base and file.path else file.path
    recognised, cause, is_lost = False, None, name.lower().endswith(_ALWAYS_TRACES)
    try:
        with open(path or sys.stdin.fileno(), "rb", closefd=path is not None) as stream:
            for item in read_stream(stream, name):
                recognised = True
                yield item
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None
    except MemoryError:
        raise InputError(f"{name}: not enough memory to read it; split it, or write one record a line") from None
    except Foreign as foreign:
        cause = str(foreign)
        is_lost = is_lost or isinstance(foreign, Closed)
    if recognised:
        return
    if file.named:
        raise Unrecognised(f"{name}: {cause or f'not a recognised trace format; {_expected()}'}")
    yield Damage(name, None, cause or "not OTLP, despite its name") if is_lost else Skipped(name)
