"""Writing one selector's choices from a result folder to a file."""

import csv
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from lsc_eval.analysis.runs import has_all_samples, largest_runs
from lsc_eval.core.errors import InputError, unknown
from lsc_eval.core.exact_json import readable
from lsc_eval.core.results import OWN_FILTERS, Choice, Result, RunInfo
from lsc_eval.core.values import digest
from lsc_eval.evaluation.result_folder import CANDIDATES, SELECTIONS, read_infos, read_results
from lsc_eval.reports.export.training_rows import Example, Examples, LeftOut
from lsc_eval.reports.spreadsheet import spreadsheet_cell


class Format(StrEnum):
    chat = "chat"
    preference = "preference"
    table = "table"


@dataclass
class Tally:
    """The rows written, and the choices left out by their reasons. `thresholds` are by run."""

    written: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    thresholds: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        reasons = ", ".join(f"{count} {reason}" for reason, count in self.left_out.most_common())
        said = f"Left out {self.left_out.total()}{f': {reasons}' if reasons else ''}."
        found = ", ".join(f"{threshold:.4g}" for threshold in self.thresholds.values())
        return said + f" Threshold for the maximum error: {found}." * bool(found)


@dataclass(frozen=True)
class Export:
    """What to export. Without a `system` message, each run's own is taken.

    The threshold for `max_error` comes from each run's own grades, or from a `calibrator` folder.
    """

    folder: Path
    format: Format
    selector: str | None = None
    min_confidence: float = 0
    task: str | None = None
    system: str | None = None
    keep_thinking: bool = False
    max_error: float | None = None
    calibrator: Path | None = None

    def write(self, output: Path) -> Tally:
        """The file replaces an earlier one only once it is whole and has a row."""
        self._check(output)
        runs, tally = largest_runs(self._runs()), Tally()
        selector = self._selector(runs.values())
        if self.max_error:
            from lsc_eval.reports.export.run_thresholds import thresholds  # it needs SciPy

            tally.thresholds = thresholds(
                self.folder, runs, selector, self.max_error, self.calibrator
            )
        rows = self._rows(runs, selector, tally)
        output.parent.mkdir(parents=True, exist_ok=True)
        draft = output.with_name(f"{output.name}.partial")
        try:
            with draft.open("w", encoding="utf-8", errors="replace", newline="") as stream:
                if output.suffix.lower() == ".csv":
                    csv.writer(stream).writerows(_cells(rows))
                else:
                    stream.writelines(f"{readable(row)}\n" for row in rows)
            if not tally.written:
                raise InputError(f"There is nothing to export. {tally}")
            draft.replace(output)
        finally:
            draft.unlink(missing_ok=True)
        return tally

    def _check(self, output: Path) -> None:
        suffixes = (".jsonl", ".csv") if self.format is Format.table else (".jsonl",)
        if output.suffix.lower() not in suffixes:
            raise InputError(f"The format {self.format} is written as {' or '.join(suffixes)}.")
        own = (CANDIDATES, SELECTIONS, "summary.csv")
        if output.resolve() in [(self.folder / name).resolve() for name in own]:
            raise InputError(f"{output} is one of the result folder's own files.")
        if not 0 <= self.min_confidence <= 1:
            raise InputError("A minimum confidence lies between 0 and 1.")
        if self.calibrator and not self.max_error:
            raise InputError("--calibrator needs --max-error.")

    def _runs(self) -> list[RunInfo]:
        infos = read_infos(self.folder)
        if self.task and self.task not in (tasks := {info.task for info in infos}):
            raise unknown("task", self.task, tasks)
        return [info for info in infos if self.task in (None, info.task)]

    def _selector(self, runs: Iterable[RunInfo]) -> str:
        held = list(dict.fromkeys(label for info in runs for label in info.selectors))
        if self.selector in held or (self.selector is None and len(held) == 1):
            return self.selector or held[0]
        raise InputError(f"Name one of this folder's selectors with --selector: {', '.join(held)}.")

    def _rows(self, runs: dict[str, RunInfo], selector: str, tally: Tally) -> Iterator[Example]:
        with closing(sqlite3.connect("")) as seen:  # a temporary file: there may be millions
            seen.execute("CREATE TABLE rows (digest TEXT PRIMARY KEY) WITHOUT ROWID")
            for result in (result for result in read_results(self.folder) if result.run in runs):
                info, threshold = runs[result.run], tally.thresholds.get(result.run)
                own = (choice for choice in result.choices if choice.selector == selector)
                try:
                    row = self._row(info, result, next(own, Choice(selector)), threshold)
                    added = seen.execute(
                        "INSERT OR IGNORE INTO rows VALUES (?)", [digest(readable(row))]
                    )
                    if not added.rowcount:
                        raise LeftOut("equal to an earlier row")
                except LeftOut as reason:
                    tally.left_out[str(reason)] += 1
                else:
                    tally.written += 1
                    yield row

    def _row(
        self, info: RunInfo, result: Result, choice: Choice, threshold: float | None
    ) -> Example:
        if choice.index is None:
            raise LeftOut(f"without a choice by {choice.selector}")
        if (self.min_confidence or self.max_error) and choice.confidence is None:
            raise LeftOut(f"without a confidence from {choice.selector}")
        if (choice.confidence or 0) < self.min_confidence:
            raise LeftOut("below the minimum confidence")
        if threshold is not None and not has_all_samples(result, info):
            raise LeftOut("with failed or missing samples")
        if threshold is not None and (choice.confidence or 0) < threshold:
            raise LeftOut("below the threshold")
        system = info.settings.get("system") if self.system is None else self.system
        short = result.question.has_short_answer or OWN_FILTERS in info.settings
        examples = Examples(result, choice, short, system, self.keep_thinking)
        if self.format is Format.chat:
            return examples.chat()
        if self.format is Format.preference:
            return examples.preference()
        return {
            "model": info.model,
            "task": result.task,
            "run": result.run,
            "seed": result.seed,
            "id": result.question.id,
            "selector": choice.selector,
            "question": result.question.text,
            "response": examples.reply(choice.index),
            "answer": choice.answer,
            "confidence": choice.confidence,
            "samples": len(choice.among or result.candidates),
            "flaw": examples.flaw(choice.index) or ("fallback" if choice.fallback else None),
            "reference": result.reference.text,
            "correct": choice.correct,
        }


def _cells(rows: Iterable[Example]) -> Iterator[Iterable[object]]:
    for number, row in enumerate(rows):
        if not number:
            yield row.keys()
        yield map(spreadsheet_cell, row.values())
