"""The tables that set the selectors side by side, over all tasks of the record."""

from benchmarks.papers.claims import LONG, RECORDED, SHORT, written
from benchmarks.papers.evidence import Pooled
from benchmarks.papers.record import RECORD
from lsc_eval.evaluation.result_folder import read_results
from lsc_eval.reports.markdown import table

TRUTHFUL, CODE = LONG
HEADLINE = {
    "random": "One sample",
    "sc": "SC",
    "wucs": "WUCS",
    "usc": "USC",
    "lsc": "LSC",
    "lsc_topk": "LSC, Dynamic Top-K",
    "auto": "`auto`",
}
COLUMNS = {
    "Short answers right": (SHORT, "exact_match"),
    "HumanEval passed": ((CODE,), "pass@1"),
    "Majority: short answers": (SHORT, "consistency"),
    "Majority: TruthfulQA": ((TRUTHFUL,), "consistency"),
    "Majority: stronger models' prose": ((RECORDED,), "consistency"),
}


def _cells(runs, selector, figure):
    """A selector that did not run on all of a column's tasks has no figure there."""
    for tasks, metric in COLUMNS.values():
        own = [runs[task] for task in tasks]
        ran = all(len(run.scored(selector, metric)[0]) for run in own)
        yield figure(Pooled(own, metric)) if ran else "–"


def _time_added(runs, selector):
    live = [runs[task] for task in (*SHORT, *LONG) if selector in runs[task].info.selectors]
    sampling = sum(info.seconds["sampling"] for run in live for info in run.infos)
    return f"{100 * sum(run.seconds(selector) for run in live) / sampling:.1f}" if live else "–"


def headline(runs):
    def row(selector):
        levels = _cells(runs, selector, lambda pooled: f"{100 * pooled.level(selector).value:.1f}")
        return [HEADLINE[selector], *levels, _time_added(runs, selector)]

    return table(["Percent", *COLUMNS, "Time added"], map(row, HEADLINE))


def against_auto(runs):
    def row(selector):
        gaps = _cells(runs, selector, lambda pooled: written(pooled.gap(selector, "auto")))
        return [f"`{selector}`", *gaps]

    named = dict.fromkeys(
        name for task in (*SHORT, *LONG, RECORDED) for name in runs[task].choosing
    )
    return table(["Selector", *COLUMNS], map(row, [n for n in (*named, "random") if n != "auto"]))


def alike(task, selector, other):
    """On how many of the record's questions two selectors choose the same response."""
    results = read_results(RECORD / task.removeprefix("lsc_"))
    picks = [{choice.selector: choice.index for choice in own.choices} for own in results]
    return f"{sum(own[selector] == own[other] for own in picks)} of {len(picks)}"


def failed(path):
    """Of CPC's responses on that path."""
    own = [
        c for result in read_results(RECORD / "cpc") for c in result.candidates if c.path == path
    ]
    return f"{sum(candidate.failed for candidate in own)} of {len(own)}"


def tables(runs):
    return {
        "headline": headline(runs),
        "against_auto": against_auto(runs),
        "wucs_by_fluency": alike(RECORDED, "wucs", "wucs_fluency"),
        "usc_first_in_prose": alike(RECORDED, "usc", "vanilla"),
        "usc_first_in_code": alike(CODE, "usc", "vanilla"),
        "failed_rws": failed("rws"),
        "failed_rts": failed("rts"),
    }
