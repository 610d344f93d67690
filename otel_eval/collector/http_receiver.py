"""OTLP/HTTP, with `/healthz` and `/metrics`."""

import asyncio
import io
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message

from otel_eval.collector import limits, prometheus
from otel_eval.collector.compression import ENCODINGS
from otel_eval.collector.intake import Entrance, Intake, Ticket
from otel_eval.collector.refusals import RETRY_SECONDS, Cause, Refusal, status_of
from otel_eval.collector.requests import SIGNALS, Incoming, Signal

_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"


@dataclass(frozen=True)
class Extras:
    """What a follower adds to the collector's port."""

    page: Callable[[web.Request], Awaitable[web.StreamResponse]]  # for `/` and `/status`; it checks access itself
    more_metrics: Callable[[], Awaitable[str]]


def server_logger(intake: Intake, entrance: Entrance) -> logging.Logger:
    """For aiohttp, which would print bytes that are not HTTP in full: an agent's content, unredacted."""

    def is_worth_showing(record: logging.LogRecord) -> bool:
        if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
            advice = "send gRPC to the other port, and check that both sides agree on TLS"
            intake.note(Refusal(Cause.MALFORMED, f"what came on the HTTP port is not HTTP/1; {advice}"), entrance)
            return False
        return record.levelno >= logging.WARNING

    # Not from getLogger: each entrance has its own, which must not outlive it.
    logger = logging.Logger(__name__, logging.DEBUG)
    logger.parent = logging.getLogger(__name__)
    logger.addFilter(is_worth_showing)
    return logger


def application(intake: Intake, entrance: Entrance, extras: Extras | None) -> web.Application:
    async def export(signal: Signal, request: web.Request) -> web.Response:
        try:
            with intake.admitted(entrance, signal, request.headers.get("Authorization", "")) as ticket:
                response = await intake.accept(await _read(signal, request, ticket), ticket)
        except Refusal as refusal:
            return _refuse(request, refusal)
        return _respond(request, response, 200)

    async def health(_: web.Request) -> web.Response:
        # It stays 200 on a full disk: a balancer would stop sending, and only a request can show that the disk is back.
        return web.Response(text=f"ok, but {intake.storage_error}\n" if intake.storage_error else "ok\n")

    async def metrics(request: web.Request) -> web.Response:
        if not intake.is_authorised(request.headers.get("Authorization", "")):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
        text = intake.counters.render() + (await extras.more_metrics() if extras else "")
        return prometheus.response(text)

    async def astray(request: web.Request) -> web.Response:
        paths = [f"/v1/{signal}" for signal in SIGNALS]
        status = 405 if request.path in paths else 404
        response = _respond(request, status_of("UNIMPLEMENTED", f"OTLP goes by POST to {', '.join(paths)}"), status)
        response.headers.update({"Allow": "POST"} if status == 405 else {})
        return response

    app = web.Application()
    app.add_routes([web.post(f"/v1/{signal}", partial(export, signal)) for signal in SIGNALS])
    app.add_routes([web.get("/healthz", health), web.get("/metrics", metrics)])
    app.add_routes([web.get(path, extras.page) for path in ("/", "/status")] if extras else [])
    app.router.add_route("*", "/{path:.*}", astray)
    return app


async def _read(signal: Signal, request: web.Request, ticket: Ticket) -> Incoming:
    encoding = request.headers.get("Content-Encoding", "").strip().lower() or "identity"
    if request.content_type not in (_JSON, _PROTOBUF, "application/protobuf"):
        raise Refusal(Cause.UNSUPPORTED, f"the Content-Type must be {_PROTOBUF} or {_JSON}")
    if encoding not in ENCODINGS:
        raise Refusal(Cause.UNSUPPORTED, "the Content-Encoding must be gzip, deflate or zstd, or be left out")
    if (request.content_length or 0) > limits.MOST_BYTES:
        raise limits.too_large()
    body = io.BytesIO()
    try:
        async with asyncio.timeout(limits.UPLOAD_SECONDS):
            # Memory is charged as bytes come, so a client that only promises a large body takes nothing from others.
            while chunk := await request.content.readany():
                if body.tell() + len(chunk) > limits.MOST_BYTES:
                    raise limits.too_large()
                ticket.resize(body.tell() + len(chunk))
                body.write(chunk)
    except TimeoutError:
        raise Refusal(Cause.TOO_SLOW, f"the body did not arrive within {limits.UPLOAD_SECONDS:.0f} s") from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise Refusal(Cause.CUT_SHORT, "the body is cut short") from None
    return Incoming(signal, body.getvalue(), encoding, request.content_type == _JSON)


def _refuse(request: web.Request, refusal: Refusal) -> web.Response:
    cause = refusal.cause
    response = _respond(request, status_of(cause.grpc_code, str(refusal)), cause.http_status)
    if cause.is_retryable:
        response.headers["Retry-After"] = str(RETRY_SECONDS)
    if cause is Cause.UNAUTHORISED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _respond(request: web.Request, message: Message, status: int) -> web.Response:
    if request.content_type == _JSON:
        return web.Response(body=MessageToJson(message, indent=None).encode(), status=status, content_type=_JSON)
    return web.Response(body=message.SerializeToString(), status=status, content_type=_PROTOBUF)
