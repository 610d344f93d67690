"""A follower with all that goes round it: its state, its log, its page and its export."""

import contextlib
import logging
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

from otel_eval.collector.signals import on_ending
from otel_eval.model.errors import InputError
from otel_eval.pipeline.follow import outbox
from otel_eval.pipeline.follow.follower import Follower
from otel_eval.pipeline.follow.server import Door, Pages, bind, serving
from otel_eval.pipeline.follow.settings import Settings
from otel_eval.pipeline.follow.state import State
from otel_eval.report import live_events
from otel_eval.report.otlp_export import Exporter
from otel_eval.store.disk import claim_folder
from otel_eval.store.layout import locate
from otel_eval.store.locks import hold

_POLL_SECONDS = 0.25
_REMOTE_POLL_SECONDS = 2.0  # each look at a bucket costs a few requests
_RETRY_SECONDS = 5.0

_logger = logging.getLogger(__name__)


def follow(settings: Settings, door: Door, on_ready: Callable[[int], None], stop: threading.Event) -> None:
    """Until `stop` is set. `on_ready` gets the page's port. Raises InputError if it cannot start."""
    plan, started = settings.plan(), time.time()
    exporter = Exporter(settings.export_otlp) if settings.export_otlp else None
    with contextlib.ExitStack() as stack:
        state = stack.enter_context(_own_state(settings))
        listener = stack.enter_context(bind(door))
        tell = partial(_tell, settings, state, sys.stdout.buffer.write, sys.stdout.buffer.flush)
        # What a user's check prints must not end up among the events.
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        follower = stack.enter_context(contextlib.closing(Follower(settings, plan, state, tell)))
        if follower.resume():
            _logger.info("the suite, the options or otel-eval changed, so the store is audited again from its start")
        pages = Pages(
            settings, plan, lambda: time.time() - (started if follower.read_through is None else follower.read_through)
        )
        stack.enter_context(serving(listener, door.token, pages))
        if exporter:
            stack.enter_context(_sending(settings, exporter))
        on_ready(listener.getsockname()[1])
        _keep_up(follower, _POLL_SECONDS if locate(settings.store).folder else _REMOTE_POLL_SECONDS, stop)


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    # From another thread, as this one may hold the event's lock when the signal comes.
    on_ending(lambda: threading.Thread(target=stop.set).start())
    return stop


def _keep_up(follower: Follower, poll_seconds: float, stop: threading.Event) -> None:
    trouble = None
    while not stop.is_set():
        try:
            while not follower.step(time.time(), stop.is_set) and not stop.is_set():
                pass
        except BrokenPipeError:
            raise InputError("standard output was closed, so nobody would hear of a violation") from None
        except (OSError, InputError, sqlite3.OperationalError) as error:
            if str(error) != trouble:
                _logger.warning("cannot follow the store for now, and will try again: %s", error)
            trouble = str(error)
        else:
            if trouble:
                _logger.info("following the store again")
            trouble = None
        stop.wait(_RETRY_SECONDS if trouble else poll_seconds)


def _tell(
    settings: Settings,
    state: State,
    write: Callable[[bytes], object],
    flush: Callable[[], None],
    event: live_events.Event,
) -> None:
    """Before the transaction ends: after a crash a line may come twice, but none is lost."""
    event = event if settings.content else live_events.contentless(event)
    if line := live_events.as_json(event) if settings.as_json else live_events.as_text(event):
        write(line)
        flush()
    if settings.export_otlp:
        outbox.post(state, live_events.as_evaluations(event))


@contextlib.contextmanager
def _own_state(settings: Settings) -> Iterator[State]:
    folder = settings.state_folder()
    with contextlib.ExitStack() as stack:
        try:
            claim_folder(folder)
            stack.enter_context(hold(folder))
            state = stack.enter_context(contextlib.closing(State(folder)))
        except InputError:
            raise InputError(
                f"{folder}: another follower is using this; stop it, or give this one its own --state"
            ) from None
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot keep the follower's state in {folder}: {cause}; give --state DIR") from None
        except sqlite3.DatabaseError as error:
            raise _damaged(settings, error) from None
        try:
            yield state
        except sqlite3.DatabaseError as error:
            raise _damaged(settings, error) from None


def _damaged(settings: Settings, error: sqlite3.DatabaseError) -> InputError:
    return InputError(f"{settings.state_folder()}: {error}; delete this folder, and it is rebuilt from the store")


@contextlib.contextmanager
def _sending(settings: Settings, exporter: Exporter) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=outbox.keep_sending, args=(settings.state_folder(), exporter, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_RETRY_SECONDS)
