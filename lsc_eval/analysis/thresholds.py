"""The lowest confidence at which to answer, so that the error stays within a stated rate.

This is Learn then Test (arXiv 2110.01052) with exact binomial bounds: fixed-sequence testing from
ten starts, each with a tenth of the 5% risk. A start that ties make redundant leaves its share
unspent. That margin keeps the error seen on as many new questions within the rate as well.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lsc_eval.core.errors import InputError
from lsc_eval.core.values import Array

RISK = 0.05
STARTS = 10
MOST_LEVELS = 200


class Level(NamedTuple):
    """Answering from this `threshold` up: the share answered, and the error among those.

    `units` is how many independent questions they are worth.
    """

    threshold: float
    coverage: float
    error: float
    units: float


@dataclass(frozen=True)
class Evidence:
    """What graded questions say of each threshold, from the highest down."""

    levels: tuple[Level, ...] = ()

    @classmethod
    def of(cls, confidence: Array, wrong: Array, clusters: Array) -> "Evidence":
        """A row whose confidence is NaN is never answered. Rows of a cluster are taken to be
        right or wrong together, so they are worth Kish's (Σ size)² / Σ size²."""
        order = np.argsort(-confidence, kind="stable")[: np.count_nonzero(~np.isnan(confidence))]
        if not len(order):
            return cls()
        ranked, answered = confidence[order], np.arange(1, len(order) + 1)
        units = answered**2 / np.cumsum(2 * _earlier_in_cluster(clusters[order]) + 1)
        ends = np.flatnonzero(np.r_[ranked[:-1] != ranked[1:], True])  # a tie is never split
        if len(ends) > MOST_LEVELS:
            ends = np.unique(ends[np.searchsorted(ends, np.linspace(0, ends[-1], MOST_LEVELS))])
        table = ranked, answered / len(confidence), np.cumsum(wrong[order]) / answered, units
        return cls(tuple(Level(*row) for row in np.transpose(table)[ends].tolist()))

    def level(self, max_error: float) -> Level | None:
        """The lowest whose error is at most `max_error`, with 95% confidence."""
        from scipy.special import betainc  # SciPy imports slowly

        if not self.levels:
            return None
        _, _, error, units = np.transpose(self.levels)
        # The binomial chance of so few errors, if the true rate were max_error.
        p = betainc(units * (1 - error), units * error + 1, 1 - max_error)
        passed = np.r_[(error < max_error) & (p <= RISK / STARTS), False]
        starts = _starts(units, max_error)
        reached = [start + int(passed[start:].argmin()) - 1 for start in starts if passed[start]]
        return self.levels[max(reached)] if reached else None

    def best_offer(self, above: float) -> tuple[float, Level] | None:
        """The lowest error rate that can be promised, in whole percent, and its level."""
        rates = (percent / 100 for percent in range(1, 100) if percent / 100 > above)
        return next(((rate, level) for rate in rates if (level := self.level(rate))), None)

    def why_none(self, max_error: float) -> str:
        said = f"No threshold keeps the error within {percent(max_error)}."
        if not self.levels:
            return f"{said} That needs graded questions with all their samples."
        if offer := self.best_offer(max_error):
            rate, level = offer
            said += (
                f" The best on offer is {percent(rate)}, from a confidence of "
                f"{level.threshold:.4g}, which answers {level.coverage:.0%} of these questions."
            )
        needed = math.ceil(_fewest_units(max_error))
        if (units := max(level.units for level in self.levels)) < needed:
            said += (
                f" {percent(max_error)} needs at least {needed} independent questions, and these "
                f"are worth {math.floor(units)}."
            )
        return said

    def threshold(self, max_error: float) -> float:
        if level := self.level(max_error):
            return level.threshold
        raise InputError(self.why_none(max_error))


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def _earlier_in_cluster(clusters: Array) -> Array:
    order = np.argsort(clusters, kind="stable")
    earlier = np.empty(len(order), int)
    earlier[order] = np.arange(len(order)) - np.searchsorted(clusters[order], clusters[order])
    return earlier


def _fewest_units(max_error: float) -> float:
    """With fewer, a threshold fails even if it has no error."""
    return math.log(RISK / STARTS) / math.log1p(-max_error)


def _starts(units: Array, max_error: float) -> list[int]:
    """Levels spread by ratio between the first that could pass and the last. One start alone
    would end at the first unlucky error. The grades play no part here, or the test were void."""
    units = np.maximum.accumulate(units)
    fewest = min(_fewest_units(max_error), units[-1])
    wanted = np.geomspace(fewest, units[-1], 2 * STARTS + 1)[1::2]
    below = np.searchsorted(units, wanted, side="right") - 1
    return sorted(set(np.maximum(below, np.searchsorted(units, fewest)).tolist()))
