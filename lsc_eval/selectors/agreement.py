"""`agreement`, for prose."""

import numpy as np

from lsc_eval.core.values import Array
from lsc_eval.selectors.declarations import declare, similarity
from lsc_eval.selectors.pool import Pool
from lsc_eval.selectors.similarities import STATEMENTS, settled


@similarity(f"the sentences of {STATEMENTS}", need="agreement")
def agreement(pool: Pool) -> Array:
    """The chance that two responses give the same answer."""
    texts = pool.statements
    rows = [[own.get(text, 0.0) for text in texts] for own in pool.values["agreement"]]
    return settled(np.array(rows), texts)


declare(
    "agreement",
    "takes the response that is expected to agree in meaning with the most others",
    similarity="agreement",
    rule="share",
)
