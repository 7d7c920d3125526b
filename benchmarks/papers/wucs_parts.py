"""WUCS's two factors as selectors of their own, to see which one makes its choices."""

import numpy as np

from lsc_eval.selectors import best, needs
from lsc_eval.selectors.wucs import fluencies, wucs


def _highest(pool, scores):
    return pool.choose(best(scores), None, scores)


@needs("probabilities")
def fluency(pool):
    """The mean token probability alone."""
    return _highest(pool, fluencies(pool))


@needs("probabilities")
def overlap(pool):
    """The weighted overlap alone."""
    return _highest(pool, np.array(wucs(pool).scores) / fluencies(pool))


def longest(pool):
    return _highest(pool, np.array(list(map(len, pool.texts)), float))
