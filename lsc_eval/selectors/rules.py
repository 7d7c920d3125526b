"""From a similarity matrix to (index, confidence, scores)."""

import numpy as np

from lsc_eval.core.requests import SHARE_TEMPERATURE, TEMPERATURE
from lsc_eval.core.values import Array
from lsc_eval.selectors.declarations import Pick, rule
from lsc_eval.selectors.pool import TIE, best


def _others(matrix: Array) -> Array:
    """Each row without its diagonal entry. A lone candidate agrees with itself."""
    size = len(matrix)
    return matrix[~np.eye(size, dtype=bool)].reshape(size, -1) if size > 1 else np.ones((1, 1))


def soft_share(matrix: Array, index: int, temperature: float) -> float:
    return float(np.exp((matrix[index] - 1) / temperature).mean())


@rule
def soft_mean(matrix: Array, temperature: float = TEMPERATURE) -> Pick:
    """LSC's exponentially weighted mean, as a share of its maximum. O(N^2)."""
    scores = np.exp((_others(matrix) - 1) / temperature).mean(1)
    index = best(scores)
    return index, scores[index], scores


@rule
def sharp(matrix: Array, share_temperature: float = SHARE_TEMPERATURE) -> Pick:
    """The soft mean at a low temperature, where it approaches a vote."""
    index, _, scores = soft_mean(matrix, share_temperature)
    return index, soft_share(matrix, index, share_temperature), scores


@rule
def top_k(
    matrix: Array, share_temperature: float = SHARE_TEMPERATURE, exponentiate: bool = False
) -> Pick:
    """Dynamic Top-K: average the K nearest, with K just before the largest drop. O(N^2 log N)."""
    if len(matrix) < 4:
        index, _, scores = soft_mean(matrix)
    else:
        nearest = -np.sort(-_others(np.exp(matrix / TEMPERATURE) if exponentiate else matrix))
        means = (nearest.cumsum(1) / np.arange(1, len(matrix)))[:, 1:]  # K = 2 ... N - 1
        drops = -np.diff(means.max(0))
        scores = means[:, best(drops) if drops.max() > TIE else -1]
        index = best(scores)
    return index, soft_share(matrix, index, share_temperature), scores


@rule
def mean(matrix: Array) -> Pick:
    scores = _others(matrix).mean(1)
    index = best(scores)
    return index, scores[index], scores


@rule
def share(matrix: Array) -> Pick:
    """For similarities that are chances of agreeing: the expected share of the vote."""
    scores = matrix.mean(1)
    index = best(scores)
    return index, scores[index], scores
