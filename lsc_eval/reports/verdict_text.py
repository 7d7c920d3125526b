"""A run's verdict in a few words, and the remarks that it leaves to the details. They are plain
text, to be escaped."""

import math
from collections.abc import Iterator

from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.paired import Outcome
from lsc_eval.analysis.paired_tests import one_sample
from lsc_eval.analysis.ranking import NEGLIGIBLE, Ranking, Undecided
from lsc_eval.analysis.runs import FIRST
from lsc_eval.analysis.statistics import BLEU_ORDERS
from lsc_eval.analysis.verdict import Setting, Verdict
from lsc_eval.reports.titles import marked, reader_name
from lsc_eval.reports.wording import (
    amount,
    baseline_name,
    counted,
    listed,
    p_value,
    points,
    signed,
)

MOST_WORDS = 60


def verdict_text(findings: Findings) -> str:
    """Which selector, its gain, whether that is real, and the cheapest setting that keeps it."""
    verdict = findings.verdict
    if not verdict.ranking:
        return " ".join(_no_verdict(findings))
    said = " ".join([_score(findings), *_worth(findings)])
    if rivals := verdict.ranking.names(beaten=False):
        longer = f"{said} {listed(marked(findings.run, *rivals), 1)} may be as good."
        return longer if len(longer.split()) <= MOST_WORDS else said
    return said


def _metric(metric: str) -> str:
    return metric + " (siding with the majority)" * (metric == "consistency")


def _no_verdict(findings: Findings) -> Iterator[str]:
    summary, run, metric = findings.summary, findings.run, findings.verdict.metric
    if metric not in summary.scores:
        yield "There is no verdict, because nothing was scored."
        yield "That needs references with a metric or a judge, or labels for the responses."
    elif all(summary.value(name, metric) is None for name in (*run.info.selectors, "random")):
        yield f"There is no verdict, because no response has a score for {metric}."
        if metric in run.info.judges:
            yield "Run lsc-eval judge on this folder to fill those in."
    elif metric in BLEU_ORDERS:
        best = max(run.info.selectors, key=lambda name: summary.value(name, metric) or 0)
        yield f"{best} scores best in {metric}, with {summary.value(best, metric) or 0:.1%}."
        yield "BLEU has no score for each question to test that on: add rouge_l to --metrics."
    else:
        if run.num_samples == 1:
            yield "With one sample a question there is nothing to select."
        else:
            yield "No selector chose among these samples, so there is none to recommend."
        most = max((run.scored(name, metric)[0] for name in (FIRST, "random")), key=len)
        if found := one_sample(run, metric, most):
            name, (rows, values) = found
            yield (
                f"On {counted(run.count(rows), 'question')}, {baseline_name(name)} scores "
                f"{values.mean():.1%} in {_metric(metric)}."
            )


def _score(findings: Findings) -> str:
    verdict, total = findings.verdict, findings.run.questions
    ranking, gain = verdict.ranking, verdict.gain
    assert ranking
    leader, of_all = ranking.leader, f"{verdict.questions:,} of " * (verdict.questions < total)
    scores = "scores" if len(leader.names) == 1 else "score"
    best = " best, with" * (len(ranking.entries) > 1)
    against = gain and f", against {gain.one_sample.value:.1%} for {baseline_name(gain.baseline)}"
    names = listed(marked(findings.run, *leader.names), 1)
    return (
        f"On {of_all}{counted(total, 'question')}, {names} {scores}{best} "
        f"{leader.value:.1%} in {_metric(verdict.metric)}{against or ''}."
    )


def _worth(findings: Findings) -> Iterator[str]:
    """A setting is said to keep the gain only where there is one to keep."""
    verdict, run = findings.verdict, findings.run
    if verdict.by_definition:
        yield "A vote does that by definition, so only references can show whether it helps."
        return
    if not verdict.gain:
        yield "The gain is unknown, since no single sample was scored: add vanilla, or --judge-all."
        return
    best = verdict.gain.best
    yield _reality(best, "group" if run.clusters.distinct < run.questions else "question")
    if verdict.cheapest:
        yield _cheapest(verdict, verdict.cheapest)
    elif best.real or not best.differing:
        yield "One sample is the cheapest setting, and loses nothing."
    elif verdict.stopped:
        yield f"If you do vote, use {setting_name(verdict.stopped)}."


def _reality(gain: Outcome, unit: str) -> str:
    if not gain.differing:
        return "Selecting changed no question's score."
    kind, size = "gain" if gain.value >= 0 else "loss", signed(gain.value).lstrip("+-")
    if gain.too_few:
        few = counted(gain.differing, unit)
        return f"Only {few} changed, too few to tell whether the {kind} of {size} points is real."
    span = "the same on every question"
    if gain.low is not None and gain.high is not None:
        span = f"95% interval {signed(gain.low)} to {signed(gain.high)}"
    real = "is real" if gain.real else "may be chance"
    return f"The {kind} of {size} points {real} ({span}, {p_value(gain)})."


