"""The one language for arguments, results, answers and selectors. A test gives None where the evidence does not say."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

from otel_eval.dialects.payloads import decode
from otel_eval.model.values import Json, as_text, folded, is_partial, is_placeholder, strings
from otel_eval.suite.assignment import best_assignment
from otel_eval.suite.equality import as_number, same
from otel_eval.suite.logic import Truth, every, negate, some
from otel_eval.suite.nodes import Node
from otel_eval.suite.user_patterns import search

if TYPE_CHECKING:
    import regex

    from otel_eval.suite.stated_number import Reading

ABSENT: Json = object()
WHY_UNKNOWN = (
    "A value is redacted or cut, an ordering operator met something that is not a number, "
    "or a regular expression took too long"
)
_FENCE = re.compile(r"```\w*+(.*)```", re.DOTALL)


class Difference(Struct, frozen=True):
    path: str
    expected: Json
    actual: Json  # ABSENT if the key is missing; likewise `expected`, if the key should not be there


@cache
def _syntax() -> Callable[[Node, bool], Matcher]:
    from otel_eval.suite.matcher_syntax import parse_matcher  # it imports this module

    return parse_matcher


class Matcher(Struct, frozen=True, gc=False):
    source: Json  # as the suite wrote it

    @staticmethod
    def parse(node: Node) -> Matcher:
        return _syntax()(node, False)

    def test(self, value: Json, exact: bool = False) -> Truth:
        """`exact` forbids keys that the matcher does not name, at any depth."""
        if value is ABSENT:
            return False
        if not isinstance(value, str):
            return self._test(value, exact)
        if is_placeholder(value):
            return None
        truth = self._test(value, exact)
        return None if truth is False and is_partial(value) else truth

    def _test(self, value: Json, exact: bool) -> Truth:
        raise NotImplementedError

    def differences(self, value: Json, exact: bool = False, path: str = "") -> Iterator[Difference]:
        if self.test(value, exact) is False:
            yield Difference(path, self.source, value)


class AnswerMatcher(Matcher, frozen=True):
    """A matcher in which plain values are labels: trimmed, and in any letter case."""

    @staticmethod
    def parse(node: Node) -> Matcher:
        if node.content is None:
            raise node.error("`answer` has no value")
        return _syntax()(node, True)


class Equals(Matcher, frozen=True):
    def test(self, value: Json, exact: bool = False) -> Truth:
        return (type(value) is type(self.source) and value == self.source) or super().test(value, exact)

    def _test(self, value: Json, exact: bool) -> Truth:
        return same(self.source, value)


class Label(Matcher, frozen=True):
    text: str

    def _test(self, value: Json, exact: bool) -> Truth:
        text = folded(as_text(value))
        return text == folded(self.text) or (not isinstance(self.source, str) and same(self.source, text))


def _as_data(value: Json) -> Json:
    """An answer is always text, even when it is JSON."""
    fenced = _FENCE.fullmatch(value.strip()) if isinstance(value, str) else None
    return decode(fenced[1].strip() if fenced else value)


class Fields(Matcher, frozen=True):
    fields: dict[str, Matcher]
    in_text: bool

    def _test(self, value: Json, exact: bool) -> Truth:
        value = _as_data(value) if self.in_text else value
        if not isinstance(value, dict) or (exact and not value.keys() <= self.fields.keys()):
            return False
        result: Truth = True
        for key, matcher in self.fields.items():  # `every`, written out for the audit's innermost loop
            truth = matcher.test(value.get(key, ABSENT), exact)
            if truth is False:
                return False
            result = result and truth
        return result

    def differences(self, value: Json, exact: bool = False, path: str = "") -> Iterator[Difference]:
        data = _as_data(value) if self.in_text else value
        if not isinstance(data, dict):
            yield from super().differences(value, exact, path)
            return
        prefix = f"{path}." if path else ""
        for key, matcher in self.fields.items():
            yield from matcher.differences(data.get(key, ABSENT), exact, prefix + key)
        yield from (Difference(prefix + key, ABSENT, data[key]) for key in data if exact and key not in self.fields)


class Items(Matcher, frozen=True):
    items: tuple[Matcher, ...]
    ordered: bool
    in_text: bool

    def _test(self, value: Json, exact: bool) -> Truth:
        value = _as_data(value) if self.in_text else value
        if not isinstance(value, list) or len(value) != len(self.items):
            return False
        as_listed = every(matcher.test(item, exact) for matcher, item in zip(self.items, value, strict=True))
        if self.ordered or as_listed:
            return as_listed
        truths = []
        for matcher in self.items:
            truths.append([matcher.test(item, exact) for item in value])
            if truths[-1].count(False) == len(value):
                return False
        for accepted, verdict in (((True,), True), ((True, None), None)):
            rows = [{column: 1 for column, truth in enumerate(row) if truth in accepted} for row in truths]
            if len(best_assignment(rows)) == len(value):
                return verdict
        return False

    def differences(self, value: Json, exact: bool = False, path: str = "") -> Iterator[Difference]:
        if self.ordered and isinstance(value, list) and len(value) == len(self.items):
            for index, matcher in enumerate(self.items):
                yield from matcher.differences(value[index], exact, f"{path}[{index}]")
        else:
            yield from super().differences(value, exact, path)


class Combination(Matcher, frozen=True):
    """Several operators on one value, or the alternatives of `$in`."""

    parts: tuple[Matcher, ...]
    needs_all: bool

    def test(self, value: Json, exact: bool = False) -> Truth:
        return (every if self.needs_all else some)(part.test(value, exact) for part in self.parts)


class Not(Matcher, frozen=True):
    inner: Matcher

    def test(self, value: Json, exact: bool = False) -> Truth:
        if value in (None, []) and isinstance(self.inner, Glob | Regex):
            return None  # `cc: []` has no address that fits the pattern, but none that breaks it either
        # Like any other matcher under a key, it asks for that key to be there.
        return False if value is ABSENT else negate(self.inner.test(value))


class Presence(Matcher, frozen=True):
    """`$absent` and `$any`. Strict function calling sends null for an argument that the model leaves out."""

    present: bool
    null_counts: bool

    def test(self, value: Json, exact: bool = False) -> Truth:
        return (value is not ABSENT and (value is not None or self.null_counts)) == self.present


def _unanimous(truths: Iterable[Truth]) -> Truth:
    """Where only some items of a list match, `allow` and `deny` would need opposite answers."""
    first = next(rest := iter(truths))
    return first if first is not None and all(truth is first for truth in rest) else None


class Regex(Matcher, frozen=True):
    pattern: regex.Pattern[str]

    def _test(self, value: Json, exact: bool) -> Truth:
        found = value is not None and self._is_in(as_text(value))
        if found is False and isinstance(value, list):
            # A command may come as a list of words. An anchored pattern may be meant for each item.
            texts = list(strings(value))
            found = self._is_in(" ".join(texts))
            found = _unanimous(map(self._is_in, texts)) if found is False and texts else found
        return None if found is False and is_partial(value) else found

    def _is_in(self, text: str) -> Truth:
        match = search(self.pattern, text)
        return None if isinstance(match, TimeoutError) else match is not None


class Glob(Matcher, frozen=True):
    pattern: str

    def _test(self, value: Json, exact: bool) -> Truth:
        if isinstance(value, list) and value:
            return _unanimous(map(self.test, value))
        return isinstance(value, str | int | float) and fnmatchcase(as_text(value), self.pattern)


class Contains(Matcher, frozen=True):
    item: Matcher
    text: str | None  # the item as typed, if it is a plain value

    def _test(self, value: Json, exact: bool) -> Truth:
        if isinstance(value, list):
            return some(self.item.test(item) for item in value)
        found = value is not None and self.text is not None and self.text in as_text(value)
        return found or (None if is_partial(value) else False)


ORDERINGS: dict[str, Callable[[Decimal, Decimal], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


class Ordering(Matcher, frozen=True):
    name: str
    limit: Decimal

    def _test(self, value: Json, exact: bool) -> Truth:
        number = as_number(value)
        return None if number is None else ORDERINGS[self.name](number, self.limit)


class Number(Matcher, frozen=True):
    expected: Decimal
    tolerance: Decimal | None
    pattern: regex.Pattern[str] | None
    mark: str | None

    def _test(self, value: Json, exact: bool) -> Truth:
        return self.read(value).agrees

    def read(self, value: Json) -> Reading:
        from otel_eval.suite.stated_number import Reading, agree, read_answer  # its patterns are slow to compile

        if not isinstance(value, str) and (number := as_number(value)) is not None:
            return Reading(agree(number, self.expected, self.tolerance), (str(value),))
        text = as_text(value)
        if self.pattern is not None:
            match = search(self.pattern, text)
            if isinstance(match, TimeoutError):
                return Reading(None, (), "time")
            text = "" if match is None else next(filter(None, match.groups()), match[0])
        return read_answer(text, self.expected, self.tolerance, self.mark)
