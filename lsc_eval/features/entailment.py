"""The need `entailment`: for each response, the chance that it entails each other one."""

from itertools import permutations

from lsc_eval.backends.entailment import DEFAULT_MODEL, entailment_model
from lsc_eval.features.need import Need
from lsc_eval.selectors import Pool


class Entailment(Need):
    """A response's value maps the other texts to chances, so it holds for any part of the pool."""

    def check(self) -> None:
        self.description["encoder"] = self.method.spec.encoder or DEFAULT_MODEL
        self.model = entailment_model(self.description["encoder"])

    def provide(self, pools: list[Pool]) -> list[Pool]:
        return [pool.with_values("entailment", self._chances(pool)) for pool in pools]

    def _chances(self, pool: Pool) -> list[dict[str, float]]:
        texts, question = pool.texts, pool.question.stem or pool.question.text
        given = {text: f"{question} {text}".strip() for text in texts if text.strip()}
        if not (pairs := list(permutations(given.values(), 2))):
            return [{} for _ in texts]
        truncated = self.model.count_truncated(pairs)
        self.setup.counts[f"pairs_truncated_by_{self.method.label}"] += truncated
        found = self.model.entailment(pairs, self.setup.models.store)
        return [
            {other: found[given[text], given[other]] for other in given if other != text}
            if text in given
            else {}
            for text in texts
        ]
