"""AutoGen's runtime. With no span around a team, each message between its agents starts a trace."""

import re

from otel_eval.dialects.dialect import Dialect
from otel_eval.model.span import Span

_TEAM = re.compile(r"\.\(([0-9a-f-]{36})\)-[AT]$")


def _team(span: Span) -> str | None:
    match = _TEAM.search(span.name) if span.parent_id is None else None
    return match[1] if match else None


DIALECT = Dialect("autogen", scopes=("autogen ",), content=("messaging.", "message"), conversation_id=(_team,))
