"""Selectors on the rewards that came with the responses."""

import numpy as np

from lsc_eval.core.errors import InputError
from lsc_eval.core.values import Array, Selection
from lsc_eval.selectors.declarations import selector
from lsc_eval.selectors.pool import Pool, best, needs
from lsc_eval.selectors.votes import vote


def _rewards(pool: Pool) -> Array:
    """A response without a reward ranks below all others."""
    return np.array([-np.inf if reward is None else reward for reward in pool.values["rewards"]])


@selector("takes the response with the highest reward")
@needs("rewards")
def best_of_n(pool: Pool) -> Selection:
    rewards = _rewards(pool)
    return pool.choose(best(rewards), scores=rewards)


@selector("votes on answers, with more weight for responses that have a high reward")
@needs("answers", "rewards")
def reward_sc(pool: Pool, probabilities: bool = False) -> Selection:
    """Votes weighted by the logistic function of each reward, or by rewards that are
    `probabilities` already."""
    rewards = _rewards(pool)
    given = rewards[np.isfinite(rewards)]
    if not probabilities:
        # Relative to the largest, so that very low rewards do not all round to 0.
        logs = -np.logaddexp(0, -rewards)
        weights = np.exp(logs - logs.max()) if len(given) else np.zeros(len(pool))
    elif ((given < 0) | (given > 1)).any():
        raise InputError(
            f"Question {pool.question.id!r} has a score outside [0, 1], so its scores are no "
            "probabilities. Take `probabilities: true` off reward_sc."
        )
    else:
        weights = rewards.clip(0)
    return vote(pool, pool.classes, weights if weights.any() else None)
