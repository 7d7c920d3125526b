"""A vote on each field of several JSON values."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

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


def ballot(value: Any) -> Hashable:
    """Equal for values that agree in every field. Items have no order, unless they are all
    numbers: those may be a point or a box."""
    if isinstance(value, dict):
        return dict, frozenset((key, ballot(entry)) for key, entry in value.items())
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return list, frozenset(Counter(map(ballot, value)).items())
    return frozen(value)


class FieldTable:
    """Distinct values, aligned once, so that any number of votes among them are quick.

    An option is one thing that a field may hold. A group has the fields under one series of keys,
    such as all items of a list. Options, fields and groups go by their numbers.
    """

    def __init__(self, values: Sequence[Any], comparison: Comparison) -> None:
        self.values, self.comparison = values, comparison
        held: list[list[int]] = [[] for _ in values]
        options, groups = dict[tuple[int, int, Hashable], int](), dict[tuple[str, ...], int]()
        self._near: list[tuple[int, int, float]] = []  # options that agree by degrees
        for field, (place, column) in enumerate(_fields(dict(enumerate(values)), (), comparison)):
            group, texts = groups.setdefault(keys_of(place), len(groups)), dict[str, int]()
            for number, leaf in column.items():
                option = options.setdefault((field, group, frozen(leaf)), len(options))
                held[number].append(option)
                if comparison.is_prose(leaf, place):
                    texts[leaf] = option
            self._near += [(texts[a], texts[b], d) for a, b, d in comparison.overlaps([*texts])]
        self._held = list(map(np.array, held))
        self._field, self._group = np.array([option[:2] for option in options]).T
        self._cached = cache(self._standings)  # the curves' subsets often hold the same votes

    def standings(self, votes: Mapping[int, int]) -> dict[int, Standing]:
        """For the values of these numbers. A group in which all differ adds to no standing."""
        return self._cached(tuple(sorted(votes.items())))

    def _standings(self, counted: tuple[tuple[int, int], ...]) -> dict[int, Standing]:
        votes = dict(counted)
        if len(votes) == 1:
            return {number: Standing(True, 0, 0, own) for number, own in votes.items()}
        given, total = list(votes.values()), sum(votes.values())
        options = np.concatenate([self._held[number] for number in votes])
        owners = np.repeat(range(len(votes)), [len(self._held[number]) for number in votes])
        counts = np.bincount(options, np.take(given, owners), len(self._field))
        lacking = total - np.bincount(self._field, counts)[self._field[options]]
        support = counts.copy()
        for option, other, degree in self._near:
            support[option] += degree * counts[other]
        support, groups = support[options], self._group[options]

        agreed = np.bincount(groups, support > 1)[groups] > 0
        gains = np.bincount(owners, agreed * (support - lacking))
        # A list counts for less if it is mostly extras, or one of everything would always win.
        lists = np.unique(groups * len(votes) + owners, return_inverse=True)[1]
        is_held = 2 * support > total
        held, extra = (np.bincount(lists, own)[lists] for own in (is_held, 2 * lacking > total))
        weights = np.minimum(1, 2 * held / np.maximum(held + extra, 1))
        majorities = np.bincount(owners, is_held * weights)
        rows = zip(votes, given, majorities.round(9).tolist(), gains.round(9).tolist(), strict=True)
        return {n: Standing(2 * own > total, most, gain, own) for n, own, most, gain in rows}

    def agreement(self, one: int, other: int) -> float:
        """That of the field on which two values agree least. Only named prose gives a part of 1."""
        if one == other or not self._near or len(self._held[one]) != len(self._held[other]):
            return float(one == other)
        degrees = self.comparison.matches(self.values[one], self.values[other])
        found = [degree for _, degree in degrees]
        return min(found) if len(found) == len(self._held[one]) else 0.0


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
