"""One question's expected score with fewer samples than it has."""

import math
from collections.abc import Sequence
from functools import cache
from operator import mul
from statistics import fmean
from typing import Any

from lsc_eval.core.results import Result


@cache
def _chances_to_be_best(count: int, size: int) -> list[float]:
    """For each of `count` scores in rising order, the chance that it tops a random subset."""
    return [math.comb(below, size - 1) / math.comb(count, size) for below in range(count)]


def best_of(scores: Sequence[float], size: int) -> float:
    """The mean, over all subsets of this size, of their best score. With c right among N it is the
    unbiased pass@k, 1 - C(N - c, k) / C(N, k)."""
    return math.fsum(map(mul, sorted(scores), _chances_to_be_best(len(scores), size)))


def _scores(result: Result, metric: str) -> dict[int, float] | None:
    """Of the samples that arrived. None unless there are some, and all of them are scored."""
    pairs = enumerate(zip(result.candidates, result.metrics, strict=True))
    scores: dict[int, Any] = {i: own.get(metric) for i, (c, own) in pairs if not c.failed}
    return scores if scores and None not in scores.values() else None


def curves(result: Result, metric: str, sizes: Sequence[int]) -> dict[str, list[float] | None]:
    """By selector, the score at each size. A question with fewer samples uses all that it has."""
    assert result.subsets
    picks = result.subsets.picks
    if (scores := _scores(result, metric)) is None:
        return dict.fromkeys([*picks, "random", "oracle"])
    values = list(scores.values())
    average, sizes = fmean(values), [min(size, len(values)) for size in sizes]
    if min(values) == max(values):
        return dict.fromkeys([*picks, "random", "oracle"], [values[0]] * len(sizes))
    found: dict[str, list[float] | None] = {
        label: [fmean([scores[index] for index in own[k]]) if k > 1 else average for k in sizes]
        for label, own in picks.items()
    }
    return found | {"random": [average] * len(sizes), "oracle": [best_of(values, k) for k in sizes]}


def stopped(result: Result, metric: str) -> list[float] | None:
    """The stop rule's mean score, samples and tokens. Unknown tokens are NaN."""
    assert result.subsets
    if not (stops := result.subsets.stops) or (scores := _scores(result, metric)) is None:
        return None
    rows = [
        (scores[s.winner], s.samples, math.nan if s.tokens is None else s.tokens) for s in stops
    ]
    return list(map(fmean, zip(*rows, strict=True)))
