"""The questions that fit on the page, read from a result folder."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lsc_eval.analysis.runs import largest_runs
from lsc_eval.core.results import Result, RunInfo
from lsc_eval.evaluation.result_folder import read_infos, read_results
from lsc_eval.reports.page import entries
from lsc_eval.reports.page.typesetting import Typesetter

Rank = tuple[bool, int, int]
"""Whether selectors disagree, and how early a question comes among its like and among all."""

MAX_CHARACTERS = 30 * 2**20


class Content(NamedTuple):
    """All of the page that needs no statistics. `questions` are JSON, and `brought` is by run."""

    questions: list[str]
    maths: list[str]
    brought: dict[str, set[str]]


def read_content(folder: Path) -> Content:
    """Of a sweep it takes the largest run."""
    infos, typesetter = largest_runs(read_infos(folder)), Typesetter()
    brought: dict[str, set[str]] = {name: set() for name in infos}
    kept = _fitting((r for r in read_results(folder) if r.run in infos), infos, brought)
    by_need = sorted((not disagree, -early, entry) for (disagree, _, early), entry in kept)
    questions = sorted((place, typesetter.added_to(entry)) for _, place, entry in by_need)
    return Content([entry for _, entry in questions], list(typesetter.numbers), brought)


def _brought(result: Result) -> Mapping[str, Any]:
    """What came with the input, and so needs a word of explanation."""
    given, scored = result.reference, any(one.reward is not None for one in result.candidates)
    return {"correct": given.labels, "labels": given.classes, "scores": scored}


def _fitting(
    results: Iterable[Result], infos: Mapping[str, RunInfo], brought: dict[str, set[str]]
) -> list[tuple[Rank, str]]:
    """Disagreements go first, and the runs in turn."""
    turns, size = Counter[tuple[str, bool]](), 0
    kept: list[tuple[Rank, str]] = []  # a heap, least wanted first
    dropped: Rank | tuple[()] = ()
    for place, result in enumerate(results):
        brought[result.run].update(name for name, given in _brought(result).items() if given)
        kind = result.run, entries.disagree(result)
        turns[kind] += 1
        if (rank := (kind[1], -turns[kind], -place)) < dropped:
            continue
        entry = entries.in_script(entries.entry(result, infos[result.run]))
        if len(entry) <= MAX_CHARACTERS:
            heapq.heappush(kept, (rank, entry))
            size += len(entry)
        while size > MAX_CHARACTERS:
            dropped, entry = heapq.heappop(kept)
            size -= len(entry)
    return kept
