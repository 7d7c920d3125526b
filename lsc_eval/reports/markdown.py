"""Markdown in which users' and models' text stays text."""

import re
from collections.abc import Iterable, Sequence

from lsc_eval.analysis.summary import CALIBRATION, COSTS, Figure

BRACKETS = "Brackets hold 95% intervals."
_MARKUP = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def text(value: object) -> str:
    flat = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;")
    return _MARKUP.sub(lambda match: f"\\{match[0]}", flat.replace(">", "&gt;"))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """The cells are already markdown. The first `labels` columns are aligned left."""
    rule = [":--" if column < labels else "--:" for column in range(len(header))]
    body = list(rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body)) if body else ""


def number(value: float, metric: str) -> str:
    if metric in CALIBRATION:
        return f"{value:.3f}"
    return f"{value:.2f}" if metric in COSTS else f"{100 * value:.1f}"


def figure(row: Figure | None, winner: bool = False) -> str:
    """A row of the summary as "62.4 (57.3, 67.5)"."""
    if row is None:
        return "–"
    if row.value is None:
        return "unscored" if row.unscored else "–" if row.n else "n/a"
    value, low, high = (number(x or 0, row.metric) for x in (row.value, row.ci_low, row.ci_high))
    cell = f"**{value}**" if winner else value
    cell += f" ±{number(row.seed_std, row.metric)}" if row.seed_std is not None else ""
    cell += "" if row.ci_low is None else f" ({low}, {high})"
    cell += f", {row.unscored} unscored" if row.unscored else ""
    return f"{cell} ⚠" if row.caveat else cell


def section(title: str, *blocks: str, lead: str = "") -> str:
    """Nothing, if all blocks are empty."""
    return "\n\n".join(filter(None, (title, lead, *blocks))) if any(blocks) else ""
