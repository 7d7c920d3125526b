"""The needs `answers` and `classes`, and the stop rule's view of which responses agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lsc_eval.answers.formats import reads_records
from lsc_eval.core.results import Classes
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import UNANSWERED, Question
from lsc_eval.needs.embeddings import Embeddings
from lsc_eval.needs.need import Demands, Need, RunContext
from lsc_eval.selectors import Pool
from lsc_eval.selectors.fields import voters_in
from lsc_eval.selectors.meaning_classes import (
    FIT_QUESTIONS,
    fit_threshold,
    meaning_classes,
    nearest_classes,
)
from lsc_eval.selectors.registry import Method
from lsc_eval.selectors.stop_rule import stop_point

if TYPE_CHECKING:
    from lsc_eval.needs.agreement import Agreement

LIKELY = 0.5


@dataclass(frozen=True)
class Fit:
    """The cosine that parts classes, and the questions that it was fitted on."""

    threshold: float
    questions: frozenset[str]


class Grouper(Demands):
    """Sorts responses into classes by their answers. A subclass goes by meaning without those."""

    ignores_answers = False
    fit: Fit | None = None

    def by_meaning(self, question: Question) -> bool:
        return self.ignores_answers or not question.has_short_answer

    def to_fit(self, questions: Sequence[Question]) -> frozenset[str]:
        """The ids of those that will fit a threshold, and so never stop early."""
        return frozenset()

    def _classes(self, pools: list[Pool], tally: Tally) -> list[Classes]:
        return [pool.classes for pool in pools]

    def grouped(self, pools: Sequence[Pool], tally: Tally) -> list[Pool]:
        own = [pool for pool in pools if self.by_meaning(pool.question)]
        found = iter(self._classes(own, tally) if own else ())

        def regrouped(pool: Pool) -> Pool:
            pairs = zip(pool.candidates, next(found), strict=True)
            return replace(pool, classes=[None if c.failed else label for c, label in pairs])

        return [regrouped(pool) if self.by_meaning(pool.question) else pool for pool in pools]

    def stop_points(self, pools: Sequence[Pool], tally: Tally) -> list[int]:
        """How many of each pool's responses come before the stop rule fires."""
        grouped, whole = self.grouped(pools, tally), self.fit.questions if self.fit else ()
        return [len(p) if p.question.id in whole else stop_point(p.classes) for p in grouped]


class AgreementGrouper(Grouper):
    """Responses that more likely agree than not are one class, so nothing needs fitting."""

    loads_model = True

    def __init__(self, agreement: "Agreement") -> None:
        self.agreement = agreement

    def _classes(self, pools: list[Pool], tally: Tally) -> list[Classes]:
        return list(map(self._of_one, pools))

    def _of_one(self, pool: Pool) -> Classes:
        texts = pool.statements
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        rows = [places[text] for text in texts]
        chances = self.agreement.chances(pool.question, list(places))[np.ix_(rows, rows)]
        pairs = zip(texts, nearest_classes(chances, LIKELY), strict=True)
        return [label if text else None for text, label in pairs]


class EmbeddingGrouper(Grouper):
    """Without a `fit`, the first questions that go by embeddings make one."""

    loads_model = spans_run = True

    def __init__(self, embeddings: Embeddings, ignores_answers: bool) -> None:
        self.embeddings, self.ignores_answers = embeddings, ignores_answers

    def to_fit(self, questions: Sequence[Question]) -> frozenset[str]:
        unfitted = () if self.fit else questions
        return frozenset([q.id for q in unfitted if self.by_meaning(q)][:FIT_QUESTIONS])

    def _classes(self, pools: list[Pool], tally: Tally) -> list[Classes]:
        embedded = self.embeddings.provide(self.embeddings.encoder_pass.attach(pools, tally))
        vectors = [np.asarray(pool.embeddings) for pool in embedded]
        if self.fit is None:
            ids = self.to_fit([pool.question for pool in pools])
            self.fit = Fit(fit_threshold(vectors[:FIT_QUESTIONS]), ids)
        return [meaning_classes(own, self.fit.threshold) for own in vectors]


class Answers(Need):
    shows_failed = True

    def serves(self, kind: str) -> bool:
        return kind not in UNANSWERED


class Records(Need):
    def serves(self, kind: str) -> bool:
        return reads_records(kind)

    def provide(self, pools: list[Pool]) -> list[Pool]:
        prose = self.method.parameters.get("prose", ())
        return [pool.with_values("records", voters_in(pool, prose)) for pool in pools]


class MeaningClasses(Need):
    shows_failed = True

    def __init__(self, method: Method, run: RunContext, grouper: Grouper) -> None:
        super().__init__(method, run)
        self.grouper = grouper
        self.loads_model, self.spans_run = grouper.loads_model, grouper.spans_run

    def provide(self, pools: list[Pool]) -> list[Pool]:
        return self.grouper.grouped(pools, self.tally)
