"""Labelled groups as `agreement` sees them. What its two models read is kept in the store."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np

from lsc_eval.core.values import Array
from lsc_eval.needs.sentence_models import SentenceModels
from lsc_eval.selectors.prose.passages import Passages
from lsc_eval.selectors.prose.sentences import Asked, sentences
from lsc_eval.selectors.prose.wording import Wording
from lsc_eval.store.database import Store, default_path
from lsc_eval.training.shipped.splits import Line

LEAST_GROUPS = 3  # a term in fewer groups is not listed


@cache
def models() -> SentenceModels:
    return SentenceModels.open(Store(default_path()))


def rarity_of(lines: Iterable[Line]) -> dict[str, float]:
    """The inverse document frequency of each term, scaled to run from 0 to 1."""
    texts = {line["question"]: " ".join([line["question"], *line["responses"]]) for line in lines}
    held = Counter(term for text in texts.values() for term in set(Wording.of(text).terms))
    listed = sorted(term for term, count in held.items() if count >= LEAST_GROUPS)
    return {term: round(1 - math.log(held[term], len(texts)), 3) for term in listed}


@dataclass
class Group:
    """Its distinct responses. `votes` says how often each was given."""

    question: str
    passages: Passages
    labels: Array
    votes: Array

    @classmethod
    def of(cls, line: Line, rarity: Mapping[str, float]) -> "Group":
        texts = [text.strip() for text in line["responses"]]
        votes, labels = Counter(texts), dict(zip(texts, line["labels"], strict=True))
        asked, split = Asked.of(line["question"]), [sentences(text).texts for text in votes]
        passages = Passages(asked, split, models().vectors([*asked.texts, *chain(*split)]), rarity)
        _, classes = np.unique([labels[text] for text in votes], return_inverse=True)
        return cls(line["question"], passages, classes, np.array(list(votes.values())))

    @property
    def same(self) -> Array:
        return np.equal.outer(self.labels, self.labels)
