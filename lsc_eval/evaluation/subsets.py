"""Selecting again among random subsets of a question's responses, for the curves.

Only the picks are kept. They are scored when a report is made, so a judge may come later.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import permutations

import numpy as np

from lsc_eval.core.results import Picks, Stop, curve_sizes
from lsc_eval.core.values import Array, digest
from lsc_eval.selectors import Pool
from lsc_eval.selectors.registry import Method
from lsc_eval.selectors.stopping import stop_point
from lsc_eval.selectors.votes import sc

ORDERS_A_RUN = 2000
MOST_ORDERS, FEWEST_ORDERS = 240, 2
RESPONSES_AN_ORDER = 5

Order = tuple[int, ...]
"""Indices of responses, as if they had been sampled in this order."""

Picker = Callable[[Order], int]


def random_orders(pool: Pool, questions: int, seed: int | None) -> list[Order]:
    """Of the responses that arrived. An order's first k are a subset, for every selector alike.

    Chance averages out over a run's `questions`, so the more there are, the fewer orders each gets.
    """
    arrived = np.flatnonzero([not candidate.failed for candidate in pool.candidates])
    wanted = max(math.ceil(ORDERS_A_RUN / questions), len(arrived) // RESPONSES_AN_ORDER)
    count = min(max(wanted, FEWEST_ORDERS), MOST_ORDERS)
    if math.factorial(len(arrived)) <= count:
        return list(permutations(arrived.tolist()))
    rng = np.random.default_rng(int(digest(pool.question.id, seed), 16))
    keys = rng.random((count, len(arrived)))
    # Ties go to the first response, so the responses take that place in turn.
    keys[np.arange(count), np.resize(rng.permutation(len(arrived)), count)] = -1
    return list(map(tuple, arrived[keys.argsort()].tolist()))


def picker(method: Method, pool: Pool, shown: Sequence[int], matrix: Array | None) -> Picker:
    """`pool` has the responses `shown`, with all that the selector needs, and `matrix` is their
    similarity. Both are cut down to a subset, so nothing is read or compared again."""
    places = {index: place for place, index in enumerate(shown)}

    def pick(subset: Order) -> int:
        own = [places[index] for index in subset]
        if matrix is None:
            return subset[method(pool.only(own))[0].index]
        return subset[int(method.function(matrix[own][:, own], **method.parameters)[0])]

    return pick


def picks(pick: Picker, orders: Sequence[Order]) -> Picks:
    """One response leaves no choice, so k starts at 2."""
    pick = cache(pick)
    return {k: [pick(order[:k]) for order in orders] for k in curve_sizes(len(orders[0]))[1:]}


def stops(pool: Pool, orders: Sequence[Order]) -> list[Stop]:
    """What `sc` under the stop rule `beta` would have done in each order."""
    found = []
    for order in filter(None, orders):
        drawn = order[: stop_point([pool.classes[index] for index in order])]
        counts = [pool.candidates[index].token_count for index in drawn]
        tokens = None if None in counts else sum(filter(None, counts))
        found.append(Stop(drawn[sc(pool.only(drawn)).index], len(drawn), tokens))
    return found
