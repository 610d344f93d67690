"""What a method is given, and what it gives back."""

from collections.abc import Sequence

from msgspec import Struct

from otel_eval.model.run import Document
from otel_eval.model.score import Evidence, ScoreStatus
from otel_eval.model.values import Json


class Case(Struct, frozen=True, kw_only=True):
    """One turn, search or whole run to be scored. A metric fills in only what its methods read.

    `doubt` says why some passages may be hidden. `transcript` is the run as a judge is shown it.
    """

    question: str = ""
    answer: str = ""
    passages: tuple[Document, ...] = ()
    expected: tuple[str, ...] = ()
    reference: str | None = None
    transcript: Json = None
    doubt: str | None = None
    span_ids: tuple[str | None, ...] = ()

    @property
    def texts(self) -> list[str]:
        return list(dict.fromkeys(passage.text for passage in self.passages if passage.text))


class Measure(Struct, frozen=True):
    """`ceiling` is the most that the run can score, however good its other parts are."""

    value: float
    evidence: Sequence[Evidence] = ()
    ceiling: float = 1


class NoScore(Exception):
    """`cause` is in our own words; `detail` may quote others."""

    status: ScoreStatus = "unknown"

    def __init__(self, cause: str, detail: str | None = None) -> None:
        super().__init__(cause)
        self.cause, self.detail = cause, detail


class MissingEvidence(NoScore):
    """The traces do not show what the score needs."""


class JudgeFailure(NoScore):
    """The judge gave no usable reply."""


class NothingToJudge(NoScore):
    status = "nothing-to-judge"


class NoClaim(NoScore):
    """There is nothing to judge because of what the agent did, and not because of what the suite asks."""

    status = "no-claim"


class NothingSeen(NoClaim):
    """There seems to be nothing to judge, but that is not sure enough to let a run past a `min`."""


class NotSampled(NoScore):
    status = "not-sampled"
