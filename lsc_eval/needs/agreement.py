"""The need `agreement`: for each response, the chance that each other one gives the same answer."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.special import expit

from lsc_eval.core import progress
from lsc_eval.core.values import Array, Question
from lsc_eval.needs.need import Need, RunContext
from lsc_eval.needs.sentence_models import SentenceModels
from lsc_eval.selectors import Pool
from lsc_eval.selectors.prose.comparison import Comparison, shipped_weights
from lsc_eval.selectors.prose.passages import Passages, unit
from lsc_eval.selectors.prose.sentences import Asked, sentences
from lsc_eval.selectors.registry import Method

MAX_COMPARED = 128  # distinct responses; a later one is taken to say what its nearest does


class Agreement(Need):
    """A response's value maps the other texts to chances, so it holds for any part of the pool."""

    loads_model = True

    def __init__(self, method: Method, run: RunContext, models: SentenceModels) -> None:
        super().__init__(method, run)
        self.models, self.weights = models, shipped_weights()
        self.description |= {
            "encoder": models.embedder.name,
            "entailment_model": models.scorer.name,
            "weights_digest": self.weights.digest,
        }

    def provide(self, pools: list[Pool]) -> list[Pool]:
        provided = []
        for done, pool in enumerate(pools, 1):
            votes = Counter(filter(None, texts := pool.statements))
            chances = self.chances(pool.question, list(votes), list(votes.values()))
            rows = dict(
                zip(votes, (dict(zip(votes, row, strict=True)) for row in chances), strict=True)
            )
            provided.append(pool.with_values("agreement", [rows.get(text, {}) for text in texts]))
            progress.reached(done)
        return provided

    def chances(
        self, question: Question, texts: Sequence[str], votes: Sequence[int] | None = None
    ) -> Array:
        """Between distinct texts. Without `votes` no pair gets a second look, so that each pair's
        chance is the same whatever else was sampled."""
        if len(texts) < 2:
            return np.ones((len(texts),) * 2)
        asked, weights = Asked.of(question.stem or question.text), self.weights
        split, shortened = zip(*map(sentences, texts), strict=True)
        vectors = self.models.vectors([*asked.texts, *chain(*split)])
        passages = Passages(asked, split[:MAX_COMPARED], vectors, weights.rarity)
        comparison = Comparison(passages, weights.adapter)
        odds, stands_for = comparison.at_first_sight(weights.rule), np.arange(len(texts))
        if len(texts) > MAX_COMPARED:
            whole = unit(np.array([sum(map(vectors.__getitem__, own)) for own in split]))
            stands_for[MAX_COMPARED:] = (whole[MAX_COMPARED:] @ whole[:MAX_COMPARED].T).argmax(1)
        if votes:
            counts, label = self.tally.counts, self.method.label
            counts[f"truncated_by_{label}"] += int(np.dot(shortened, votes))
            counts[f"approximated_by_{label}"] += sum(votes[MAX_COMPARED:])
            odds = comparison.after_a_second_look(
                odds,
                np.bincount(stands_for, votes),
                lambda pairs: comparison.findings(pairs, self.models.infer) @ weights.correction,
            )
        return np.asarray(expit(odds)[np.ix_(stands_for, stands_for)])
