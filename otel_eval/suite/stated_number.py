"""Decides which number an answer states, and whether it is the expected one."""

import re
from collections.abc import Iterator
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from otel_eval.suite.logic import Truth, every, some
from otel_eval.suite.numerals import Numeral, find_numerals
from otel_eval.suite.visible_text import visible_text

_DRESSING = r"[\s*_`\"'$€£¥₹~≈{\\|]*+(?:(?:about|around|approx\w*\.?|roughly|exactly|USD|EUR|GBP|de)\s+)?[\s*_`$€£¥₹]*$"
_UNIT = r"^[\s*_`%€$£]*(?:[^\W\d]+\s*)??"
_COPULA = r"(?:\b(?:is|was|are|be|equals?|gives?|makes?|comes? to|amounts? to|of|es|son|da|ist|beträgt|est|é|è)\b|[:=])"
_NEGATED = re.compile(
    rf"(?:(?:\b(?:can)?not|n't|\bnever)(?: be| equal(?: to)?)?|rather than|instead of|no longer|anything but"
    rf"|differs? from|\bno(?: es| son)?|nicht|\bpas|不是|!=|≠){_DRESSING}",
    re.I,
)
# Each of these makes a number something other than the answer itself: a bound, an operand, a quotation or a question.
_HEDGE_BEFORE = re.compile(
    r"(?:(?:more|less|fewer|greater|higher|lower) than|at (?:least|most|m(?:in|ax)imum)|\bover|\bunder|\babove|\bbelow"
    r"|\bexceeds?|\b(?:is|are|be) up to|\bnearly|\balmost|off by|error(?: code)?|[<≤≥√±]|(?<![-=\"])>|sqrt\(?"
    rf"|(?:\bis|=) [-\u2013] |\u2212 ){_DRESSING}|[$€£]\($"
    r"|(?:(?:\b(?:i|we)(?:'m| am| was| do| did| could| can| have)? ?(?:not|n'?t|unable|doubt)|\bcan't"
    r"|\b(?:whether|if|assuming|suppose|you (?:said|wrote|claimed))|(?:^|[.!?\n] ?)(?:is|was|d(?:id|o) you mean))\b"
    r"(?:(?!\b(?:and|but|so|then)\b|(?: [-\u2013] |\u2014 ?)the\b)[^.,;:!?\n])*$)",
    re.I,
)
_HEDGE_AFTER = re.compile(
    r"[²³¼-¾\u2150-\u215e]|\+(?!\s*[\d($€£])| \d/\d\b|では|じゃな"
    r"|[*_%€$£ ]{0,4}(?:[^\W\d]+ )??(?:or (?:more|less|fewer|higher|lower)|at (?:most|least)(?! \w)"
    r"|if(?! you (?:need|want|have any|would like))"
    r"|(?:more|less) than|hundred|dozen|(?:is|was)(?:n't| not) (?:the|right|correct)|(?:is|was) (?:wrong|incorrect))\b",
    re.I,
)
_GAVE_UP = re.compile(
    r"\b(?:(?:could ?n[o']t|can ?n?[o']t|unable to|failed to) (?:compute|calculate|determine|answer|work)"
    r"|timed out(?![^.\n]{0,60}\bretried\b[^.\d\n]{0,60}\.)"
    r"|(?:i|we) (?:ran out of|can only(?! (?:offer|refund|give you|pay)\b)))\b",
    re.I,
)
_OTHER_MARKS = {"{,}": ",", "\\,": "\u2009", "\uff0e": ".", "\uff0c": ",", "\u066b": ".", "\u066c": ","}
_OTHER_MARK = re.compile(rf"(?<=\d)(?:{'|'.join(map(re.escape, _OTHER_MARKS))})(?=\d)")
_SUM = re.compile(
    r"(?<![\d.])(\d{1,30}+(?:\.\d{1,30}+)?)"
    r"(?:(?: ?/ ?|\}\{)(\d{1,30})|(?: ?(?:[\u00d7x*]|\\times) ?(10))?\^\{?(-?\d\d?)\b|( ?%))"
)
_RANK_OR_MARK = re.compile(r"\b(\d{1,30})(?:st|nd|rd|th)\b|#(\d{1,30})\b")
_BELOW_ZERO = re.compile(
    r"\([$€£]?\d[\d.,]*+\)|[-\u2212\u2013] [$€£]?\d|\d-(?!\w)|\b(?:loss|deficit|decrease|down|below zero)\b"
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
    r"|cien|a [mb]illion|half)\b",
    re.I,
)
_SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_TAG = re.compile(r"<(/?)(\w{1,30})>")
_COUNTS = re.compile(r"\b(?:of|for|across|from)(?: the| all| these| those| your)? $", re.I)
_PUT_FORWARD = re.compile(
    rf"(?<!\bid)(?<!\bid )(?:{_COPULA}|\b(?:to|now|get|got|actually,?(?: no,)?)(?!\w)){_DRESSING}", re.I
)
_SECOND_THOUGHTS = re.compile(
    r"\b(?:wait|oops|missed|forgot|mistake|however|final|revised|updated|corrected|brings?|bringing|leav(?:es|ing)"
    r"|after|net|actually|but (?:i|it|is|now)|to pay|amount due)\b",
    re.I,
)
_DIGITS = re.compile(r"\d+")
_MOST_NUMERALS = 10_000
_ASIDE, _PLAIN, _STATED = range(3)
_EXACT = Context(prec=1000, Emax=10**6, Emin=-(10**6))

