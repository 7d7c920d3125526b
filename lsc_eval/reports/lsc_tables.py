"""The LSC paper's tables, with rows of model by method and a column for each task and metric."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lsc_eval.analysis.runs import BASELINES
from lsc_eval.analysis.summary import Figure, Summary, spread
from lsc_eval.reports.markdown import BRACKETS, figure, section, table, text
from lsc_eval.reports.titles import described_selector, marked, metric_title, short_name
from lsc_eval.reports.warnings import CUT_LIMIT, cut_share

SHORT_TASKS = ("gsm8k", "math", "triviaqa", "mmlu", "commonsense_qa", "truthfulqa_mc1")
SHORT = {f"lsc_{task}": ("exact_match",) for task in SHORT_TASKS}
LONG = {
    "lsc_msmarco": ("semantic_similarity",),
    "lsc_truthfulqa_gen": ("truth",),
    "lsc_humaneval": ("pass@1", "pass@1_plus"),
    "lsc_mbpp": ("pass@1", "pass@1_plus"),
    "lsc_cnn_dailymail": ("bertscore",),
}
CONSISTENCY = dict.fromkeys([*list(SHORT)[:4], *list(LONG)[:3]], ("consistency",))
_SHORT_NAMES = ("GSM8K", "MATH", "TriviaQA", "MMLU", "CommonsenseQA", "TruthfulQA MC1")
_LONG_NAMES = ("MS MARCO", "TruthfulQA", "HumanEval", "MBPP", "CNN/DailyMail")
NAMES = dict(zip([*SHORT, *LONG], [*_SHORT_NAMES, *_LONG_NAMES], strict=True))
SHARED_SETTINGS = (
    *("num_samples", "temperature", "top_p", "top_k", "max_tokens", "chat", "enable_thinking"),
    *("stop_rule", "weights", "dtype"),
)
_OF_CHECKPOINT = ("checkpoint", "checkpoint_digest", "share_temperature")
ABLATED = {"tokens": _OF_CHECKPOINT, "pooling": _OF_CHECKPOINT, "temperature": ()}
"""The settings that can be swept, each with what changes along with it."""
AVERAGE = ("Average", "")
KEY = f"Scores are in percent. {BRACKETS}"
SIGNS = {
    "**": "Bold beats all others in paired tests",
    "±": "After ± is the standard deviation over seeds",
    "⚠": "⚠ It mostly fell back to the first response, or its tokens never saw long answers",
    "†": "† It turned to another selector or model, which the details name",
    "‡": f"‡ Over {CUT_LIMIT:.0%} of the responses were cut",
}

Label = tuple[str, ...]
"""A row's model, perhaps its N, and its method."""


def _selectors(summaries: Sequence[Summary]) -> list[str]:
    return [*dict.fromkeys(name for s in summaries for name in s.run.info.selectors), *BASELINES]


def _conditions(summary: Summary, selector: str) -> str:
    run = summary.run
    seeds = sorted(str(info.seed) for info in run.infos)
    settings = [run.info.settings.get(name) for name in SHARED_SETTINGS]
    return repr((settings, seeds, run.info.selectors.get(selector)))


def average(
    summaries: Sequence[Summary], parts: Mapping[str, Sequence[str]], selector: str
) -> Figure | None:
    """None if a part is missing, or if the parts were not sampled alike. The interval adds the
    tasks' margins in quadrature, and a task's own metrics, which move together, linearly."""
    chosen = [summary for summary in summaries if summary.run.info.task in parts]
    settings = {_conditions(summary, selector) for summary in chosen}
    if sorted(summary.run.info.task for summary in chosen) != sorted(parts) or len(settings) > 1:
        return None
    if any(s.value(selector, m) is None for s in chosen for m in parts[s.run.info.task]):
        return None
    rows = [[s.rows[selector, m] for m in parts[s.run.info.task]] for s in chosen]
    tasks = [np.array([(row.value, row.ci_low, row.ci_high) for row in own], float) for own in rows]
    values = np.concatenate(tasks)[:, 0]
    by_seed = [s.by_seed[selector, m] for s in chosen for m in parts[s.run.info.task]]
    whole = len(set(map(len, by_seed))) == 1
    margins = [np.nansum(t[:, 1:] - t[:, :1], 0) for t in tasks]  # a constant has none
    value, (below, above) = float(values.mean()), np.linalg.norm(margins, axis=0) / len(values)
    return replace(
        rows[0][0],
        metric="average",
        value=value,
        ci_low=value - below,
        ci_high=value + above,
        unscored=0,
        caveat=max(row.caveat or "" for own in rows for row in own) or None,
        seed_std=spread(np.mean(by_seed, 0).tolist()) if whole else None,
    )


def time_added(summaries: Sequence[Summary], selector: str) -> float | None:
    """As a share of sampling, in the median task."""
    ran = [s.run for s in summaries if selector in s.run.info.selectors]
    shares = [share for run in ran if (share := run.time_overhead(selector)) is not None]
    return float(np.median(shares)) if shares else None


def memory_added(summaries: Sequence[Summary], selector: str) -> float | None:
    """As a share of what sampling holds, in the task that takes the most."""
    measured = [info.memory_added for s in summaries for info in s.run.infos]
    return max((own[selector] for own in measured if selector in own), default=None)


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.2f}"


def _table(title: str, header: Sequence[str], rows: Mapping[Label, list[str]], key: str) -> str:
    """Rows of model by method. One without any figure is left out, and a model is named once."""
    body, above = [], list[str]()
    for (*group, method), cells in rows.items():
        if set(cells) - {"–"}:
            shown = [""] * len(group) if group == above else list(map(text, group))
            body.append([*shown, text(method), *cells])
            above = group
    key += "".join(f" {why}." for sign, why in SIGNS.items() if sign in str(body))
    written = table(header, body, labels=header.index("Method") + 1)
    return section(f"### {title}", written, key) if body else ""


