"""Files that are private to their user and outlast a power cut, on Linux, macOS and Windows alike."""

import contextlib
import errno
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_TRIES = 40 if sys.platform == "win32" else 1


def private(name: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(name, flags, 0o600)


def make_folder(path: Path) -> None:
    """A file is only as durable as the folders above it."""
    if not path.is_dir():
        make_folder(path.absolute().parent)
        path.mkdir(0o700, exist_ok=True)
        sync_folder(path.absolute().parent)


def claim_folder(path: Path) -> None:
    """Makes it; or makes it private, if the user made it and it is empty. One that has other uses stays as it is."""
    make_folder(path)
    if not any(path.iterdir()):
        with contextlib.suppress(OSError):  # a mounted volume may belong to someone else
            path.chmod(0o700)


def patiently(action: Callable[[], T], tries: int = _TRIES) -> T:
    """Windows will not replace or delete a file that a reader has open, nor open one that is being replaced."""
    for _ in range(tries - 1):
        with contextlib.suppress(PermissionError):
            return action()
        time.sleep(0.025)
    return action()


def sync_file(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves the data in the drive's cache. Network volumes offer nothing better.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(path: Path) -> None:
    """Where that can be done: Windows opens no folder, and some network and virtual file systems sync none."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except PermissionError:
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EBADF):
            raise
    finally:
        os.close(descriptor)
