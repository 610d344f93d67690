"""Decides which number an answer states, and whether it is the expected one."""

import re
from collections.abc import Iterator
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from otel_eval.suite.logic import Truth, every, some
from otel_eval.suite.numerals import Numeral, find_numerals

_DRESSING = r"[\s*_`\"'$€£¥₹~≈{\\|]*+(?:(?:about|around|approx\w*\.?|roughly|exactly|USD|EUR|GBP|de)\s+)?[\s*_`$€£¥₹]*$"
_UNIT = r"^[\s*_`%€$£]*(?:[^\W\d]+\s*)??"
_COPULA = r"(?:\b(?:is|was|are|be|equals?|gives?|makes?|comes? to|amounts? to|of|es|son|da|ist|beträgt|est|é|è)\b|[:=])"
_NEGATED = re.compile(
    rf"(?:\bnot|n['\u2019]t|\bnever|rather than|instead of|\bno(?: es| son)?|nicht|\bpas|!=|≠){_DRESSING}", re.I
)
_BOUND = re.compile(
    rf"(?:(?:more|less|fewer|greater|higher|lower) than|at (?:least|most)"
    rf"|\bover|\bunder|\babove|\bbelow|[<>≤≥]){_DRESSING}",
    re.I,
)
_ANNOUNCED = re.compile(
    r"(?:\b(?:total\w*|result\w*|answer|sum[am]?e?|average|mean|balance|difference|respuesta|ergebnis|résultat|count)\b"
    rf"(?:[^.,;!?\n\d(]{{0,40}}?{_COPULA})?|\b(?:it is|it's|that is|that's|actually|correction|i mean|sorry)\b[,:]?"
    rf"|\b(?:adds? up|comes?|amounts?) to|boxed|####){_DRESSING}",
    re.I,
)
_OPERATOR = re.compile(
    rf"{_UNIT}[\s)]*(?:[-+*/\u00d7÷x·\u2212^]|\\times|\\div"
    r"|plus|minus|times|(?:divided|multiplied) by|más|menos|por|entre"
    r"|(?:dividido|multiplicado) (?:por|entre))[\s($€£]*$",
    re.I,
)
_EQUALS = re.compile(rf"{_UNIT}[\s)]*(?:=|≈|→|->|is|equals?|gives?|makes?|es(?: igual a)?|son|da|ist){_DRESSING}", re.I)
_ALTERNATIVE = re.compile(
    rf"{_UNIT}[\s,(]*(?:or|or maybe|or perhaps|maybe|perhaps|possibly|to|o|oder|ou|[-\u2013]){_DRESSING}", re.I
)
_SPELLED = re.compile(
    r"\b(?:zero|none|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|fifty"
    r"|sixty|seventy|eighty|ninety|hundred|thousand|cero|dos|tres|cuatro|cinco|seis|siete|ocho|nueve|diez|veinte|\w+[ei]nta"
    r"|cien)\b",
    re.I,
)
_SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_TAG = re.compile(r"<(/?)(\w{1,30})>")
_DOUBTED = re.compile(
    r"(?:\b(?:i|we)(?:'m| am| was| do| did| could| can| have)? ?(?:not|n['\u2019]?t|unable|doubt)|\bcan't|\bwhether)\b"
    r"(?:(?!\b(?:and|but|so)\b)[^.,;:!?\n])*$",
    re.I,
)
_COUNTS = re.compile(r"\b(?:of|for|across|from)(?: the| all| these| those| your)? $", re.I)
_PUT_FORWARD = re.compile(rf"(?<!\bid)(?<!\bid )(?:{_COPULA}|\bto\b){_DRESSING}", re.I)
_SECOND_THOUGHTS = re.compile(
    r"\b(?:wait|oops|missed|forgot|mistake|however|final|revised|updated|corrected|brings?|bringing|leav(?:es|ing)"
    r"|after|net)\b",
    re.I,
)
_ASIDE, _PLAIN, _STATED = range(3)
_EXACT = Context(prec=1000, Emax=10**6, Emin=-(10**6))

Doubt = Literal["rivals", "separator", "words", "time"]


class Reading(Struct, frozen=True):
    agrees: Truth
    stated: tuple[str, ...]  # the numbers that the verdict rests on, as written
    doubt: Doubt | None = None


def agree(one: Decimal, other: Decimal, tolerance: Decimal | None = None) -> bool:
    """Equal, or equal once rounded to the shorter's decimals, where it has two of them and two significant digits."""
    if one == other or (tolerance is not None and abs(_EXACT.subtract(one, other)) <= tolerance):
        return True
    shorter, longer = sorted((one, other), key=_decimals)
    if tolerance is not None or _decimals(shorter) < 2 or len(shorter.as_tuple().digits) < 2 or longer.adjusted() > 500:
        return False
    return any(longer.quantize(shorter, rounding, _EXACT) == shorter for rounding in (ROUND_HALF_UP, ROUND_HALF_EVEN))


def _decimals(number: Decimal) -> int:
    return max(-int(number.as_tuple().exponent), 0)


