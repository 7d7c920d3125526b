"""The result folder: run.json, candidates.jsonl and selections.jsonl."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from lsc_eval.core import exact_json
from lsc_eval.core.errors import InputError
from lsc_eval.core.files import read_json
from lsc_eval.core.results import Result, RunInfo
from lsc_eval.evaluation import result_json
from lsc_eval.evaluation.atomic_folder import RUN, restore
from lsc_eval.inputs.option_groups import checked_max_error
from lsc_eval.inputs.rows import read_rows

CANDIDATES, SELECTIONS = "candidates.jsonl", "selections.jsonl"


class Lines(NamedTuple):
    """So many `questions`' results, as they stand in the two files."""

    questions: int
    candidates: str
    selections: str

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Lines":
        candidates = map(result_json.candidates_line, results)
        selections = (line for one in results for line in result_json.selection_lines(one))
        return cls(
            len(results),
            "".join(f"{json.dumps(line)}\n" for line in candidates),
            "".join(f"{_selection(line)}\n" for line in selections),
        )


def _selection(line: result_json.Json) -> str:
    """Only a model's own values need the slower writer, which keeps all their digits."""
    return exact_json.dumps(line) if "merged" in line else json.dumps(line)


def write_folder(draft: Path, contents: Iterable[Result | Lines | RunInfo], **known: Any) -> None:
    """Into a draft from `replacing`, so that a failure loses nothing. `known` is of every run."""
    infos = []
    with (draft / CANDIDATES).open("x") as candidates, (draft / SELECTIONS).open("x") as selections:
        for item in contents:
            if isinstance(item, RunInfo):
                infos.append(replace(item, **known))
                continue
            lines = item if isinstance(item, Lines) else Lines.of([item])
            candidates.write(lines.candidates)
            selections.write(lines.selections)
    (draft / RUN).write_text(json.dumps(result_json.run_json(infos), indent=1) + "\n")


@contextmanager
def written_by_us(where: object) -> Iterator[None]:
    """Turn a fault in reading our own JSON into a message."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{where} is not as lsc_eval wrote it ({error!r:.200}).") from None


def read_infos(folder: Path) -> list[RunInfo]:
    restore(folder)
    if not (folder / RUN).is_file():
        raise InputError(f"{folder} is no result folder: it has no {RUN}.")
    run = read_json(folder / RUN)
    with written_by_us(folder / RUN):
        if run["format"] > result_json.FORMAT:
            raise InputError(f"{folder} has format {run['format']}. Upgrade lsc_eval to read it.")
        parts = run["parts"]
        if not all("max_error" in part for part in parts):
            parts = [{"max_error": _reported_max_error(folder), **part} for part in parts]
        return list(map(result_json.read_info, parts))


def _reported_max_error(folder: Path) -> float | None:
    """Earlier releases kept it only in the summary, which may be gone or broken."""
    with suppress(ValueError, LookupError, TypeError):
        return checked_max_error(read_json(folder / "summary.json")["abstention"][0]["max_error"])
    return None


def read_results(folder: Path) -> Iterator[Result]:
    selections = groupby((row for _, row in read_rows(folder / SELECTIONS)), result_json.owner)
    for where, line in read_rows(folder / CANDIDATES):
        owner, rows = next(selections, (None, iter(())))
        if owner != result_json.owner(line):
            raise InputError(f"{where} has no matching lines in {SELECTIONS}.")
        with written_by_us(where):
            result = result_json.read_result(line, rows)
        yield result
    if next(selections, None):
        raise InputError(f"{folder / CANDIDATES} ends before {SELECTIONS} does.")
