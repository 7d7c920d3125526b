"""A vote on each field of several JSON values."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lsc_eval.answers.fields import Comparison, Place, keys_of
from lsc_eval.answers.json_values import called, frozen, is_leaf

Column = Mapping[int, Any]
"""One part of several values, by the number of each value that has it."""


class Standing(NamedTuple):
    """How a value does in the vote. The first entry that differs decides."""

    is_a_majority: bool
    majorities: float  # its fields that over half of the votes share
    support: float  # the votes that it is with, over all fields; lacking a field is a vote too
    votes: int


@dataclass
class _Tally:
    """For the fields under one series of keys, such as all items of a list. By value: the
    majorities that it holds, its fields that most values lack, and the votes that it gains."""

    held: Counter[int] = field(default_factory=Counter)
    extra: Counter[int] = field(default_factory=Counter)
    gains: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    agreed: bool = False  # whether any two agree on anything here


def ballot(value: Any) -> Hashable:
    """Equal for values that agree in every field. Items have no order, unless they are all
    numbers: those may be a point or a box."""
    if isinstance(value, dict):
        return dict, frozenset((key, ballot(entry)) for key, entry in value.items())
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return list, frozenset(Counter(map(ballot, value)).items())
    return frozen(value)


def standings(
    values: Sequence[Any], votes: Sequence[int], comparison: Comparison
) -> list[Standing]:
    """For distinct values with their votes. A field on which all differ adds to no standing."""
    total, tallies = sum(votes), defaultdict[tuple[str, ...], _Tally](_Tally)
    for place, column in _fields(dict(enumerate(values)), (), comparison):
        tally, lacking = tallies[keys_of(place)], total - sum(votes[number] for number in column)
        for number, support in _support(column, votes, place, comparison).items():
            tally.held[number] += 2 * support > total
            tally.extra[number] += 2 * lacking > total
            tally.gains[number] += support - lacking
            tally.agreed |= support > 1
    majorities, supports = [0.0] * len(values), [0.0] * len(values)
    for tally in (tally for tally in tallies.values() if tally.agreed):
        for number, held in tally.held.items():
            # Or a list that names everything would hold every majority.
            weight = min(1, 2 * held / (held + tally.extra[number])) if held else 0
            majorities[number] += weight * held
            supports[number] += tally.gains[number]
    return [
        Standing(2 * own > total, round(held, 9), round(support, 9), own)
        for own, held, support in zip(votes, majorities, supports, strict=True)
    ]


def _fields(column: Column, place: Place, comparison: Comparison) -> Iterator[tuple[Place, Column]]:
    """Each field, with what every value holds there. The items of lists are aligned first."""
    ends, lists = dict[int, Any](), dict[int, Any]()
    entries = defaultdict[tuple[str | None, str], dict[int, Any]](dict)
    for number, value in column.items():
        if is_leaf(value):
            ends[number] = value
        elif isinstance(value, list):
            lists[number] = value
        else:
            for key, entry in value.items():
                entries[called(value), key][number] = entry
    if ends:
        yield place, ends
    for (_, key), inner in entries.items():
        yield from _fields(inner, (*place, key), comparison)
    for slot in comparison.slots(lists, place):
        yield from _fields(slot, (*place, 0), comparison)


def _support(
    column: Column, votes: Sequence[int], place: Place, comparison: Comparison
) -> dict[int, float]:
    """For each value, the votes for what it holds in this field."""
    counts, texts = Counter[Hashable](), Counter[str]()
    for number, leaf in column.items():
        counts[frozen(leaf)] += votes[number]
        if comparison.is_prose(leaf, place):
            texts[leaf] += votes[number]
    near = {frozen(text): support for text, support in comparison.support(texts).items()}
    return {n: near.get(frozen(leaf)) or counts[frozen(leaf)] for n, leaf in column.items()}
