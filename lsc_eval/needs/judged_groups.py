"""The need `groups`: the classes into which a language model sorts the responses."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from lsc_eval.core.results import Classes
from lsc_eval.needs.need import Need, RunContext
from lsc_eval.selectors import Pool
from lsc_eval.selectors.registry import Method


class Sorter(Protocol):
    name: str

    def sorted(
        self, cases: Sequence[tuple[str, Sequence[str]]], errors: Counter[str]
    ) -> list[Classes | None]:
        """For each question and its responses, each one's class. None where the model failed,
        and why goes into `errors`."""


class JudgedGroups(Need):
    """Where the model gives no groups, the selector makes no choice, and that is counted."""

    pays_for_calls = True
    holds_for_subsets = False  # the model would have sorted fewer responses otherwise

    def __init__(self, method: Method, run: RunContext, sorter: Sorter) -> None:
        super().__init__(method, run)
        self.sorter, self.description["judge"] = sorter, sorter.name

    def provide(self, pools: list[Pool]) -> list[Pool]:
        cases = [(pool.question.text, pool.texts) for pool in pools if len(set(pool.texts)) > 1]
        errors = self.tally.errors[f"groupings for {self.method.label}"]
        found, provided = iter(self.sorter.sorted(cases, errors)), []
        for pool in pools:
            classes = next(found) if len(set(pool.texts)) > 1 else [0] * len(pool)
            provided.append(pool.with_values("groups", classes) if classes else pool)
        return provided

    def delivered(self, pool: Pool) -> bool:
        return "groups" in pool.values
