"""`fields`, for JSON answers and tool calls, and what any choice among those says of its fields."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from lsc_eval.answers import records
from lsc_eval.answers.deciding_fields import deciding_parts, is_calls
from lsc_eval.answers.field_votes import Standing, ballot, standings
from lsc_eval.answers.fields import Comparison, leaves, pointer
from lsc_eval.answers.json_values import called, value_of
from lsc_eval.answers.record_classes import warnings_on
from lsc_eval.core.values import Selection
from lsc_eval.selectors.declarations import selector
from lsc_eval.selectors.pool import Pool, needs
from lsc_eval.selectors.votes import vote

Pointers = Sequence[Annotated[str, Field(pattern="^(/|$)")]]

_value = lru_cache(maxsize=128)(value_of)  # shared, so never handed to a caller


class _Class(NamedTuple):
    """Responses that took one action, and agree in the `part` of their values that decides."""

    members: list[int]
    part: Any


@selector("votes on which tools are called, and then on each field", in_all=False)
@needs("answers", "records")
def fields(pool: Pool, prose: Pointers = ()) -> Selection:
    """A vote in steps: on the action, and then on each field among those who took it.

    The confidence is the share of samples that agree with the winner in every field that decides.
    Texts below the `prose` pointers decide too, and agree by the overlap of their words.
    """
    actions = defaultdict[Hashable, list[int]](list)
    for index, label in enumerate(pool.classes):
        if label is not None:
            actions[_action(pool, index)].append(index)
    if not actions:
        return vote(pool, pool.classes)
    by_action = [_classes(pool, members, prose) for members in actions.values()]
    rivals = max(by_action, key=lambda classes: (sum(_sizes(classes)), max(_sizes(classes))))

    comparison = Comparison(tuple(prose))
    found = standings([one.part for one in rivals], _sizes(rivals), comparison)
    standing = {i: own for one, own in zip(rivals, found, strict=True) for i in one.members}
    index = _winner(pool, standing)
    chosen = next(one for one in rivals if index in one.members)
    agreeing = sum(len(one.members) * _agreement(chosen, one, comparison) for one in rivals)
    scores = [0.0] * len(pool)
    for member, own in standing.items():
        scores[member] = (own.majorities + 1) / (max(found).majorities + 1)
    selection = pool.choose(index, agreeing / len(pool), scores)
    return replace(selection, warnings=tuple(sorted(comparison.reached)))


def _action(pool: Pool, index: int) -> Hashable:
    """The tools that a response calls, however often. A record calls none. Refusals, and the
    copies of a response past a limit, have a class but no answer."""
    if (answer := pool.answers[index]) is None:
        return pool.classes[index]
    value = _value(answer)
    return frozenset(map(called, value) if is_calls(value) else ())


def _classes(pool: Pool, members: Sequence[int], prose: Sequence[str]) -> list[_Class]:
    """In an order that does not depend on that of the responses, since alignment follows it."""
    ordered = sorted(members, key=lambda index: pool.answers[index] or "")
    values = [_value(pool.answers[index] or "null") for index in ordered]
    classes = dict[Hashable, _Class]()
    for index, part in zip(ordered, deciding_parts(values, pool.question, prose), strict=True):
        classes.setdefault(ballot(part), _Class([], part)).members.append(index)
    return sorted(classes.values(), key=lambda one: -len(one.members))


def _sizes(classes: Sequence[_Class]) -> list[int]:
    return [len(one.members) for one in classes]


def _winner(pool: Pool, standing: dict[int, Standing]) -> int:
    """Equal standings go to the commoner whole value, the commoner text, and the first."""
    texts = pool.texts
    values, copies = Counter(pool.classes), Counter(texts)
    return max(standing, key=lambda i: (standing[i], values[pool.classes[i]], copies[texts[i]], -i))


def _agreement(one: _Class, other: _Class, comparison: Comparison) -> float:
    """That of the field on which they agree least. Only named prose gives a part of 1."""
    if one is other or not comparison.prose:
        return one is other
    degrees = [degree for _, degree in comparison.matches(one.part, other.part)]
    whole = all(len(degrees) == len([*leaves(own.part)]) for own in (one, other))
    return min(degrees) if whole else 0.0


def field_evidence(
    pool: Pool, index: int, voters: Sequence[int], prose: Sequence[str] = ()
) -> dict[str, Any]:
    """`fields`, `merged` and `warnings` for a choice. A voter without an answer counts in each
    share."""
    if pool.question.kind != "json":
        return {}
    warnings = set(warnings_on(pool.answers, pool.candidates, pool.question))
    if (chosen := pool.answers[index]) is None:
        return {"warnings": warnings}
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
        "warnings": warnings | comparison.reached,
    }
