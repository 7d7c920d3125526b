"""ModeX (arXiv 2601.02535): a cut through the graph of shared n-grams."""

import numpy as np

from lsc_eval.core.values import Array
from lsc_eval.selectors.declarations import Pick, declare, rule
from lsc_eval.selectors.pool import TIE, best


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


@rule
def graph_cut(matrix: Array, conductance: float = 0.8) -> Pick:
    """Split on the Fiedler vector while the cut is clean, keep the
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


declare(
    "modex",
    "groups the responses by wording, and takes the centre of the main group",
    similarity="ngrams",
    rule="graph_cut",
)
