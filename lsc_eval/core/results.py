"""What an evaluation finds: a `Result` for each question, and a `RunInfo` for all of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from lsc_eval.core.values import Candidate, Claim, Question, Reference, Span

Scores = Mapping[str, Any]
"""A response's metrics by name. A missing name does not apply, and None is unscored."""

Classes = Sequence[int | None]
"""Each response's class of agreeing responses. None abstains."""

Picks = Mapping[int, Sequence[int]]
"""By k, the response that a selector picked from each random subset of that size."""

REFUSAL = "(refusal)"  # in `votes`
DECIDING = ("exact_match", "pass@1")
WARNED = "warned: "  # opens the name of a count of the questions that got one warning
OWN_FILTERS = "answers_by_filters"  # a run's setting: an lm-eval task's filters found the answers


@dataclass(frozen=True)
class Choice:
    """One selector's choice for one question. Without an `index`, it does not apply there.

    `among` are the responses that it could choose from, where a question has several paths.
    `used` names the selector that `auto` turned to. The fields after it are a `Selection`'s.
    """

    selector: str
    index: int | None = None
    answer: str | None = None
    confidence: float | None = None
    correct: bool | None = None
    metrics: Scores = field(default_factory=dict)
    samples_used: int = 0
    among: Sequence[int] | None = None
    fallback: bool = False
    used: str | None = None
    scores: tuple[float, ...] = field(default=(), compare=False, repr=False)
    classes: Classes = field(default=(), compare=False, repr=False)
    fields: Mapping[str, float] = field(default_factory=dict)
    merged: Any = None
    warnings: Sequence[str] = ()
    claims: Sequence[Claim] = ()


@dataclass(frozen=True)
class Similarities:
    """How alike a selector found the responses `among`."""

    among: Sequence[int]
    matrix: Sequence[Sequence[float]]


class Stop(NamedTuple):
    """A vote that stopped early: the response that won, and what had been drawn by then."""

    winner: int
    samples: int
    tokens: int | None


@dataclass(frozen=True)
class Subsets:
    """What a question's curves are made from: `picks` by selector, and the stop rule's outcomes."""

    picks: Mapping[str, Picks]
    stops: Sequence[Stop] = ()


@dataclass(frozen=True)
class Result:
    """One question, evaluated. The sequences from `answers` to `metrics` follow `candidates`.

    A mark is the kind of statement that an answer was read from, and a span is where.
    """

    task: str
    run: str
    seed: int | None
    question: Question
    reference: Reference
    candidates: Sequence[Candidate]
    answers: Sequence[str | None]
    marks: Sequence[str | None]
    classes: Classes
    metrics: Sequence[Scores]
    choices: Sequence[Choice]
    similarities: Mapping[str, Similarities] = field(default_factory=dict)
    spans: Sequence[Span | None] = ()
    subsets: Subsets | None = None
    as_sampled: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def chosen(self) -> set[int]:
        return {choice.index for choice in self.choices if choice.index is not None}

    @property
    def votes(self) -> dict[str, int]:
        """Each answer's count, commonest first. Equivalent ones go by their first spelling."""
        spelled: dict[int | None, str] = {}
        said = zip(self.candidates, self.classes, self.answers, strict=True)
        pairs = [(-1, REFUSAL) if one.refused else (c, answer) for one, c, answer in said]
        return dict(Counter(spelled.setdefault(c, a) for c, a in pairs if a).most_common())

    def with_metric(self, name: str, values: Sequence[Any]) -> "Result":
        pairs = zip(self.metrics, values, strict=True)
        return replace(self, metrics=[{**scores, name: value} for scores, value in pairs])

    def deciding_metric(self, deciding: Sequence[str]) -> str | None:
        """The metric that says which responses are right. Labels go before every other."""
        names = ("exact_match",) if self.reference.labels else deciding
        return next((name for name in names if any(name in m for m in self.metrics)), None)

    def credited(self, deciding: Sequence[str]) -> "Result":
        """With each choice given the scores of the response that it chose."""
        name = self.deciding_metric(deciding)
        return replace(self, choices=[self._credited(choice, name) for choice in self.choices])

    def _credited(self, choice: Choice, deciding: str | None) -> Choice:
        if choice.index is None:
            return choice
        metrics = dict(self.metrics[choice.index])
        if choice.among:
            voters = [self.classes[i] for i in choice.among]
            metrics["consistency"] = in_largest_class(voters)[choice.among.index(choice.index)]
            metrics["reasoning_consistency"] = largest_class(voters) / len(voters)
        metrics["samples_used"] = choice.samples_used
        counts = [candidate.token_count for candidate in self.candidates]
        if None not in counts:
            drawn = [choice.index] if choice.samples_used == 1 else choice.among
            metrics["tokens_used"] = sum(counts[i] or 0 for i in drawn or range(len(counts)))
        if deciding is None:
            return replace(choice, metrics=metrics)
        verdict = metrics.get(deciding)
        return replace(choice, metrics=metrics, correct=None if verdict is None else verdict >= 0.5)


@dataclass(frozen=True)
class Dimension:
    """One of MRC's dimensions: its paths' titles by name, and the names of those that vote."""

    paths: dict[str, str]
    voters: list[str]


@dataclass(frozen=True)
class RunInfo:
    """How one task was evaluated, under one setting and one seed.

    `run` names the setting, and ties this to its results. Runs of one `family` differ in N alone.
    `metrics` describes each metric's method, and `judges` names each judged metric's model.
    The first of the `deciding` metrics that a question has says whether a choice is correct.
    `executor` names what ran the programs, if there were any. The reports find a threshold for
    `max_error`. `selector_lines` give the same selectors again, and `revision` is the model's.
    """

    run: str
    family: str
    task: str
    seed: int | None
    model: str
    settings: dict[str, Any]
    selectors: dict[str, dict[str, Any]]
    dimensions: dict[str, Dimension]
    metrics: dict[str, str]
    judges: dict[str, str | None]
    similarity_threshold: float | None
    seconds: dict[str, float]
    selector_seconds: dict[str, float]
    counts: dict[str, int]
    notes: list[str]
    versions: dict[str, str]
    deciding: list[str]
    unjudged: dict[str, int]
    executor: str | None = None
    max_error: float | None = None
    memory_added: dict[str, float] = field(default_factory=dict)  # by selector, as a share
    selector_lines: list[dict[str, Any]] = field(default_factory=list)
    command: str | None = None
    limit: float | None = None
    revision: str | None = None


def curve_sizes(count: int) -> list[int]:
    """1, 2, 4, ... and `count` itself."""
    return [*(2**power for power in range((count - 1).bit_length())), count] if count else []


def _sizes(classes: Classes) -> Counter[int | None]:
    return Counter(label for label in classes if label is not None)


def largest_class(classes: Classes) -> int:
    return max(_sizes(classes).values(), default=0)


def in_largest_class(classes: Classes) -> list[float | None]:
    """None where no response has a class, so that there is no majority to be in."""
    sizes = _sizes(classes)
    largest = max(sizes.values(), default=0)
    return [float(sizes[label] == largest) if largest else None for label in classes]
