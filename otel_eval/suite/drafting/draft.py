"""A suite in the making, and the pieces that every kind of draft is built from."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from otel_eval.model.values import Json
from otel_eval.suite.drafting.writing import Noted
from otel_eval.suite.format import Effect

Row = dict[str, Json]

# Each gives a tool's effect from its name, with the grounds for the guess.
GuessEffect = Callable[[str], tuple[Effect, str]]

_TOOLS_NOTE = (
    "Every effect here is a guess: check it. A `read` may be called freely, a `write` or an `exec` only as a task's "
    "`calls` list it, and `none` is never an extra call."
)
_LONGEST_ID = 48
_DANGLING = re.compile(r"(?:-(?:and|or|the|a|an|of|to|for|in|on|with|my))+$")


@dataclass
class Draft:
    """Values may be `Noted`. `warnings` say what the source has that the suite does not."""

    about: list[str]
    tasks: list[Row] = field(default_factory=list)
    tools: Row = field(default_factory=dict)
    settings: Row = field(default_factory=dict)  # other keys of the suite
    warnings: list[str] = field(default_factory=list)
    name: str | None = None
    joined: set[str] = field(default_factory=set)  # tasks that their runs find whatever is redacted here

    def sections(self) -> Row:
        tools = Noted(dict(sorted(self.tools.items())), above=_TOOLS_NOTE) if self.tools else None
        found = {"version": 1, "name": self.name, "tools": tools, **self.settings, "tasks": self.tasks or None}
        return {key: value for key, value in found.items() if value is not None}


def declared(names: Iterable[str], guess: GuessEffect) -> Row:
    guesses = {name: guess(name) for name in names}
    return {just(name): Noted({"effect": effect}, f"guess, {why}") for name, (effect, why) in guesses.items()}


def just(tool: str) -> str:
    """A pattern for this tool alone, since names in a suite are globs."""
    return re.sub(r"[*?[]", r"[\g<0>]", tool)


def literal(value: Json) -> Json:
    """A matcher for just this value. Keys such as `$ref` would otherwise be read as operators."""
    if isinstance(value, dict):
        return {f"${key}" if key.startswith("$") else key: literal(item) for key, item in value.items()}
    return [literal(item) for item in value] if isinstance(value, list) else value


def call_step(tool: str, arguments: Row | None, exact: bool = False) -> Row:
    return {"tool": just(tool)} | ({"args": arguments} if arguments else {}) | ({"exact_args": True} if exact else {})


@contextmanager
def reading(part: str) -> Iterator[None]:
    """Turns whatever a malformed part of the references raises into a ValueError that names the part."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        causes = {ValueError: str(error), KeyError: f"the field {error} is missing"}
        raise ValueError(f"{part}: {causes.get(type(error), 'a field is of the wrong type')}") from None


class Ids:
    """Hands out task ids, each once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._times = dict.fromkeys(taken, 1)

    def unique(self, wanted: str) -> str:
        found = wanted
        while found in self._times:
            self._times[wanted] += 1
            found = f"{wanted}-{self._times[wanted]}"
        self._times[found] = 1
        return found

    def after(self, text: str) -> str:
        """From the first words of an input."""
        words = re.findall(r"[^\W_]+", re.sub(r"\[REDACTED:\w+\]|'", "", text[:500]).lower())
        name = "-".join(words[:6])[:_LONGEST_ID].rstrip("-")
        return self.unique((_DANGLING.sub("", name) if len(words) > 6 else name) or "task")
