"""What the page says of a run as a whole. The words and figures are the leaderboard's own."""

from collections import Counter
from collections.abc import Mapping

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from lsc_eval.analysis.calibration import reliability
from lsc_eval.analysis.caveats import caveat
from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.runs import ScoredRun
from lsc_eval.analysis.summary import COSTS, Summary
from lsc_eval.reports import leaderboard_tables as tables
from lsc_eval.reports.comparison_text import comparison_text
from lsc_eval.reports.details import run_notes
from lsc_eval.reports.front_page import Front
from lsc_eval.reports.markdown import figure
from lsc_eval.reports.page import selector_notes
from lsc_eval.reports.page.entries import Json
from lsc_eval.reports.plot_style import colours
from lsc_eval.reports.titles import described_selector, run_title, short_name
from lsc_eval.reports.verdict_text import remarks, verdict_text
from lsc_eval.reports.warnings import warnings

MAX_METRICS = 3


def openings(front: Front, brought: Mapping[str, set[str]]) -> Json:
    names = {findings: _names(findings.run) for findings in front.everything}
    shared = Counter(name for own in names.values() for name in own)
    runs = [
        _opening(findings)
        | {"names": own, "name": next(name for name in own if shared[name] == 1)}
        | {"brought": sorted(brought[findings.run.info.run])}
        for findings, own in names.items()
    ]
    return {
        "runs": runs,
        "allRuns": _cells(front.table()) if len(runs) > 1 else [],
        "models": list(map(comparison_text, front.comparisons)),
        "keys": {"ranking": tables.SELECTORS_KEY, "allRuns": tables.RUNS_KEY},
    }


def _names(run: ScoredRun) -> list[str]:
    """What a link may call it. The page's own links take the first that no other run has."""
    info = run.info
    names = [run.title, run_title(run), info.run, info.task, info.model, short_name(info.model)]
    return list(dict.fromkeys([*names, _title(run)]))


def _title(run: ScoredRun) -> str:
    return f"{run.title}: {run.info.model}".removesuffix(": unknown")


def _cells(markdown: str) -> list[list[str]]:
    """A table's header and rows, as plain text."""
    nodes = SyntaxTreeNode(MarkdownIt().enable("table").parse(markdown)).walk()
    return [
        ["".join(part.content for part in cell.walk() if part.type == "text") for cell in row]
        for row in (node.children for node in nodes if node.type == "tr")
    ]


def _opening(findings: Findings) -> Json:
    run, ranking, summary = findings.run, findings.verdict.ranking, findings.summary
    curves = findings.curves.of(summary.headline)
    return {
        "key": run.info.run,
        "title": _title(run),
        "questions": run.questions,
        "entries": len(run.ids),
        "seeds": len(run.infos),
        "samples": run.num_samples,
        "verdict": verdict_text(findings),
        "remarks": remarks(findings),
        "warnings": [warning for warning, _ in warnings([run])],
        "notes": list(run_notes(run)),
        "curves": [(name, [(p.k, p.value) for p in line]) for name, line in curves.items()],
        "calibration": [_calibration(summary, name) for name in summary.confidences],
        "ranking": _cells(tables.selectors_table(findings)),
        "ranked": [name for entry in ranking.entries for name in entry.names] if ranking else [],
        "selectors": [
            {"name": name, "does": selector_notes.does(d), "compared": selector_notes.compared(d)}
            | {"colour": colours(run)[name], "caveat": caveat(run, name)}
            for name, d in run.info.selectors.items()
        ],
        **_scores(summary),
    }


def _calibration(summary: Summary, name: str) -> Json:
    figures = {metric: figure(summary.rows.get((name, metric))) for metric in ("ece", "auroc")}
    return {"name": name, "bins": reliability(*summary.confidences[name]), **figures}


def _scores(summary: Summary) -> Json:
    """Of every selector and baseline, ranked or not."""
    run, info = summary.run, summary.run.info
    names = dict.fromkeys([summary.headline, *summary.metrics])
    metrics = [name for name in names if name not in COSTS and name in summary.metrics]
    metrics = metrics[:MAX_METRICS]
    rows = [
        [described_selector(run, name), *(figure(summary.rows.get((name, m))) for m in metrics)]
        for name in run.compared
    ]
    return {
        "metrics": [[name, info.judges.get(name), info.metrics.get(name)] for name in metrics],
        "scores": rows if metrics else [],
    }