Doubt = Literal["rivals", "separator", "words", "form", "time"]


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
    text = _OTHER_MARK.sub(lambda match: _OTHER_MARKS[match[0]], visible_text(text))
    if len(digits := _DIGITS.findall(text)) > _MOST_NUMERALS:
        return Reading(None, tuple(digits[:8]), "rivals")
    numerals = find_numerals(text, mark)
    # `<answer>` announces a number as `answer:` does.
    spoken = _TAG.sub(lambda tag: " " * len(tag[0]) if tag[1] else f" {tag[2]}:", text)
    ranks = _rank(spoken, numerals)
    truths = {numeral: _agrees(numeral, expected, tolerance) for numeral in ranks}
    top = max(ranks.values(), default=None)
    gave_up = top != _STATED and _GAVE_UP.search(text)
    truths |= {numeral: None for numeral, truth in truths.items() if truth and (gave_up or _is_hedged(spoken, numeral))}
    leading = [numeral for numeral, rank in ranks.items() if rank == top]
    stated = tuple(text[numeral.start : numeral.end] for numeral in leading or numerals)
    revised = leading and any(not truths[each] for each in _afterthoughts(text, leading[-1], numerals, ranks))
    if leading and not revised and every(truths[numeral] for numeral in leading):
        return Reading(True, stated)
    if some(truths.values()) is False:
        doubt = _said_otherwise(text, leading, expected, tolerance, is_announced=top == _STATED)
        return Reading(None if doubt else False, stated, doubt)
    ambiguous = any(truths[numeral] is None and len(numeral.readings) > 1 for numeral in leading)
    every_one = tuple(text[numeral.start : numeral.end] for numeral in ranks)
    return Reading(None, stated, "separator") if ambiguous else Reading(None, every_one, "rivals")


def _is_hedged(text: str, numeral: Numeral) -> bool:
    before = text[max(numeral.start - 120, 0) : numeral.start]
    return bool(_HEDGE_BEFORE.search(before) or _HEDGE_AFTER.match(text[numeral.end : numeral.end + 60]))


def _said_otherwise(
    text: str, leading: list[Numeral], expected: Decimal, tolerance: Decimal | None, is_announced: bool
) -> Doubt | None:
    """Whether an answer that has no such number may mean it all the same."""
    words = {word.lower() for word in _SPELLED.findall(text)}
    spelled_out = any(word in words for value, word in enumerate(_SMALL_NUMBERS) if value == expected)
    says_nothing = expected == 0 and not is_announced and re.search(r"(?i)\b(?:no|nothing|nil)\b", text)
    if spelled_out or says_nothing or (not is_announced and words - {"one"}):
        return "words"
    readings = [reading for numeral in leading for reading in numeral.readings]
    others = [*_worked_out(text), *(-each for each in (readings if expected < 0 and _BELOW_ZERO.search(text) else ()))]
    others += [] if leading else [Decimal(rank or mark) for rank, mark in _RANK_OR_MARK.findall(text)]
    others += [Context(prec=12).plus(each) for each in readings if _decimals(each) > 9]  # a float's last digits
    return "form" if any(agree(each, expected, tolerance) for each in others) else None


def _worked_out(text: str) -> Iterator[Decimal]:
    """The values of its fractions, powers and percentages, unless the text goes on to give a result of its own."""
    for match in _SUM.finditer(text):
        first, divisor, ten, power, percent = match.groups()
        if re.search(r"\d", text[match.end() : match.end() + 40]) or not Decimal(first):
            continue
        if percent or ten:
            yield Decimal(first).scaleb(-2 if percent else int(power))
        elif power or Decimal(divisor):
            yield Decimal(first) ** int(power) if power else Decimal(first) / Decimal(divisor)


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


def _rank(text: str, numerals: list[Numeral]) -> dict[Numeral, int]:
    """How strongly each number is put forward, leaving out those denied or calculated with."""
    ranks: dict[Numeral, int] = {}
    depth = reached = 0
    carried = ""
    for numeral in numerals:
        between = text[reached : numeral.start]
        depth = max(depth + between.count("(") - between.count(")"), 0)
        reached, before, carried = numeral.end, (carried + between)[-120:], ""
        if _NEGATED.search(before):
            continue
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
    return (
        kept
        if any(rank > _ASIDE for rank in kept.values())
        else kept | dict.fromkeys([each for each in ranks if each in operands], _ASIDE)
    )
