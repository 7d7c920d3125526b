"""Who leads on the same questions, and from whom the data can tell it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from lsc_eval.analysis import statistics
from lsc_eval.analysis.statistics import LEVEL
from lsc_eval.core.values import Array

POINT = 0.01
NEGLIGIBLE = 0.0005  # prints as 0.0 points


@dataclass(frozen=True)
class Undecided:
    """About `questions` questions would show a `difference` of this size. It is the one seen or,
    where that is none, one point."""

    difference: float
    questions: int


def undecided(
    differences: Array,
    clusters: Array,
    questions: int,
    claims: int,
    rows_needed: Callable[[Array, Array, float, int], int] = statistics.rows_needed,
) -> Undecided:
    """`questions` is how many there are now, which is fewer than the rows under several seeds."""
    seen = float(differences.mean())
    effect = seen if seen >= NEGLIGIBLE else POINT
    needed = rows_needed(differences, clusters, effect, claims)
    return Undecided(effect, max(round(needed * questions / len(differences)), questions + 1))


@dataclass(frozen=True)
class Entry:
    """Entrants that scored the same on every question are one entry, under all their `names`.

    `p_holm` is from the paired test against the leader, and None for the leader itself.
    """

    names: list[str]
    value: float
    ci_low: float | None
    ci_high: float | None
    p_holm: float | None

    @property
    def beaten(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL


@dataclass(frozen=True)
class Pair:
    """By how much `first` leads `second`, and that test's p-values."""

    first: str
    second: str
    value: float
    p: float
    p_holm: float


@dataclass(frozen=True)
class Ranking:
    """The best entry first. `undecided` concerns the nearest one that it has not beaten."""

    entries: list[Entry]
    undecided: Undecided | None
    comparisons: list[Pair]

    @property
    def leader(self) -> Entry:
        return self.entries[0]

    @property
    def beaten(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.beaten]

    @property
    def rivals(self) -> list[Entry]:
        return [entry for entry in self.entries[1:] if not entry.beaten]


def rank(scores: Mapping[str, Array], clusters: Array, questions: int) -> Ranking:
    """The leader is known only afterwards, so the tests are corrected for all pairs."""
    alike: dict[bytes, list[str]] = {}
    for name, values in scores.items():
        alike.setdefault((values.round(9) + 0.0).tobytes(), []).append(name)
    groups = sorted(alike.values(), key=lambda names: -round(scores[names[0]].mean(), 12))
    leader, rows = groups[0][0], np.arange(len(clusters))
    pairs, _ = statistics.compare({g[0]: (rows, scores[g[0]]) for g in groups}, clusters)
    against = {c.second: c.p_holm for c in pairs if c.first == leader}
    entries = []
    for names in groups:
        found = statistics.mean(scores[names[0]], clusters)
        entries.append(Entry(names, found.value, found.low, found.high, against.get(names[0])))
    rival = next((entry.names[0] for entry in entries[1:] if not entry.beaten), None)
    differences = None if rival is None else scores[leader] - scores[rival]
    return Ranking(
        entries,
        None if differences is None else undecided(differences, clusters, questions, len(pairs)),
        [Pair(c.first, c.second, float(c.differences.mean()), c.p, c.p_holm) for c in pairs],
    )
