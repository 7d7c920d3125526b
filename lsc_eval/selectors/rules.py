"""From a similarity matrix to (index, confidence, scores)."""

from collections.abc import Callable

import numpy as np

from lsc_eval.core.requests import SHARE_TEMPERATURE, TEMPERATURE
from lsc_eval.core.values import Array
from lsc_eval.selectors.pool import TIE, best

Verdict = tuple[int, float, Array]


def _others(matrix: Array) -> Array:
    """Each row without its diagonal entry. A lone candidate agrees with itself."""
    size = len(matrix)
    return matrix[~np.eye(size, dtype=bool)].reshape(size, -1) if size > 1 else np.ones((1, 1))


def soft_share(matrix: Array, index: int, temperature: float) -> float:
    return float(np.exp((matrix[index] - 1) / temperature).mean())


def soft_mean(matrix: Array, temperature: float = TEMPERATURE) -> Verdict:
    """LSC's exponentially weighted mean, as a share of its maximum. O(N^2)."""
    scores = np.exp((_others(matrix) - 1) / temperature).mean(1)
    index = best(scores)
    return index, scores[index], scores


def sharp(matrix: Array, share_temperature: float = SHARE_TEMPERATURE) -> Verdict:
    """The soft mean at a low temperature, where it approaches a vote."""
    index, _, scores = soft_mean(matrix, share_temperature)
    return index, soft_share(matrix, index, share_temperature), scores


def top_k(
    matrix: Array, share_temperature: float = SHARE_TEMPERATURE, exponentiate: bool = False
) -> Verdict:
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


def mean(matrix: Array) -> Verdict:
    scores = _others(matrix).mean(1)
    index = best(scores)
    return index, scores[index], scores


def share(matrix: Array) -> Verdict:
    """For similarities that are chances of agreeing: the expected share of the vote."""
    scores = matrix.mean(1)
    index = best(scores)
    return index, scores[index], scores


def _components(graph: Array) -> Array:
    """For each node, the lowest node that it is connected to."""
    labels = np.arange(len(graph))
    while ((lowest := np.where(graph > 0, labels, labels[:, None]).min(1)) < labels).any():
        labels = lowest[lowest]
    return labels


def _fiedler(laplacian: Array) -> Array:
    """The eigenvector of the second eigenvalue. Where several share that, LAPACK's choice varies
    by machine, so take the one that best sets apart the last node."""
    values, vectors = np.linalg.eigh(laplacian)
    basis = vectors[:, 1:][:, values[1:] < values[1] + TIE]
    last = basis[np.linalg.norm(basis, axis=1) > 1e-6][-1]
    return np.asarray(basis @ last / np.linalg.norm(last))


def graph_cut(matrix: Array, conductance: float = 0.8) -> Verdict:
    """ModeX (arXiv 2601.02535): split on the Fiedler vector while the cut is clean, keep the
    larger side, and take its best-connected node. O(N^3) a split.

    ModeX has no confidence. Ours is a vote share, in which the cluster votes by similarity.
    """
    weights = matrix.clip(0) * (1 - np.eye(len(matrix)))
    kept = np.arange(len(matrix))
    while True:
        graph = weights[np.ix_(kept, kept)]
        degrees = graph.sum(1)
        if degrees.min() >= len(kept) - 1 - TIE:  # only then can a cut part equal responses
            break
        if not (part := _components(graph)).any():
            part = _fiedler(np.diag(degrees) - graph) > TIE
            volume = min(degrees[part].sum(), degrees[~part].sum())
            if graph[np.ix_(part, ~part)].sum() >= (conductance - TIE) * volume:
                break
        sides = (np.flatnonzero(part == label) for label in np.unique(part))
        kept = kept[max(sides, key=lambda s: (len(s), round(degrees[s].sum(), 9), -s[0]))]
    scores = np.zeros(len(matrix))
    scores[kept] = degrees
    return int(kept[best(degrees)]), (1 + degrees.max()) / len(matrix), scores


RULES: dict[str, Callable[..., Verdict]] = {
    rule.__name__: rule for rule in (soft_mean, sharp, top_k, mean, share, graph_cut)
}
