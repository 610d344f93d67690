"""An empty file for each segment that is not yet compacted, kept apart from it, so that its loss shows."""

import re
from collections.abc import Callable, Container
from pathlib import Path

from msgspec import Struct

from otel_eval.store.disk import make_folder, sync_folder
from otel_eval.store.layout import PENDING, WRITER, Segment, Store, segments_in
from otel_eval.store.objects import Folder, Objects

_KEY = re.compile(rf"{PENDING}/({WRITER})-(\d{{10}})-(\d+)")


class Receipt(Struct, frozen=True):
    segment: Segment
    sealed_by: int  # Unix seconds; nothing in the segment came later

    @property
    def key(self) -> str:
        return f"{PENDING}/{self.segment.name}-{self.sealed_by}"


def home_of_receipts(store: Store, log: Path) -> Path:
    """A log outside the store keeps its own, as an acknowledgement cannot wait for the store."""
    return store.folder if store.folder and store.holds_log(log) else log


def issue(home: Path, receipt: Receipt) -> None:
    """Not synced: a power cut that loses it loses no span."""
    make_folder(home / PENDING)
    (home / receipt.key).touch(0o600)


def settle(home: Path, segment: Segment) -> None:
    """Before the segment is deleted."""
    for receipt in _receipts(Folder(home)):
        if receipt.segment == segment:
            Folder(home).delete(receipt.key)
            sync_folder(home / PENDING)


def lost(store: Store) -> list[Receipt]:
    """Those whose segment is neither in a log nor compacted."""
    receipts = _without_segment(store.objects, store.segments)
    # A copy of a store in use may have the receipt of a segment that was compacted meanwhile.
    return [each for each in receipts if store.objects.get(each.segment.journal_key) is None]


def publish_lost(store: Store, log: Path) -> None:
    """Shows the store's readers what a log outside it has lost."""
    for receipt in _without_segment(Folder(log), lambda: segments_in(log)):
        store.objects.put(receipt.key, b"")
        Folder(log).delete(receipt.key)


def _without_segment(home: Objects, segments: Callable[[], Container[Segment]]) -> list[Receipt]:
    """A receipt is made after its segment, and deleted before it."""
    receipts = _receipts(home)
    present = segments() if receipts else ()
    return [each for each in receipts if each.segment not in present and home.get(each.key) is not None]


def _receipts(home: Objects) -> list[Receipt]:
    matches = filter(None, map(_KEY.fullmatch, home.keys(PENDING)))
    return [Receipt(Segment(match[1], int(match[2])), int(match[3])) for match in matches]
