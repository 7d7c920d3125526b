"""A result folder's figures beside those that a paper prints."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lsc_eval.analysis.findings import findings_of
from lsc_eval.analysis.runs import PATH, gather_runs
from lsc_eval.analysis.summary import Summary
from lsc_eval.evaluation.result_folder import read_infos, read_results
from lsc_eval.reports.lsc_tables import CONSISTENCY, LONG, NAMES, SHORT, average, time_added
from lsc_eval.reports.markdown import figure, section, table, text
from lsc_eval.reports.wording import counted

_TABLE_4 = ("gsm8k", "math", "triviaqa", "mmlu", "truthfulqa_gen", "msmarco", "humaneval")
CONSISTENCY_TASKS = {f"lsc_{name}": NAMES[f"lsc_{name}"] for name in _TABLE_4}
LEGEND = (
    "Figures are percentages, with the spread over seeds and the 95% interval. TruthfulQA's truth, "
    "which the long average includes, and the consistency of long answers need a judge. The time "
    "is known only for tasks that were sampled in one go."
)


def beside_the_paper(folder: Path, their_model: str, published: dict[str, Any]) -> str:
    swept = list(map(Summary, gather_runs(read_infos(folder), read_results(folder))))
    summaries = [findings.summary for findings in findings_of(swept)]
    run, questions = summaries[0].run, max(summary.run.questions for summary in summaries)
    title = f"# {text(run.info.model)} beside the paper's {text(their_model)}"
    if "table_1" not in published:
        known = (s for s in summaries if s.run.info.task in published)
        return section(title, *(_mrc_table(s, published[s.run.info.task]) for s in known))
    first = _paired(published["table_1"], partial(_averages, summaries))
    fourth = _paired(published["table_4"], partial(_consistency, summaries))
    return section(
        title,
        f"Questions per task: up to {questions:,}. Responses: {run.num_samples}. Seeds: "
        f"{len(run.infos)}. The paper has 1,000, 10 and 3. {LEGEND}",
        "## Table 1: averages",
        table(["Selector", "From", "Short average", "Long average", "Time added"], first, 2),
        "## Table 4: consistency",
        table(["Selector", "From", *CONSISTENCY_TASKS.values(), "Average"], fourth, 2),
    )


def _mrc_table(summary: Summary, theirs: Mapping[str, float]) -> str:
    run = summary.run
    rows = [name if name in run.info.selectors else PATH + name for name in theirs]
    ours = ["this run", *(figure(summary.rows.get((row, summary.headline))) for row in rows)]
    both = table(["From", *map(text, theirs)], [ours, ["the paper", *map(str, theirs.values())]])
    return section(f"## {text(run.title)}, on {counted(run.questions, 'question')}", both)


def _paired(
    theirs: Mapping[str, Sequence[float | None]], ours: Callable[[str], list[str]]
) -> Iterator[list[str]]:
    for selector, values in theirs.items():
        yield [text(selector), "this run", *ours(selector)]
        yield [text(selector), "the paper", *("n/a" if v is None else f"{v:g}" for v in values)]


def _averages(summaries: Sequence[Summary], selector: str) -> list[str]:
    averages = [figure(average(summaries, parts, selector)) for parts in (SHORT, LONG)]
    share = time_added(summaries, selector)
    return [*averages, "–" if share is None else f"{100 * share:.2f}"]


def _consistency(summaries: Sequence[Summary], selector: str) -> list[str]:
    by_task = {s.run.info.task: s.rows.get((selector, "consistency")) for s in summaries}
    mean = average(summaries, CONSISTENCY, selector)
    return list(map(figure, [*map(by_task.get, CONSISTENCY_TASKS), mean]))
