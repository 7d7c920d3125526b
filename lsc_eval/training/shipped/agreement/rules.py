"""Fitting the rule of `agreement`, as boosted trees that keep to each feature's direction, and the
correction of its second look."""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.ensemble import HistGradientBoostingClassifier

from lsc_eval.core.values import Array
from lsc_eval.selectors.prose.forest import Forest

TREES = {"max_iter": 500, "max_leaf_nodes": 16, "min_samples_leaf": 30, "max_features": 0.1}
FOLDS = 3


class Pairs(NamedTuple):
    """Some pairs of one group. They share its `weight`."""

    features: dict[str, Array]
    same: Array
    weight: float


def as_forest(model: HistGradientBoostingClassifier, names: Sequence[str]) -> Forest:
    trees = [predictor.nodes for [predictor] in model._predictors]
    size = max(map(len, trees))

    def table(column: Callable[[Array], Array], kind: type) -> Array:
        return np.array([np.resize(column(tree), size) for tree in trees], kind)

    def children(side: str) -> Array:
        return table(lambda t: np.where(t["is_leaf"], np.arange(len(t)), t[side]), np.int16)

    start = model._baseline_prediction.item() / len(trees)
    return Forest(
        np.array(names),
        table(lambda tree: tree["feature_idx"], np.int16),
        table(lambda tree: tree["num_threshold"], float),
        children("left"),
        children("right"),
        table(lambda tree: tree["value"] + start, float),
    )


def fitted_rule(examples: Sequence[Pairs]) -> Forest:
    names = list(examples[0].features)
    rows = np.concatenate([np.stack([e.features[n] for n in names], -1) for e in examples])
    weights = np.concatenate([np.full(len(e.same), e.weight / len(e.same)) for e in examples])
    model = HistGradientBoostingClassifier(
        learning_rate=0.05,
        l2_regularization=3,
        monotonic_cst=[{"+": 1, "-": -1}.get(name[0], 0) for name in names],
        early_stopping=False,
        random_state=0,
        **TREES,
    )
    same = np.concatenate([e.same for e in examples])
    return as_forest(model.fit(rows.astype(np.float32), same, weights / weights.mean()), names)


def unseen_by(examples: Sequence[Pairs], questions: Sequence[str]) -> list[Forest]:
    """For each example, a rule that was fitted without its question."""
    folds = [zlib.crc32(question.encode()) % FOLDS for question in questions]
    others = ([e for e, own in zip(examples, folds, strict=True) if own != k] for k in range(FOLDS))
    rules = [fitted_rule(own) for own in others]
    return [rules[fold] for fold in folds]


def fitted_correction(odds: Array, findings: Array, same: Array, weights: Array) -> Array:
    """A logistic regression that starts from the `odds`, so that no finding means no change."""

    def loss(correction: Array) -> float:
        corrected = odds + findings @ correction
        return np.average(np.logaddexp(0, np.where(same, -corrected, corrected)), weights=weights)

    return minimize(loss, np.zeros(4), bounds=[(0, None)] * 2 + [(None, 0)] * 2).x
