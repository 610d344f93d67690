"""The signals that end a service. A terminal sends them to all its processes, even those that are only starting."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker

_ENDING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


def on_ending(handler: Callable[[], object]) -> None:
    for number in _ENDING:
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: handler())
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING)


@contextlib.contextmanager
def held_back() -> Iterator[None]:
    """A process that is spawned meanwhile gets none of them until it calls `on_ending`."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
    try:
        resource_tracker.ensure_running()  # starting it lets them through again
        signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
