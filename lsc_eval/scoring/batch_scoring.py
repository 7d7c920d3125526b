"""Scoring the responses of a batch, each distinct one once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from lsc_eval.core.protocols import Executor
from lsc_eval.core.results import DECIDING, Classes, Result, in_largest_class
from lsc_eval.core.tally import Tally
from lsc_eval.inputs.option_groups import ScoringOptions
from lsc_eval.scoring.scorers import Response, Scorer, make_scorer


class Scoring:
    """A run's metrics. The first that is right-or-wrong decides whether a choice is correct."""

    def __init__(
        self,
        options: ScoringOptions,
        dataset: str,
        open_executor: Callable[[], Executor],
        others: Sequence[Scorer] = (),
    ) -> None:
        names = ["exact_match"] if options.metrics is None else options.metrics
        own = (make_scorer(name, dataset, open_executor, options.tolerance) for name in names)
        self.scorers = [*own, *others]
        self.score_all = options.score_all is not False
        first = [scorer.names[0] for scorer in self.scorers if scorer.right_or_wrong]
        self.deciding = list(dict.fromkeys([*first, *DECIDING]))

    @property
    def methods(self) -> dict[str, str]:
        return {name: s.method for s in self.scorers for name in s.names if s.method}

    def score(self, results: Sequence[Result], tally: Tally) -> list[Result]:
        found = [[dict[str, Any]() for _ in result.candidates] for result in results]
        for scorer in self.scorers:
            self._fill(scorer, results, found)
            tally.take_counts(scorer)
        scored = []
        for result, metrics in zip(results, found, strict=True):
            labels = result.reference.labels or ()
            for label, candidate, own in zip(labels, result.candidates, metrics, strict=False):
                own["exact_match"] = None if label is None or candidate.lost else float(label)
            if result.reference.classes and not result.question.has_short_answer:
                result = replace(result, classes=_given_classes(result))
            if result.question.has_short_answer or result.reference.classes:
                for hit, own in zip(in_largest_class(result.classes), metrics, strict=True):
                    own["consistency"] = hit
            scored.append(replace(result, metrics=metrics).credited(self.deciding))
        return scored

    def _fill(
        self, scorer: Scorer, results: Sequence[Result], found: list[list[dict[str, Any]]]
    ) -> None:
        distinct: dict[tuple[int, str, str | None], Response] = {}
        targets = []
        for number, result in enumerate(results):
            if not scorer.applies(result.question, result.reference):
                continue
            wanted = (
                range(len(result.candidates)) if self.score_all or scorer.cheap else result.chosen
            )
            by_text = scorer.goes_by_text(result.question, result.reference)
            for index, candidate in enumerate(result.candidates):
                found[number][index].update(dict.fromkeys(scorer.names))
                # A reply that never came is the server's failure, not the model's wrong answer.
                if index in wanted and not candidate.lost:
                    answer = result.answers[index]
                    key = number, candidate.text if by_text else "", answer
                    if key not in distinct:
                        distinct[key] = Response(
                            result.question, result.reference, candidate, answer
                        )
                    targets.append((found[number][index], key))
        scores = dict(zip(distinct, scorer.score(list(distinct.values())), strict=True))
        for metrics, key in targets:
            metrics.update(scores[key])


def _given_classes(result: Result) -> Classes:
    """The classes that came with the responses, each named by its first member."""
    first: dict[str, int] = {}
    pairs = enumerate(zip(result.reference.classes or (), result.candidates, strict=True))
    return [
        None if name is None or c.failed else first.setdefault(name, i) for i, (name, c) in pairs
    ]
