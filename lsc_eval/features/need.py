"""What a need is, and what it may use."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, TypeVar

from lsc_eval.backends.models import Models
from lsc_eval.inputs.options import TaskOptions
from lsc_eval.selectors import Pool
from lsc_eval.selectors.registry import Method

T = TypeVar("T")


@dataclass
class Setup:
    """What the needs of one run share. It holds no reference.

    `sampled` says that the candidates come from `models.generator`, and `rewarded` that they come
    with rewards. `kinds` holds each `Question.kind` of the run. `counts` and each selector's
    `seconds` go into run.json.
    """

    options: TaskOptions
    models: Models
    temperature: float = 0.9
    sampled: bool = False
    kinds: Collection[str] = ("short",)
    rewarded: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _shared: dict[object, Any] = field(default_factory=dict)

    @property
    def long_answers(self) -> bool:
        """Whether some question has no answer to extract."""
        return any(kind != "short" for kind in self.kinds)

    def take_counts(self, model: object) -> None:
        """Make what the model has counted since the last call part of this run."""
        if counts := getattr(model, "counts", None):
            self.counts.update(counts)
            counts.clear()

    def shared(self, kind: Callable[["Setup"], T]) -> T:
        """The run's one instance of a helper that several needs use."""
        if kind not in self._shared:
            self._shared[kind] = kind(self)
        return self._shared[kind]


class Need:
    """The provider of something that a selector asks for.

    It is built before anything is sampled, and `check` raises `Unavailable` if the run cannot
    meet it. What it puts into `description` is recorded with the selector.
    """

    shows_failed = False  # whether the selector gets failed responses too, as a vote does

    def __init__(self, method: Method, setup: Setup) -> None:
        self.method, self.setup = method, setup
        self.description: dict[str, Any] = {}
        self.check()

    def check(self) -> None:
        pass

    def applies(self, pool: Pool) -> bool:
        """Whether the selector can choose for this question."""
        return True

    def delivered(self, pool: Pool) -> bool:
        """Whether `provide` succeeded for it. If not, the selector makes no choice."""
        return True

    def provide(self, pools: list[Pool]) -> list[Pool]:
        """A batch of pools, each with what was asked for."""
        return pools
