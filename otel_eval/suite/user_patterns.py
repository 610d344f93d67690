"""A suite's regular expressions, kept from exhausting memory or holding up an audit."""

from __future__ import annotations

import re
import time
from functools import lru_cache
from typing import TYPE_CHECKING

from otel_eval.suite.nodes import Node

if TYPE_CHECKING:
    import regex

_LONGEST = 100_000  # with its counted repeats written out, as the compiler does
_TOKEN = re.compile(r"\{(\d{1,30})(?:,\d*)?\}|\\.|\[(?:\\.|[^\\\[\]])*+\]|.", re.DOTALL)
_MOST_SECONDS = 2.0
_RESERVE_SECONDS = 10.0
_REFILL = 0.1  # of the CPU time that the process uses, so that a collector recovers


class _Reserve:
    """Every search has ample time for a sound pattern. What it takes beyond that comes out of one store for all."""

    def __init__(self) -> None:
        self._seconds, self._at = _RESERVE_SECONDS, time.process_time()

    def search(self, pattern: regex.Pattern[str], text: str) -> regex.Match[str] | TimeoutError | None:
        now, own = time.process_time(), 0.001 + len(text) * 1e-6
        self._seconds, self._at = min(self._seconds + (now - self._at) * _REFILL, _RESERVE_SECONDS), now
        began = time.thread_time()
        try:
            return pattern.search(text, timeout=max(min(self._seconds, _MOST_SECONDS), own))
        except (TimeoutError, MemoryError):
            return TimeoutError()
        finally:
            self._seconds = max(self._seconds - max(time.thread_time() - began - own, 0), 0)


_reserve = _Reserve()


@lru_cache(maxsize=256)
def search(pattern: regex.Pattern[str], text: str) -> regex.Match[str] | TimeoutError | None:
    """Remembered, because several checks ask the same of one run and must all be told the same."""
    return _reserve.search(pattern, text)


def compile_pattern(text: str, node: Node, name: str) -> regex.Pattern[str]:
    import regex  # unlike `re`, it can time out

    if _written_out(text) > _LONGEST:
        raise node.error(f"`{name}` is longer than {_LONGEST:,} characters once its counted repeats are written out")
    try:
        return regex.compile(text)
    except Exception as error:  # not only `regex.error`
        raise node.error(f"`{name}` is not a valid regular expression: {error}") from None


def _written_out(text: str) -> int:
    open_groups, size, last = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] == "(":
            open_groups.append(size)
        elif token[0] == ")" and open_groups:
            last = size - open_groups.pop()
        elif token[1]:
            size += last * max(int(token[1]) - 1, 0)
        else:
            size, last = size + 1, 1
        if size > _LONGEST:
            break
    return size
