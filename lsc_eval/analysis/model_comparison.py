"""Models against each other on the same questions: with one sample, with equally many, and with
equally many tokens."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.paired_tests import one_sample
from lsc_eval.analysis.ranking import Ranking, rank
from lsc_eval.analysis.runs import NEARLY_ALL, Scored, ScoredRun
from lsc_eval.core.values import Array


class ModelComparison:
    """Runs on the same questions, by name. They are ranked on those that all have scores for.

    `selector` is one that every run has a curve for, and `samples` the largest k on all of those.
    `budget` is the most tokens a question that every run has the samples for, and `bought` says
    how many samples that is. A ranking that the runs do not allow is None.
    """

    def __init__(self, members: Mapping[str, tuple[Findings, Scored]], questions: int) -> None:
        """Each member is a run with its scores for one sample."""
        self.entrants = entrants = {name: findings for name, (findings, _) in members.items()}
        self.first, self.questions = next(iter(entrants.values())), questions
        self.metric = self.first.summary.headline
        self.selector, self.samples, self.budget = self._common_selector(), 0, 0.0
        self.equal_samples: Ranking | None = None
        self.equal_tokens: Ranking | None = None
        self.bought: dict[str, float] = {}
        self.one_sample = self._rank({name: own for name, (_, own) in members.items()})
        if self.selector:
            curves = {
                name: own
                for name, findings in entrants.items()
                if (own := findings.curves.scores(self.selector, self.metric))
            }
            self._at_equal_samples(curves)
            self._at_equal_tokens(curves)

    @property
    def ranked_names(self) -> list[str]:
        return [name for entry in self.one_sample.entries for name in entry.names]

    def _common_selector(self) -> str | None:
        """The vote, or else the best on average. Each model's own best would reward its luck."""
        runs = list(self.entrants.values())
        lines = {
            name: [findings.curves.lines.get((name, self.metric), []) for findings in runs]
            for name in self.first.run.choosing
        }
        totals = {
            name: sum(line[-1].value for line in own) for name, own in lines.items() if all(own)
        }
        return max(totals, key=lambda name: (name == "sc", totals[name]), default=None)

    def _at_equal_samples(self, curves: Mapping[str, Scored]) -> None:
        sizes = {name: findings.run.sizes for name, findings in self.entrants.items()}
        self.samples = max(set.intersection(*map(set, sizes.values())))
        self.equal_samples = self._rank(
            {
                n: (rows, values[:, sizes[n].index(self.samples)])
                for n, (rows, values) in curves.items()
            }
        )

    def _at_equal_tokens(self, curves: Mapping[str, Scored]) -> None:
        """Between two sizes, a random share of the questions gets the larger one."""
        found = {n: self.entrants[n].curves.tokens(rows) for n, (rows, _) in curves.items()}
        costs = {name: own for name, own in found.items() if own is not None and own[0] > 0}
        if len(costs) < len(found):
            return
        self.budget = float(min(own[-1] for own in costs.values()))
        if self.budget < max(own[0] for own in costs.values()):
            return
        scores = {}
        for name, (rows, values) in curves.items():
            shares = np.array(
                [np.interp(self.budget, costs[name], one) for one in np.eye(len(costs[name]))]
            )
            scores[name] = rows, values @ shares
            self.bought[name] = float(shares @ self.entrants[name].run.sizes)
        self.equal_tokens = self._rank(scores)

    def _rank(self, scores: Mapping[str, Scored]) -> Ranking:
        means = {name: _by_question(self.entrants[name].run, own) for name, own in scores.items()}
        return _rank(means, self.first.run)


def _rank(means: Mapping[str, Array], run: ScoredRun) -> Ranking:
    """On the questions that all have a score for."""
    shared, cluster_of = _shared(means.values()), np.empty(run.questions, int)
    cluster_of[run.ids.ranks] = run.clusters.ranks
    return rank({name: own[shared] for name, own in means.items()}, cluster_of[shared], len(shared))


def _by_question(run: ScoredRun, scored: Scored) -> Array:
    """The mean over seeds, or NaN. Runs on the same questions give them the same places."""
    questions = run.ids.ranks[scored[0]]
    counts = np.bincount(questions, minlength=run.questions)
    return np.bincount(questions, scored[1], run.questions) / np.where(counts, counts, np.nan)


def _shared(means: Iterable[Array]) -> Array:
    """The questions that all have a score for."""
    return np.flatnonzero(~np.isnan(sum(means)))


def _names(runs: Sequence[ScoredRun]) -> list[str]:
    """The model's, where that tells the runs apart."""
    models = Counter(run.info.model for run in runs)
    return [
        run.title
        if run.info.model == "unknown"
        else run.info.model + f" ({run.title})" * (models[run.info.model] > 1)
        for run in runs
    ]


def compare_selectors(everything: Sequence[Findings]) -> Iterator[tuple[str, Ranking]]:
    """The selectors of runs that hold the same samples, with words for what they are ranked on."""
    groups = defaultdict[tuple[Any, ...], list[ScoredRun]](list)
    for findings in everything:
        run, metric = findings.run, findings.summary.headline
        groups[metric, run.info.judges.get(metric), run.questions_key, run.samples_key].append(run)
    for (metric, *_), runs in groups.items():
        means = {
            f"{name} in {title}": _by_question(run, run.scored(name, metric))
            for run, title in zip(runs, _names(runs), strict=True)
            for name in run.choosing
            if run.count(run.scored(name, metric)[0]) >= NEARLY_ALL * run.questions
        }
        if len(runs) > 1 and len(means) > 1 and (shared := len(_shared(means.values()))):
            yield f"{metric} on {shared} questions of {runs[0].info.task}", _rank(means, runs[0])


def compare_models(everything: Sequence[Findings]) -> list[ModelComparison]:
    """One for each set of questions that several runs have scored in the same way.

    Consistency says how far a model agrees with itself, which ranks no models. A run under a stop
    rule, and one that only selects again among another's samples, is no further model.
    """
    groups = defaultdict[object, dict[object, tuple[Findings, Scored]]](dict)
    for findings in everything:
        run, metric = findings.run, findings.summary.headline
        if metric == "consistency" or metric not in findings.summary.scores or run.stop_rule:
            continue
        if baseline := one_sample(run, metric, np.arange(len(run.ids))):
            samples = run.info.model, run.samples_key
            key = run.questions_key, metric, run.info.judges.get(metric)
            groups[key].setdefault(samples, (findings, baseline[1]))
    found = []
    for group in groups.values():
        members = dict(zip(_names([f.run for f, _ in group.values()]), group.values(), strict=True))
        means = (_by_question(findings.run, own) for findings, own in members.values())
        if len(members) > 1 and (shared := len(_shared(means))):
            found.append(ModelComparison(members, shared))
    return found
