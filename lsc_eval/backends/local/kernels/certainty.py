"""Both measures of a model's certainty, without sorting the vocabulary or storing a softmax."""

import numpy as np
from numba import prange

from lsc_eval.backends.local.kernels.simd import exp, larger, parallel, reordered, serial
from lsc_eval.core.values import Array

BLOCK = 256  # logits. Only the blocks with the highest peaks are searched for the likeliest tokens


@serial
def _keep_highest(highest: Array, values: Array, floor: np.float32) -> None:
    """Merges the values from `floor` up into `highest`, which is in rising order."""
    for value in values:
        if value >= floor and value > highest[0]:
            at = 0
            while at + 1 < len(highest) and highest[at + 1] < value:
                highest[at] = highest[at + 1]
                at += 1
            highest[at] = value


@reordered
def _of_row(logits: Array, likeliest: int) -> tuple[float, float]:
    peaks, total = np.empty(-(-len(logits) // BLOCK), np.float32), 0.0
    for number in range(len(peaks)):
        block = logits[number * BLOCK : (number + 1) * BLOCK]
        peak, part = block[0], np.float32(0)
        for i in range(len(block)):
            peak, part = larger(peak, block[i]), part + block[i]
        peaks[number], total = peak, total + float(part)
    highest = np.full(likeliest, -np.inf, np.float32)
    _keep_highest(highest, peaks, highest[0])
    floor, top, mass = highest[0], highest[-1], np.float32(0)
    highest[:] = -np.inf
    for start in np.flatnonzero(peaks >= floor) * BLOCK:
        _keep_highest(highest, logits[start : start + BLOCK], floor)
    for i in range(len(logits)):
        mass += exp(logits[i] - top)
    norm = top + np.log(np.float64(mass))
    return norm - highest.mean(), norm - total / len(logits) - np.log(len(logits))


@parallel
def _of_rows(logits: Array, likeliest: int) -> Array:
    found = np.empty((len(logits), 2))
    for row in prange(len(logits)):
        found[row, 0], found[row, 1] = _of_row(logits[row], likeliest)
    return found


def certainty_of_rows(logits: Array, likeliest: int) -> Array:
    return _of_rows(logits, likeliest)
