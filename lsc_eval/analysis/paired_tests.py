"""A run's selectors against one sample and against each other, in one metric. Each pair is tested
once, here, so no two reports can disagree about it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from lsc_eval.analysis import statistics
from lsc_eval.analysis.paired import Outcome, Paired, outcomes
from lsc_eval.analysis.ranking import Ranking, Undecided, rank, undecided
from lsc_eval.analysis.runs import FIRST, NEARLY_ALL, PATH, WORST, Scored, ScoredRun
from lsc_eval.analysis.statistics import Estimate
from lsc_eval.core.values import Array
from lsc_eval.variations.paths import PLAIN

FOLDS, REPEATS = 5, 40
MOST_SPLIT = 20_000  # clusters; more are pooled into so many


@dataclass(frozen=True)
class Gain:
    """What the selectors gain over one sample, which is the `baseline` row's score.

    `estimates` follow the ranking's entries, and allow for their number. `undecided` is set where
    the test of the best one is open for want of more questions like these.
    """

    baseline: str
    one_sample: Estimate
    estimates: list[Outcome]
    undecided: Undecided | None

    @property
    def best(self) -> Outcome:
        return self.estimates[0]


def one_sample(run: ScoredRun, metric: str, rows: Array) -> tuple[str, Scored] | None:
    """The row that stands for one sample, if one covers nearly all these rows. The mean of all
    samples is the steadiest, but it is biased once a stop rule has decided how many there are."""
    names = [FIRST] if run.stop_rule else ["random", FIRST]
    for name in [PATH + PLAIN, *names] if run.info.dimensions else names:
        own = run.scored(name, metric)
        if np.isin(rows, own[0]).sum() >= max(NEARLY_ALL * len(rows), 1):
            return name, own
    return None


class PairedTests:
    """On the `rows` that every ranked selector has a score for. `unranked` selectors have scores
    for too few. Without a `ranking` no selector has any, and without a `gain`, one sample has none.
    """

    def __init__(self, run: ScoredRun, metric: str) -> None:
        self.run, self.metric = run, metric
        self.ranking: Ranking | None = None
        self.gain: Gain | None = None
        found = self._scored(run.choosing if run.num_samples > 1 else [])
        rows = max(found.values(), key=len, default=np.arange(len(run.ids)))
        most, ranked = len(rows), list[str]()
        for name, own in found.items():
            if len(shared := _shared(rows, own)) >= NEARLY_ALL * most:
                rows, ranked = shared, [*ranked, name]
        baseline = one_sample(run, metric, rows) if ranked else None
        self.rows = rows = _shared(rows, baseline[1][0]) if baseline else rows
        self.unranked = [name for name in found if name not in ranked]
        self.questions, self.clusters = run.count(rows), run.clusters.ranks[rows]
        if ranked:
            scores = {name: self._at(name, rows) for name in ranked}
            self.ranking = rank(scores, self.clusters, self.questions)
            self.gain = self._gain(baseline[0]) if baseline else None

    @property
    def _firsts(self) -> list[str]:
        return [entry.names[0] for entry in self.ranking.entries] if self.ranking else []

    @property
    def winner(self) -> str | None:
        """The selector that beats every other one, and one sample."""
        ranking, gain = self.ranking, self.gain
        if not ranking or ranking.rivals or self.unranked or len(ranking.leader.names) > 1:
            return None
        wins = gain.best.real and gain.best.value > 0 if gain else ranking.beaten
        return ranking.leader.names[0] if wins else None

    @cached_property
    def held_out(self) -> float | None:
        """The gain of picking the best selector on some questions and scoring it on the others."""
        if not self.gain:
            return None
        scores = np.column_stack([self._at(name, self.rows) for name in self._firsts])
        gains = scores - self._at(self.gain.baseline, self.rows)[:, None]
        return held_out_gain(gains, self.clusters)

    def all_pairs(self) -> dict[tuple[str, str], Outcome]:
        """Of the selectors and `random`, the better one first. The pairs that the ranking and the
        gains leave out, such as those with the first response, are corrected among themselves."""
        rows = self._scored([*self.run.info.selectors, "random"])
        names = sorted(rows, key=lambda name: -round(self._at(name, rows[name]).mean(), 12))
        decided, found, others = self.decided, {}, {}
        for first, second in combinations(names, 2):
            pair = self._standing_for(first), self._standing_for(second)
            if pair in decided:
                found[first, second] = decided[pair]
            elif len(shared := _shared(rows[first], rows[second])):
                others[first, second] = self._paired(first, second, shared)
        found |= zip(others, outcomes(list(others.values())), strict=True)
        return {pair: found[pair] for pair in combinations(names, 2) if pair in found}

    @property
    def decided(self) -> dict[tuple[str, str], Outcome]:
        """The entries against each other and against one sample, in both directions."""
        pairs = dict(self.ranking.pairs) if self.ranking else {}
        if gain := self.gain:
            pairs |= zip(((n, gain.baseline) for n in self._firsts), gain.estimates, strict=True)
        return pairs | {(second, first): -outcome for (first, second), outcome in pairs.items()}

    def _standing_for(self, name: str) -> str:
        entries = self.ranking.entries if self.ranking else []
        firsts = (entry.names[0] for entry in entries if name in entry.names)
        return next(firsts, FIRST if self.run.takes_first(name) else name)

    def _gain(self, baseline: str) -> Gain:
        family = [self._paired(name, baseline, self.rows) for name in self._firsts]
        found = outcomes(family)
        is_open = not (found[0].real or found[0].too_few)
        return Gain(
            baseline,
            statistics.mean(self._at(baseline, self.rows), self.clusters),
            found,
            undecided(family[0], self.questions, len(family)) if is_open else None,
        )

    def _paired(self, first: str, second: str, rows: Array) -> Paired:
        reach = None
        if "random" in (first, second):
            worst, mean, best = (self._at(name, rows) for name in (WORST, "random", "oracle"))
            reach = mean - worst, best - mean
        differences = self._at(first, rows) - self._at(second, rows)
        return Paired(differences, self.run.clusters.ranks[rows], reach)

    def _scored(self, names: list[str]) -> dict[str, Array]:
        """The rows that each has a score for, if it has any."""
        return {name: rows for name in names if len(rows := self.run.scored(name, self.metric)[0])}

    def _at(self, name: str, rows: Array) -> Array:
        own, values = self.run.scored(name, self.metric)
        return values if len(own) == len(rows) else values[np.searchsorted(own, rows)]


def _shared(rows: Array, others: Array) -> Array:
    return np.asarray(rows[np.isin(rows, others)])


def held_out_gain(gains: Array, clusters: Array) -> float | None:
    """The winner among several was partly lucky. This picks the best column on four fifths of the
    clusters and scores it on the last fifth, which has no part in that luck."""
    sums = statistics.cluster_sums(gains, clusters % MOST_SPLIT)
    if gains.shape[1] < 2 or len(sums) < FOLDS:
        return None
    rng, total, whole = np.random.default_rng(0), 0.0, sums.sum(0)
    for _ in range(REPEATS):
        for fold in np.array_split(rng.permutation(len(sums)), FOLDS):
            held = sums[fold].sum(0)
            rest = (whole - held).round(9)
            total += held[rest == rest.max()].mean()
    return total / REPEATS / len(gains)
