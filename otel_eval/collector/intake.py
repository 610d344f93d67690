"""What both transports do with a request: admit it, prepare it, and wait until it is on the disk."""

import asyncio
import contextlib
import hmac
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from google.protobuf.message import Message

from otel_eval.collector.counters import Counters
from otel_eval.collector.refusals import Cause, Refusal
from otel_eval.collector.requests import Incoming, Prepared, Rewrite, Signal, prepare, response_to
from otel_eval.store.log import Log

BUFFER_BYTES = 96 << 20
_BYTES_PER_REQUEST = 16 << 10  # what a request costs before it has a body
_RESERVE = 8 << 20  # only small requests may use it, so that a few large ones cannot shut out the rest
_SMALL = 1 << 20
_QUICK = 32 << 10

_logger = logging.getLogger(__name__)


@dataclass
class Entrance:
    """What is particular to one pair of ports."""

    rewrites: Sequence[Rewrite] = ()
    lost: Counter[str] = field(default_factory=Counter)  # by cause: requests that may never come again, and spans
    in_flight: int = 0
    is_closing: bool = False

    async def drain(self) -> None:
        """Refuses new requests, and waits for the others."""
        self.is_closing = True
        while self.in_flight:
            await asyncio.sleep(0.01)


class Ticket:
    """One request's share of the memory."""

    def __init__(self, entrance: Entrance, counters: Counters) -> None:
        self.entrance = entrance
        self._counters = counters
        self._size = 0

    def resize(self, body_bytes: int) -> None:
        """Raises Refusal if there is no room to grow."""
        size = body_bytes + _BYTES_PER_REQUEST
        limit = BUFFER_BYTES - (_RESERVE if body_bytes > _SMALL else 0)
        if size > self._size and self._counters.buffered_bytes + size - self._size > limit:
            raise Refusal(Cause.BUSY, "the collector is busy; try again")
        self._counters.buffered_bytes += size - self._size
        self._size = size

    def release(self) -> None:
        self._counters.buffered_bytes -= self._size


class Intake:
    """Used from one event loop."""

    def __init__(self, log: Log, counters: Counters, token: str | None = None, *, redacts: bool = False) -> None:
        self.counters = counters
        self.storage_error: str | None = None  # why the last write failed
        self._log = log
        self._token = token
        self._redacts = redacts
        # One thread, so that only one large request at a time is unpacked.
        self._preparing = ThreadPoolExecutor(1, "otel-eval prepare")

    def close(self) -> None:
        self._preparing.shutdown(cancel_futures=True)

    def is_authorised(self, authorization: str) -> bool:
        scheme, _, given = authorization.strip().partition(" ")
        return self._token is None or (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(errors="replace"), self._token.encode())
        )

    @contextlib.contextmanager
    def admitted(self, entrance: Entrance, signal: Signal, authorization: str) -> Iterator[Ticket]:
        """Wraps all the handling of a request, and counts it if it is refused."""
        ticket = Ticket(entrance, self.counters)
        entrance.in_flight += 1
        try:
            if entrance.is_closing:
                raise Refusal(Cause.STOPPING, "the collector is stopping; try again")
            if not self.is_authorised(authorization):
                raise Refusal(Cause.UNAUTHORISED, "this collector needs the header `Authorization: Bearer TOKEN`")
            ticket.resize(0)
            yield ticket
        except Refusal as refusal:
            self.note(refusal, None if signal == "metrics" else entrance)
            raise
        finally:
            entrance.in_flight -= 1
            ticket.release()

    def note(self, refusal: Refusal, entrance: Entrance | None) -> None:
        """`entrance` is the one whose evidence the request held."""
        self.counters.refusals[refusal.cause] += 1
        if entrance is not None and refusal.cause is not Cause.BUSY:
            entrance.lost[refusal.cause.label] += 1
        # An exporter may not show the reason, and the data is gone; but a flood must not fill the output.
        if not refusal.cause.is_retryable and self.counters.refusals[refusal.cause] <= 3:
            _logger.warning("refused a request: %s", refusal.without_detail if self._redacts else refusal)

    async def accept(self, incoming: Incoming, ticket: Ticket) -> Message:
        """Gives the response, or raises Refusal."""
        ticket.resize(len(incoming.body))
        prepared = await self._prepare(incoming, ticket.entrance.rewrites)
        if incoming.signal != "metrics" and prepared.body:
            ticket.resize(max(len(prepared.body), len(incoming.body)))
            try:
                await asyncio.wrap_future(self._log.append(incoming.signal, prepared.body))
            except OSError as error:
                self._note_storage(f"cannot write to the log: {error.strerror or error}")
                raise Refusal(Cause.STORAGE, f"{self.storage_error}; try again") from None
            self._note_storage(None)
        self.counters.requests[incoming.signal] += 1
        self.counters.items[incoming.signal] += prepared.accepted
        if prepared.rejected:
            self.counters.invalid_spans += prepared.rejected
            ticket.entrance.lost["invalid_ids"] += prepared.rejected
        return response_to(prepared.rejected)

    async def _prepare(self, incoming: Incoming, rewrites: Sequence[Rewrite]) -> Prepared:
        if incoming.encoding == "identity" and len(incoming.body) <= _QUICK:
            return prepare(incoming, rewrites)
        return await asyncio.wrap_future(self._preparing.submit(prepare, incoming, rewrites))

    def _note_storage(self, error: str | None) -> None:
        if error and error != self.storage_error:
            _logger.warning("%s; answering 503 until that passes", error)
        elif self.storage_error and not error:
            _logger.info("the log takes writes again")
        self.storage_error = error
