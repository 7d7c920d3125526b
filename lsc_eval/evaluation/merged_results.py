"""Gathering result folders and lm-eval's sample logs into one set of results."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from lsc_eval.core.errors import InputError
from lsc_eval.core.files import read_json
from lsc_eval.core.results import Result, RunInfo
from lsc_eval.evaluation.atomic_folder import DRAFT, OLD, RUN, restore
from lsc_eval.evaluation.result_folder import read_infos, read_results, written_by_us
from lsc_eval.evaluation.result_json import read_logged
from lsc_eval.inputs.generations import LOG_KEY
from lsc_eval.inputs.rows import read_rows

OWN_LOGS = "lm_eval"  # where `run` keeps lm-eval's files in its result folder

LEFT_OUT = (
    "⚠ {} holds this run too, with other responses, choices or scores. It is left out for {}."
)

Source = tuple[Path, list[RunInfo], Callable[[], Iterable[Result]]]


def _added(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    return {name: first.get(name, 0) + second.get(name, 0) for name in {**first, **second}}


def joined(first: RunInfo, second: RunInfo) -> RunInfo:
    """Of two processes that shared a task's questions."""
    names = ("counts", "seconds", "selector_seconds", "unjudged")
    sums: dict[str, Any] = {n: _added(getattr(first, n), getattr(second, n)) for n in names}
    return replace(first, **sums)


def check_logs(folder: Path) -> None:
    """lm-eval only warns when it cannot write its files, and may leave them cut short."""
    if not (written := list(folder.rglob("results_*.json"))):
        raise InputError("lm-eval could not write its results. Is the disk full?")
    for path in written:
        read_json(path)
    for path in folder.rglob("samples_*.jsonl"):
        _from_log(path)


def _scored_by_lm_eval(log: Path) -> int:
    """How many questions the results file beside the log covers; 0 if that file is gone."""
    task, _, time = log.stem.removeprefix("samples_").rpartition("_")
    if not (path := log.with_name(f"results_{time}.json")).is_file():
        return 0
    with written_by_us(path):
        return int(read_json(path)["n-samples"].get(task, {}).get("effective", 0))


def _from_log(path: Path) -> Source | None:
    """None for the log of a task that is not ours."""
    results, infos, questions = dict[int, Result](), [], set()
    for where, row in read_rows(path):
        questions.add(row.get("doc_id"))
        if entry := (row.get("doc") or {}).get(LOG_KEY):
            with written_by_us(where):
                result, info = read_logged(entry)
            results |= {row["doc_id"]: result} if result else {}
            infos += [info] if info else []
    responses = sum(len(result.candidates) for result in results.values())
    found, expected = len(results or questions), _scored_by_lm_eval(path)
    if found < expected or responses != sum(info.counts["responses"] for info in infos):
        raise InputError(
            f"{path} is cut short: it holds only {found}{f' of {expected}' * (found < expected)} "
            "questions. Run that command again. With `--model lsc`, its samples are in the store."
        )
    if not infos:
        return None
    return path, [reduce(joined, infos)], lambda: map(results.__getitem__, sorted(results))


def _files(path: Path) -> Iterator[Path]:
    """Sample logs and result folders' `run.json`, by name."""
    if path.is_file():
        yield path
        return
    restore(path)
    for child in sorted(c for c in path.iterdir() if c.name not in (DRAFT, OLD)):
        already_merged = child.name == OWN_LOGS and (path / RUN).is_file()
        if not already_merged and (child.is_dir() or child.match("samples_*.jsonl")):
            yield from _files(child)
    if (path / RUN).is_file():
        yield path / RUN


def _sources(path: Path) -> list[Source]:
    """From the oldest to the newest: a log's name holds its time, and results follow logs."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    found = list(_files(path))
    logs = filter(None, (_from_log(file) for file in found if file.name != RUN))
    results = sorted((file for file in found if file.name == RUN), key=os.path.getmtime)
    folders = (file.parent for file in results)
    return [*logs, *((f, read_infos(f), partial(read_results, f)) for f in folders)]


def merged(paths: Sequence[Path], max_error: float | None = None) -> Iterator[Result | RunInfo]:
    """Where a setting and seed occur twice, the last occurrence is taken, with a note if they
    differ. A `max_error` replaces each run's own."""
    sources = [source for path in paths for source in _sources(path)]
    if not sources:
        raise InputError(
            f"Found no results in {', '.join(map(str, paths))}: neither a {RUN}, nor the "
            "--log_samples output of a task with our selectors. For other logs, use `select`."
        )
    owner = {(i.run, i.seed): (n, i) for n, (_, infos, _) in enumerate(sources) for i in infos}
    contents = defaultdict[object, Counter[int]](Counter)  # a hash for each source of a run
    for number, (_, _, results) in enumerate(sources):
        for result in results():
            key, texts = (result.run, result.seed), [one.text for one in result.candidates]
            contents[key][number] += hash((*texts, repr(result.choices)))
            if owner[key][0] == number:
                yield result
    for key, (kept, info) in owner.items():
        others = (n for n, content in contents[key].items() if content != contents[key][kept])
        notes = [LEFT_OUT.format(sources[n][0], sources[kept][0]) for n in others]
        yield replace(info, max_error=max_error or info.max_error, notes=[*info.notes, *notes])
