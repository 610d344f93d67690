"""Hides values behind pseudonyms. Under one key, equal values get equal pseudonyms, so repeats and flows still show."""

import fnmatch
import hmac
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TypeAlias

from otel_eval.model.errors import InputError
from otel_eval.model.sensitive import FINDERS, Found, normal_form
from otel_eval.model.values import PSEUDONYM, Json, fingerprint

PRESETS = tuple(FINDERS)

_Finder: TypeAlias = Callable[[str], Iterator[Found]]
_NOT_JSON = object()
_PATTERN_SECONDS = 1.0  # for a user's pattern on one text, and as much again for each megabyte
_SHORT = 64  # names and labels, which come again and again
# `name: value` or `name=value` in text that is not whole JSON: a Python repr, a query string, JSON that was cut.
_NAME = re.compile(r"""(?<![\w.-])([\w.-]+)\\*["']?[ \t]*[:=][ \t]*""")
_QUOTED = re.compile(r"""(\\*["'])((?:(?!\1)(?:\\.|.))*)""", re.DOTALL)
_BARE = re.compile(r"""[^\s,;&)\]}"']+""")
_BRACKET = re.compile(r"""[\[\]{}]|"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?""")
# As JSON or a Python repr writes a character, at any depth of quoting.
_ESCAPE = re.compile(r"(?<!\\)\\++(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|/)")


class Redactor:
    """A rule is a preset's name, `key:GLOB` or `regex:PATTERN`. Raises InputError for any other."""

    def __init__(self, rules: Iterable[str], key: bytes) -> None:
        self._key = key
        self._finders: list[_Finder] = []
        globs: list[str] = []
        self._has_own_pattern = False
        for rule in rules:
            kind, _, argument = rule.partition(":")
            if kind == "key" and argument:
                globs.append(argument)
            elif kind == "regex" and argument:
                self._finders.append(_finder_for(argument))
            else:
                self._finders += [_preset(name.strip()) for name in rule.split(",")]
            self._has_own_pattern = self._has_own_pattern or kind == "regex"
        names = re.compile("|".join(rf"(?:.*\.)?{fnmatch.translate(glob)}" for glob in globs), re.IGNORECASE)
        self._names = lru_cache(4096)(names.match) if globs else None
        # Text that a name must contain. Most text has none of them, and need not be searched for names.
        self._clues = [max(re.split(r"[*?]|\[.*\]", glob.lower()), key=len) for glob in globs]
        self._short_text = lru_cache(4096)(self._text)

    def hides(self, name: str) -> bool:
        """Whether a `key:` rule names this attribute or field, or what follows one of its dots."""
        return self._names is not None and self._names(name) is not None

    def pseudonym(self, value: Json) -> str:
        if isinstance(value, str) and (inner := _parse(value)) is not _NOT_JSON:
            value = inner
        if isinstance(value, str) and PSEUDONYM.fullmatch(value):
            return value
        content = normal_form(value).encode(errors="replace") if isinstance(value, str) else fingerprint(value)
        return f"[REDACTED:{hmac.digest(self._key, content, 'sha256')[:8].hex()}]"

    def value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self._plain_text(name): self._field(name, item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if type(value) is int and (hidden := self._plain_text(str(value))) != str(value):
            return hidden
        return value

    def text(self, text: str) -> str:
        """Text that holds JSON still does afterwards. Text with nothing to hide is left exactly as it is."""
        return self._short_text(text) if len(text) <= _SHORT else self._text(text)

    def _text(self, text: str) -> str:
        # Taking JSON apart is slow. A name or a preset's match shows from outside too, unless it is escaped.
        if not (self._has_own_pattern or _has_escapes(text) or self._may_name(text) or any(self._found(text))):
            return text
        inner = _parse(text)
        if inner is _NOT_JSON:
            return self._plain_text(text)
        try:
            redacted = self.value(inner)
            if redacted == inner and not any(self._found(text)):
                return text
            # Half a surrogate pair has to stay an escape.
            return json.dumps(redacted, ensure_ascii=False).encode(errors="backslashreplace").decode()
        except RecursionError:
            return self.pseudonym(text[1:])

    def _may_name(self, text: str) -> bool:
        return bool(self._clues) and any(map(text.lower().__contains__, self._clues))

    def _field(self, name: str, value: Json) -> Json:
        return self.pseudonym(value) if value is not None and self.hides(name) else self.value(value)

    def _found(self, text: str) -> Iterator[Found]:
        return (found for finder in self._finders for found in finder(text))

    def _plain_text(self, text: str) -> str:
        found = self._all_found(text)
        if _has_escapes(text):
            found += _in_escaped(text, self._all_found(_ESCAPE.sub(_searchable, text)))
        if not found:
            return text
        pieces: list[str] = []
        done = 0
        for start, end in _merged([*found, *(match.span() for match in PSEUDONYM.finditer(text))]):
            pieces += text[done:start], self.pseudonym(_ESCAPE.sub(_character, text[start:end]))
            done = end
        return "".join([*pieces, text[done:]])

    def _all_found(self, text: str) -> list[Found]:
        return [*self._found(text), *(self._named_values(text) if self._may_name(text) else ())]

    def _named_values(self, text: str) -> Iterator[Found]:
        at = 0
        while name := _NAME.search(text, at):
            at = name.end()
            if self.hides(name[1]) and (found := _value_at(text, at)):
                at = found[1]
                yield found


def _preset(name: str) -> _Finder:
    if name not in FINDERS:
        raise InputError(f"--redact {name}: expected {', '.join(PRESETS)}, key:NAME or regex:PATTERN")
    return FINDERS[name]


def _finder_for(pattern: str) -> _Finder:
    import regex  # slow to import; unlike `re`, it can give up

    try:
        compiled = regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise InputError(f"--redact regex:{pattern}: {error}") from None

    def find(text: str) -> Iterator[Found]:
        try:
            matches = list(compiled.finditer(text, timeout=_PATTERN_SECONDS * (1 + len(text) / 1e6)))
        except TimeoutError:
            return iter([(0, len(text))])  # any of it may be a match
        return (match.span() for match in matches if match[0])

    return find


def _has_escapes(text: str) -> bool:
    return "\\" in text and ("\\u" in text or "\\x" in text or "\\/" in text)


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1] or escape[2] or "2f", 16))


