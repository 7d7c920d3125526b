"""Which columns hold responses: one or, in a wide sheet, one for each of a question's."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from lsc_eval.core.errors import InputError
from lsc_eval.inputs.columns import LIKELY, advice, find_column, name_and_number, plain_name
from lsc_eval.inputs.samples import PLURALS

OWN_KEYS = (*PLURALS, "reward")
"""What a row may say of one response."""
_NOUN = "(response|output|completion|generation|prediction)s?"
_LIKE_A_RESPONSE = re.compile(rf"(.*_)?{_NOUN}(_?\d+|_[a-z]|_text)?(_\(.*\))?|response_.*")
_ABOUT_A_RESPONSE = re.compile(
    r".*_(id|time|ms|tokens|length|count|format|type|model|index|number|correct|score)"
    r"|(num|n|expected|gold|correct|reference|target)_.*"
)


class Layout(NamedTuple):
    """`responses` has, for each response in a row, the columns of its `OWN_KEYS`.

    `unused` are the other columns that seem to hold responses or, in a wide sheet, their grades.
    """

    responses: tuple[dict[str, str], ...]
    unused: tuple[str, ...]


@lru_cache(64)
def layout(names: tuple[str, ...], flagged: tuple[str, ...], taken: tuple[str, ...]) -> Layout:
    """Of a row with these names. Flags gave the `taken` ones another meaning."""
    free = [name for name in names if plain_name(name) not in map(plain_name, taken)]
    if flagged:
        chosen = [column for name in flagged for column in _named(names, name)]
    elif lists := find_column("", free, "responses"):
        chosen = [lists]
    else:
        chosen = _numbered(free, "response")
    responses = {column: {"response": column} for column in chosen}
    stems = {name_and_number(column)[0] for column in chosen}
    unused = [name for name in free if _seems_a_response(name, stems)]
    for key in OWN_KEYS[1:] if len(responses) > 1 else ():
        columns = _companions(free, responses, key)
        if None in columns or len(set(columns)) < len(columns):
            unused += [name for name in free if name_and_number(name)[0] == key]
            continue
        for own, column in zip(responses.values(), filter(None, columns), strict=True):
            own[key] = column
    used = {column for own in responses.values() for column in own.values()}
    return Layout(tuple(responses.values()), tuple(name for name in unused if name not in used))


def _named(names: Sequence[str], wanted: str) -> list[str]:
    """The column of this name or, without one, those that number it."""
    if column := find_column("", names, wanted):
        return [column]
    if numbered := _numbered(names, plain_name(wanted)):
        return numbered
    raise InputError(f"no column {wanted!r}. {advice('response', names)}")


def _numbered(names: Sequence[str], stem: str) -> list[str]:
    """In the order of their numbers, after the column without one."""
    marks = {name: mark for name in names for own, mark in [name_and_number(name)] if own == stem}
    if not {"a", "b"} <= set(marks.values()):  # `response_n` alone is not the 14th
        marks = {name: mark for name, mark in marks.items() if not mark.isalpha()}
    if plain := find_column("", names, stem):
        marks = {name: mark for name, mark in marks.items() if mark or name == plain}
    return sorted(marks, key=lambda name: (len(marks[name]), marks[name]))


def _companions(names: Sequence[str], responses: Iterable[str], key: str) -> list[str | None]:
    """For `Response 2` and "score": `Response 2 score`, or else `Score 2`."""
    alike = defaultdict[str, list[str]](list)
    for name in names:
        alike[plain_name(name)].append(name)
    numbered = {name_and_number(name): name for name in reversed(names)}
    return [
        find_column("", alike[plain_name(f"{response}_{key}")], f"{response}_{key}")
        or numbered.get((key, name_and_number(response)[1]))
        for response in responses
    ]


def _seems_a_response(name: str, stems: Collection[str]) -> bool:
    (stem, mark), plain = name_and_number(name), plain_name(name)
    if mark and (stem in stems or stem in (*LIKELY["response"], "sample")):
        return True
    return bool(_LIKE_A_RESPONSE.fullmatch(plain) and not _ABOUT_A_RESPONSE.fullmatch(plain))
