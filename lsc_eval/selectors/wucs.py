"""Unigram consistency, plain and weighted (Jain et al., arXiv 2307.06857)."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from lsc_eval.core.values import Array, Selection
from lsc_eval.selectors.declarations import selector
from lsc_eval.selectors.pool import Pool, best, needs
from lsc_eval.selectors.words import words

Vector = tuple[Array, Array]
"""A response's distinct tokens as integers, and the weight of each."""


def _overlap(vectors: Sequence[Vector]) -> Array:
    """s_i, the mean over j != i of v_i . v_j / |V|."""
    tokens, weights = map(np.concatenate, zip(*vectors, strict=True))
    vocabulary, columns = np.unique(tokens, return_inverse=True)
    others = np.bincount(columns, weights)[columns] - weights
    owners = np.repeat(np.arange(len(vectors)), [len(own) for own, _ in vectors])
    dots = np.bincount(owners, weights * others, minlength=len(vectors))
    return dots / max(len(vectors) - 1, 1) / max(len(vocabulary), 1)


def _chosen(pool: Pool, scores: Array) -> Selection:
    index = best(scores)
    return pool.choose(index, scores[index], scores)


def fluencies(pool: Pool) -> Array:
    """The geometric mean of each response's token probabilities."""
    return np.array([np.exp(np.mean(c.logprobs)) if c.logprobs else 0 for c in pool.candidates])


@selector("takes the response that shares the most tokens, weighted by their probabilities")
@needs("probabilities")
def wucs(pool: Pool) -> Selection:
    vectors = []
    for candidate in pool.candidates:
        tokens, logprobs = np.array(candidate.tokens or (), np.int64), candidate.logprobs or ()
        distinct, columns, counts = np.unique(tokens, return_inverse=True, return_counts=True)
        vectors.append((distinct, np.bincount(columns, np.exp(logprobs)) / counts))
    return _chosen(pool, _overlap(vectors) * fluencies(pool))


@lru_cache(maxsize=256)  # the curves come back to a question's texts, subset after subset
def _vocabulary(text: str) -> Vector:
    distinct = np.fromiter(map(hash, set(words(text))), np.int64)
    return distinct, np.ones(len(distinct))


@selector("takes the response that shares the most words with the others")
def ucs(pool: Pool) -> Selection:
    """Over words, so that it needs no model and scores the same wherever the texts came from."""
    return _chosen(pool, _overlap(list(map(_vocabulary, pool.texts))))
