"""A file that appears whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    # A device or a pipe, such as /dev/stdout, cannot be replaced.
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".otel-eval-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            # A report that its owner made private stays so.
            with contextlib.suppress(OSError):
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
