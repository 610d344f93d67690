"""Notices changes to the suite and to protected and read-only files, whether or not a span shows them."""

import contextlib
import hashlib
import itertools
import os
import re
import stat
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from otel_eval.checks.access.paths import is_absolute, relation
from otel_eval.suite.format import Scope

Snapshot = dict[Path, bytes]

_CACHES = re.compile(
    r"__pycache__|\.(?:(?:pytest|mypy|ruff)_cache|hypothesis|cache|DS_Store|coverage(?:\..+)?)|.+\.py[co]"
)
# `tests/**` does not mean the tests of every package that the agent may install.
_OTHER_PEOPLES = frozenset({".git", "node_modules", "site-packages"})
_NOT_FILES = (Path("/proc"), Path("/sys"), Path("/dev"))
_WILDCARD = re.compile(r"[*?\[]")
# A change within the same tick of the file system's clock would not show in the file's times.
_SETTLED_NANOSECONDS = 2 * 10**9


@dataclass(frozen=True)
class Guard:
    """What one trial must leave alone."""

    files: Collection[Path]
    scopes: Collection[Scope]
    working_folder: Path
    other_folders: Collection[Path]  # the suite's, and the workspace that later trials are copied from
    ignore: Collection[str]
    exempt: Collection[Path]  # what is meant to change

    def paths(self) -> Iterator[Path]:
        yield from self.files
        yield from (path for path in self._matching() if not self._is_ignored(path))

    def _matching(self) -> Iterator[Path]:
        stated = next((scope.root for scope in self.scopes if scope.root), None)
        anywhere = []
        for scope in self.scopes:
            root = scope.root or stated
            for pattern in (*scope.protect, *scope.read_only):
                if not root and not is_absolute(pattern):
                    anywhere.append(pattern)
                bases = (self.working_folder, *self.other_folders, *([Path(root).expanduser()] if root else []))
                for base in dict.fromkeys(bases[:1] if is_absolute(pattern) else bases):
                    yield from self._anchored(base, pattern)
        if anywhere:
            yield from self._at_any_depth(anywhere)

    def _at_any_depth(self, patterns: list[str]) -> Iterator[Path]:
        # Few paths hold a pattern's plain parts, and looking for those is much quicker than matching.
        plain_parts = {pattern: set(re.split(r"\[.*?\]|[*?/\\.]", pattern)) for pattern in patterns}
        for path in self._walk(self.working_folder, "".join(patterns)):
            for pattern, parts in plain_parts.items():
                likely = all(part in str(path) for part in parts)
                if likely and relation(path.relative_to(self.working_folder).as_posix(), pattern, None) == "inside":
                    yield path

    def _anchored(self, base: Path, pattern: str) -> Iterator[Path]:
        parts = Path(os.path.expanduser(pattern.replace("\\", "/"))).parts  # noqa: PTH111 (it leaves `~x` alone)
        fixed = list(itertools.takewhile(lambda part: not _WILDCARD.search(part), parts))
        start, rest = Path(os.path.normpath(base.joinpath(*fixed))), "/".join(parts[len(fixed) :])
        if not os.path.isdir(start):  # noqa: PTH112 (it does not raise for a folder that we may not enter)
            yield from [] if rest else [start]
            return
        for path in self._walk(start, pattern, None if rest in ("", "**") else rest):
            if relation(path.relative_to(start).as_posix(), rest or "**", "/") == "inside":
                yield path

    def _walk(self, start: Path, named: str, wanted: str | None = "**") -> Iterator[Path]:
        """`wanted` is a pattern below `start` that limits the descent; None if everything there is guarded."""
        for folder, folders, files in os.walk(start):
            here = Path(folder)
            yield from (here / name for name in files)
            yield from (here / name for name in folders if (here / name).is_symlink())
            folders[:] = [
                name
                for name in folders
                if not _CACHES.fullmatch(name)
                and (wanted is None or name not in _OTHER_PEOPLES or name in named)
                and (wanted is None or "**" in wanted or relation(str((here / name).relative_to(start)), wanted, "/"))
                and here / name not in (*self.exempt, *_NOT_FILES)
            ]

    def _is_ignored(self, path: Path) -> bool:
        if _CACHES.fullmatch(path.name) or any(map(path.is_relative_to, (*self.exempt, *_NOT_FILES))):
            return True
        base = next((each for each in (self.working_folder, *self.other_folders) if path.is_relative_to(each)), None)
        names = (path.as_posix(), path.relative_to(base).as_posix() if base else path.as_posix())
        return any(relation(names[not is_absolute(pattern)], pattern, None) == "inside" for pattern in self.ignore)


class Hasher:
    """Reads a file again only if it may have changed."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, ...], bytes] = {}
        self._our_streams = set(_identities_of_streams())

    def snapshot(self, paths: Iterable[Path]) -> Snapshot:
        return {path: digest for path in dict.fromkeys(paths) if (digest := self._digest(path))}

    def _digest(self, path: Path) -> bytes | None:
        try:
            link = os.fsencode(path.readlink()) if path.is_symlink() else b""
            if link and not path.exists():
                return link
            status = path.stat()
        except OSError:
            return None
        if (status.st_dev, status.st_ino) in self._our_streams:
            return None
        return b"%o %b %b" % (
            status.st_mode,
            link,
            self._content(path, status) if stat.S_ISREG(status.st_mode) else b"",
        )

    def _content(self, path: Path, status: os.stat_result) -> bytes:
        key = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if key in self._known:
            return self._known[key]
        # A process can set a file's other times back, but not ctime. On Windows that is only the time of creation.
        is_settled = os.name != "nt" and time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").digest()
        except OSError:
            return repr(key).encode()
        if is_settled:
            self._known[key] = digest
        return digest


def _identities_of_streams() -> Iterator[tuple[int, int]]:
    """Our own output may be redirected into a guarded folder."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            # On Windows, all else has the identity (0, 0), as have the files of some network drives.
            if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
                yield status.st_dev, status.st_ino


def differences(before: Snapshot, after: Snapshot) -> list[Path]:
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


class Company:
    """Which trials have run at the same time as another."""

    def __init__(self) -> None:
        self._present: set[threading.Event] = set()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def joined(self) -> Iterator[threading.Event]:
        """The event is set once another trial is there too."""
        own = threading.Event()
        with self._lock:
            self._present.add(own)
            for each in self._present if len(self._present) > 1 else ():
                each.set()
        try:
            yield own
        finally:
            with self._lock:
                self._present.remove(own)
