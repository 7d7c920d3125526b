"""What a need is."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from lsc_eval.core.tally import Tally
from lsc_eval.core.values import UNANSWERED
from lsc_eval.selectors import Pool
from lsc_eval.selectors.registry import Method


@dataclass(frozen=True)
class RunContext:
    """What is known of a run's responses before any is read. It holds no reference.

    `kinds` holds each `Question.kind` among the questions. The `writer` wrote the responses, at
    this `temperature`. `sampled` says that it is the run's own generator, `rewarded` that the
    responses come with rewards, and `recorded` with log-probabilities. `options` are there for
    needs of the user's own.
    """

    kinds: frozenset[str] = frozenset({"number"})
    writer: str = "unknown"
    temperature: float = 0.9
    sampled: bool = False
    rewarded: bool = False
    kept: frozenset[str] = frozenset()  # what a result folder has of `as_sampled.FIELDS`
    options: SimpleNamespace = field(default_factory=SimpleNamespace)
    recorded: bool = False

    @property
    def long_answers(self) -> bool:
        """Whether some question has no answer to extract."""
        return bool(self.kinds & UNANSWERED)


class Demands:
    """What a part of a run asks of its process. Workers and Ray split a run by this."""

    loads_model = False
    pays_for_calls = False  # to a language model, whose replies the store keeps
    spans_run = False  # what it learns from some questions serves the others


class ModelUse(Demands):
    loads_model = True


class Need(Demands):
    """The provider of something that a selector asks for.

    It is built before anything is sampled, and `check` raises `Unavailable` if the run cannot
    meet it. What it puts into `description` is recorded with the selector. It counts into
    `tally`, which is the current batch's.
    """

    shows_failed = False  # whether the selector gets failed responses too, as a vote does
    holds_for_subsets = True  # whether `Pool.only` can cut what it provides down, for the curves

    def __init__(self, method: Method, run: RunContext) -> None:
        self.method, self.run_context, self.tally = method, run, Tally()
        self.description: dict[str, Any] = {}
        self.check()

    def check(self) -> None:
        pass

    def serves(self, kind: str) -> bool:
        """Whether the selector can choose for questions of this `Question.kind`."""
        return True

    def applies(self, pool: Pool) -> bool:
        """Whether the selector can choose for this question."""
        return self.serves(pool.question.kind)

    def delivered(self, pool: Pool) -> bool:
        """Whether `provide` succeeded for it. If not, the selector makes no choice."""
        return True

    def provide(self, pools: list[Pool]) -> list[Pool]:
        """A batch of pools, each with what was asked for."""
        return pools