def _column(summary: Summary, metric: str) -> tuple[str, str]:
    run = summary.run
    task = run.title.removesuffix(f"_{short_name(run.info.model)}")
    name = text(task.replace(run.info.task, NAMES.get(run.info.task, run.info.task), 1))
    return (f"{name}+", "pass@1") if metric == "pass@1_plus" else (name, metric_title(run, metric))


def _cell(summary: Summary, selector: str, metric: str) -> str:
    row, run = summary.rows.get((selector, metric)), summary.run
    cell = figure(row, summary.winners.get(metric) == selector)
    if row is None or row.value is None:
        return cell
    cell += " †" * ([described_selector(run, selector)] != marked(run, selector))
    return cell + " ‡" * (cut_share(run) > CUT_LIMIT)


def _by_model(summaries: Sequence[Summary]) -> dict[str, list[Summary]]:
    models = dict.fromkeys(s.run.info.model for s in summaries)
    short = len(set(map(short_name, models))) == len(models)
    return {
        short_name(model) if short else model: [s for s in summaries if s.run.info.model == model]
        for model in models
    }


def _grid(
    title: str,
    summaries: Sequence[Summary],
    metrics: Callable[[Summary], Sequence[str]],
    parts: Mapping[str, Sequence[str]] | None = None,
    by_n: bool = False,
    key: str = KEY,
) -> str:
    """A column for each of a task's `metrics`, and one for the average of the `parts`."""
    found = defaultdict[Label, dict[tuple[str, str], str]](dict)
    summaries = [s for s in summaries if any(metric in metrics(s) for _, metric in s.rows)]
    for model, own in _by_model(summaries).items():
        for s in sorted(own, key=lambda s: by_n * s.run.num_samples):
            group = (model, str(s.run.num_samples)) if by_n else (model,)
            for selector in _selectors(own):
                cells = {_column(s, metric): _cell(s, selector, metric) for metric in metrics(s)}
                if parts and (mean := average(own, parts, selector)):
                    cells[AVERAGE] = figure(mean)
                found[*group, selector] |= cells
    columns = list(dict.fromkeys(column for cells in found.values() for column in cells))
    columns.sort(key=AVERAGE.__eq__)
    rows = {row: [cells.get(column, "–") for column in columns] for row, cells in found.items()}
    header, named = [" ".join(column).strip() for column in columns], {m for _, m in columns if m}
    if len(named) == 1:  # said once, the table is half as wide
        header, key = [task for task, _ in columns], f"The metric is {named.pop()}. {key}"
    if parts and AVERAGE in columns:
        key += f" The average is over {', '.join(map(NAMES.__getitem__, parts))}."
    return _table(title, ["Model", *["N"] * by_n, "Method", *header], rows, key)


def _averages(summaries: Sequence[Summary]) -> str:
    rows: dict[Label, list[str]] = {}
    for model, own in _by_model(summaries).items():
        for selector in _selectors(own):
            means = [figure(average(own, parts, selector)) for parts in (SHORT, LONG)]
            costs = time_added(own, selector), memory_added(own, selector)
            rows[model, selector] = [*means, *map(_percent, costs)]
    header = ["Model", "Method", "Short average", "Long average", "Time added", "Memory added"]
    key = f"{KEY} Costs are in percent of sampling's: the median task's time, and the most memory."
    return _table("Averages and costs", header, rows, key)


def _kind(summary: Summary) -> str:
    if "pass@1" in summary.metrics:
        return "Code"
    return "Short answers" if summary.run.short_answers == len(summary.run.ids) else "Long answers"


def overview(summaries: Sequence[Summary]) -> Iterator[str]:
    """The paper's Tables 1 to 5."""
    runs = [s for s in summaries if not s.run.info.dimensions]
    yield _averages(runs)
    for kind, parts in (("Short answers", SHORT), ("Long answers", None), ("Code", None)):
        own = [s for s in runs if _kind(s) == kind]
        yield _grid(kind, own, lambda s: [m for m in s.scores if m != "consistency"], parts)
    yield _grid("Consistency", runs, lambda s: ["consistency"], CONSISTENCY)
    yield _grid("Expected calibration error", runs, lambda s: ["ece"], key=BRACKETS)


def _main_metrics(summary: Summary) -> list[str]:
    return [metric for metric in summary.scores if metric in (summary.headline, "consistency")]


def against_n(swept: Sequence[Summary]) -> str:
    """The paper's Table 17."""
    return _grid("Number of samples", swept, _main_metrics, by_n=True)


def ablations(summary: Summary) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each set of selectors that differ in one setting alone: that, and its rising values."""
    for setting, along in ABLATED.items():
        alike = defaultdict[str, dict[str, Any]](dict)
        for label, described in summary.run.info.selectors.items():
            if setting in described:
                rest = sorted(
                    item for item in described.items() if item[0] not in (setting, *along)
                )
                alike[repr(rest)][label] = described[setting]
        for values in alike.values():
            if len(set(values.values())) > 1:
                yield setting, dict(sorted(values.items(), key=lambda item: item[1]))


def ablation_table(summary: Summary, setting: str, values: Mapping[str, Any]) -> str:
    metrics, model = _main_metrics(summary), short_name(summary.run.info.model)
    rows: dict[Label, list[str]] = {
        (model, name): [text(value), *(_cell(summary, name, metric) for metric in metrics)]
        for name, value in values.items()
    }
    header = [
        "Model",
        "Method",
        setting,
        *(" ".join(_column(summary, metric)) for metric in metrics),
    ]
    return _table(f"Ablation of {setting}", header, rows, KEY)
