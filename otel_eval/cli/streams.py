"""Standard streams that are closed, full, or not in UTF-8."""

import codecs
import contextlib
import io
import os
import sys
from typing import IO, Any, TextIO, cast

_LEGIBLY = "otel-eval-legibly"
# Our own ornaments, in one column each so that trees and tables keep their shape.
_STAND_INS = str.maketrans("…─│├└", "~-||`")


def _legibly(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_STAND_INS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error(_LEGIBLY, _legibly)


class _Forgiving:
    """A remark that cannot be written is no reason to lose a verdict."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with contextlib.suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError:
            discard(self._stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed before we started
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_LEGIBLY)
    sys.stderr = _Forgiving(sys.stderr)


def in_console_encoding(out: IO[bytes]) -> IO[bytes]:
    """Takes whole characters of UTF-8, and passes them on in the encoding of standard output."""
    if codecs.lookup(sys.stdout.encoding).name == "utf-8":
        return out
    return cast(IO[bytes], codecs.EncodedFile(out, "utf-8", sys.stdout.encoding, _LEGIBLY))


def discard(stream: TextIO) -> None:
    """Python would try again as it exits, complain, and change the exit status."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def settle_standard_output() -> None:
    """Whatever wrote to it has flushed it, and so has met its error already."""
    try:
        sys.stdout.flush()
    except OSError:
        discard(sys.stdout)
