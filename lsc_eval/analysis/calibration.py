"""How far a confidence can be trusted."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from lsc_eval.analysis.calibrator import Calibrator
from lsc_eval.analysis.statistics import Estimate, bootstrap, mean
from lsc_eval.core.values import Array

BINS = 10
FOLDS = 5
AUROC_LEVELS = 256
SLOPE_PENALTY = 1e-4


def bin_of(confidence: Array) -> Array:
    """Equal widths, the last one closed. Rounding keeps 0.3 and 0.7 in their own bins."""
    return np.minimum(np.floor(np.round(confidence * BINS, 9)), BINS - 1).astype(int)


def _placed(values: Array, columns: Array, width: int) -> sparse.csr_array:
    return sparse.csr_array((values, (np.arange(len(values)), columns)), (len(values), width))


def ece(confidence: Array, correct: Array, clusters: Array) -> Estimate:
    """Noise only adds to a sum of absolute gaps, so its percentile interval lies too high, and
    can even miss the value. The upper bound holds each gap's sign fixed instead, and the lower
    one takes off all that noise could have added."""
    placed = _placed(confidence - correct, bin_of(confidence), BINS)
    terms, gaps = sparse.hstack([placed, np.ones((len(correct), 1))]), placed.mean(0)
    value, signs = float(np.abs(gaps).sum()), np.where(gaps < 0, -1, 1)
    signed = mean(placed @ signs, clusters, (-1, 1))
    noise = bootstrap(
        terms,
        clusters,
        lambda s: np.abs(s[:, :-1] / s[:, -1:] - gaps).sum(1),
        [np.r_[np.zeros(BINS - 1), gap, 1] for gap in (0, 1)],
    )
    if noise.high is None:
        return Estimate(value)
    return Estimate(value, max(0, value - noise.high), signed.high)


def brier(confidence: Array, correct: Array, clusters: Array) -> Estimate:
    return mean((confidence - correct) ** 2, clusters)


def auroc(confidence: Array, correct: Array, clusters: Array) -> Estimate | None:
    """The value is exact. Its interval merges neighbours beyond 256 distinct confidences."""
    if correct.all() or not correct.any():
        return None
    distinct, ranks = np.unique(confidence, return_inverse=True)
    levels = min(len(distinct), AUROC_LEVELS)
    columns = ranks * levels // len(distinct) + levels * correct.astype(int)
    # At worst, a wrong choice has the highest confidence and a right one the lowest.
    extremes = np.zeros((2, 2 * levels))
    extremes[0, [levels - 1, levels]] = extremes[1, [0, -1]] = 1
    terms = _placed(np.ones(len(correct)), columns, 2 * levels)
    interval = bootstrap(terms, clusters, _area, extremes)
    exact = np.r_[np.bincount(ranks, 1 - correct), np.bincount(ranks, correct)]
    return Estimate(float(_area(exact[None])[0]), interval.low, interval.high)


def _area(sums: Array) -> Array:
    """From rows that count the wrong choices by rising confidence, and then the right ones."""
    wrong, right = np.hsplit(sums, 2)
    pairs = wrong.sum(1) * right.sum(1)
    won = (right * (wrong.cumsum(1) - wrong / 2)).sum(1)
    return np.asarray(won / np.where(pairs > 0, pairs, np.nan))


def fit_platt(confidence: Array, correct: Array) -> Calibrator:
    """Platt scaling with his softened targets, which keep a small or one-sided fit finite."""
    right, wrong = correct.sum(), len(correct) - correct.sum()
    target = np.where(correct > 0, (right + 1) / (right + 2), 1 / (wrong + 2))
    centre, spread = confidence.mean(), confidence.std()
    if spread < 1e-9 or not (right and wrong):  # scaling would magnify a rounding error
        return Calibrator(0.0, float(logit(target.mean())))
    distinct, level, counts = np.unique(confidence, return_inverse=True, return_counts=True)
    slope, intercept = _logistic((distinct - centre) / spread, np.bincount(level, target), counts)
    return Calibrator(float(slope / spread), float(intercept - slope / spread * centre))


def _logistic(inputs: Array, hits: Array, counts: Array) -> Array:
    """A logistic regression's slope and intercept. scikit-learn would import too slowly."""
    design, penalty = np.c_[inputs, np.ones(len(inputs))], np.array([SLOPE_PENALTY, 0])

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        odds = design @ weights
        loss = counts @ np.logaddexp(0, odds) - hits @ odds + penalty @ weights**2 / 2
        return float(loss), (counts * expit(odds) - hits) @ design + penalty * weights

    return np.asarray(minimize(loss_and_gradient, np.zeros(2), jac=True, tol=1e-8).x)


def cross_calibrated(confidence: Array, correct: Array, clusters: Array) -> Array | None:
    """Each confidence through a calibrator fitted on the other folds of clusters."""
    names, index = np.unique(clusters, return_inverse=True)
    if len(names) < 2 * FOLDS:
        return None
    folds = np.random.default_rng(0).permutation(len(names))[index] % FOLDS
    calibrated = np.empty(len(confidence))
    for fold in range(FOLDS):
        held = folds == fold
        calibrated[held] = fit_platt(confidence[~held], correct[~held])(confidence[held])
    return calibrated


def min_max(confidence: Array) -> Array:
    spread = np.ptp(confidence)
    return (confidence - confidence.min()) / spread if spread else confidence


def reliability(confidence: Array, correct: Array) -> list[tuple[float, float, int]]:
    """(mean confidence, accuracy, count) of each bin that is used."""
    bins = bin_of(confidence)
    members = [bins == used for used in np.unique(bins)]
    return [(confidence[m].mean(), correct[m].mean(), int(m.sum())) for m in members]


def coverage(confidence: Array, correct: Array) -> tuple[Array, Array]:
    """The share answered and its accuracy, for each threshold from the highest down."""
    _, level, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    answered = counts.cumsum()
    return answered / len(correct), np.bincount(level, correct).cumsum() / answered
