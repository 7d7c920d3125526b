"""`fields`, for JSON answers and tool calls, and what any choice among those says of its fields."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from lsc_eval.answers import records
from lsc_eval.answers.fields import MAX_COMPARED, Comparison, leaves, pointer
from lsc_eval.answers.json_values import value_of
from lsc_eval.core.values import Selection
from lsc_eval.selectors.declarations import selector
from lsc_eval.selectors.pool import TIE, Pool, needs
from lsc_eval.selectors.votes import vote

Pointers = Sequence[Annotated[str, Field(pattern="^(/|$)")]]

_value = lru_cache(maxsize=2 * MAX_COMPARED)(value_of)  # shared, so never handed to a caller


@lru_cache(maxsize=MAX_COMPARED**2)  # the curves ask again for each subset
def _f1(one: str, other: str, comparison: Comparison) -> float:
    return 1.0 if one == other else comparison.f1(_value(one), _value(other))


@selector("takes the record whose fields agree most with the others'", in_all=False)
@needs("answers", "records")
def fields(pool: Pool, prose: Pointers = ()) -> Selection:
    """The response with the highest mean field F1 against the others. Ties go to the commoner
    whole value. The confidence is the share of samples that agree with it in every field."""
    sizes = Counter(label for label in pool.classes if label is not None)
    if not sizes:
        return vote(pool, pool.classes)
    comparison, compared = Comparison(tuple(prose)), dict(sizes.most_common(MAX_COMPARED))
    answers = [pool.answers[pool.classes.index(label)] or "" for label in compared]
    f1 = np.array([[_f1(min(a, b), max(a, b), comparison) for b in answers] for a in answers])
    means = (f1 @ list(compared.values()) - 1) / max(len(pool) - 1, 1)
    by_class: dict[int | None, float] = dict(zip(compared, means.tolist(), strict=True))
    winner = next(label for label in compared if by_class[label] >= means.max() - TIE)
    index = pool.classes.index(winner)
    agreeing = sum(
        count * _agreement(pool.answers[index] or "", answer, comparison)
        for answer, count in Counter(filter(None, pool.answers)).items()
    )
    return pool.choose(index, agreeing / len(pool), [by_class.get(c, 0) for c in pool.classes])


@lru_cache(maxsize=MAX_COMPARED**2)
def _agreement(one: str, other: str, comparison: Comparison) -> float:
    """That of the field on which two values agree least. Only prose gives a part of 1."""
    degrees = [degree for _, degree in comparison.matches(_value(one), _value(other))]
    whole = all(len(degrees) == len([*leaves(_value(answer))]) for answer in (one, other))
    return min(degrees) if whole else 0.0


def field_evidence(
    pool: Pool, index: int, voters: Sequence[int], prose: Sequence[str] = ()
) -> dict[str, Any]:
    """`fields` and `merged` for a choice. A voter without an answer counts in each share."""
    if pool.question.kind != "json" or (chosen := pool.answers[index]) is None:
        return {}
    comparison, value = Comparison(tuple(prose)), _value(chosen)
    answers = [chosen, *filter(None, (pool.answers[i] for i in voters if i != index))]
    totals = {place: 0.0 for place, _ in leaves(value)}
    for answer, count in Counter(answers).items():
        for place, degree in comparison.matches(value, _value(answer)):
            totals[place] += count * degree
    merged = comparison.merged(list(map(_value, answers)))
    return {
        "fields": {pointer(place): total / len(voters) for place, total in totals.items()},
        "merged": merged if records.admits(merged, pool.question) else None,
    }
