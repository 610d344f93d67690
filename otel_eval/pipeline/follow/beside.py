"""`collect --suite`: a follower in a process of its own, so that no audit can delay an acknowledgement."""

import asyncio
import contextlib
import logging
import multiprocessing
import os
import secrets
import threading
from collections.abc import AsyncIterator, Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import aiohttp
from aiohttp import web

from otel_eval.collector.http_receiver import Extras
from otel_eval.collector.prometheus import family
from otel_eval.collector.signals import held_back
from otel_eval.model.errors import InputError
from otel_eval.pipeline.follow.access import HEADERS, check_access
from otel_eval.pipeline.follow.settings import Settings

_RESTART_SECONDS = 2.0
_STOP_SECONDS = 8.0
_METRICS_SECONDS = 3.0

_logger = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def following(settings: Settings, token: str | None, set_up_logging: Callable[[], None]) -> AsyncIterator[Extras]:
    """Passes the follower's page and figures on to the collector's port. Raises InputError if it cannot start."""
    child = _Child(settings, set_up_logging)
    await child.start()
    _logger.info("auditing with %s; the page is at / on the HTTP port", settings.suite)
    minding = asyncio.create_task(child.keep_alive())
    try:
        async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {child.token}"}) as session:

            async def page(request: web.Request) -> web.StreamResponse:
                check_access(request, token)
                return await _relay(session, child.url + request.path, request)

            yield Extras(page, lambda: _figures(session, child.url))
    finally:
        minding.cancel()
        await asyncio.to_thread(child.stop)


async def _relay(session: aiohttp.ClientSession, url: str, request: web.Request) -> web.StreamResponse:
    try:
        async with session.get(url, params=request.query) as reply:
            headers = HEADERS | {"Content-Type": reply.headers["Content-Type"]}
            return web.Response(body=await reply.read(), status=reply.status, headers=headers)
    except (aiohttp.ClientError, TimeoutError):
        raise web.HTTPServiceUnavailable(text="The follower is starting again.\n", headers=HEADERS) from None


async def _figures(session: aiohttp.ClientSession, url: str) -> str:
    text = ""
    with contextlib.suppress(aiohttp.ClientError, TimeoutError):
        async with asyncio.timeout(_METRICS_SECONDS), session.get(f"{url}/metrics", raise_for_status=True) as reply:
            text = await reply.text()
    return family("follow_up", "Whether the follower beside this collector answers.", int(bool(text))) + text


class _Child:
    def __init__(self, settings: Settings, set_up_logging: Callable[[], None]) -> None:
        self.token, self.url = secrets.token_urlsafe(), ""
        self._arguments = settings, self.token, set_up_logging
        self._process: BaseProcess | None = None
        self._close_line: Callable[[], None] = lambda: None

    async def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        line, its_end = context.Pipe()
        self._process = context.Process(target=_main, args=(its_end, *self._arguments), name="otel-eval follower")
        self._close_line = line.close
        with held_back():
            self._process.start()
        its_end.close()
        try:
            while not line.poll():
                await asyncio.sleep(0.05)
            answer = line.recv()
        except (EOFError, OSError):
            answer = "the follower ended as it started"
        if isinstance(answer, str):
            await asyncio.to_thread(self.stop)
            raise InputError(answer)
        self.url = f"http://127.0.0.1:{answer}"

    async def keep_alive(self) -> None:
        pause = _RESTART_SECONDS
        while True:
            await asyncio.sleep(pause)
            if self._process and not self._process.is_alive():
                _logger.warning("the follower ended with status %s; starting it again", self._process.exitcode)
                self._close_line()
                pause = min(pause * 2, 60)
                try:
                    await self.start()
                except InputError as error:
                    _logger.warning("%s", error)
            else:
                pause = _RESTART_SECONDS

    def stop(self) -> None:
        self._close_line()
        if self._process:
            self._process.join(_STOP_SECONDS)
            self._process.kill()


def _main(line: Connection, settings: Settings, token: str, set_up_logging: Callable[[], None]) -> None:
    """It sends its port, or why it cannot start. It stops when the line closes, however the collector ended."""
    if hasattr(os, "nice"):
        os.nice(5)  # where cores are short, the collector comes first
    from otel_eval.pipeline.follow.server import Door
    from otel_eval.pipeline.follow.service import follow, stop_on_signals

    set_up_logging()
    stop, is_ready = stop_on_signals(), threading.Event()

    def ready(port: int) -> None:
        line.send(port)
        is_ready.set()
        threading.Thread(target=wait_for_the_end, daemon=True).start()

    def wait_for_the_end() -> None:
        with contextlib.suppress(EOFError, OSError):
            line.recv()
        stop.set()

    try:
        follow(settings, Door(token=token), ready, stop)
    except InputError as error:
        if is_ready.is_set():
            _logger.warning("%s", error)
        else:
            line.send(str(error))
