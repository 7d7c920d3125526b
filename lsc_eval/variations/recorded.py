"""MRC's dimensions in responses that exist already, and the first few of such responses."""

import re
from collections import Counter
from collections.abc import Mapping

from lsc_eval.core.results import Dimension
from lsc_eval.core.values import ResponseSet
from lsc_eval.inputs.option_groups import MGSM_LANGUAGES, PathOptions
from lsc_eval.inputs.path_names import PLAIN, REWRITES

EVERY_PATH = "every_path"  # so that other selectors choose among the languages that do not vote


def recorded_dimensions(
    paths: Mapping[str, str | None], options: PathOptions
) -> dict[str, Dimension]:
    """From a file's `paths` with their languages. A path of no known dimension votes in `mrc`."""
    names, languages = list(paths), {name for name in paths if paths[name] == name}
    named = languages if "vote_languages" in options.model_fields_set else set()
    silent = {*MGSM_LANGUAGES, *named} - set(options.vote_languages)
    varied = {
        "coc": {PLAIN: "order1"} | {n: n for n in names if re.fullmatch(r"order\d+", n)},
        "cpc": REWRITES,
        "clc": {PLAIN: "en"} | {name: name for name in names if name in languages},
    }
    found = {}
    for dimension, titles in varied.items():
        own = {name: title for name, title in titles.items() if name in names}
        voters = [name for name, title in own.items() if title not in silent]
        if own.keys() - {PLAIN}:
            found[dimension] = Dimension(own, voters or list(own))
    known = {name for dimension in found.values() for name in dimension.paths}
    voting = {name for dimension in found.values() for name in dimension.voters}
    others = {name: name for name in names if name not in known}
    found["mrc"] = Dimension(others, [name for name in names if name in voting or name in others])
    return found | ({EVERY_PATH: Dimension({}, names)} if voting != known else {})


def default_votes(dimensions: Mapping[str, Dimension]) -> list[str]:
    """Of votes among the same paths, the first."""
    first = {frozenset(dimensions[name].voters): name for name in reversed(list(dimensions))}
    return [name for name in dimensions if name in first.values() and name != EVERY_PATH]


def first_in_turn(
    found: ResponseSet, count: int, dimensions: Mapping[str, Dimension]
) -> ResponseSet:
    """The dimensions take turns with their paths, and every path that votes gives one response
    before any gives a second. Without dimensions these are simply the first `count`."""
    places: dict[str | None, int] = {}
    for name, dimension in dimensions.items():
        for place, voter in enumerate(dimension.voters if name != EVERY_PATH else ()):
            places.setdefault(voter, place)
    taken, turns = Counter[str | None](), []
    for index, candidate in enumerate(found.candidates):
        path = candidate.path if dimensions else None
        turns.append((path not in places, taken[path], places.get(path, 0), index))
        taken[path] += 1
    return found.only(sorted(turn[-1] for turn in sorted(turns)[:count]))
