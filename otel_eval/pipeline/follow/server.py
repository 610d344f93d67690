"""Serves a follower's page and figures, from a thread of its own."""

import asyncio
import contextlib
import io
import os
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from aiohttp import web

from otel_eval.collector import prometheus
from otel_eval.collector.hosts import check_token, is_loopback, resolve
from otel_eval.model.errors import InputError
from otel_eval.model.values import Json
from otel_eval.pipeline.follow.access import HEADERS, check_access
from otel_eval.pipeline.follow.figures import render_figures
from otel_eval.pipeline.follow.recent import recent_report, window_start
from otel_eval.pipeline.follow.settings import Settings
from otel_eval.pipeline.follow.state import State
from otel_eval.pipeline.plan import Plan
from otel_eval.report.html.audit_page import audit_page
from otel_eval.report.json_output import write_audit
from otel_eval.report.view import view_of

# A report that was slow to make is served again for this many times as long, so that readers cannot starve the audit.
_REUSE = 4
_QUICK_SECONDS = 0.5


@dataclass(frozen=True)
class Door:
    host: str = "127.0.0.1"
    port: int = 0  # 0 takes a free one
    token: str | None = field(default=None, repr=False)


class Pages:
    """`lag` gives the seconds by which the follower is behind."""

    def __init__(self, settings: Settings, plan: Plan, lag: Callable[[], float]) -> None:
        self._settings, self._plan, self._lag = settings, plan, lag
        self._made: dict[bool, tuple[Json, float, bytes]] = {}  # with the changes that it shows, and its expiry

    @contextlib.contextmanager
    def _snapshot(self) -> Iterator[State]:
        with contextlib.closing(State(self._settings.state_folder())) as state, state.transaction(writes=False):
            yield state

    def figures(self) -> str:
        with self._snapshot() as state:
            return render_figures(state, self._lag())

    def status(self) -> Json:
        with self._snapshot() as state:
            return self._status(state)

    def _status(self, state: State) -> Json:
        figures = state.figures()
        violations = sum(count for name, count in figures.items() if name.startswith("violations "))
        return {"changes": figures["changes"] + figures["damage"], "violations": violations, "lag": self._lag()}

    def report(self, as_json: bool) -> bytes:
        with self._snapshot() as state:
            status, began = self._status(state), time.monotonic()
            changes, expiry, body = self._made.get(as_json, (None, 0.0, b""))
            if changes != status["changes"] and began >= expiry:
                body = self._render(state, as_json, status)
                took = time.monotonic() - began
                expiry = began + (1 + _REUSE) * took if took > _QUICK_SECONDS else 0
                self._made[as_json] = status["changes"], expiry, body
            return body

    def _render(self, state: State, as_json: bool, status: Json) -> bytes:
        now = time.time()
        since = window_start(state, self._settings, now)
        audit = view_of(recent_report(state, self._settings, self._plan, since), self._settings.content)
        if not as_json:
            return audit_page(audit, live={"since": since, "made": now, **status})
        write_audit(audit.head, audit.results(), out := io.BytesIO())
        return out.getvalue()


def bind(door: Door) -> socket.socket:
    check_token(door.token)
    ip = resolve(door.host)
    if not door.token and not is_loopback(ip):
        raise InputError(f"--host {door.host}: the page shows trace text; give --token (or OTEL_EVAL_TOKEN)")
    try:
        return socket.create_server((ip, door.port), family=socket.AF_INET6 if ":" in ip else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot listen on {door.host}:{door.port}: {cause}; choose another --http-port") from None


@contextlib.contextmanager
def serving(listener: socket.socket, token: str | None, pages: Pages) -> Iterator[None]:
    loop = asyncio.new_event_loop()
    renderer = ThreadPoolExecutor(1)
    runner = web.AppRunner(_application(token, pages, renderer), access_log=None, shutdown_timeout=1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    thread = threading.Thread(target=loop.run_forever, name="otel-eval page", daemon=True)
    thread.start()
    try:
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        renderer.shutdown(cancel_futures=True)
        loop.close()


def _application(token: str | None, pages: Pages, renderer: ThreadPoolExecutor) -> web.Application:
    @web.middleware
    async def guard(
        request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if request.path != "/healthz":
            check_access(request, token)
        response = await handler(request)
        response.headers.update(HEADERS)
        return response

    async def report(request: web.Request) -> web.Response:
        as_json = request.query.get("format") == "json"
        body = await asyncio.get_running_loop().run_in_executor(renderer, pages.report, as_json)
        return web.Response(body=body, content_type="application/json" if as_json else "text/html", charset="utf-8")

    async def status(_: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(pages.status))

    async def metrics(_: web.Request) -> web.Response:
        return prometheus.response(await asyncio.to_thread(pages.figures))

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    app = web.Application(middlewares=[guard])
    routes = {"/": report, "/status": status, "/metrics": metrics, "/healthz": health}
    app.add_routes([web.get(path, handler) for path, handler in routes.items()])
    return app
