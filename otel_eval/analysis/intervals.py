"""95% intervals for the mean of values between 0 and 1."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from math import fsum, sqrt

from msgspec import Struct

from otel_eval.model.policy import Interval

LEVEL = 0.05
Z = 1.9599639845400536  # the normal quantile of 1 - LEVEL / 2


class Moments(Struct, frozen=True):
    """Of independent cases: their mean, the mean of their squares, and how many they count as."""

    mean: float
    square: float
    cases: float

    @staticmethod
    def of(values: Iterable[tuple[float, int]]) -> Moments:
        """From each value with the number of cases that have it."""
        counted = list(values)
        cases = sum(times for _, times in counted)
        total, squares = (sum(value**power * times for value, times in counted) for power in (1, 2))
        return Moments(total / cases, squares / cases, cases)


def share_interval(moments: Moments) -> Interval:
    """Wilson's interval, carried over to cases that are themselves shares, such as the pass rates of tasks.

    Each end asks how many unseen cases of 0 (or of 1) could hide behind these. So it is exactly Wilson's for values
    that are all 0 or 1, and does not collapse when a few tasks happen to agree, as a standard error would.
    """
    mean, square, cases = moments.mean, moments.square, moments.cases
    upper = 1 - _lower_end(1 - mean, 1 - 2 * mean + square, cases)
    return tidy(_lower_end(mean, square, cases)), tidy(upper)


def _lower_end(mean: float, square: float, cases: float) -> float:
    if mean < 1e-12:
        return 0.0
    # Values of 0 and `scale` alone would have these same moments.
    scale = min(max(square / mean, mean), 1.0)
    share, pull = mean / scale, Z * Z / cases
    return scale * (share + pull / 2 - sqrt(pull * share * (1 - share) + pull * pull / 4)) / (1 + pull)


def tidy(value: float) -> float:
    """Without the noise in its last bits, or a negative zero."""
    return round(value, 10) + 0.0


def clustered_interval(runs: Iterable[tuple[Hashable | None, float | None]]) -> Interval | None:
    """For the mean of the known values. Each comes after its cluster: the trials of one task make one case."""
    alone: Counter[float] = Counter()
    clusters: defaultdict[Hashable, list[float]] = defaultdict(list)
    for (cluster, value), times in Counter(runs).items():
        if value is not None and cluster is None:
            alone[value] += times
        elif value is not None:
            clusters[cluster] += [value] * times
    # Each kind of case: its mean, its runs, and how many such cases there are.
    cases = [(fsum(values) / len(values), len(values), 1) for values in clusters.values()]
    cases += [(value, 1, times) for value, times in alone.items()]
    count = sum(size * times for _, size, times in cases)
    if not count:
        return None
    total, squares = (fsum(mean**power * size * times for mean, size, times in cases) for power in (1, 2))
    # Kish's count: a task with more trials than the others weighs more, and so the cases count as fewer.
    spread = sum(size**2 * times for _, size, times in cases)
    return share_interval(Moments(total / count, squares / count, count**2 / spread))
