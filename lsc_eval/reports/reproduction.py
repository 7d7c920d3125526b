"""A result folder's figures beside those that a paper prints."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lsc_eval.analysis.runs import PATH, gather_runs
from lsc_eval.analysis.summary import Summary
from lsc_eval.evaluation.result_folder import read_infos, read_results
from lsc_eval.inputs.path_names import PLAIN, REWRITES
from lsc_eval.reports.lsc_tables import LONG, SHORT, average, time_added
from lsc_eval.reports.markdown import figure, section, table, text
from lsc_eval.reports.wording import counted

CONSISTENCY_TASKS = {
    "lsc_gsm8k": "GSM8K",
    "lsc_math": "MATH",
    "lsc_triviaqa": "TriviaQA",
    "lsc_mmlu": "MMLU",
    "lsc_truthfulqa_gen": "TruthfulQA",
    "lsc_msmarco": "MS MARCO",
    "lsc_humaneval": "HumanEval",
}
_LANGUAGES = ["bn", "de", PLAIN, "es", "fr", "ja", "ru", "sw", "te", "th", "zh"]
MRC_TABLES = {
    "lsc_cpc": ("Table 1: rewrites", [*REWRITES, "cpc"]),
    "lsc_clc": ("Table 2: languages", [*_LANGUAGES, "clc"]),
    "lsc_mrc": ("Table 3: votes", ["coc", "cpc", "clc", "mrc"]),
    "lsc_coc": ("Table 5: orders", [PLAIN, *(f"order{n}" for n in range(2, 9)), "coc"]),
}
LEGEND = (
    "Figures are percentages, with the spread over seeds and the 95% interval. TruthfulQA's truth, "
    "which the long average includes, and the consistency of long answers need a judge. The time "
    "is known only for tasks that were sampled in one go."
)


def beside_the_paper(folder: Path, their_model: str, published: dict[str, Any]) -> str:
    summaries = list(map(Summary, gather_runs(read_infos(folder), read_results(folder))))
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


def _mrc_table(summary: Summary, theirs: Sequence[float]) -> str:
    title, names = MRC_TABLES[summary.run.info.task]
    titles = {k: v for own in summary.run.info.dimensions.values() for k, v in own.paths.items()}
    rows = [n if n in summary.run.info.selectors else PATH + n for n in names]
    ours = [figure(summary.rows.get((row, summary.headline))) for row in rows]
    return section(
        f"## {title}, on {counted(summary.run.questions, 'question')}",
        table(
            ["From", *(text(titles.get(name, name.upper())) for name in names)],
            [["this run", *ours], ["the paper", *(f"{value:.1f}" for value in theirs)]],
        ),
    )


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
    mean = average(summaries, dict.fromkeys(CONSISTENCY_TASKS, ("consistency",)), selector)
    return list(map(figure, [*map(by_task.get, CONSISTENCY_TASKS), mean]))
