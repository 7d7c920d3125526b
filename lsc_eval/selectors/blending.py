"""The similarity of `lsc_blend`. Summary embeddings see conclusions, and overlap sees names."""

from collections.abc import Sequence

import numpy as np

from lsc_eval.core.values import Array
from lsc_eval.selectors.words import terms

NUMBER_WEIGHT = 3
WEIGHTS = (-4.0, 4.0, 2.0, 2.0)


def _overlap(texts: Sequence[Sequence[str]], fading: float) -> Array:
    """The cosine of the texts' terms. The n-th term from the end weighs n ** -fading."""
    columns: dict[str, int] = {}
    rows = []
    for text in texts:
        back = {
            columns.setdefault(term, len(columns)): len(text) - i for i, term in enumerate(text)
        }
        rows.append(back)
    vectors = np.zeros((len(texts), len(columns)))
    for vector, back in zip(vectors, rows, strict=True):
        vector[list(back)] = np.array(list(back.values()), dtype=float) ** -fading
    vectors *= [NUMBER_WEIGHT if term[0].isdigit() else 1 for term in columns]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return np.asarray(vectors @ vectors.T)


def evidence(cosines: Array, texts: Sequence[str], temperature: float) -> Array:
    split = list(map(terms, texts))
    near = np.exp((cosines - 1) / temperature)
    return np.stack([np.ones_like(near), near, _overlap(split, 0), _overlap(split, 0.5)], -1)


def agreement(found: Array) -> Array:
    return np.maximum(1 / (1 + np.exp(-found @ WEIGHTS)), np.eye(len(found)))
