"""Votes that are weighted by the model's own certainty."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from lsc_eval.core.values import Candidate, Selection
from lsc_eval.selectors.declarations import selector
from lsc_eval.selectors.pool import Pool, needs
from lsc_eval.selectors.votes import vote

Signal = Literal["logprob", "self_certainty"]
Stretch = Literal["lowest_tenth", "lowest", "tail", "mean"]
EMPTY = -1e9  # the signal of a response without tokens


def _signal(candidate: Candidate, signal: Signal) -> float:
    if signal == "self_certainty":
        return EMPTY if candidate.self_certainty is None else candidate.self_certainty
    return float(np.mean(candidate.logprobs)) if candidate.logprobs else EMPTY


@selector("votes on answers, with more weight for responses that the model found likely")
@needs("answers", "probabilities")
def weighted_sc(
    pool: Pool,
    weighting: Literal["softmax", "borda"] = "softmax",
    temperature: float = 0.5,
    power: float = 1.0,
    signal: Signal = "logprob",
) -> Selection:
    """Votes weighted by the signal's mean over the tokens: through a softmax (CISC,
    arXiv 2502.06233), or by its rank (arXiv 2502.18581)."""
    certainty = np.array([_signal(candidate, signal) for candidate in pool.candidates])
    if weighting == "borda":
        above = (certainty[None] > certainty[:, None]).sum(1)
        return vote(pool, pool.classes, (len(pool) - above) ** float(power))
    return vote(pool, pool.classes, np.exp((certainty - certainty.max()) / temperature))


def _score(confidences: Sequence[float] | None, over: Stretch, window: int) -> float:
    if not confidences:
        return 0.0
    window = len(confidences) if over == "mean" else min(window, len(confidences))
    sums = np.cumsum([0, *confidences])
    means = (sums[window:] - sums[:-window]) / window
    if over == "lowest_tenth":
        return float(np.sort(means)[: max(1, len(means) // 10)].mean())
    return float(means[-1] if over == "tail" else means.min())


@selector("drops the responses that the model was least sure of, and weighs the others' votes")
@needs("answers", "confidences")
def deepconf(
    pool: Pool,
    over: Stretch = "lowest_tenth",
    window: Annotated[int, Field(gt=0)] = 2048,
    keep: Annotated[float, Field(gt=0, le=1)] = 0.9,
) -> Selection:
    """Offline DeepConf (arXiv 2508.15260). Only responses with an answer are ranked."""
    scores = np.array([_score(one.confidences, over, window) for one in pool.candidates])
    voting = np.array([own is not None for own in pool.classes])
    if not (voting.any() and scores.any()):
        return vote(pool, pool.classes)
    dropped = voting & (scores < np.quantile(scores[voting], 1 - keep))
    ballots = [None if out else own for own, out in zip(pool.classes, dropped, strict=True)]
    return vote(pool, ballots, np.where(dropped, 0, scores))
