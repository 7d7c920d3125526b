"""`evaluate`: what `lsc-eval select` does, from Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsc_eval.analysis.runs import gather_runs
from lsc_eval.api.delivery import selections
from lsc_eval.core.protocols import Encoder, Executor, Generator
from lsc_eval.core.results import Result, RunInfo
from lsc_eval.core.values import Selection
from lsc_eval.evaluation.atomic_folder import replacing
from lsc_eval.evaluation.recorded_run import RecordedRuns
from lsc_eval.evaluation.result_folder import write_folder
from lsc_eval.harness.open_models import open_models
from lsc_eval.inputs.formats import Source
from lsc_eval.store.database import default_path

if TYPE_CHECKING:
    from lsc_eval.analysis.abstention import Abstention
    from lsc_eval.analysis.curves import CurvePoint
    from lsc_eval.analysis.findings import Findings
    from lsc_eval.analysis.summary import Difference, Figure, Summary


@dataclass(frozen=True)
class Results:
    """What `evaluate` found: each question's result, and how each run was made."""

    questions: list[Result] = field(repr=False)
    runs: list[RunInfo] = field(repr=False)

    @cached_property
    def _summaries(self) -> "list[Summary]":
        from lsc_eval.analysis.summary import Summary  # SciPy imports slowly

        return [Summary(run) for run in gather_runs(self.runs, self.questions)]

    @cached_property
    def _findings(self) -> "list[Findings]":
        from lsc_eval.analysis.findings import findings_of

        return findings_of(self._summaries)

    @property
    def verdict(self) -> str:
        """The leaderboard's sentences, in a paragraph for each run."""
        from lsc_eval.reports.verdict_text import verdict_text

        return "\n\n".join(map(verdict_text, self._findings))

    @property
    def curves(self) -> "list[CurvePoint]":
        """A point for each selector, metric and number of samples, as in summary.json."""
        return [point for findings in self._findings for point in findings.curves.points]

    @property
    def summary(self) -> "list[Figure]":
        """A row for each selector and metric, as in summary.json."""
        return [row for summary in self._summaries for row in summary.rows.values()]

    @property
    def comparisons(self) -> "list[Difference]":
        return [row for summary in self._summaries for row in summary.comparisons]

    @property
    def abstention(self) -> "list[Abstention]":
        """With a `max_error`, a row for each selector that has a confidence, as in summary.json."""
        return [one.row for findings in self._findings for one in findings.summary.promises]

    @property
    def selections(self) -> list[dict[str, Selection]]:
        """For each of `questions`, the selections by selector."""
        return list(map(selections, self.questions))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a result folder with its reports."""
        from lsc_eval.reports.leaderboard import write_reports

        with replacing(Path(folder)) as draft:
            write_folder(draft, [*self.questions, *self.runs])
            write_reports(draft)


def _source(rows: Any) -> Source:
    if isinstance(rows, str | os.PathLike):
        return Path(rows).expanduser()
    return list(rows.to_dict("records") if hasattr(rows, "iterrows") else rows)


def evaluate(
    rows: Iterable[Mapping[str, Any]] | str | os.PathLike[str],
    *,
    model: str | Generator | Encoder | None = None,
    model_args: Mapping[str, Any] | str = "",
    encoder: str | Encoder | None = None,
    executor: Executor | None = None,
    confirm_run_unsafe_code: bool = False,
    task: str | None = None,
    limit: int | None = None,
    sweep: Sequence[int] = (),
    writer: str | None = None,
    **options: Any,
) -> Results:
    """Select and score among responses: a path, a DataFrame, or dicts with `question` and
    `responses` or `response`.

    The keywords are the flags of `lsc-eval select`, such as `selectors` and `reference_column`.
    """
    models = open_models(model, model_args, default_path(), confirm_run_unsafe_code)
    options["encoder"] = models.adopt(encoder, executor)
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if value is not None
    }
    contents = list(RecordedRuns(_source(rows), given, models, task, limit, writer).contents(sweep))
    results = Results(
        [item for item in contents if isinstance(item, Result)],
        [item for item in contents if isinstance(item, RunInfo)],
    )
    for run in gather_runs(results.runs, results.questions):
        run.misreads.log(run.title)
    return results
