"""The MRC paper's Figures 3 to 6."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lsc_eval.reports.plot_style import COLOURS, GREY, Line, Panel, in_percent, lines_figure


def plot_dots(title: str, xlabel: str, series: Mapping[str, Mapping[str, float]]) -> Figure | None:
    """A row for each model, with a mark for each of the `series`."""
    models = list(dict.fromkeys(model for own in series.values() for model in own))
    if not models:
        return None
    figure = Figure((7, 1.5 + 0.35 * len(models)), layout="constrained")
    axes, offsets = figure.subplots(), np.linspace(-0.3, 0.3, len(series) + 2)[1:-1]
    for name, offset, colour, marker in zip(series, offsets, cycle(COLOURS), cycle("os^D")):
        heights = [models.index(model) + offset for model in series[name]]
        axes.plot(list(series[name].values()), heights, marker, color=colour, label=name, ms=5)
    axes.set_yticks(range(len(models)), models)
    axes.set(title=title, xlabel=xlabel, ylim=(len(models) - 0.5, -0.5))
    axes.grid(axis="y", color="0.9")
    in_percent(axes.xaxis)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def plot_counts(model: str, scores: Mapping[str, Mapping[int, float]]) -> Figure | None:
    """A score for one path alone is drawn as a level."""
    counts = sorted({count for own in scores.values() for count in own} - {1})
    lines = [
        Line(name, counts, [own[1]] * len(counts), GREY, "--")
        if list(own) == [1]
        else Line(name, sorted(own), [own[count] for count in sorted(own)], colour)
        for (name, own), colour in zip(sorted(scores.items()), COLOURS, strict=False)
    ]
    panel = Panel("paths", "accuracy", lines, prepare=lambda axes: axes.set_xticks(counts))
    return lines_figure(model, [panel] if counts else [])


def plot_correlations(points: Mapping[str, Sequence[tuple[float, float]]]) -> Figure | None:
    def panel(title: str, axes: Any) -> None:
        steady, right = np.array(points[title]).T
        axes.plot(steady, right, "o", color=COLOURS[0], ms=4)
        ends = [steady.min(), steady.max()]
        axes.plot(ends, np.polyval(np.polyfit(steady, right, 1), ends), color=GREY, lw=1, ls="--")
        axes.set(title=title, xlabel="reasoning consistency", ylabel="accuracy of the vote")
        axes.locator_params(nbins=5)
        in_percent(axes.xaxis)
        in_percent(axes.yaxis)

    return lines_figure("Each point is a model", [partial(panel, title) for title in points], 3.4)
