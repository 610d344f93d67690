"""Finds a sentence that only adds a "not" to another, or takes one away."""

import re
from collections.abc import Iterable

from otel_eval.metrics.local.terms import Sentence, read

_FEWEST_WORDS = 2
_REPLY = re.compile(r"\W*no\W*?[,:;\u2014]", re.IGNORECASE)  # the first word of "No, it is free" denies nothing in it


class Statements:
    def __init__(self, texts: Iterable[str]) -> None:
        self._by_words: dict[tuple[str, ...], dict[bool, str]] = {}
        for sentence in (sentence for text in texts for sentence in read(text)):
            if sentence.text.endswith((".", "!")):  # no question, and no heading
                self._by_words.setdefault(_words(sentence), {})[_is_denial(sentence)] = sentence.text

    def opposite_of(self, sentence: Sentence) -> str | None:
        words, denies = _words(sentence), _is_denial(sentence)
        alike = self._by_words.get(words, {}) if len(words) >= _FEWEST_WORDS and "?" not in sentence.text else {}
        return None if denies in alike else alike.get(not denies)


def _words(sentence: Sentence) -> tuple[str, ...]:
    return tuple(term.key for term in sentence.terms if term.kind not in ("function", "negation"))


def _is_denial(sentence: Sentence) -> bool:
    terms = sentence.terms[1:] if _REPLY.match(sentence.text[:20]) else sentence.terms
    return any(term.kind == "negation" for term in terms)
