"""A score that a suite asked for, with how it was reached."""

from typing import Literal

from msgspec import Struct

Method = Literal["local", "judge"]
ScoreStatus = Literal["scored", "unknown", "no-claim", "nothing-to-judge", "not-sampled"]


class Evidence(Struct, frozen=True, gc=False):
    """One thing that a score rests on, such as a sentence, a claim or a passage, and how far it holds, from 0 to 1.

    `text` and `note` may quote the traces.
    """

    text: str
    value: float | None
    note: str | None = None


class Score(Struct, frozen=True, gc=False, kw_only=True):
    """`value` is null unless `status` is `scored`, and then `cause` says why, quoting nothing from the traces.

    An `unknown` score should exist but could not be computed. With `no-claim`, the agent declined or did not search.
    `model` is the judge's or the embeddings'. Where several turns have an expectation each, `value` is their mean, and
    it is `lowest_turn` that must reach `min`.
    """

    value: float | None
    status: ScoreStatus
    method: Method
    model: str | None = None
    min: float | None = None
    cause: str | None = None
    evidence: tuple[Evidence, ...] = ()
    span_ids: tuple[str, ...] = ()
    lowest_turn: float | None = None

    @property
    def is_low(self) -> bool:
        held = self.value if self.lowest_turn is None else self.lowest_turn
        return held is not None and self.min is not None and held < self.min


class MetricSummary(Struct, frozen=True):
    """One metric's settings, and its runs by status. The `low` ones are those scored below `min`."""

    method: Method
    model: str | None
    weight: float | None
    min: float | None
    scored: int
    low: int
    unknown: int
    no_claim: int
    nothing_to_judge: int
    not_sampled: int


class JudgeUsage(Struct, frozen=True):
    """What the judge's replies took to make, whether in this audit or in the one that filled the cache.

    `failures` counts the questions that got no usable reply. Tokens and cost are null if a reply does not tell them.
    """

    model: str | None
    embedding_model: str | None
    replies: int
    failures: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
