"""How much of an answer's words, numbers and names the passages have."""

import math

from otel_eval.metrics.case import Case, Measure, MissingEvidence, NoClaim, NothingSeen
from otel_eval.metrics.local.claims import claims_in, declines, is_courteous, weight_of
from otel_eval.metrics.local.denials import Statements
from otel_eval.metrics.local.sources import Change, Sources, sources_of
from otel_eval.metrics.local.terms import Sentence, read
from otel_eval.model.score import Evidence

_UNKNOWN_FIGURE = 0.5  # what is left of a sentence's support when a number or date of it is in no passage
_UNKNOWN_NAME = 0.75
_SUPPORTED = 0.5
_MOST_PAIRS = 2_000_000  # of a sentence in the answer and one in the passages
_WITH_A_CHANGE = 0.75  # the most that an answer with a changed fact scores, however long it is


def faithfulness(case: Case) -> Measure:
    """The mean support of the sentences that claim something, weighted by their length."""
    claims = claims_in(case.answer)
    if not claims:
        return without_claims(case)
    if len(claims) * sum(len(read(text)) for text in case.texts) > _MOST_PAIRS:
        raise MissingEvidence("The answer and the passages have too many sentences to compare. Use `method: judge`.")
    sources = sources_of(*case.texts)
    statements = Statements(case.texts)
    changes = [sources.changes(claim) or _denial(claim, statements) for claim in claims]
    evidence = [_support(claim, changed, sources) for claim, changed in zip(claims, changes, strict=True)]
    lengths = [sum(map(weight_of, claim.terms)) for claim in claims]
    total = math.fsum((each.value or 0) * length for each, length in zip(evidence, lengths, strict=True))
    ceiling = _WITH_A_CHANGE if any(changes) else 1
    return Measure(min(total / math.fsum(lengths), ceiling), evidence, ceiling)


def without_claims(case: Case) -> Measure:
    declined = declines(case.answer)
    if not case.texts:
        note = f"nothing was retrieved, and the answer {'says' if declined else 'does not say'} so"
        return Measure(float(declined), [Evidence(case.answer, float(declined), note)])
    if declined or is_courteous(case.answer):
        raise NoClaim("The answer claims nothing: it only declines, or is a courtesy.")
    raise NothingSeen("The answer has no word to look up, as with a bare yes or no. Use `method: judge`.")


def _denial(claim: Sentence, statements: Statements) -> list[Change]:
    opposite = statements.opposite_of(claim)
    return [Change("the opposite", f'"{opposite}"')] if opposite else []


def _support(sentence: Sentence, changes: list[Change], sources: Sources) -> Evidence:
    if changes:
        return Evidence(sentence.text, 0.0, f"says {changes[0].said} where the passage says {changes[0].source}")
    missing = [term for term in sentence.terms if not sources.has(term)]
    support = 1 - sum(map(weight_of, missing)) / sum(map(weight_of, sentence.terms))
    kinds = {term.kind for term in missing}
    support *= (_UNKNOWN_FIGURE if kinds & {"number", "date"} else 1) * (_UNKNOWN_NAME if "name" in kinds else 1)
    facts = [term for term in missing if term.is_fact]
    if not facts and support >= _SUPPORTED:
        return Evidence(sentence.text, support)
    words = dict.fromkeys(term.text for term in facts or missing if weight_of(term) == 1)
    return Evidence(sentence.text, support, f"in no passage: {', '.join(list(words)[:8])}")
