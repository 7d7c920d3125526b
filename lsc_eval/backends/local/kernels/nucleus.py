"""Drawing from the top-p tokens without sorting the vocabulary."""

from typing import Any

import numpy as np
from numba import prange

from lsc_eval.backends.local.kernels.simd import exponentiate, parallel, reordered, serial
from lsc_eval.core.values import Array


@reordered
def _mass_from(mass: Array, least: np.float32) -> float:
    total: Any = 0.0
    for i in range(len(mass)):
        total += mass[i] if mass[i] >= least else np.float32(0)
    return total


@serial
def _draw_row(mass: Array, top_p: float, uniform: float) -> tuple[int, float]:
    """`mass` is proportional to the probabilities, at most 1, and is overwritten."""
    total = _mass_from(mass, np.float32(0))
    # Tokens below this floor hold less than 1 - top_p together, so only the rest are searched.
    floor, tokens, count = (1 - top_p) * total / len(mass), np.empty(len(mass), np.int32), 0
    for token in range(len(mass)):
        if mass[token] > floor:
            tokens[count], mass[count] = token, mass[token]
            count += 1
    mass = mass[:count]
    # The largest threshold that keeps top_p, bit by bit: positive floats sort as their bits do.
    bits = 0
    for bit in range(29 if top_p < 1 else -1, -1, -1):
        if _mass_from(mass, np.int32(bits | 1 << bit).view(np.float32)) >= top_p * total:
            bits |= 1 << bit
    least = np.int32(bits).view(np.float32)
    kept, reached, chosen = _mass_from(mass, least), 0.0, -1
    for i in range(count):
        if mass[i] >= least and reached <= uniform * kept:
            reached, chosen = reached + mass[i], i
    return (tokens[chosen], np.log(mass[chosen] / kept)) if count else (0, np.nan)


@parallel
def _draw_rows(
    logits: Array, temperature: float, top_p: float, uniforms: Array
) -> tuple[Array, Array]:
    tokens, logprobs = np.empty(len(logits), np.intp), np.empty(len(logits))
    for row in prange(len(logits)):
        mass = logits[row].copy()
        total = exponentiate(mass, np.float32(1 / temperature))
        tokens[row], logprob = _draw_row(mass, top_p, uniforms[row])
        logprobs[row] = logprob if total > 0 else np.nan
    return tokens, logprobs


def draw_rows(
    logits: Array, temperature: float, top_p: float, uniforms: Array
) -> list[tuple[int, float]]:
    """Each row's token and its log-probability, which is NaN if a logit is."""
    tokens, logprobs = _draw_rows(logits, float(temperature), float(top_p), uniforms)
    return list(zip(tokens.tolist(), logprobs.tolist(), strict=True))
