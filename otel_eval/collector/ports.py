"""Opens a pair of ports, HTTP and gRPC, onto an intake."""

import asyncio
import contextlib
import os
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import grpc  # type: ignore[import-untyped]
from aiohttp import web

from otel_eval.collector.grpc_receiver import grpc_server
from otel_eval.collector.hosts import resolve
from otel_eval.collector.http_receiver import Extras, application, server_logger
from otel_eval.collector.intake import Entrance, Intake
from otel_eval.collector.requests import Rewrite
from otel_eval.model.errors import InputError

_DRAIN_SECONDS = 5.0


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    http_port: int = 0  # 0 takes a free one
    grpc_port: int = 0
    tls: Tls | None = None


@dataclass(frozen=True)
class Endpoints:
    http_url: str
    grpc_url: str
    lost: Counter[str]  # as in Entrance


@contextlib.asynccontextmanager
async def listening(
    intake: Intake, address: Address, rewrites: Sequence[Rewrite], extras: Extras | None = None
) -> AsyncIterator[Endpoints]:
    """On leaving, the requests in flight are answered."""
    entrance = Entrance(rewrites)
    ip, tls = resolve(address.host), address.tls
    host = f"[{ip}]" if ":" in ip else ip
    context = _tls_context(tls) if tls else None
    runner = web.AppRunner(
        application(intake, entrance, extras),
        access_log=None,
        logger=server_logger(intake, entrance),
        auto_decompress=False,
        shutdown_timeout=1,
        keepalive_timeout=120,
    )
    server = grpc_server(intake, entrance)
    await runner.setup()
    try:
        # gRPC first, so that `/healthz` answers only when both are ready.
        target = f"{host}:{address.grpc_port}"
        try:
            if tls:
                pair = tls.key.read_bytes(), tls.certificate.read_bytes()
                grpc_port = server.add_secure_port(target, grpc.ssl_server_credentials([pair]))
            else:
                grpc_port = server.add_insecure_port(target)
        except RuntimeError:
            raise InputError(f"cannot listen on {target}: it is in use or not allowed; see --grpc-port") from None
        await server.start()
        try:
            await web.TCPSite(runner, ip, address.http_port, ssl_context=context, backlog=1024).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise InputError(f"cannot listen on {host}:{address.http_port}: {cause}; see --http-port") from None
        scheme = "https" if tls else "http"
        yield Endpoints(f"{scheme}://{host}:{runner.addresses[0][1]}", f"{scheme}://{host}:{grpc_port}", entrance.lost)
    finally:
        await asyncio.gather(server.stop(_DRAIN_SECONDS), _close_http(runner, entrance))


async def _close_http(runner: web.AppRunner, entrance: Entrance) -> None:
    for site in runner.sites:
        await site.stop()
    # aiohttp's own shutdown stops reading, which would cut off the bodies that are still coming.
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(entrance.drain(), _DRAIN_SECONDS)
    await runner.cleanup()


def _tls_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(tls.certificate, tls.key, password="")
    except ssl.SSLError:
        cause = "expected a certificate and its unencrypted key, in PEM"
        raise InputError(f"{tls.certificate}, {tls.key}: {cause}") from None
    except OSError as error:
        raise InputError(f"{tls.key if tls.certificate.is_file() else tls.certificate}: {error.strerror}") from None
    return context
