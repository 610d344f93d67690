"""Bytes to text, as editors, shells and spreadsheets save it: UTF-8, UTF-16 with its mark, or Windows-1252."""

import codecs
from pathlib import Path

from otel_eval.model.errors import InputError
from otel_eval.sources import limits

END_OF_FILE = "\x1a"  # DOS tools end a file with Ctrl-Z
UNWRITTEN = "\0" * 4  # a crash leaves zeros where a block was never written


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("otel_eval.windows", _as_windows_text)


def text_of(raw: bytes) -> str:
    """UTF-8; what is not valid as that was most likely written on Windows."""
    return raw.decode(errors="otel_eval.windows")


def is_wide(raw: bytes) -> bool:
    """Whether it is UTF-16, as PowerShell and Excel's "Unicode text" write it."""
    return raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def decode_text(raw: bytes, file: str) -> str:
    """A whole file, with each line ended by a line feed."""
    text = raw.decode("utf-16", "replace") if is_wide(raw) else text_of(raw.removeprefix(codecs.BOM_UTF8))
    if "\0" in text:
        raise InputError(f"{file}: not a text file in UTF-8, UTF-16 or Windows-1252")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix(END_OF_FILE)


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), str(path))


def read_bytes(path: Path) -> bytes:
    try:
        limits.check_size(path.stat().st_size, limits.RECORD_BYTES, "the file")
        return path.read_bytes()
    except limits.OverLimit as refusal:
        raise InputError(f"{path}: {refusal}") from None
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
