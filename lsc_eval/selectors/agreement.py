"""`agreement`, the vote on responses that have no answer to extract: prose, code and SQL."""

from dataclasses import replace

import numpy as np

from lsc_eval.core.results import REFUSAL
from lsc_eval.core.values import Array, Selection
from lsc_eval.selectors.declarations import selector, similarity
from lsc_eval.selectors.laws import count
from lsc_eval.selectors.pool import Pool, needs
from lsc_eval.selectors.prose.asides import declines
from lsc_eval.selectors.similarities import STATEMENTS, settled

JOINING = 0.48  # the mean chance between two classes' members at which they become one
APART = 1e9  # a distance that no mean brings within reach


@selector("sorts the responses into classes that say the same, and takes the largest")
@needs("agreement")
def agreement(pool: Pool) -> Selection:
    """Among classes of one size, and among a class's wordings that are equally common, it takes
    the response that agrees best with its own class."""
    texts = pool.statements
    rows = {text: row for text, row in zip(texts, pool.values["agreement"], strict=True) if row}
    if not rows:
        return count(pool, [None] * len(pool))
    distinct = sorted(rows)  # so that the responses' order has no say
    chances = np.array([[rows[text][other] for other in distinct] for text in distinct])
    labels = sort_into_classes(chances)
    within = (chances * (labels == labels[:, None])) @ np.array(
        [texts.count(text) for text in distinct]
    )
    ballots = {t: REFUSAL if declines(t) else n for t, n in zip(distinct, labels, strict=True)}
    merit = dict(zip(distinct, within.round(1), strict=True))
    selection = count(pool, [ballots.get(t) for t in texts], [merit.get(t, 0) for t in texts])
    return replace(selection, warnings=pool.values.get("limits", [()])[0])


def sort_into_classes(chances: Array) -> Array:
    """Average linkage: the two likeliest classes are joined, again and again. A chance of 0
    keeps two responses apart, however well a third agrees with both."""
    from scipy.cluster.hierarchy import fcluster, linkage  # SciPy imports slowly

    if len(chances) < 2:
        return np.zeros(len(chances), int)
    distances = np.where(chances > 0, 1 - chances, APART)[np.triu_indices(len(chances), 1)]
    return np.asarray(fcluster(linkage(distances, "average"), 1 - JOINING, "distance"))


@similarity(f"the sentences of {STATEMENTS}", "agreement", need="agreement")
def chances_of_agreeing(pool: Pool) -> Array:
    """For rules other than the count."""
    texts = pool.statements
    rows = [[own.get(text, 0.0) for text in texts] for own in pool.values["agreement"]]
    return settled(np.array(rows), texts)
