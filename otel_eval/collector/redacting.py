"""Applies a redactor to every part of a request that can hold text."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from otel_eval.collector.requests import Request, groups_of, scoped_in, scopes_of
from otel_eval.model.redaction import Redactor
from otel_eval.sources.otlp_protobuf import read_attributes
from otel_eval.store.layout import Store
from otel_eval.store.objects import Folder

_KEY_VARIABLE = "OTEL_EVAL_REDACTION_KEY"
_KEY_FILE = "redaction.key"


def redaction_key(store: Store, log: Path, *, store_is_reachable: bool) -> bytes:
    """One for all of a store's collectors. A log outside the store keeps a copy, to start during an outage."""
    if given := os.environ.get(_KEY_VARIABLE):
        return given.encode()
    copy = Folder(log)
    if not store_is_reachable and (key := copy.get(_KEY_FILE)):
        return key
    key = store.objects.put_if_absent(_KEY_FILE, secrets.token_hex(32).encode())
    if not store.holds_log(log) and copy.get(_KEY_FILE) != key:
        copy.delete(_KEY_FILE)
        copy.put_if_absent(_KEY_FILE, key)
    return key


def redact_request(redactor: Redactor, request: Request) -> None:
    request.DiscardUnknownFields()  # there is no telling what they hold
    for group in groups_of(request):
        _redact_pairs(redactor, group.resource.attributes)
        for each in (group, *scoped_in(group)):
            _redact_text(redactor, each, "schema_url")
    for scope, items in scopes_of(request):
        _redact_item(redactor, scope, "name", "version")
        for item in items:
            if hasattr(item, "body"):
                _redact_item(redactor, item, "event_name", "severity_text")
                _redact_value(redactor, item.body)
                continue
            _redact_item(redactor, item, "name", "trace_state")
            _redact_text(redactor, item.status, "message")
            for event in item.events:
                _redact_item(redactor, event, "name")
            for link in item.links:
                _redact_item(redactor, link, "trace_state")


def _redact_item(redactor: Redactor, item: Any, *fields: str) -> None:
    _redact_pairs(redactor, item.attributes)
    for field in fields:
        _redact_text(redactor, item, field)


def _redact_text(redactor: Redactor, message: Any, field: str) -> None:
    if (text := getattr(message, field)) and (redacted := redactor.text(text)) != text:
        setattr(message, field, redacted)


def _redact_pairs(redactor: Redactor, pairs: Iterable[Any]) -> None:
    for pair in pairs:
        if redactor.hides(pair.key) and pair.value.WhichOneof("value"):
            pair.value.string_value = redactor.pseudonym(read_attributes([pair])[pair.key])
        else:
            _redact_value(redactor, pair.value)
        _redact_text(redactor, pair, "key")


def _redact_value(redactor: Redactor, value: Any) -> None:
    field = value.WhichOneof("value")
    if field == "string_value":
        _redact_text(redactor, value, field)
    elif field == "array_value":
        for item in value.array_value.values:
            _redact_value(redactor, item)
    elif field == "kvlist_value":
        _redact_pairs(redactor, value.kvlist_value.values)
    elif field == "int_value" and isinstance(redacted := redactor.value(value.int_value), str):
        value.string_value = redacted
    elif field == "bytes_value":
        text = value.bytes_value.decode(errors="surrogateescape")
        value.bytes_value = redactor.text(text).encode(errors="surrogateescape")