def read_answer(text: str, expected: Decimal, tolerance: Decimal | None = None, mark: str | None = None) -> Reading:
    numerals = find_numerals(text, mark)
    # `<answer>` announces a number as `answer:` does.
    ranks, hedged = _rank(_TAG.sub(lambda tag: " " * len(tag[0]) if tag[1] else f" {tag[2]}:", text), numerals)
    truths = {numeral: _agrees(numeral, expected, tolerance) for numeral in ranks}
    truths.update((numeral, None) for numeral in hedged if truths.get(numeral))
    top = max(ranks.values(), default=None)
    leading = [numeral for numeral, rank in ranks.items() if rank == top]
    stated = tuple(text[numeral.start : numeral.end] for numeral in leading or numerals)
    revised = leading and any(not truths[each] for each in _afterthoughts(text, leading[-1], numerals, ranks))
    if leading and not revised and every(truths[numeral] for numeral in leading):
        return Reading(True, stated)
    if some(truths.values()) is False:
        words = {word.lower() for word in _SPELLED.findall(text)}
        spelled_out = any(word in words for value, word in enumerate(_SMALL_NUMBERS) if value == expected)
        in_words = spelled_out or (top != _STATED and bool(words - {"one"}))
        return Reading(None, stated, "words") if in_words else Reading(False, stated)
    ambiguous = any(truths[numeral] is None and len(numeral.readings) > 1 for numeral in leading)
    every_one = tuple(text[numeral.start : numeral.end] for numeral in ranks)
    return Reading(None, stated, "separator") if ambiguous else Reading(None, every_one, "rivals")


def _afterthoughts(text: str, stated: Numeral, numerals: list[Numeral], ranks: dict[Numeral, int]) -> Iterator[Numeral]:
    """Later numbers that may replace the stated one. A breakdown into smaller parts does not."""
    for earlier, numeral in pairwise(numerals):
        if numeral.start > stated.start and ranks.get(numeral) == _PLAIN:
            before = text[earlier.end : numeral.start][-120:]
            is_larger = abs(numeral.readings[0]) > abs(stated.readings[0])
            if _PUT_FORWARD.search(before) and (is_larger or _SECOND_THOUGHTS.search(before)):
                yield numeral


def _agrees(numeral: Numeral, expected: Decimal, tolerance: Decimal | None) -> Truth:
    truths = [agree(reading, expected, tolerance) for reading in numeral.readings]
    if all(truths) or not any(truths):
        return truths[0]
    # A point is a decimal mark in all code and most prose. A comma before three digits can be either.
    return True if truths[0] and "." in numeral.digits else None


def _rank(text: str, numerals: list[Numeral]) -> tuple[dict[Numeral, int], set[Numeral]]:
    """How strongly each number is put forward, leaving out those denied or calculated with; and which are hedged."""
    ranks: dict[Numeral, int] = {}
    hedged: set[Numeral] = set()
    depth = reached = 0
    carried = ""
    for numeral in numerals:
        between = text[reached : numeral.start]
        depth = max(depth + between.count("(") - between.count(")"), 0)
        reached, before, carried = numeral.end, (carried + between)[-120:], ""
        if _NEGATED.search(before):
            continue
        if _BOUND.search(before) or _DOUBTED.search(before):
            hedged.add(numeral)
        ranks[numeral] = _STATED if _ANNOUNCED.search(before) else _ASIDE if depth else _PLAIN
        if ranks[numeral] == _PLAIN and _COUNTS.search(before):
            carried = before  # in "the total of the 2 invoices is 50", the sentence goes on past the count
    links = [(left, right, text[left.end : right.start][:60]) for left, right in pairwise(numerals)]
    operands: set[Numeral] = set()
    for left, right, between in links:
        if _ALTERNATIVE.match(between) and " - " not in between and left in ranks and right in ranks:
            ranks[left] = ranks[right] = max(ranks[left], ranks[right])
        elif _OPERATOR.match(between) and "\n" not in between and not between.strip().startswith("**"):
            operands.update((left, right))
        elif left in operands and right in ranks and _EQUALS.match(between):
            ranks[right] = _STATED
    # A result that a later calculation takes further was only a step on the way.
    last_used = {numeral.readings: numeral.start for numeral in sorted(operands, key=lambda each: each.start)}
    final = max(
        (numeral.start for numeral, rank in ranks.items() if rank == _STATED and numeral not in operands), default=-1
    )
    steps = {numeral for numeral in ranks if numeral.start < last_used.get(numeral.readings, -1) < final}
    kept = {numeral: rank for numeral, rank in ranks.items() if numeral not in operands and numeral not in steps}
    # With nothing but a sum such as "20 + 30" or "50 - see above", the operands are all there is to go by.
    return kept if any(rank > _ASIDE for rank in kept.values()) else kept | _as_rivals(ranks, operands), hedged


def _as_rivals(ranks: dict[Numeral, int], operands: set[Numeral]) -> dict[Numeral, int]:
    return {numeral: _ASIDE for numeral in ranks if numeral in operands}