def setting_name(setting: Setting) -> str:
    samples, most = amount(setting.samples), setting.num_samples
    if setting.stop_rule:
        whole = amount(setting.without_rule) if setting.without_rule else f"up to {most}"
        return f"--stop-rule {setting.stop_rule}: {samples} of {whole} samples on average"
    return f"{'up to ' * (samples != str(most))}{most} samples a question"


def _cheapest(verdict: Verdict, cheapest: Setting) -> str:
    if cheapest != verdict.own:
        return f"The cheapest setting that keeps it is {setting_name(cheapest)}."
    return f"{'Keeping it' if verdict.enough_samples else 'It'} takes {setting_name(cheapest)}."


def remarks(findings: Findings) -> list[str]:
    """What the verdict leaves out, a sentence at a time."""
    verdict = findings.verdict
    if not verdict.ranking:
        return []
    return [*_on_gain(findings), *_on_rivals(findings, verdict.ranking), *_on_cost(findings)]


def _on_gain(findings: Findings) -> Iterator[str]:
    verdict, run = findings.verdict, findings.run
    if run.clusters.distinct < run.questions:
        groups = counted(run.clusters.distinct, "group")
        yield f"The questions come in {groups}, and each counts once in tests and intervals."
    if not (gain := verdict.gain) or verdict.by_definition:
        return
    best = gain.best
    if len(gain.estimates) > 1:
        yield f"Each gain's interval and p allow for the choice among {len(gain.estimates)}."
    if best.too_few and best.differing:
        yield (
            "With so few changes the test cannot decide, or the rare losses that would offset "
            "many small gains may not have come up yet."
        )
    yield from _needed(gain.undecided, "the gain")
    if verdict.held_out is not None and best.value >= NEGLIGIBLE:
        if best.value - verdict.held_out >= max(best.value / 10, 2 * NEGLIGIBLE):
            yield (
                "The winner was partly lucky: picked on some questions and scored on the others, "
                f"the best selector gains {points(verdict.held_out)} points."
            )


def _needed(undecided: Undecided | None, what: str) -> Iterator[str]:
    if undecided and not undecided.rough:
        step = 10 ** max(len(str(undecided.questions)) - 2, 0)
        count = math.ceil(undecided.questions / step) * step
        yield f"If {what} is as large as it looks, about {count:,} questions would show it."


def _on_rivals(findings: Findings, ranking: Ranking) -> Iterator[str]:
    run, leader = findings.run, marked(findings.run, *ranking.leader.names)
    if len(leader) > 1:
        yield f"{listed(leader)} have the same score on every question."
    if beaten := marked(run, *ranking.names(beaten=True)):
        yield f"In paired tests {leader[0]} beats {listed(beaten)}."
    if rivals := marked(run, *ranking.names(beaten=False)):
        yield f"{leader[0]} cannot be told from {listed(rivals, joint='or')}."
        yield from _needed(ranking.undecided, f"its lead over {rivals[0]}")
    if unranked := findings.verdict.unranked:
        yield f"Too few questions have a score for {listed(unranked)} to be ranked."


def _tokens(setting: Setting) -> str:
    return "" if setting.tokens is None else f" ({setting.tokens:,.0f} tokens)"


def _on_cost(findings: Findings) -> Iterator[str]:
    verdict, run = findings.verdict, findings.run
    assert verdict.ranking and verdict.own
    selector, own = verdict.ranking.leader.names[0], verdict.own
    described = run.info.selectors[selector]
    uses = f" (here {listed(described['uses'])})" if "uses" in described else ""
    cost = f"As run, {selector}{uses} costs {amount(own.samples)} samples a question{_tokens(own)}"
    if described.get("generator"):
        cost += ", and a call that reads them all"
    elif encoder := described.get("encoder"):
        cost += f", read by {reader_name(encoder)}"
    if "exec" in described.get("uses", [described.get("method")]):
        cost += ", and a run of each program"
    share = run.time_overhead(selector) or 0
    yield cost + f"; choosing adds {share:.0%} to the sampling time" * (share >= 0.005) + "."
    if (cheapest := verdict.cheapest) and cheapest != own:
        kept = "all" if cheapest.share >= 0.995 else f"{cheapest.share:.0%}"
        yield f"With {setting_name(cheapest)}{_tokens(cheapest)}, it keeps {kept} of the gain."
