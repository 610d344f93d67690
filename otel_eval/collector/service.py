"""The collector as a service of its own."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from otel_eval.collector.counters import Counters
from otel_eval.collector.hosts import check_token, is_loopback, resolve
from otel_eval.collector.http_receiver import Extras
from otel_eval.collector.intake import Intake
from otel_eval.collector.keeper import Keeper
from otel_eval.collector.ports import Address, listening
from otel_eval.collector.redacting import redact_request, redaction_key
from otel_eval.collector.requests import Rewrite
from otel_eval.collector.signals import on_ending
from otel_eval.model.errors import InputError
from otel_eval.model.redaction import Redactor
from otel_eval.store.layout import MARKER, Store, check_marker, locate, unopenable
from otel_eval.store.log import Log, default_log, has_served
from otel_eval.store.objects import Folder

# Readers see a log inside the store at once, so it can wait and make fewer, larger files.
_SEGMENT_SECONDS = 300
_HIDDEN_SEGMENT_SECONDS = 10

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    store: str
    address: Address
    log: Path | None = None
    token: str | None = field(default=None, repr=False)
    allow_unauthenticated: bool = False
    retain_seconds: float | None = None
    redact: Sequence[str] = ()


def serve(settings: Settings, extras: contextlib.AbstractAsyncContextManager[Extras] | None = None) -> None:
    """Until SIGTERM or SIGINT. `extras` is entered once the store exists. Raises InputError if it cannot start."""
    _check(settings)
    store = locate(settings.store)
    folder = settings.log or default_log(store)
    is_reachable = _make_store(store, folder)
    seconds = _SEGMENT_SECONDS if store.holds_log(folder) else _HIDDEN_SEGMENT_SECONDS
    counters = Counters()
    with contextlib.closing(Log(store, folder, min(seconds, settings.retain_seconds or seconds))) as log:
        rewrites = _redaction(settings.redact, store, folder, is_reachable)
        with (
            contextlib.closing(Keeper(store, log, counters, settings.retain_seconds)),
            contextlib.closing(Intake(log, counters, settings.token, redacts=bool(rewrites))) as intake,
        ):
            asyncio.run(_receive(settings, intake, rewrites, extras or contextlib.nullcontext()))


def _check(settings: Settings) -> None:
    check_token(settings.token)
    if not (is_loopback(resolve(settings.address.host)) or settings.token or settings.allow_unauthenticated):
        raise InputError(
            f"--host {settings.address.host}: anyone who can reach it could write to the store; "
            "give --token (or OTEL_EVAL_TOKEN), or --allow-unauthenticated"
        )
    Redactor(settings.redact, b"")


def _make_store(store: Store, log: Path) -> bool:
    """False during an outage, which must not keep a collector down that has worked before."""
    try:
        check_marker(store.objects, MARKER, store.name, create=True)
    except OSError as error:
        if store.holds_log(log) or not has_served(log, store):
            raise unopenable(store, error) from None
        return False
    if store.folder:
        Folder(store.folder).delete_abandoned_drafts()
    return True


def _redaction(rules: Sequence[str], store: Store, log: Path, is_reachable: bool) -> list[Rewrite]:
    if not rules:
        return []
    try:
        return [partial(redact_request, Redactor(rules, redaction_key(store, log, store_is_reachable=is_reachable)))]
    except OSError as error:
        raise unopenable(store, error) from None


async def _receive(
    settings: Settings,
    intake: Intake,
    rewrites: Sequence[Rewrite],
    extras: contextlib.AbstractAsyncContextManager[Extras | None],
) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def on_signal() -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop.set)

    on_ending(on_signal)
    async with extras as added, listening(intake, settings.address, rewrites, added) as endpoints:
        _logger.info("collecting into %s", settings.store)
        _logger.info("OTLP/HTTP on %s, OTLP/gRPC on %s", endpoints.http_url, endpoints.grpc_url)
        while not stop.is_set():
            # A signal may land on another thread, and Python runs its handler only once this one wakes.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 0.2)
    items = intake.counters.items
    _logger.info("stopping; spans acknowledged: %s, log records: %s", f"{items['traces']:,}", f"{items['logs']:,}")
