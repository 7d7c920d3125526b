"""The two small models that read sentences, behind the store."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsc_eval.backends import entailment
from lsc_eval.backends.sentence_encoder import DEFAULT_ENCODER, sentence_encoder
from lsc_eval.core.protocols import Embedder, Pair, PairScorer
from lsc_eval.core.values import Array
from lsc_eval.store.database import Store
from lsc_eval.store.embedding_cache import embedded, scored


@dataclass(frozen=True)
class SentenceModels:
    embedder: Embedder
    scorer: PairScorer
    store: Store

    @classmethod
    def open(cls, store: Store) -> "SentenceModels":
        embedder = sentence_encoder(DEFAULT_ENCODER)
        return cls(embedder, entailment.contradiction_model(entailment.SMALL_MODEL), store)

    def vectors(self, texts: Sequence[str]) -> dict[str, Array]:
        found = embedded(self.embedder, self.store, [("", text) for text in texts], bar=False)
        return dict(zip(texts, found, strict=True))

    def infer(self, pairs: Sequence[Pair]) -> Array:
        """For each premise and hypothesis, the chances of entailment and of contradiction."""
        return np.reshape(scored(self.scorer, self.store, pairs, bar=False), (-1, 2))