def _searchable(escape: re.Match[str]) -> str:
    """A quote stays escaped, or it would end the value that it is in."""
    character = _character(escape)
    return f"\\{character}" if character in "\"'\\" else character


def _in_escaped(text: str, found: list[Found]) -> list[Found]:
    """Where that stands in `text` which was found in its searchable form."""
    places, extra = [], [0]  # of each escape in that form; and how much longer those before it are in `text`
    for escape in _ESCAPE.finditer(text) if found else ():
        places.append(escape.start() - extra[-1])
        extra.append(extra[-1] + len(escape[0]) - len(_searchable(escape)))
    return [(start + extra[bisect_left(places, start)], end + extra[bisect_left(places, end)]) for start, end in found]


def _parse(text: str) -> Json:
    if not text.lstrip().startswith(("{", "[", '"')):
        return _NOT_JSON
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _value_at(text: str, at: int) -> Found | None:
    if quoted := _QUOTED.match(text, at):
        return quoted.span(2) if quoted[2] else None
    if text.startswith(("[", "{"), at):
        depth = 0
        for token in _BRACKET.finditer(text, at):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if not depth:
                return at, token.end()
        return at, len(text)
    bare = _BARE.match(text, at)
    return bare.span() if bare else None


def _merged(found: list[Found]) -> Iterator[Found]:
    (start, end), *rest = sorted(found)
    for next_start, next_end in rest:
        if next_start >= end:
            yield start, end
            start = next_start
        end = max(end, next_end)
    yield start, end
