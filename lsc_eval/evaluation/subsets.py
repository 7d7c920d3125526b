"""Selecting again among random subsets of a question's responses, for the curves.

Only the picks are kept. They are scored when a report is made, so a judge may come later.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import permutations

import numpy as np

from lsc_eval.core.results import Picks, Stop, Subsets, curve_sizes
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import Array, digest
from lsc_eval.selectors import Pool
from lsc_eval.selectors.modex import graph_cut
from lsc_eval.selectors.registry import Method
from lsc_eval.selectors.stop_rule import stop_point
from lsc_eval.selectors.votes import sc, sc_among

ORDERS_A_RUN = 2000
MOST_ORDERS, FEWEST_ORDERS = 240, 2
RESPONSES_AN_ORDER = 5

# Costs are estimates and never timings, so that a run always draws the same subsets. Their unit
# is what it takes to read, score and write one short response.
START_UP = 10_000
CHARACTERS_A_UNIT = 2000

Order = tuple[int, ...]
"""Indices of responses, as if they had been sampled in this order."""


class Picker:
    """Chooses within a subset. `pool` has the responses `shown`, with all that the selector needs,
    and `matrix` is their similarity. Both are cut down, so nothing is read or compared again.
    `chosen` is the selector's choice among all of them."""

    def __init__(
        self, method: Method, pool: Pool, shown: Sequence[int], matrix: Array | None, chosen: int
    ) -> None:
        self.method, self.pool, self.matrix, self.chosen = method, pool, matrix, chosen
        self.places = {index: place for place, index in enumerate(shown)}

    def __call__(self, subset: Order) -> int:
        method, own = self.method, [self.places[index] for index in subset]
        if self.matrix is None:
            return subset[method(self.pool.only(own))[0].index]
        return subset[int(method.function(self.matrix[own][:, own], **method.parameters)[0])]

    def cost(self, size: int) -> float:
        if self.method.function is sc:
            return _vote_cost(size)
        if self.method.function is graph_cut:
            return 2 + size / 2 + (size / 30) ** 3
        if self.matrix is not None:
            return 0.5 + (size / 50) ** 2
        if self.method.needs and {"probabilities", "confidences"}.isdisjoint(self.method.needs):
            return 1 + size / 20
        length = sum(len(candidate.text) for candidate in self.pool.candidates) / len(self.pool)
        return 1 + size * (0.1 + length / CHARACTERS_A_UNIT)  # it goes through each text again


def _vote_cost(size: int) -> float:
    return (10 + size) / 300


@dataclass(frozen=True)
class Subsampling:
    """For a run of so many `questions`. Chance averages out over them, so the more there are, the
    fewer subsets each one gets."""

    questions: int
    seed: int | None

    def orders(self, pool: Pool) -> list[Order]:
        """Of the responses that did not fail. An order's first k are a subset, and any first few
        orders are a fair draw."""
        arrived = np.flatnonzero([not candidate.failed for candidate in pool.candidates])
        wanted = max(
            ORDERS_A_RUN / self.questions, len(arrived) / RESPONSES_AN_ORDER, FEWEST_ORDERS
        )
        count = min(math.ceil(wanted), MOST_ORDERS)
        rng = np.random.default_rng(int(digest(pool.question.id, self.seed), 16))
        if math.factorial(len(arrived)) <= count:
            every = list(permutations(arrived.tolist()))
            return [every[number] for number in rng.permutation(len(every))]
        # Ties go to the first response, so the responses take that place in turn.
        firsts = rng.permutation(len(arrived))[np.arange(count) % len(arrived)]
        keys = rng.random((count, len(arrived)))
        keys[np.arange(count), firsts] = -1
        return list(map(tuple, arrived[keys.argsort()].tolist()))

    def subsets(self, pool: Pool, pickers: Mapping[str, Picker], tally: Tally) -> Subsets:
        orders, picks = self.orders(pool), {}
        for label, picker in pickers.items():
            try:
                picks[label] = self._picks(pool, orders, picker, len(pickers))
            except Exception as error:  # a user's selector may count on all N, and loses its curve
                tally.without_curve.setdefault(label, f"{error!r:.200}")
        return Subsets(picks, self._stops(pool, orders) if pool.question.has_short_answer else [])

    def _budget(self, pool: Pool) -> float:
        """Less than what the question costs without curves, whatever its selectors are."""
        return len(pool) / 2 + START_UP / self.questions

    def _picks(self, pool: Pool, orders: Sequence[Order], picker: Picker, rivals: int) -> Picks:
        """Each size gets one subset, and more while the curve's share of the budget lasts. One
        response leaves no choice, so k starts at 2."""
        sizes, found = curve_sizes(len(orders[0]))[1:], {}
        pick: Callable[[Order], int] = (
            partial(sc_among, pool) if picker.method.function is sc else cache(picker)
        )
        left = self._budget(pool) / rivals
        for place, k in enumerate(sizes):
            cost = picker.cost(k)
            count = int(left / (len(sizes) - place) / cost)
            if k == sizes[-1] and count < 1 and picker.chosen in orders[0]:
                found[k] = [picker.chosen]  # another order could only break a tie otherwise
            else:
                found[k] = [pick(order[:k]) for order in orders[: max(count, 1)]]
            left -= cost * len(found[k])
        return found

    def _stops(self, pool: Pool, orders: Sequence[Order]) -> list[Stop]:
        """What `sc` under the stop rule `beta` would have done in each order."""
        found, lengths = [], [candidate.token_count for candidate in pool.candidates]
        allowed = self._budget(pool) / 2 / _vote_cost(2 * len(pool))
        for order in filter(None, orders[: math.ceil(allowed)]):
            drawn = order[: stop_point([pool.classes[index] for index in order])]
            counts = [lengths[index] for index in drawn]
            tokens = None if None in counts else sum(filter(None, counts))
            found.append(Stop(sc_among(pool, drawn), len(drawn), tokens))
        return found
