"""Pictures of one run's scores and confidences."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lsc_eval.analysis import calibration
from lsc_eval.analysis.summary import Summary
from lsc_eval.analysis.thresholds import percent
from lsc_eval.reports import plot_style
from lsc_eval.reports.plot_style import GREY, MOST_LINES, Panel, colours, in_percent, line_of
from lsc_eval.reports.titles import marked, run_title

UNIT = (-0.03, 1.03)
COLUMNS, PANEL_WIDTH, PANEL_HEIGHT = 3, 4.2, 3.0
MAJORITY_BINS = 10
FEWEST_ANSWERED = 0.1  # below this share, accuracy is a handful of questions


def _scored(summary: Summary, metric: str) -> list[str]:
    return [name for name in summary.run.compared if summary.value(name, metric) is not None]


def _scores(summary: Summary, axes: Any) -> None:
    run, names = summary.run, _scored(summary, summary.headline)
    for height, name in enumerate(names):
        row, colour = summary.rows[name, summary.headline], colours(run)[name]
        if row.ci_low is not None:
            axes.hlines(height, row.ci_low, row.ci_high, color=colour)
        axes.plot(row.value, height, "o", color=colour, markersize=4)
    axes.set_yticks(range(len(names)), map(plot_style.shortened, marked(run, *names)))
    in_percent(axes.xaxis)
    axes.set(
        title="Score, with 95% interval", xlabel=summary.headline, ylim=(len(names) - 0.5, -0.5)
    )


def plot_scores(summary: Summary) -> Figure | None:
    """For a run without curves."""
    scored = summary.headline in summary.scores and _scored(summary, summary.headline)
    return plot_style.lines_figure(
        run_title(summary.run), [partial(_scores, summary)] if scored else []
    )


def _in_parts(names: Sequence[str], most: int = MOST_LINES) -> list[Sequence[str]]:
    """For as few panels as leave each of them readable, evenly filled."""
    count = math.ceil(len(names) / most)
    size = math.ceil(len(names) / max(count, 1))
    return [names[n * size : (n + 1) * size] for n in range(count)]


def _by_majority(summary: Summary, names: Sequence[str]) -> Panel:
    run, lines = summary.run, []
    for name in names:
        rows, hits = run.scored(name, "consistency")
        sizes = np.array(run.majorities)[rows]
        bins = np.ceil(sizes * MAJORITY_BINS / run.num_samples)
        members = [bins == used for used in np.unique(bins)]
        seen, shares = ([values[own].mean() for own in members] for values in (sizes, hits))
        lines.append(line_of(run, name, seen, shares))

    def prepare(axes: Any) -> None:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set_ylim(UNIT)

    return Panel("size of the majority", "consistency", lines, prepare=prepare)


def _majority_panels(summary: Summary, most: int = MOST_LINES) -> list[Panel]:
    names = [name for name in _scored(summary, "consistency") if name != "oracle"]
    return [_by_majority(summary, part) for part in _in_parts(names, most)]


def plot_majority(summary: Summary) -> Figure | None:
    return plot_style.lines_figure(run_title(summary.run), _majority_panels(summary, most=10))


def _coverage(summary: Summary, names: Sequence[str], axes: Any) -> None:
    lines, levels = [], {one.row.selector: one.level for one in summary.promises}
    for name in names:
        confidence, correct = summary.confidences[name]
        answered, right = calibration.coverage(confidence, correct)
        kept = answered >= FEWEST_ANSWERED
        if level := levels.get(name):
            above, colour = confidence >= level.threshold, colours(summary.run)[name]
            kept |= answered >= above.mean()
            axes.plot(above.mean(), correct[above].mean(), "o", color=colour, ms=10, mfc="none")
        line = line_of(summary.run, name, answered[kept], right[kept])
        lines.append(replace(line, style="-") if kept.sum() > 12 else line)
    axes.set(title="Accuracy against coverage", xlabel="share answered, most confident first")
    axes.set(xlim=UNIT)
    if summary.max_error:
        axes.axhline(1 - summary.max_error, color=GREY, lw=1, ls="--")
        rings = "rings: thresholds" if any(map(levels.get, names)) else "no threshold"
        axes.set_title(f"{axes.get_title()}\n{rings} for {percent(summary.max_error)} error")
    in_percent(axes.xaxis)
    plot_style.draw_lines(axes, lines)


def _reliability(summary: Summary, name: str, axes: Any) -> None:
    """A diagram for each selector: in one, their lines hide each other."""
    said, right, counts = np.array(calibration.reliability(*summary.confidences[name])).T
    line = line_of(summary.run, name, said, right)
    axes.plot([0, 1], [0, 1], color="0.8", lw=1, ls="--")
    axes.plot(said, right, lw=0.8, color=line.colour)
    axes.scatter(said, right, 4 + 120 * counts / counts.sum(), color=line.colour, clip_on=False)
    axes.set(title=line.label, xlim=UNIT, ylim=UNIT, xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])


def plot_reliability(summary: Summary, name: str) -> Figure | None:
    def panel(axes: Any) -> None:
        _reliability(summary, name, axes)
        title = f"{axes.get_title()}, ECE {summary.value(name, 'ece'):.3f}"
        axes.set(title=title, xlabel="confidence (area: questions)", ylabel="accuracy")

    return plot_style.lines_figure(run_title(summary.run), [panel], width=3.4)


def plot_run(summary: Summary) -> Figure | None:
    scored, confident = _scored(summary, summary.headline), list(summary.confidences)
    if not scored or summary.headline not in summary.scores:
        return None
    panels: list[Callable[[Any], None]] = [
        partial(_scores, summary),
        *(partial(_coverage, summary, part) for part in _in_parts(confident)),
        *_majority_panels(summary),
    ]
    columns = min(len(panels), COLUMNS)
    rows, small = math.ceil(len(panels) / columns), 2 * columns + 1
    small_rows = math.ceil(len(confident) / small)
    heights = [rows * max(PANEL_HEIGHT, 0.8 + 0.16 * len(scored))]
    heights += [0.3 + 1.5 * small_rows] if small_rows else []
    figure = Figure((0.5 + PANEL_WIDTH * columns, 0.3 + sum(heights)), layout="constrained")
    areas = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for place, panel in enumerate(panels, 1):
        panel(areas[0].add_subplot(rows, columns, place))
    for place, name in enumerate(confident, 1):
        _reliability(summary, name, areas[1].add_subplot(small_rows, small, place))
        areas[1].suptitle("Reliability: accuracy against confidence (area: questions)")
    figure.suptitle(run_title(summary.run))
    return figure
