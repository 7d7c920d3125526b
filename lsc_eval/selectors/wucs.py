"""Unigram consistency, plain and weighted (Jain et al., arXiv 2307.06857). O(total tokens)."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from lsc_eval.core.values import Array, Selection
from lsc_eval.selectors.pool import Pool, best, needs
from lsc_eval.selectors.words import words


def _overlap(vectors: Sequence[Mapping[Hashable, float]]) -> Array:
    """s_i, the mean over j != i of v_i . v_j / |V|."""
    totals: dict[Hashable, float] = defaultdict(float)
    for vector in vectors:
        for token, weight in vector.items():
            totals[token] += weight
    dots = [sum(w * (totals[token] - w) for token, w in vector.items()) for vector in vectors]
    return np.array(dots, dtype=float) / max(len(vectors) - 1, 1) / max(len(totals), 1)


@needs("probabilities")
def wucs(pool: Pool) -> Selection:
    vectors, factors = [], []
    for candidate in pool.candidates:
        tokens, logprobs = candidate.tokens or (), candidate.logprobs or ()
        counts = Counter(tokens)
        vector: dict[Hashable, float] = defaultdict(float)
        for token, probability in zip(tokens, np.exp(logprobs).tolist(), strict=True):
            vector[token] += probability / counts[token]
        vectors.append(vector)
        factors.append(np.exp(np.mean(logprobs)) if logprobs else 0)
    scores = _overlap(vectors) * factors
    index = best(scores)
    return pool.choose(index, scores[index], scores)


def ucs(pool: Pool) -> Selection:
    """Over words, so that it needs no model and scores the same wherever the texts came from."""
    scores = _overlap([dict.fromkeys(words(text), 1.0) for text in pool.texts])
    index = best(scores)
    return pool.choose(index, scores[index], scores)
