"""What is counted beside the results. Tallies add up, in whatever order batches finish."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from lsc_eval.core.protocols import Counting
from lsc_eval.core.values import Candidate

SHOWN_ERRORS = 3


@dataclass
class Tally:
    """`seconds`, `memory`, `selectors` and `without_curve` go by a selector's label, and `errors`
    by what was asked for. `selectors` holds what only the responses could tell about each.

    `omitted` are the settings that a server refused. `thinking` counts the responses by whether
    the model was told to think, and whether it did.
    """

    counts: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    memory: dict[str, float] = field(default_factory=dict)
    errors: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    omitted: set[str] = field(default_factory=set)
    thinking: Counter[tuple[bool, bool]] = field(default_factory=Counter)
    selectors: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    without_curve: dict[str, str] = field(default_factory=dict)
    most_responses: int = 0  # that any question came with

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.omitted |= other.omitted
        self.most_responses = max(self.most_responses, other.most_responses)
        self.thinking.update(other.thinking)
        self.without_curve = other.without_curve | self.without_curve
        for label, seconds in other.seconds.items():
            self.seconds[label] += seconds
        self.memory |= {k: max(v, self.memory.get(k, 0)) for k, v in other.memory.items()}
        for what, errors in other.errors.items():
            self.errors[what].update(errors)
        for label, found in other.selectors.items():
            self.selectors[label].update(found)

    def take_counts(self, part: object) -> None:
        """Move here what a model, a store or a scorer has counted, if it counts."""
        if isinstance(part, Counting) and isinstance(part.counts, Counter):
            self.counts.update(dict(part.counts))  # another thread may be counting
            part.counts.clear()

    def count_errors(self, what: str, candidates: Iterable[Candidate]) -> None:
        self.errors[what].update(candidate.error for candidate in candidates if candidate.error)


def commonest(errors: Counter[str]) -> str:
    """The commonest messages, each with its count."""
    shown = [f"{count} × {message}" for message, count in errors.most_common(SHOWN_ERRORS)]
    others = errors.total() - sum(count for _, count in errors.most_common(SHOWN_ERRORS))
    return "; ".join(shown + [f"and {others} others"] * bool(others))
