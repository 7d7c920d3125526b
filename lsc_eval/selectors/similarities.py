"""How alike the candidates are, as an N x N matrix with 1 for the same."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from lsc_eval.core.values import Array
from lsc_eval.selectors.declarations import similarity
from lsc_eval.selectors.pool import Pool
from lsc_eval.selectors.words import words

REPLIES = "the replies, without any reasoning"
STATEMENTS = "the replies (or the reasoning, where no reply follows)"


def _jaccard(sets: Sequence[set[Hashable]]) -> Array:
    """Intersection over union. An index from item to sets skips the pairs that share nothing."""
    holders = defaultdict(list)
    for row, items in enumerate(sets):
        for item in items:
            holders[item].append(row)
    shared = {item: np.array(rows) for item, rows in holders.items() if len(rows) > 1}
    sizes = np.array([len(items) for items in sets])
    common = np.zeros((len(sets), len(sets)))
    for row, items in enumerate(sets):
        if found := [shared[item] for item in items if item in shared]:
            common[row] = np.bincount(np.concatenate(found), minlength=len(sets))
    np.fill_diagonal(common, sizes)
    return np.asarray(common / (sizes + sizes[:, None] - common).clip(1))


def _grams(text: Sequence[str], n: int) -> set[Hashable]:
    """A short text is its own n-gram. An empty one has none, so that blanks never win a vote."""
    return set(zip(*(text[i:] for i in range(min(n, len(text)))), strict=False))


@similarity(f"the wording of {REPLIES}")
def ngrams(pool: Pool, orders: Sequence[int] = (1, 2, 3)) -> Array:
    """The mean Jaccard similarity of the sets of word n-grams."""
    distinct: dict[str, int] = {}
    rows = [distinct.setdefault(text, len(distinct)) for text in pool.texts]
    texts = [words(text) for text in distinct]
    matrix = np.mean([_jaccard([_grams(text, n) for text in texts]) for n in orders], axis=0)
    return np.maximum(matrix[np.ix_(rows, rows)], np.eye(len(rows)))


@similarity(f"the words of {REPLIES}", "words")
def shared_words(pool: Pool) -> Array:
    return ngrams(pool, (1,))


def cosine(pool: Pool) -> Array:
    vectors = np.asarray(pool.embeddings, dtype=float)
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return np.asarray((vectors @ vectors.T).clip(-1, 1))


def settled(chances: Array, texts: Sequence[str]) -> Array:
    """Equal texts agree, whatever a model says. A blank agrees with none, so blanks never win."""
    stripped = [text.strip() for text in texts]
    said = np.array(list(map(bool, stripped)))
    matrix = np.maximum(chances, _equality(stripped)) * np.outer(said, said)
    return np.asarray(np.maximum(matrix, np.diag(said | ~said.any())))


def _equality(keys: Sequence[Hashable]) -> Array:
    numbers: dict[Hashable, int] = {None: -1}
    own = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    return np.asarray((own[:, None] == own) & (own >= 0), dtype=float)


@similarity("the answers that were read", "answer", need="answers")
def same_answer(pool: Pool) -> Array:
    return _equality(pool.classes)


@similarity("what the programs returned", "outputs", need="outputs")
def same_outputs(pool: Pool) -> Array:
    return _equality(pool.outputs)
