"""YAML and JSON as a tree that remembers lines, and keeps each scalar as it was typed."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import yaml
from msgspec import Struct
from msgspec.structs import replace

from otel_eval.model.errors import InputError
from otel_eval.model.values import Json

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
# Narrower than YAML's own rules, which turn `no`, `00123`, `12:30` and an id such as `12e345` into something else.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,200})(\.[0-9]+)?([eE](?:[-+][0-9]{1,2}|[0-9]))?")
_SURROGATE_PAIR = re.compile(r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)
_MOST_NODES = 5_000_000
_DEEPEST = 100


class Node(Struct, frozen=True, gc=False):
    value: dict[str, Node] | list[Node] | str | int | float | bool | None
    text: str  # a scalar, as typed
    file: str
    line: int | None  # for a mapping's value, the line of its key

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.file}{f':{self.line}' if self.line else ''}: {cause}")

    def plain(self) -> Json:
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    def at(self, *path: str | int) -> Node:
        """The node at this path, or the last one on the way that exists."""
        node = self
        for part in path:
            if isinstance(node.value, dict) and isinstance(part, str):
                node = node.value.get(part, node)
            elif isinstance(node.value, list) and isinstance(part, int):
                node = node.value[part]
        return node

    def describe(self) -> str:
        if isinstance(self.value, dict | list):
            return "a mapping" if isinstance(self.value, dict) else "a list"
        return "nothing" if self.value is None else f"`{self.text}`"


def nearest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = list(valid)
    close = closest(name, names, 0.5)
    return f"did you mean `{close}`?" if close else f"expected one of: {', '.join(names[:25])}"


def closest(name: str, valid: Iterable[str], likeness: float) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name.lower()[:200], valid, 1, likeness)), None)


def from_value(value: Json, file: str, line: int | None = None) -> Node:
    if isinstance(value, dict):
        return Node({str(key): from_value(item, file, line) for key, item in value.items()}, "", file, line)
    if isinstance(value, list | tuple):
        return Node([from_value(item, file, line) for item in value], "", file, line)
    if value is None or isinstance(value, int | float):
        return Node(value, json.dumps(value), file, line)
    return Node(str(value), str(value), file, line)


def parse(text: str, file: str, first_line: int = 1) -> Node:
    if text.lstrip().startswith(("{", "[")):
        # What JSON may have and YAML's parser refuses.
        text = _SURROGATE_PAIR.sub(lambda m: m[0] if len(m[0]) == 2 else json.loads(f'"{m[0]}"'), text)
        text = text.replace("\t", " ")
        # YAML takes these for line breaks, also within a string.
        text = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)
    try:
        return _Builder(text, file, first_line).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        begun = (
            error.context_mark
            and error.context
            and f" ({error.context} from line {error.context_mark.line + first_line})"
        )
        place = Node(None, "", file, mark.line + first_line if mark else None)
        cause = _unseen_slip(text.splitlines()[: mark.line + 1][-2:] if mark else []) or f"{error.problem}{begun or ''}"
        raise place.error(f"not valid YAML or JSON: {cause}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{file}: not valid YAML or JSON: {str(error).splitlines()[0]}") from None


def _unseen_slip(lines: list[str]) -> str | None:
    """What pasting leaves behind, and the parser's message does not name. It may stumble a line late."""
    if lines and lines[-1].lstrip(" ").startswith("\t"):
        return "this line is indented with a tab; use spaces"
    if lines and lines[-1].startswith("```"):
        return "this line is a Markdown fence; remove it"
    return "a no-break space follows a colon; retype it" if any(":\u00a0" in line for line in lines) else None


class _Builder:
    """Works from the parser's events: PyYAML's own composer recurses in C, and deep nesting would crash it."""

    def __init__(self, text: str, file: str, first_line: int) -> None:
        self._next_event: Callable[[], Any] = _Loader(text).get_event
        self._file, self._first_line = file, first_line
        self._anchors: dict[str, tuple[Node, int]] = {}  # each with the number of values in it
        self._count = 0

    def document(self) -> Node:
        self._next_event()
        if isinstance(self._next_event(), yaml.StreamEndEvent):
            return Node(None, "", self._file, self._first_line)
        root = self._node(self._next_event(), None, 0)
        self._next_event()
        if not isinstance(event := self._next_event(), yaml.StreamEndEvent):
            raise self._error(event, "a second YAML document starts here; a file holds only one")
        return root

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self._file}:{event.start_mark.line + self._first_line}: {cause}")

    def _node(self, event: Any, line: int | None, depth: int) -> Node:
        line, kind, counted = line or event.start_mark.line + self._first_line, type(event), self._count
        if kind is yaml.AliasEvent:
            return replace(self._aliased(event), line=line)
        if event.tag and event.tag.startswith("!"):
            raise self._error(event, f"the YAML tag `{event.tag}` means nothing here; put the value in quotes")
        self._count += 1
        if kind is yaml.ScalarEvent:
            node = Node(event.value if event.style else _scalar(event.value), event.value, self._file, line)
        elif depth > _DEEPEST:
            raise self._error(event, f"nested more than {_DEEPEST} levels deep")
        else:
            node = Node(
                self._mapping(depth) if kind is yaml.MappingStartEvent else self._list(depth), "", self._file, line
            )
        if event.anchor:
            self._anchors[event.anchor] = node, self._count - counted
        return node

    def _aliased(self, event: Any) -> Node:
        if event.anchor not in self._anchors:
            raise self._error(
                event, f"the alias `*{event.anchor}` refers to itself or to nothing; put a glob in quotes"
            )
        node, size = self._anchors[event.anchor]
        self._count += size
        if self._count > _MOST_NODES:
            raise self._error(event, f"more than {_MOST_NODES:,} values once aliases are expanded")
        if _is_deeper(node, _DEEPEST):
            raise self._error(event, f"nested more than {_DEEPEST} levels deep once aliases are expanded")
        return node

    def _list(self, depth: int) -> list[Node]:
        items = []
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            items.append(self._node(event, None, depth + 1))
        return items

    def _mapping(self, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        while type(key := self._next_event()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise self._error(key, "a key must be plain text")
            item = self._node(self._next_event(), key.start_mark.line + self._first_line, depth + 1)  # type: ignore[union-attr]
            if key.value == "<<" and not key.style:
                for base in item.value if isinstance(item.value, list) else [item]:
                    if not isinstance(base.value, dict):
                        raise self._error(key, "`<<` merges mappings only")
                    merged = base.value | merged
            elif own.setdefault(key.value, item) is not item:
                raise self._error(key, f"duplicate key `{key.value}` (first on line {own[key.value].line})")
        return merged | own if merged else own


def _is_deeper(node: Node, levels: int) -> bool:
    inside = node.value.values() if isinstance(node.value, dict) else node.value if isinstance(node.value, list) else ()
    return levels < 0 or any(_is_deeper(each, levels - 1) for each in inside)


def _scalar(text: str) -> str | int | float | bool | None:
    if text in _WORDS:
        return _WORDS[text]
    match = _NUMBER.fullmatch(text)
    if match is None:
        return text
    return float(text) if match[1] or match[2] else int(text)
