"""The few things that a store asks of its storage, and a folder that does them."""

import contextlib
import os
import secrets
import time
from pathlib import Path
from typing import Protocol

from otel_eval.store.disk import claim_folder, make_folder, patiently, private, sync_file, sync_folder


class Objects(Protocol):
    """Keys are relative, with forward slashes. Failures are OSError."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, content: bytes, *, durably: bool = True) -> None:
        """Whole or not at all. Unless `durably`, a power cut may still lose or damage it."""

    def put_if_absent(self, key: str, content: bytes) -> bytes:
        """Gives what the key holds afterwards."""

    def delete(self, key: str) -> None: ...

    def keys(self, folder: str, after: str = "") -> list[str]:
        """Sorted, at any depth; only those that sort after the key `after`."""

    def folders(self, folder: str) -> list[str]:
        """Sorted keys of the folders directly inside."""


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def get(self, key: str) -> bytes | None:
        try:
            return patiently((self.root / key).read_bytes)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def put(self, key: str, content: bytes, *, durably: bool = True) -> None:
        path = self.root / key
        draft = self._draft(path, content, durably=durably)
        try:
            patiently(lambda: draft.replace(path))
        finally:
            draft.unlink(missing_ok=True)
        if durably:
            sync_folder(path.parent)

    def put_if_absent(self, key: str, content: bytes) -> bytes:
        path = self.root / key
        if not path.exists():
            claim_folder(self.root)
            draft = self._draft(path, content)
            try:
                os.link(draft, path)
            except OSError:
                # Either another process came first, or this file system has no hard links.
                if not path.exists():
                    draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            sync_folder(path.parent)
        return path.read_bytes()

    def delete(self, key: str) -> None:
        patiently(lambda: (self.root / key).unlink(missing_ok=True))
        with contextlib.suppress(OSError):
            for parent in Path(key).parents[:-2]:
                (self.root / parent).rmdir()

    def keys(self, folder: str, after: str = "") -> list[str]:
        found: list[str] = []
        for entry in self._entries(folder):
            key = f"{folder}/{entry.name}"
            if entry.is_dir():
                found += self.keys(key, after) if key >= after[: len(key)] else []
            elif key > after:
                found.append(key)
        return sorted(found)

    def folders(self, folder: str) -> list[str]:
        return sorted(f"{folder}/{entry.name}" for entry in self._entries(folder) if entry.is_dir())

    def delete_abandoned_drafts(self) -> None:
        """Those of processes that were killed while they wrote."""
        for draft in self.root.glob(".*.draft"):
            with contextlib.suppress(OSError):
                if draft.stat().st_mtime < time.time() - 3600:
                    draft.unlink()

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.root / folder) as entries:
                return [entry for entry in entries if not entry.name.startswith(".")]
        except FileNotFoundError:
            return []

    def _draft(self, path: Path, content: bytes, *, durably: bool = True) -> Path:
        make_folder(path.parent)
        draft = self.root / f".{secrets.token_hex(8)}.draft"
        try:
            with open(draft, "xb", opener=private) as file:
                file.write(content)
                file.flush()
                if durably:
                    sync_file(file.fileno())
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
        return draft
