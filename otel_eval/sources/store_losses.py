"""What a store should hold and does not. An audit and a follower tell it alike."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from otel_eval.sources.batch import Damage
from otel_eval.store import receipts
from otel_eval.store.layout import Part, Store
from otel_eval.store.presence import Presence
from otel_eval.store.retention import Horizon


def silent_collectors(store: Store, presences: Mapping[str, Presence], until: datetime | None) -> Iterator[Damage]:
    """Those that may hold spans from before `until`."""
    for key, presence in presences.items():
        if presence.is_silent and (until is None or presence.published_through < until.timestamp() * 1e9):
            since = datetime.fromtimestamp(presence.published_through / 1e9, UTC)
            cause = (
                f"the collector on {presence.host} has gone silent, and its log may hold spans from "
                f"{since:%Y-%m-%dT%H:%MZ} on (start it again with --log {presence.log}; "
                "if that log is lost, delete this file)"
            )
            yield Damage(f"{store.name}/{key}", None, cause)


def lost_segments(store: Store, since: datetime | None) -> Iterator[Damage]:
    """Those that may have held spans from after `since`."""
    for receipt in receipts.lost(store):
        if since is None or receipt.sealed_by >= since.timestamp():
            cause = (
                f"the log's {receipt.segment.file_name} is missing, with spans that were acknowledged "
                "(restore it; if it is lost for good, delete this file)"
            )
            yield Damage(f"{store.name}/{receipt.key}", None, cause)


def lost_part(store: Store, part: Part, horizon: Horizon | None) -> Iterator[Damage]:
    """For a file that is gone. `horizon` must be read after that was seen, as the file may just have expired."""
    if horizon is None or part.newest * 10**9 >= horizon.before:
        cause = "it is missing (restore it; if it was deleted on purpose, delete the store's index/ too)"
        yield Damage(f"{store.name}/{part.key}", None, cause)
