"""Classes of equivalent answers."""

from bisect import bisect_left, insort
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from lsc_eval.answers import math
from lsc_eval.answers.formats import FORMATS
from lsc_eval.answers.numeric_index import TOLERANCE, Outline
from lsc_eval.answers.values import Value
from lsc_eval.core.values import AnswerFormat


@dataclass(frozen=True)
class Classes:
    """Each answer's class, named by its first member's index; None abstains."""

    of: tuple[int | None, ...]
    timeouts: int = 0


class _Leaders:
    """The first member of each class of expressions, sorted by value so that few are compared."""

    def __init__(self) -> None:
        self.answers: dict[int, str] = {}
        self.placed: list[tuple[float, int]] = []
        self.unplaced: list[int] = []
        self.timeouts = 0

    def _near(self, outline: Outline) -> list[int]:
        near = set(self.unplaced if outline else self.answers)
        for positions in outline:
            middle, reach = sum(positions), TOLERANCE * len(positions)
            low, high = (bisect_left(self.placed, (middle + x,)) for x in (-reach, reach + 1))
            near.update(index for _, index in self.placed[low:high])
        return sorted(near)

    def join(self, index: int, answer: str) -> int:
        """The class of a new answer: that of the earliest leader that matches, or its own."""
        if (outline := math.outline(answer)) is None:
            self.timeouts += 1
            return index
        for leader in self._near(outline):
            first = self.answers[leader]
            if same := math.matches(first, answer) and math.matches(answer, first):
                return leader
            if same is None:
                self.timeouts += 1
                if leader not in self.unplaced:
                    return index
                self.unplaced.remove(leader)  # or it would hold up every later answer too
                del self.answers[leader]
        self.answers[index] = answer
        for positions in outline:
            insort(self.placed, (sum(positions), index))
        if not outline:
            self.unplaced.append(index)
        return index


def classify(answers: Sequence[str | None], answer_format: AnswerFormat) -> Classes:
    """The classes of equivalent answers.

    Equivalence of expressions is not transitive (10% matches both 10 and 0.1), so an answer
    joins the earliest class whose first member matches it in both directions.
    """
    form, leaders = FORMATS[answer_format], _Leaders()
    values = {answer: form.value(answer) for answer in set(answers) if answer is not None}
    compare = form.symbolic and len({value.core for value in values.values()}) > 1
    cores: dict[Hashable, int] = {}
    variants: dict[int, dict[int, Value]] = {}
    known: dict[str | None, int] = {}
    for index, answer in enumerate(answers):
        if answer is not None and answer not in known:
            value = values[answer]
            if value.core not in cores:
                cores[value.core] = leaders.join(index, answer) if compare else index
            known[answer] = _variant(variants.setdefault(cores[value.core], {}), index, value)
    return Classes(tuple(map(known.get, answers)), leaders.timeouts)


def _variant(classes: dict[int, Value], index: int, value: Value) -> int:
    """The class, among those with one core, whose detail is this value's or leaves room for it.

    A class takes on the first binding detail, so that "3" cannot join "3 cm" to "3 m".
    """
    same = (leader for leader, first in classes.items() if first.detail == value.detail)
    free = (leader for leader, first in classes.items() if first.may_join(value))
    leader = next(same, next(free, index))
    if leader == index or value.binding:
        classes[leader] = value
    return leader
