"""The MRC paper's tables, with its figures in their places."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.runs import PATH
from lsc_eval.analysis.summary import Summary
from lsc_eval.reports import mrc_plots
from lsc_eval.reports.markdown import figure, number, section, table, text
from lsc_eval.variations.paths import PLAIN

TITLES = {"cpc": "Rewrites", "clc": "Languages", "coc": "Orders"}
SPREAD: dict[str, Callable[..., Any]] = {"Min": min, "Mean": np.mean, "Max": max}
STEADINESS, MIN_MODELS = "reasoning_consistency", 3

Plot = Callable[..., str]
"""From a kind, a title and a function that draws, to the picture's markdown."""


def _name(summary: Summary) -> list[str]:
    run = summary.run
    return [text(run.info.model), f"{text(run.title)}, {run.questions} questions"]


def _spread(summary: Summary, dimension: str) -> dict[str, float]:
    paths = summary.run.info.dimensions[dimension].paths
    values = [v for p in paths if (v := summary.value(PATH + p, summary.headline)) is not None]
    return {name: float(of(values)) for name, of in SPREAD.items() if values}


def _paths(dimension: str, summaries: Sequence[Summary]) -> str:
    titles = {k: v for s in summaries for k, v in s.run.info.dimensions[dimension].paths.items()}
    spread, rows = SPREAD if dimension == "coc" else {}, []
    for s in summaries:
        own, found = s.run.info.dimensions[dimension].paths, _spread(s, dimension)
        cells = [figure(s.rows.get((PATH + p, s.headline)) if p in own else None) for p in titles]
        cells += [number(found[name], s.headline) if found else "–" for name in spread]
        rows.append([*_name(s), *cells, figure(s.rows.get((dimension, s.headline)))])
    return table(
        ["Model", "Task", *map(text, titles.values()), *spread, text(dimension.upper())], rows, 2
    )


def _votes(summaries: Sequence[Summary], names: Sequence[str], metric: str | None) -> str:
    rows = [
        [*_name(s), *(figure(s.rows.get((d, metric or s.headline))) for d in names)]
        for s in summaries
    ]
    return table(
        ["Model", "Task", *(text(name.upper()) for name in names)], rows if names else [], 2
    )


def _rivals(summaries: Sequence[Summary], vote: str) -> dict[str, Summary]:
    """By model, the runs on one set of questions: the one with most models, or else the largest."""
    sets = defaultdict[int, dict[str, Summary]](dict)
    for s in (s for s in summaries if s.value(vote, s.headline) is not None):
        model = s.run.title if s.run.info.model == "unknown" else s.run.info.model
        sets[s.run.questions_key].setdefault(model, s)
    sizes = [(len(own), max(s.run.questions for s in own.values())) for own in sets.values()]
    return list(sets.values())[sizes.index(max(sizes))] if sets else {}


def _across_models(summaries: Sequence[Summary], votes: list[str], plot: Plot) -> Iterator[str]:
    steady, orders = defaultdict[str, dict[str, float]](dict), defaultdict[str, Any](dict)
    points, rows = {}, []
    for vote in [name for name in votes if name != "mrc"] or votes:
        pairs = []
        for model, s in _rivals(summaries, vote).items():
            right, label = s.value(vote, s.headline), f"{vote.upper()}, {s.run.questions} questions"
            steady[label][model] = s.value(vote, STEADINESS) or 0
            pairs.append((steady[label][model], right or 0))
            for name, value in (
                (_spread(s, vote) | {"COC": right}) if vote == "coc" else {}
            ).items():
                orders[name][model] = value
        if len(pairs) >= MIN_MODELS and np.ptp(pairs, axis=0).all():
            from scipy.stats import pearsonr  # it imports slowly

            result = pearsonr(*np.array(pairs).T)
            r, p, (low, high) = result.statistic, result.pvalue, result.confidence_interval()
            rows.append(
                [text(label), str(len(pairs)), f"{r:.2f} ({low:.2f}, {high:.2f})", f"{p:.3f}"]
            )
            points[f"{label}\nr = {r:.2f}, p = {p:.3f}"] = pairs
    for kind, title, xlabel, series in (
        ("figure_3", "Reasoning consistency", "share of paths with the commonest answer", steady),
        ("figure_4", "Single orders of the exemplars, and their vote", "accuracy", orders),
    ):
        yield plot(kind, title, partial(mrc_plots.plot_dots, title, xlabel, series))
    yield section(
        "### Correlation of consistency with accuracy",
        table(["Dimension", "Models", "Pearson r", "p"], rows),
        plot("figure_6", "The correlations", partial(mrc_plots.plot_correlations, points)),
    )


def _against_sc(sampled: Sequence[Findings], greedy: Sequence[Summary], plot: Plot) -> str:
    """With English alone, the vote is plain self-consistency."""
    alike = defaultdict[tuple[Any, ...], list[Findings]](list)
    for f in sampled:
        settings = map(f.run.info.settings.get, ("temperature", "top_k", "top_p"))
        alike[f.run.info.model, f.run.questions_key, *settings].append(f)
    rows, pictures = [], list[str]()
    for (model, questions, *_), own in alike.items():
        cells, scores = defaultdict[int, dict[str, str]](dict), defaultdict[str, Any](dict)
        for s in (s for findings in own for s in findings.sweep):
            name = "SC in English" if s.run.info.dimensions["clc"].voters == [PLAIN] else "CLC"
            for vote in [one for one in s.run.choosing if s.run.votes(one)][:1]:
                count = round(s.value(vote, "samples_used") or 0)
                cells[count][name] = figure(s.rows.get((vote, s.headline)))
                scores[name][count] = s.value(vote, s.headline)
        for s in (
            s for s in greedy if (s.run.info.model, s.run.questions_key) == (model, questions)
        ):
            if (english := s.value(PATH + PLAIN, s.headline)) is not None:
                scores["greedy, in English"] = {1: english}
        for count, found in sorted(cells.items()):
            rows.append(
                [text(model), str(count), found.get("CLC", "–"), found.get("SC in English", "–")]
            )
        draw = partial(mrc_plots.plot_counts, model, scores)
        pictures.append(plot(f"figure_5_{len(pictures) + 1}", "Accuracy against paths", draw))
    listed = table(["Model", "Paths", "CLC", "SC in English"], rows)
    return section("### CLC against SC at equal path counts", listed, *pictures)


def dimension_tables(everything: Sequence[Findings], plot: Plot) -> Iterator[str]:
    varied = [f for f in everything if f.run.info.dimensions]
    sampled = [
        f
        for f in varied
        if f.run.info.settings.get("temperature") and list(f.run.info.dimensions) == ["clc"]
    ]
    main = [f.summary for f in varied if f not in sampled]
    dimensions = [pair for s in main for pair in s.run.info.dimensions.items()]
    for name in dict.fromkeys(name for name, dimension in dimensions if dimension.paths):
        own = [s for s in main if name in s.run.info.dimensions]
        yield section(f"### {TITLES.get(name, text(name))}", _paths(name, own))
    names = dict.fromkeys(name for name, _ in dimensions)
    votes = [name for name in names if any(name in s.run.info.selectors for s in main)]
    yield section("### Votes", _votes(main, votes, None))
    yield section("### Reasoning consistency", _votes(main, votes, STEADINESS))
    yield from _across_models(main, votes, plot)
    yield _against_sc(
        sampled, [s for s in main if not s.run.info.settings.get("temperature")], plot
    )
