"""Which selector to use, how much it gains over one sample, and the cheapest way to that gain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from lsc_eval.analysis.caveats import by_definition
from lsc_eval.analysis.curves import CurvePoint, Curves
from lsc_eval.analysis.paired_tests import Gain, PairedTests
from lsc_eval.analysis.ranking import NEGLIGIBLE, Ranking
from lsc_eval.analysis.summary import Summary

KEPT = 0.95  # of the gain, by the cheapest setting
MOST = 0.8  # of it, by `enough_samples`


@dataclass(frozen=True)
class Setting:
    """Up to `num_samples` samples, perhaps under a `stop_rule`. A question then takes `samples`
    and `tokens` on average, and the best selector keeps this `share` of its gain. `without_rule`
    is how many samples the questions have on average, where the rule was replayed on them."""

    num_samples: int
    stop_rule: str | None
    samples: float
    tokens: float | None
    share: float = 1.0
    without_rule: float | None = None


@dataclass(frozen=True)
class Verdict:
    """The tests in the run's main metric, and what its leader costs.

    `own` is the setting that was run. `cheapest` keeps the gain, and is None unless that is real.
    `stopped` is a stop rule that scores as much with fewer samples, even if the gain is not real.
    """

    metric: str
    questions: int
    ranking: Ranking | None = None
    gain: Gain | None = None
    unranked: tuple[str, ...] = ()
    held_out: float | None = None
    own: Setting | None = None
    cheapest: Setting | None = None
    stopped: Setting | None = None
    enough_samples: int | None = None
    by_definition: bool = False  # a vote, scored by agreeing with the majority


def decide(summary: Summary, curves: Curves) -> Verdict:
    run, metric = summary.run, summary.headline
    tests = summary.paired_tests.get(metric)
    if not (tests and tests.ranking):
        return Verdict(metric, run.questions)
    leader, gain = tests.ranking.leader, tests.gain
    samples = summary.value(leader.names[0], "samples_used") or run.num_samples
    most = ceil(samples) if run.info.dimensions else run.num_samples  # not every path votes
    own = Setting(most, run.stop_rule, samples, summary.tokens(leader.names[0]))
    voted = any(by_definition(run, name, metric) for name in leader.names)
    verdict = Verdict(
        metric,
        tests.questions,
        tests.ranking,
        gain,
        tuple(tests.unranked),
        tests.held_out,
        own,
        by_definition=voted,
    )
    if not gain or gain.best.value <= 0:
        return verdict
    line = next(filter(None, (curves.lines.get((name, metric)) for name in leader.names)), [])
    kept = [
        setting
        for setting in _settings(curves, tests, line, gain.best.value)
        if setting.share >= KEPT and setting.samples < own.samples - 0.05
    ]
    cheapest = min([*kept, own], key=lambda setting: setting.samples)
    return replace(
        verdict,
        cheapest=cheapest if gain.best.real and not voted else None,
        stopped=next((setting for setting in kept if setting.stop_rule), None),
        enough_samples=_enough(line),
    )


def _settings(
    curves: Curves, tests: PairedTests, line: list[CurvePoint], gain: float
) -> Iterator[Setting]:
    """Those that the run's samples can stand in for. A question may have fewer than the others."""
    assert tests.ranking
    run, arrived = curves.run, np.asarray(curves.run.arrived)[tests.rows]
    for point in line[1:-1]:
        samples = float(np.minimum(arrived, point.k).mean())
        yield Setting(point.k, None, samples, point.tokens, (point.value - line[0].value) / gain)
    if line and any(map(run.votes, tests.ranking.leader.names)):  # only a vote is replayed
        for stop in (stop for stop in curves.stops if stop.metric == tests.metric):
            share = (stop.value - line[0].value) / gain
            cost, whole = (stop.samples, stop.tokens), float(arrived.mean())
            yield Setting(run.num_samples, stop.stop_rule, *cost, share, whole)


def _enough(line: list[CurvePoint]) -> int | None:
    if not line or (whole := line[-1].value - line[0].value) < NEGLIGIBLE:
        return None
    return next(p.k for p in line if (p.value - line[0].value) / whole >= MOST - 1e-9)
