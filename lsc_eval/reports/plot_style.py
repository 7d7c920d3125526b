"""What all plots share: their style, their colours, and panels of lines labelled at their ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from lsc_eval.analysis.runs import BASELINES, ScoredRun
from lsc_eval.reports.titles import marked

MOST_LINES = 6
# Okabe and Ito's, darker, and then more for a run with many selectors
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56a0d3")
MORE_COLOURS = (
    "#332288",
    "#882255",
    "#117733",
    "#999933",
    "#aa4499",
    "#663300",
    "#44aa99",
    "#ee0033",
)
OWN_COLOURS = dict(zip(("sc", "lsc", "wucs", "lsc_topk", "usc", "auto"), COLOURS, strict=True))
REFERENCES = {"oracle": ":", "random": "--"}  # the styles of their lines
PANEL_WIDTH, PANEL_HEIGHT = 5.6, 3.6
GREY = "0.45"
LABEL_GAP = 0.062  # of the axes' height
LABEL_LENGTH = 40
BELOW_TICKS = -20  # points
LEADER: dict[str, Any] = {"arrowstyle": "-", "lw": 0.5, "ls": ":", "relpos": (0, 0.5)}
LEADER |= {"patchA": None, "shrinkA": 0, "shrinkB": 0}  # trimming its ends is slow
DATE_KEYS = {"pdf": "CreationDate", "svg": "Date"}  # left out, so that equal plots are equal files
STYLE: Any = {
    "pdf.fonttype": 42,  # many venues refuse Type 3 fonts
    "svg.hashsalt": "",
    "text.parse_math": False,  # labels are users' text
    "figure.dpi": 100,
    "font.size": 9,
    "axes.titley": 1,  # or each pass measures the axes to place it
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@dataclass(frozen=True)
class Line:
    label: str
    x: ArrayLike
    y: ArrayLike
    colour: str
    style: str = "-o"


def colours(run: ScoredRun) -> dict[str, str]:
    """By selector, for every panel. The default ones have theirs in all runs."""
    taken = [OWN_COLOURS.get(name) for name in run.choosing]
    free = cycle(colour for colour in (*MORE_COLOURS, *COLOURS) if colour not in taken)
    own = {name: OWN_COLOURS.get(name) or next(free) for name in run.choosing}
    return dict.fromkeys(run.compared, "black") | dict.fromkeys(BASELINES, GREY) | own


def line_of(run: ScoredRun, selector: str, x: ArrayLike, y: ArrayLike) -> Line:
    [label] = marked(run, selector)
    return Line(label, x, y, colours(run)[selector], REFERENCES.get(selector, "-o"))


@dataclass(frozen=True)
class Panel:
    """Called with its axes. `prepare` sets them up and draws what else belongs there."""

    xlabel: str
    ylabel: str
    lines: Sequence[Line]
    title: str = ""
    prepare: Callable[[Any], object] = lambda axes: None

    def __call__(self, axes: Any) -> None:
        axes.set(xlabel=self.xlabel, ylabel=self.ylabel, title=self.title)
        self.prepare(axes)
        draw_lines(axes, self.lines)


def lines_figure(
    title: str, panels: Sequence[Callable[[Any], None]], width: float = PANEL_WIDTH
) -> Figure | None:
    """The panels side by side."""
    if not panels:
        return None
    figure = Figure((width * len(panels) + 0.6, PANEL_HEIGHT), layout="constrained")
    for place, panel in enumerate(panels, 1):
        panel(figure.add_subplot(1, len(panels), place))
    figure.suptitle(title)
    return figure


def save(draw: Callable[[], Figure | None], path: Path, *formats: str) -> bool:
    """As a PNG file, and beside it in the other `formats`. False if there was nothing to draw."""
    with matplotlib.rc_context(STYLE):
        if figure := draw():
            _pin_axis_labels(figure)
            # `savefig` would go through the figure twice.
            FigureCanvasAgg(figure).print_png(path, pil_kwargs={"compress_level": 3})
            for kind in formats:
                figure.savefig(path.with_suffix(f".{kind}"), metadata={DATE_KEYS[kind]: None})
    return figure is not None


def _pin_axis_labels(figure: Figure) -> None:
    """Or each pass measures all ticks to place them, even where there is no label."""
    for axes in figure.axes:
        below = offset_copy(axes.transAxes, figure, y=BELOW_TICKS, units="points")
        axes.xaxis.set_label_coords(0.5, 0, below)
        if not axes.get_ylabel():
            axes.yaxis.set_label_coords(0, 0.5)


def shortened(label: str) -> str:
    half = LABEL_LENGTH // 2
    cut = "⚠…" if "⚠" in label[half - 1 : -half] else "…"
    return label if len(label) <= LABEL_LENGTH else label[: half - 1] + cut + label[-half:]


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 6):g}%"))


def distinct(lines: Sequence[Line]) -> list[Line]:
    """Lines that would hide each other are one, with both labels."""
    alike: dict[tuple[bytes, str], list[Line]] = {}
    for line in lines:
        alike.setdefault((np.array([line.x, line.y], float).tobytes(), line.style), []).append(line)
    return [replace(own[0], label=", ".join(one.label for one in own)) for own in alike.values()]


def draw_lines(axes: Any, lines: Sequence[Line]) -> None:
    """Call it last, since the labels are placed within the axes' limits as they then stand."""
    lines = distinct(lines)
    for line in reversed(lines):  # the first lies on top
        axes.plot(line.x, line.y, line.style, color=line.colour, lw=1.3, markersize=3)
    in_percent(axes.yaxis)
    bottom, top = axes.get_ylim()
    ends = [(np.asarray(line.x)[-1], np.asarray(line.y)[-1], line) for line in reversed(lines)]
    ends.sort(key=lambda end: end[1])
    heights = spread([(y - bottom) / (top - bottom) for _, y, _ in ends])
    for (x, y, line), height in zip(ends, heights, strict=True):
        axes.annotate(
            shortened(line.label),
            (x, y),
            (1.04, height),
            textcoords="axes fraction",
            color=line.colour,
            va="center",
            arrowprops=LEADER | {"color": line.colour},
        )


def spread(heights: Sequence[float]) -> list[float]:
    """The nearest to these rising heights, from 0 to 1, that leave each label its room."""
    steps = LABEL_GAP * np.arange(len(heights))
    fitted = isotonic_regression(np.array(heights) - steps).x
    return list((fitted.clip(0.02, 0.98 - steps[-1]) + steps).tolist())
