"""`lsc_blend`. Summary embeddings see conclusions, and overlap sees names.

The settings were chosen on validation groups (docs/methods.md).
"""

from collections.abc import Collection, Sequence

import numpy as np

from lsc_eval.core.requests import SHARE_TEMPERATURE
from lsc_eval.core.values import Array
from lsc_eval.selectors.declarations import declare, similarity
from lsc_eval.selectors.pool import Pool
from lsc_eval.selectors.similarities import cosine, settled
from lsc_eval.selectors.words import terms

BIAS, EMBEDDINGS, OVERLAP = -7.0, 9.0, 4.5
OPENING = 50  # terms, among which an open-ended answer names its subject
NUMBER, LONG_WORD, FROM_THE_QUESTION = 3.0, 1.5, 0.3


def _weight(term: str, asked: Collection[str]) -> float:
    """A short word says little, and a word of the question is shared by rival answers."""
    weight = NUMBER if term[0].isdigit() else min(len(term) / 4, LONG_WORD)
    return weight * FROM_THE_QUESTION if term in asked else weight


def _overlap(texts: Sequence[Sequence[str]], asked: Collection[str]) -> Array:
    """The cosine between weighted sets of terms."""
    columns: dict[str, int] = {}
    rows = [[columns.setdefault(term, len(columns)) for term in text] for text in texts]
    vectors = np.zeros((len(texts), len(columns)))
    for vector, row in zip(vectors, rows, strict=True):
        vector[row] = 1
    vectors *= [_weight(term, asked) for term in columns]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return np.asarray(vectors @ vectors.T)


def blended(cosines: Array, temperature: float, question: str, texts: Sequence[str]) -> Array:
    """For each pair of responses, the chance that they say the same."""
    split, asked = list(map(terms, texts)), set(terms(question))
    overlap = (_overlap(split, asked) + _overlap([text[:OPENING] for text in split], asked)) / 2
    near = np.exp((cosines - 1) / (2 * temperature))
    return np.asarray(1 / (1 + np.exp(-(BIAS + EMBEDDINGS * near + OVERLAP * overlap))))


@similarity(
    "embeddings of {read}, and the replies' words",
    need="embeddings",
    embedding="summary",
    fitted_to_reader=True,
)
def blend(pool: Pool, share_temperature: float = SHARE_TEMPERATURE) -> Array:
    question = pool.question.stem or pool.question.text
    texts = pool.statements
    return settled(blended(cosine(pool), share_temperature, question, texts), texts)


declare(
    "lsc_blend",
    "takes the response that is nearest to the others, by summary embeddings and shared words",
    similarity="blend",
    rule="share",
)
