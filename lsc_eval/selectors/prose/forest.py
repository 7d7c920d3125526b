"""A fitted rule, as boosted decision trees in plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lsc_eval.core.values import Array

ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Forest:
    """The arrays from `features` to `values` have a row for each tree and a column for each node.
    A leaf is its own child on both sides. `names` says which feature each number stands for."""

    names: Array
    features: Array
    thresholds: Array
    lower: Array
    higher: Array
    values: Array

    def log_odds(self, evidence: Mapping[str, Array]) -> Array:
        """For as many pairs as each feature has values."""
        rows = np.stack([evidence[name] for name in self.names], -1).astype(np.float32)
        parts = np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1)
        return np.concatenate(list(map(self._summed, parts)))

    def _summed(self, rows: Array) -> Array:
        trees, pairs = np.arange(len(self.features)), np.arange(len(rows))[:, None]
        nodes = np.zeros((len(rows), len(trees)), int)
        while True:
            low = rows[pairs, self.features[trees, nodes]] <= self.thresholds[trees, nodes]
            after = np.where(low, self.lower[trees, nodes], self.higher[trees, nodes])
            if (after == nodes).all():
                return np.asarray(self.values[trees, nodes].sum(1, dtype=float))
            nodes = after
