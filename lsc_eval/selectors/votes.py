"""Selectors that count: the first sample, and votes over answers or program outputs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from lsc_eval.core.results import REFUSAL
from lsc_eval.core.values import Array, Selection
from lsc_eval.selectors.declarations import selector
from lsc_eval.selectors.pool import Pool, best, needs


def vote(pool: Pool, ballots: Sequence[Hashable], weights: Array | None = None) -> Selection:
    """None abstains, but counts in the total. Refusals form one class. O(N)."""
    ballots = [REFUSAL if c.refused else b for b, c in zip(ballots, pool.candidates, strict=True)]
    given = [1.0] * len(pool) if weights is None else weights.tolist()
    totals: dict[Hashable, float] = defaultdict(float)
    for ballot, weight in zip(ballots, given, strict=True):
        totals[ballot] += weight
    shares = np.array([-1 if ballot is None else totals[ballot] for ballot in ballots]) / sum(given)
    silent = [c.failed + (not (c.text.strip() or c.refused)) for c in pool.candidates]
    index = best(shares - silent)
    return pool.choose(index, shares[index], shares.clip(0))


@selector("takes the first response")
def vanilla(pool: Pool) -> Selection:
    return pool.choose(0)


@selector("takes the answer that most responses give")
@needs("answers")
def sc(pool: Pool) -> Selection:
    """Self-Consistency (Wang et al., arXiv 2203.11171)."""
    return vote(pool, pool.classes)


def sc_among(pool: Pool, subset: Sequence[int]) -> int:
    """The response that `sc` chooses among these, none of which failed, without its evidence."""
    ballots = [pool.classes[index] for index in subset]
    votes: dict[int | None, int] = {}
    for ballot in ballots:
        votes[ballot] = votes.get(ballot, 0) + 1
    votes[None] = 0
    winner = max(votes, key=votes.__getitem__)
    first = subset[ballots.index(winner)]
    return first if pool.candidates[first].text.strip() else subset[sc(pool.only(subset)).index]


@selector(
    "runs the programs, and takes the largest group with the same outputs", "exec", in_all=False
)
@needs("outputs")
def execution(pool: Pool) -> Selection:
    """MBR-exec (Shi et al., arXiv 2204.11454): programs agree when all their outputs do."""
    return vote(pool, pool.outputs)


@selector("takes the largest of the groups that a language model finds", in_all=False)
@needs("groups")
def grouped(pool: Pool) -> Selection:
    """A vote over the groups that a language model found. A response that says nothing abstains."""
    pairs = zip(pool.values["groups"], pool.texts, strict=True)
    return vote(pool, [group if text.strip() else None for group, text in pairs])


@selector("takes the largest group that agrees, and is less sure the more there are")
@needs("classes")
def semantic_entropy(pool: Pool) -> Selection:
    """The vote, with 1 - H / log N as its confidence. H is the entropy of the class sizes,
    and each response without an answer is a class of its own."""
    selection, sizes = vote(pool, pool.classes), Counter(pool.classes)
    alone = sizes.pop(None, 0)
    shares = np.array([*sizes.values(), *[1] * alone]) / len(pool)
    certainty = 1 + shares @ np.log(shares) / np.log(max(len(pool), 2))
    return pool.choose(selection.index, certainty if sizes else 0, selection.scores)
