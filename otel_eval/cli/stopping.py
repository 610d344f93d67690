"""Ctrl-C and its kin unwind the command, which removes half-written reports, temporary files, workers and agents."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_TIDYING_SECONDS = 10


class _KeepingCallsInterruptible:
    """As it loads, Polars makes system calls resume after SIGINT, so Ctrl-C could not end a wait on a pipe or a lock.

    It may load at any time, and goes on to import more. So this finder, which finds nothing, undoes that each time.
    """

    @staticmethod
    def find_spec(*_: object) -> None:
        if sys.platform != "win32":
            signal.siginterrupt(signal.SIGINT, True)


@contextlib.contextmanager
def stopping_on_signals() -> Iterator[None]:
    """After a signal, the exit status is 128 plus its number, however the block ends."""
    received: list[tuple[int, float]] = []
    is_over, own_process = False, os.getpid()

    def stop(number: int, frame: object) -> None:
        received.append((number, time.monotonic()))
        # A forked worker inherits this handler, and has nothing to tidy.
        if os.getpid() != own_process or received[-1][1] - received[0][1] > _TIDYING_SECONDS:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # People press Ctrl-C twice, and launchers pass it on. That must not cut the tidying short.
        if not is_over and (len(received) == 1 or sys.exception() is None):
            raise KeyboardInterrupt  # not SystemExit, which a user's check is forgiven

    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    sys.meta_path.insert(0, _KeepingCallsInterruptible())
    try:
        yield
    finally:
        is_over = True
        if received:
            sys.exit(128 + received[0][0])
