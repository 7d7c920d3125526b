"""The need `entailment`: for each response, the chance that it entails each other one."""

from itertools import permutations

from lsc_eval.core.protocols import PairScorer
from lsc_eval.needs.need import Need, RunContext
from lsc_eval.selectors import Pool
from lsc_eval.selectors.registry import Method
from lsc_eval.store.database import Store
from lsc_eval.store.embedding_cache import scored


class Entailment(Need):
    """A response's value maps the other texts to chances, so it holds for any part of the pool."""

    loads_model = True

    def __init__(self, method: Method, run: RunContext, model: PairScorer, store: Store) -> None:
        super().__init__(method, run)
        self.model, self.store, self.description["encoder"] = model, store, model.name

    def provide(self, pools: list[Pool]) -> list[Pool]:
        return [pool.with_values("entailment", self._chances(pool)) for pool in pools]

    def _chances(self, pool: Pool) -> list[dict[str, float]]:
        texts, question = pool.texts, pool.question.stem or pool.question.text
        given = {text: f"{question} {text}".strip() for text in texts if text.strip()}
        if not (pairs := list(permutations(given.values(), 2))):
            return [{} for _ in texts]
        truncated = self.model.count_truncated(pairs)
        self.tally.counts[f"pairs_truncated_by_{self.method.label}"] += truncated
        chances = scored(self.model, self.store, pairs, bar=False)
        found = {pair: float(own[0]) for pair, own in zip(pairs, chances, strict=True)}
        return [
            {other: found[given[text], given[other]] for other in given if other != text}
            if text in given
            else {}
            for text in texts
        ]
