"""A run's figures, each with its interval, and the paired comparisons between selectors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lsc_eval.analysis import abstention, calibration, statistics
from lsc_eval.analysis.calibrator import Calibrator
from lsc_eval.analysis.caveats import by_definition, caveat
from lsc_eval.analysis.paired import Outcome
from lsc_eval.analysis.paired_tests import PairedTests
from lsc_eval.analysis.runs import CONFIDENCE, CORRECT, ScoredRun
from lsc_eval.analysis.statistics import BLEU_ORDERS, Estimate
from lsc_eval.analysis.thresholds import Evidence
from lsc_eval.core.values import Array
from lsc_eval.scoring.scorers import BLEU_COUNTS

COSTS = ("samples_used", "tokens_used")
CALIBRATION = (
    "ece",
    "ece_minmax",
    "ece_calibrated",
    "brier",
    "brier_calibrated",
    "brier_constant",
    "auroc",
)
UNTESTED = (*COSTS, BLEU_COUNTS, "reasoning_consistency")
HEADLINE = ("truth", "bertscore", "semantic_similarity", "rougeL")


@dataclass(frozen=True)
class Figure:
    """A selector's value of a metric, with its 95% interval. None if nothing was scored.

    The interval alone is None where there are too few questions for one, and for a constant.
    `n` counts the questions scored, and `seed_std` is the spread over seeds. A `caveat` says why
    the value does not measure what the selector's name says.
    """

    model: str
    task: str
    run: str
    selector: str
    metric: str
    value: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    unscored: int
    num_samples: int
    seeds: list[int]
    seed_std: float | None
    judge: str | None
    caveat: str | None = None


@dataclass(frozen=True)
class Difference:
    """By how much `selector` beats `against` on the same samples, and that test's p-values.

    The interval excludes zero exactly if `p_holm` is below 0.05. There is none if the questions
    are `too_few` for the test, or if the difference is the same on all.
    """

    model: str
    task: str
    run: str
    metric: str
    selector: str
    against: str
    value: float
    ci_low: float | None
    ci_high: float | None
    p: float
    p_holm: float
    too_few: bool

    @property
    def significant(self) -> bool:
        return self.p_holm < statistics.LEVEL


@dataclass
class Summary:
    """A run's figures by selector and metric."""

    run: ScoredRun
    rows: dict[tuple[str, str], Figure] = field(default_factory=dict)
    comparisons: list[Difference] = field(default_factory=list)
    paired_tests: dict[str, PairedTests] = field(default_factory=dict)
    winners: dict[str, str] = field(default_factory=dict)
    calibrators: dict[str, Calibrator] = field(default_factory=dict)
    confidences: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    by_seed: dict[tuple[str, str], list[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        run = self.run
        self.clusters, self.seeds = run.clusters.ranks, run.seeds.ranks
        for selector in [*run.compared, *run.paths]:
            for metric in run.metrics:
                self._add_metric(selector, metric)
            if (selector, CONFIDENCE) in run.columns:
                self._add_calibration(selector)
        for metric in run.metrics:
            if metric not in UNTESTED:
                self._compare(metric)

    @property
    def max_error(self) -> float | None:
        return self.run.info.max_error

    @cached_property
    def promises(self) -> list[abstention.Promise]:
        return abstention.promises(self.run, self.max_error) if self.max_error else []

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(metric for _, metric in self.rows if metric not in CALIBRATION))

    @property
    def scores(self) -> list[str]:
        return [metric for metric in self.metrics if metric not in COSTS]

    @property
    def headline(self) -> str:
        """The metric that stands for the task: a cost only if the task has no other."""
        scores = self.scores
        scored = [
            m for m in scores if any(self.value(s, m) is not None for s in self.run.info.selectors)
        ]
        eligible = scored or scores or self.metrics
        preferred = (*self.run.info.deciding, *HEADLINE, *self.metrics)
        return next((metric for metric in preferred if metric in eligible), COSTS[0])

    def value(self, selector: str, metric: str) -> float | None:
        return row.value if (row := self.rows.get((selector, metric))) else None

    def tokens(self, selector: str) -> float | None:
        """A question's mean cost. None unless every question's is known."""
        counted, asked = (len(self.run.columns.get((selector, cost), ())) for cost in COSTS[::-1])
        return self.value(selector, "tokens_used") if counted == asked else None

    @property
    def identity(self) -> dict[str, Any]:
        return {"model": self.run.info.model, "task": self.run.info.task, "run": self.run.info.run}

    def _put(
        self, selector: str, metric: str, estimate: Estimate | None, rows: Array, unscored: int
    ) -> None:
        judges = self.run.info.judges
        self.rows[selector, metric] = Figure(
            **self.identity,
            selector=selector,
            metric=metric,
            **interval(estimate),
            n=self.run.count(rows),
            unscored=unscored,
            num_samples=self.run.num_samples,
            seeds=sorted({info.seed for info in self.run.infos if info.seed is not None}),
            seed_std=spread(self.by_seed.get((selector, metric), [])),
            judge=judges.get("truth" if metric in CALIBRATION else metric),
            caveat=caveat(self.run, selector) or None,
        )

    def _add_metric(self, selector: str, metric: str) -> None:
        names = list(BLEU_ORDERS) if metric == BLEU_COUNTS else [metric]
        if (selector, metric) not in self.run.columns:
            if selector in self.run.info.selectors:  # not applicable
                for name in names:
                    self._put(selector, name, None, np.array([]), 0)
            return
        rows, values, unscored = self.run.columns[selector, metric].scored()
        for name in names:
            if not len(rows):
                self._put(selector, name, None, rows, unscored)
                continue
            point: Callable[[Array], Any] = np.mean
            if name in BLEU_ORDERS:
                estimate = statistics.bleu(values, self.clusters[rows], BLEU_ORDERS[name])
                point = partial(_whole, partial(statistics.corpus_bleu, order=BLEU_ORDERS[name]))
            elif self._is_fixed(selector, name) and np.ptp(values) == 0:
                estimate = Estimate(float(values[0]))
            else:
                estimate = statistics.mean(
                    values, self.clusters[rows], None if name in COSTS else (0, 1)
                )
            self.by_seed[selector, name] = [point(values[own]) for own in self._seed_masks(rows)]
            self._put(selector, name, estimate, rows, unscored)

    def _is_fixed(self, selector: str, metric: str) -> bool:
        """Whether it is by design if this never varies. Another score could, on new questions."""
        in_majority = selector == "oracle" or self.run.votes(selector)
        return metric in COSTS or (metric == "consistency" and in_majority)

    def _seed_masks(self, rows: Array) -> list[Array]:
        """Empty for a single seed, which has no spread."""
        seeds = np.unique(self.seeds[rows])
        return [self.seeds[rows] == seed for seed in seeds] if len(seeds) > 1 else []

    def _add_calibration(self, selector: str) -> None:
        asked, confidence = self.run.scored(selector, CONFIDENCE)
        rows, correct, unscored = self.run.columns[selector, CORRECT].scored()
        rows, known, graded = np.intersect1d(asked, rows, return_indices=True)
        if not len(rows):
            return
        confidence, correct = confidence[known], correct[graded]
        self.confidences[selector] = confidence, correct
        self.calibrators[selector] = replace(
            calibration.fit_platt(confidence, correct),
            setting=abstention.setting_of(self.run, selector),
            evidence=Evidence.of(*abstention.Graded.of(self.run, selector)),
        )
        soft_mean = self.run.info.selectors[selector].get("rule") == "soft_mean"
        clusters = self.clusters[rows]
        for own in self._seed_masks(rows):
            for name, estimate in _calibration(
                confidence[own], correct[own], clusters[own], soft_mean
            ):
                if estimate:
                    self.by_seed.setdefault((selector, name), []).append(estimate.value)
        for name, estimate in _calibration(confidence, correct, clusters, soft_mean):
            self._put(selector, name, estimate, rows, unscored)

    def _compare(self, metric: str) -> None:
        tests = self.paired_tests[metric] = PairedTests(self.run, metric)
        for (first, second), outcome in tests.all_pairs().items():
            row = self.identity | tested(outcome)
            self.comparisons.append(
                Difference(**row, metric=metric, selector=first, against=second)
            )
        if tests.winner and not by_definition(self.run, tests.winner, metric):
            self.winners[metric] = tests.winner


def spread(by_seed: Sequence[float]) -> float | None:
    return float(np.std(by_seed, ddof=1)) if len(by_seed) > 1 else None


def _whole(statistic: Callable[[Array], Array], terms: Array) -> float:
    return float(statistic(terms.sum(0)[None])[0])


def interval(estimate: Estimate | None) -> dict[str, Any]:
    values = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    rounded = [None if value is None else round(value, 10) for value in values]
    return dict(zip(("value", "ci_low", "ci_high"), rounded, strict=True))


def tested(outcome: Outcome) -> dict[str, Any]:
    return interval(outcome) | {name: getattr(outcome, name) for name in ("p", "p_holm", "too_few")}


def _calibration(
    confidence: Array, correct: Array, clusters: Array, soft_mean: bool
) -> Iterator[tuple[str, Estimate | None]]:
    calibrated = calibration.cross_calibrated(confidence, correct, clusters)
    yield "ece", calibration.ece(confidence, correct, clusters)
    if soft_mean:
        yield "ece_minmax", calibration.ece(calibration.min_max(confidence), correct, clusters)
    yield "brier", calibration.brier(confidence, correct, clusters)
    for name, measure in (("ece", calibration.ece), ("brier", calibration.brier)):
        yield (
            f"{name}_calibrated",
            None if calibrated is None else measure(calibrated, correct, clusters),
        )
    yield (
        "brier_constant",
        calibration.brier(np.full(len(correct), correct.mean()), correct, clusters),
    )
    yield "auroc", calibration.auroc(confidence, correct, clusters)
