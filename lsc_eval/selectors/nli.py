"""`nli`: agreement by a large entailment model."""

import numpy as np

from lsc_eval.core.values import Array
from lsc_eval.selectors.declarations import declare, similarity
from lsc_eval.selectors.pool import Pool
from lsc_eval.selectors.similarities import REPLIES, settled


@similarity(f"the meaning of {REPLIES}", need="entailment")
def entailment(pool: Pool) -> Array:
    """The mean of both directions."""
    texts = pool.texts
    matrix = np.array([[own.get(text, 0.0) for text in texts] for own in pool.values["entailment"]])
    return settled((matrix + matrix.T) / 2, texts)


declare(
    "nli",
    "takes the response that most entails the others, and that they entail",
    similarity="entailment",
    rule="share",
    in_all=False,  # it is slow without a GPU
)
