"""YAML and JSON as a tree that knows its lines, and keeps each scalar as it was typed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from itertools import chain

import msgspec
from msgspec import Struct

from otel_eval.model.errors import InputError
from otel_eval.model.values import Json, shorten

DEEPEST = 100
TOO_DEEP = f"nested more than {DEEPEST} levels deep"
_LONGEST = 100_000_000
_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
# Narrower than YAML's own rules, which turn `no`, `00123`, `12:30` and an id such as `12e345` into something else.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,200})(\.[0-9]+)?([eE](?:[-+][0-9]{1,2}|[0-9]))?")
_PYTHON_WORDS = {None: "null", True: "true", False: "false"}

# A line; or, until a line is needed, how to read the document again with its lines, or a parent's place and a key.
_Place = int | None | Callable[[], "Node"] | tuple["_Place", str | int]


class Node(Struct, frozen=True, gc=False):
    """Plain data becomes nodes only as far as it is looked into: a large suite is mostly values to compare with."""

    content: Json  # a scalar; a mapping or list of nodes; or, if `is_plain`, of plain data
    text: str  # a scalar, as typed
    file: str
    place: _Place  # for a mapping's value, that of its key
    is_plain: bool = False

    @property
    def value(self) -> dict[str, Node] | list[Node] | str | int | float | bool | None:
        if not self.is_plain:
            return self.content  # type: ignore[no-any-return]
        if type(self.content) is dict:
            return {key: self._part(key) for key in self.content}
        return [self._part(index) for index in range(len(self.content))]

    def _part(self, key: str | int) -> Node:
        part = self.content[key]
        if not self.is_plain:
            return part  # type: ignore[no-any-return]
        return _of_data(part, self.file, (self.place, key))

    @property
    def line(self) -> int | None:
        place, path = self.place, []
        while isinstance(place, tuple):
            place, key = place
            path.append(key)
        try:
            return place().at(*reversed(path)).line if callable(place) else place
        except InputError:  # JSON that YAML's parser does not take, such as a very long key
            return None

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.file}{f':{line}' if (line := self.line) else ''}: {cause}")

    def plain(self) -> Json:
        if self.is_plain or not isinstance(self.content, dict | list):
            return self.content
        if isinstance(self.content, dict):
            return {key: item.plain() for key, item in self.content.items()}
        return [item.plain() for item in self.content]

    def at(self, *path: str | int) -> Node:
        """The node at this path, or the last one on the way that exists."""
        node = self
        for key in path:
            if (
                key in node.content
                if isinstance(node.content, dict)
                else isinstance(node.content, list) and type(key) is int
            ):
                node = node._part(key)
        return node

    def describe(self) -> str:
        if isinstance(self.content, dict | list):
            return "a mapping" if isinstance(self.content, dict) else "a list"
        return "nothing" if self.content is None else f"`{shorten(self.text, 200)}`"


def nearest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = list(valid)
    close = closest(name, names, 0.5)
    return f"did you mean `{close}`?" if close else f"expected one of: {', '.join(names[:25])}"


def closest(name: str, valid: Iterable[str], likeness: float) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name.lower()[:200], valid, 1, likeness)), None)


def from_value(value: Json, file: str, line: int | None = None) -> Node:
    """From Python's own values. Whatever JSON has no type for is taken as text."""
    place = Node(None, "", file, line)

    def as_data(item: Json, depth: int) -> Json:
        if isinstance(item, Mapping | list | tuple) and depth > DEEPEST:
            raise place.error(TOO_DEEP)
        if isinstance(item, Mapping):
            return {as_data(str(key), depth): as_data(part, depth + 1) for key, part in item.items()}
        if isinstance(item, list | tuple):
            return [as_data(part, depth + 1) for part in item]
        if item is None or isinstance(item, bool):
            return item
        if isinstance(item, int | float):
            if not -1e300 < item < 1e300:
                raise place.error("a number is infinite, too large, or not a number at all")
            return int(item) if isinstance(item, int) else float(item)
        return str(item).encode(errors="replace").decode()

    return _opened(_of_data(as_data(value, 0), file, line))


def parse(text: str, file: str, first_line: int = 1) -> Node:
    if len(text) > _LONGEST:
        raise InputError(f"{file}: longer than {_LONGEST:,} characters; split it")
    with_lines = partial(_parse_yaml, text, file, first_line)
    data = _plain_json(text)
    if data is None:
        return with_lines()
    return _opened(_of_data(data, file, cache(with_lines) if "\n" in text else first_line))


def _parse_yaml(text: str, file: str, first_line: int) -> Node:
    from otel_eval.suite.yaml_nodes import parse_yaml  # slow to import, and sound JSON never needs it

    return parse_yaml(text, file, first_line)


def _plain_json(text: str) -> Json:
    """None unless it is JSON of which decoding loses nothing: no duplicate key, and no number such as `1.10`."""
    try:
        data = msgspec.json.Decoder(dict | list, float_hook=_float_as_typed).decode(text)
        # Of two equal keys one is dropped, and its colon with it.
        colons = text.count(":") + text.count("\\u003a") + text.count("\\u003A")
        is_whole = msgspec.json.encode(data).count(b":") == colons
    except (ValueError, RecursionError):
        return None
    level = [data]
    for _ in range(DEEPEST):
        parts = chain.from_iterable([each.values() if type(each) is dict else each for each in level])
        if not (level := [part for part in parts if type(part) is dict or type(part) is list]):
            return data if is_whole else None
    return None


def _float_as_typed(text: str) -> float:
    number = typed_value(text)
    if not isinstance(number, float) or repr(number) != text:
        raise ValueError(text)
    return number


def _of_data(data: Json, file: str, place: _Place) -> Node:
    kind = type(data)
    if kind is str:
        return Node(data, data, file, place)
    if kind is dict or kind is list:
        return Node(data, "", file, place, True)
    return Node(data, repr(data) if kind is int or kind is float else _PYTHON_WORDS[data], file, place)


def _opened(node: Node) -> Node:
    """With its own parts as nodes, so that one of them can be replaced."""
    return Node(node.value, node.text, node.file, node.place)


def typed_value(text: str) -> str | int | float | bool | None:
    if text in _WORDS:
        return _WORDS[text]
    match = _NUMBER.fullmatch(text)
    if match is None:
        return text
    return float(text) if match[1] or match[2] else int(text)
