"""The leaderboard's narrow tables: of one run's selectors, of several runs, and of models."""

from collections.abc import Callable, Sequence
from itertools import combinations

from lsc_eval.analysis.caveats import by_definition
from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.model_comparison import ModelComparison
from lsc_eval.analysis.paired import Outcome
from lsc_eval.analysis.ranking import Entry, Ranking
from lsc_eval.analysis.runs import ScoredRun
from lsc_eval.analysis.verdict import Setting
from lsc_eval.reports import comparison_text
from lsc_eval.reports.markdown import table, text
from lsc_eval.reports.titles import marked, metric_title, selector_title
from lsc_eval.reports.wording import amount, baseline_name, listed, p_value, points, signed

TEST = "95% interval and p, from a paired permutation test with Holm's correction"
SELECTORS_KEY = (
    f"Scores are in percent, with 95% intervals. A gain over one sample is in points, with its "
    f"{TEST}. Selectors that share a row have the same score on every question."
)
RUNS_KEY = (
    f"Scores are in percent. The best selector's gain over one sample is in points, with its "
    f"{TEST}. ≈ says that another selector may be as good. The cheapest setting keeps 95% of a "
    "real gain."
)
MODELS_KEY = (
    "Scores are in percent, with 95% intervals. Bold marks each column's leader, and the models "
    "that paired tests cannot tell from it."
)
PAIRS_KEY = (
    f"Each difference is in points, with its {TEST} within the column. Bold is real. There is no "
    "interval where too few questions differ for the test, or all differ alike."
)


def _span(value: float, low: float | None, high: float | None) -> str:
    ends = "" if low is None or high is None else f" ({points(low)}, {points(high)})"
    return points(value) + ends


def difference(outcome: Outcome) -> str:
    """As plain text, like `reality`."""
    low, high = outcome.low, outcome.high
    ends = "" if low is None or high is None else f" ({signed(low)}, {signed(high)})"
    return signed(outcome.value) + ends


def reality(outcome: Outcome) -> str:
    if outcome.too_few:
        return f"only {outcome.differing} changed" if outcome.differing else "no change"
    return f"{'yes' if outcome.real else 'not shown'}, {p_value(outcome)}"


def _gain(findings: Findings, place: int) -> list[str]:
    verdict = findings.verdict
    if not (verdict.gain and verdict.ranking):
        return ["–", "–"]
    gain, names = verdict.gain.estimates[place], verdict.ranking.entries[place].names
    if any(by_definition(findings.run, name, verdict.metric) for name in names):
        return [signed(gain.value), "by definition"]
    return [difference(gain), text(reality(gain))]


def _standing(entry: Entry) -> str:
    return "best" if entry.p_holm is None else "worse" if entry.beaten else "too close to tell"


def selectors_table(findings: Findings) -> str:
    verdict, run = findings.verdict, findings.run
    if not verdict.ranking:
        return ""
    rows = [
        [
            ", ".join(selector_title(run, name) for name in entry.names),
            points(entry.value)
            if verdict.by_definition and entry.value == 1
            else _span(entry.value, entry.ci_low, entry.ci_high),
            *_gain(findings, place),
            _standing(entry),
        ]
        for place, entry in enumerate(verdict.ranking.entries)
    ]
    if gain := verdict.gain:
        one = _span(gain.one_sample.value, gain.one_sample.low, gain.one_sample.high)
        rows.append([f"*{baseline_name(gain.baseline)}*", one, "", "", ""])
    header = ["Selector", metric_title(run, verdict.metric), "Gain", "Real?", "Against the best"]
    shown = len(header) - (len(verdict.ranking.entries) == 1)
    return table(header[:shown], [row[:shown] for row in rows])


def _setting(setting: Setting | None) -> str:
    if not setting:
        return "–"
    return "stop rule, " * bool(setting.stop_rule) + f"{amount(setting.samples)} samples"


def runs_table(everything: Sequence[Findings], title: Callable[[ScoredRun], str]) -> str:
    """`title` gives a run's cell, as markdown."""
    rows = []
    for findings in everything:
        verdict, run = findings.verdict, findings.run
        ranking, gain = verdict.ranking, verdict.gain
        facts = f"{verdict.questions} × {run.num_samples}"
        one = gain.one_sample.value if gain else findings.summary.value("random", verdict.metric)
        score = "–" if one is None else f"{points(one)} {text(verdict.metric)}"
        best = "–"
        if ranking:
            names = text(listed(marked(run, *ranking.leader.names), 1)) + " ≈" * bool(
                ranking.rivals
            )
            best = f"{points(ranking.leader.value)} {names}"
        cheapest = _setting(verdict.cheapest)
        rows.append([title(run), facts, score, best, *_gain(findings, 0), cheapest])
    header = ["Run", "Questions × N", "One sample", "Best selector", "Gain", "Real?", "Cheapest"]
    return table(header, rows)


def _views(comparison: ModelComparison) -> dict[str, Ranking]:
    return {text(title): ranking for title, _, ranking in comparison_text.views(comparison)}


def _score(entry: Entry) -> str:
    cell = _span(entry.value, entry.ci_low, entry.ci_high)
    return cell if entry.beaten else f"**{cell}**"


def models_table(comparison: ModelComparison) -> str:
    views = _views(comparison)
    rows = [
        [text(name), *(_score(ranking.entry(name)) for ranking in views.values())]
        + ([f"{comparison.bought[name]:.0f}"] if comparison.bought else [])
        for name in comparison.ranked_names
    ]
    return table(["Model", *views, *(["N for those tokens"] if comparison.bought else [])], rows)


def _lead(ranking: Ranking, first: str, second: str) -> str:
    if not (outcome := ranking.between(first, second)):
        return "the same on every question"
    cell = text(f"{difference(outcome)}, {p_value(outcome)}")
    return f"**{cell}**" if outcome.real else cell


def against_leader_table(ranking: Ranking) -> str:
    rows = []
    for entry in ranking.entries:
        lead = (
            ""
            if entry is ranking.leader
            else _lead(ranking, ranking.leader.names[0], entry.names[0])
        )
        rows.append([text(listed(entry.names)), _score(entry), lead])
    return table(["Selector", "Score", "The first row leads by"], rows)


def model_pairs_table(comparison: ModelComparison, most: int | None = None) -> str:
    """The first `most` pairs, which start with those of the best model."""
    views = _views(comparison)
    rows = [
        [*map(text, pair), *(_lead(ranking, *pair) for ranking in views.values())]
        for pair in list(combinations(comparison.ranked_names, 2))[:most]
    ]
    return table(["Model", "Against", *views], rows, labels=2)
