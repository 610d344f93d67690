"""What `otel-eval doctor` finds. Its JSON is this."""

from typing import Literal

from msgspec import Struct

from otel_eval.model.report import Loss


class Unread(Struct, frozen=True):
    """Spans of one name that no dialect could place. `keys` are their attributes that look like an agent's."""

    name: str
    spans: int
    keys: tuple[str, ...]


class Support(Struct, frozen=True):
    """Some checks, the evidence that they need, and in how many runs it is there."""

    checks: tuple[str, ...]
    needs: str
    runs: int


class Cure(Struct, frozen=True):
    instrumentor: str | None  # None where the setting is the same for all
    setting: str


class Lack(Struct, frozen=True):
    """A kind of gap, or a figure that is unknown, with the first run that has it."""

    kind: str
    cause: str
    runs: int
    example: str
    cures: tuple[Cure, ...]


class Diagnosis(Struct, frozen=True, kw_only=True):
    """`formats`, `dialects` and `instrumentors` count spans and log records."""

    schema_version: Literal[1] = 1
    formats: dict[str, int]
    dialects: dict[str, int]
    instrumentors: dict[str, int]
    spans: int
    log_records: int
    log_records_unused: int
    traces: int
    traces_without_agent: int
    files_skipped: int
    damage: tuple[Loss, ...]
    runs: int
    model_calls: int
    tool_calls: int
    retrievals: int
    spans_not_understood: int
    not_understood: tuple[Unread, ...]
    suggested_attributes: dict[str, str]
    checks: tuple[Support, ...]
    gaps: tuple[Lack, ...]
