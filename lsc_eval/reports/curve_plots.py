"""Scores against the number of samples, against their cost, and along a sweep."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, NullLocator

from lsc_eval.analysis.caveats import caveat
from lsc_eval.analysis.curves import StopPoint
from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.model_comparison import ModelComparison
from lsc_eval.analysis.runs import ScoredRun
from lsc_eval.analysis.summary import Summary
from lsc_eval.reports import plot_style
from lsc_eval.reports.comparison_text import common_selector, comparison_title
from lsc_eval.reports.plot_style import GREY, MOST_LINES, Line, Panel, line_of, lines_figure
from lsc_eval.reports.titles import run_title, short_name
from lsc_eval.reports.wording import amount

REFERENCES = {"oracle": "best possible (pass@k)", "random": "one sample (avg@N)"}
STOP_MARKERS = {"beta": ("*", "★"), "beta_lsc": ("d", "♦")}

Stops = Sequence[tuple[StopPoint, str]]
"""Each with its colour."""


def _best_first(summary: Summary, metric: str) -> list[str]:
    values = {name: summary.value(name, metric) for name in summary.run.choosing}
    scored = {name: value for name, value in values.items() if value is not None}
    return sorted(scored, key=lambda name: -scored[name])


def _samples(run: ScoredRun) -> list[float]:
    """The mean at each size, since a question may have fewer than the others."""
    return [float(np.minimum(run.arrived, size).mean()) for size in run.sizes]


def plot_curves(findings: Findings, stops: Sequence[StopPoint]) -> Figure | None:
    """Selectors share a line only if all its points are equal, and not for a tie at N."""
    run, metric = findings.run, findings.summary.headline
    curves, sizes = findings.curves.of(metric), _samples(findings.run)
    lines = {
        name: line_of(run, name, sizes, [p.value for p in own]) for name, own in curves.items()
    }
    names = [name for name in _best_first(findings.summary, metric) if name in lines]
    shown = plot_style.distinct([lines[name] for name in names])[: MOST_LINES - len(REFERENCES)]
    shown += [replace(lines[n], label=label) for n, label in REFERENCES.items() if n in lines]
    if not shown:
        return None
    # One point for each rule: that of the best selector, and a measured one before a replayed one.
    places = {name: place for place, name in enumerate(names)}
    worst_first = sorted(stops, key=lambda stop: -places.get(stop.selector, len(places)))
    chosen = {stop.stop_rule: stop for stop in worst_first}.values()
    marks = [(stop, plot_style.colours(run).get(stop.selector, "black")) for stop in chosen]
    tokens = [point.tokens for point in next(curves[n] for n in (*names, *curves))]
    return _figure(run_title(run), metric, shown, [tokens] * len(shown), marks)


def plot_models(comparison: ModelComparison) -> Figure | None:
    if not comparison.selector:
        return None
    names, metric = comparison.ranked_names, comparison.metric
    labels = list(map(short_name, names))
    labels = labels if len(set(labels)) == len(names) else names
    lines, tokens, marks = [], [], []
    for name, label, colour in zip(names, labels, plot_style.COLOURS, strict=False):
        own = comparison.entrants[name].curves
        points = own.lines[comparison.selector, metric]
        lines.append(Line(label, _samples(own.run), [point.value for point in points], colour))
        tokens.append([point.tokens for point in points])
        marks += [(stop, colour) for stop in own.stops if stop.metric == metric]
    title = f"{comparison_title(comparison)}, with {common_selector(comparison)}"
    title += f" (the best {MOST_LINES})" * (len(names) > MOST_LINES)
    budget = comparison.budget if comparison.equal_tokens else None
    return _figure(title, metric, lines, tokens, marks, budget)


def _figure(
    title: str,
    metric: str,
    lines: Sequence[Line],
    tokens: Sequence[Sequence[Any]],
    stops: Stops,
    budget: float | None = None,
) -> Figure | None:
    """The panel for tokens is there only if every line has them."""
    prepare = partial(_samples_axis, max(np.max(line.x) for line in lines), stops)
    panels = [Panel("samples a question", metric, lines, prepare=prepare)]
    if all(own[0] for own in tokens):
        priced = [replace(line, x=own) for line, own in zip(lines, tokens, strict=True)]
        prepare = partial(_tokens_axis, budget, stops)
        panels.append(Panel("generated tokens a question", metric, priced, prepare=prepare))
    return lines_figure(title, panels)


def _samples_axis(most: float, stops: Stops, axes: Any) -> None:
    axes.set_xscale("log", base=2)
    room = 1.4 if most >= 16 else 1.12  # wide numbers would run into each other
    ticks = [*(2**n for n in range(int(most).bit_length()) if room * 2**n < most), most]
    axes.set_xticks(ticks, map(amount, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    _mark_stops(axes, "samples", stops)


def _tokens_axis(budget: float | None, stops: Stops, axes: Any) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    if budget:
        axes.axvline(budget, color="0.8", lw=1, zorder=0)
        where = {"xycoords": axes.get_xaxis_transform(), "ha": "right", "color": GREY}
        axes.annotate("equal tokens ", (budget, 0.02), **where)
    _mark_stops(axes, "tokens", stops)


def _mark_stops(axes: Any, unit: str, stops: Stops) -> None:
    """They lie close to the lines, so their names go above the panel."""
    named: dict[str, str] = {}
    for stop, colour in stops:
        if cost := getattr(stop, unit):
            marker, sign = STOP_MARKERS[stop.stop_rule]
            axes.plot(cost, stop.value, marker, color=colour, markersize=9, zorder=3)
            named[stop.stop_rule] = f"{sign} {stop.selector} with stop rule {stop.stop_rule}"
    axes.set_title("   ".join(named.values()), loc="left", size=9, color="0.2")


def plot_sweep(findings: Findings) -> Figure | None:
    sweep, summary = findings.sweep, findings.summary
    names = [*_best_first(summary, summary.headline)[: MOST_LINES - 1], "random"]

    def lines(metric: str) -> list[Line]:
        scores = {name: np.array([s.value(name, metric) for s in sweep], float) for name in names}
        return [line_of(summary.run, name, range(len(sweep)), own) for name, own in scores.items()]

    return _along(summary, "first N samples", [s.run.num_samples for s in sweep], lines)


def plot_ablation(summary: Summary, setting: str, values: Mapping[str, Any]) -> Figure | None:
    """`values` are the setting's, by selector."""
    run = summary.run
    method = run.info.selectors[next(iter(values))]["method"] or "selector"
    label = method + " ⚠" * any(caveat(run, name) for name in values)

    def lines(metric: str) -> list[Line]:
        scores = np.array([summary.value(name, metric) for name in values], float)
        return [
            Line(label, range(len(values)), scores, plot_style.OWN_COLOURS.get(method, "black"))
        ]

    return _along(summary, setting, list(values.values()), lines)


def _along(
    summary: Summary, setting: str, values: Sequence[Any], lines: Callable[[str], list[Line]]
) -> Figure | None:
    """A panel each for the main metric and for consistency."""
    panels, ticks = [], methodcaller("set_xticks", range(len(values)), list(map(str, values)))
    for metric in dict.fromkeys([summary.headline, "consistency"]):
        if scored := [line for line in lines(metric) if not np.isnan(line.y).any()]:
            panels.append(Panel(setting, metric, scored, prepare=ticks))
    return lines_figure(run_title(summary.run), panels)
