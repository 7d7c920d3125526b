"""The machine-readable files beside the leaderboard."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.model_comparison import ModelComparison, compare_selectors
from lsc_eval.analysis.ranking import Ranking
from lsc_eval.analysis.summary import Summary, tested
from lsc_eval.evaluation.result_folder import read_results
from lsc_eval.needs.program_inputs import solution
from lsc_eval.reports.comparison_text import comparison_text
from lsc_eval.reports.front_page import Front
from lsc_eval.reports.spreadsheet import spreadsheet_cell
from lsc_eval.reports.verdict_text import verdict_text

FORMAT = 1
COLUMNS = (
    *("model", "task", "run", "selector", "metric", "value", "ci_low", "ci_high", "n"),
    *("unscored", "num_samples", "seeds", "seed_std", "judge", "caveat"),
)
VIEWS = ("one_sample", "equal_samples", "equal_tokens")


def file_name(*parts: object) -> str:
    return "-".join(
        re.sub(r"[^A-Za-z0-9_]+", "_", str(part))[:60] for part in parts if part is not None
    )


def _verdict(findings: Findings) -> dict[str, Any]:
    verdict = findings.verdict
    gain = verdict.gain
    return findings.summary.identity | {
        "text": verdict_text(findings),
        "metric": verdict.metric,
        "n": verdict.questions,
        "best": verdict.ranking.leader.names if verdict.ranking else [],
        "rivals": verdict.ranking.names(beaten=False) if verdict.ranking else [],
        "gain": gain
        and tested(gain.best)
        | {"against": gain.baseline.lstrip(":"), "held_out": verdict.held_out},
        "cheapest": verdict.cheapest and asdict(verdict.cheapest),
        "enough_samples": verdict.enough_samples,
    }


def _ranking(ranking: Ranking) -> dict[str, Any]:
    return {
        "entries": list(map(asdict, ranking.entries)),
        "undecided": ranking.undecided and asdict(ranking.undecided),
        "comparisons": [
            {"first": first, "second": second} | tested(outcome)
            for (first, second), outcome in ranking.pairs.items()
        ],
    }


def _comparison(comparison: ModelComparison) -> dict[str, Any]:
    rankings = {name: getattr(comparison, name) for name in VIEWS}
    return {
        "text": comparison_text(comparison),
        "runs": {name: findings.run.info.run for name, findings in comparison.entrants.items()},
        "metric": comparison.metric,
        "n": comparison.questions,
        "selector": comparison.selector,
        "samples": comparison.samples or None,
        "tokens": comparison.budget if comparison.equal_tokens else None,
        **{name: ranking and _ranking(ranking) for name, ranking in rankings.items()},
    }


def write_summary(folder: Path, summaries: Sequence[Summary], front: Front) -> None:
    rows = [asdict(row) for summary in summaries for row in summary.rows.values()]
    comparisons = [asdict(row) for summary in summaries for row in summary.comparisons]
    calibrators = [
        s.identity | {"num_samples": s.run.num_samples, "selector": selector} | fitted.as_json()
        for s in summaries
        for selector, fitted in s.calibrators.items()
    ]
    concluded = {
        "curves": [asdict(point) for f in front.everything for point in f.curves.points],
        "stops": [asdict(point) for f in front.everything for point in f.curves.stops],
        "verdicts": list(map(_verdict, front.everything)),
        "models": list(map(_comparison, front.comparisons)),
        "same_samples": [{"on": on} | _ranking(r) for on, r in compare_selectors(front.everything)],
        "abstention": [asdict(one.row) for f in front.everything for one in f.summary.promises],
    }
    for name, content in (
        ("summary.json", {"rows": rows, "comparisons": comparisons, **concluded}),
        ("calibrators.json", {"calibrators": calibrators}),
    ):
        (folder / name).write_text(json.dumps({"format": FORMAT, **content}, indent=1) + "\n")
    with (folder / "summary.csv").open("w", newline="", encoding="utf-8") as stream:
        cells = ([spreadsheet_cell(row.get(name)) for name in COLUMNS] for row in rows)
        csv.writer(stream).writerows([COLUMNS, *cells])


def write_programs(folder: Path) -> None:
    """Each selector's choices, as the samples file that `evalplus.evaluate` takes."""
    for result in read_results(folder):
        for choice in result.choices if "pass@1" in result.metrics[0] else ():
            if choice.index is not None:
                program = solution(result.candidates[choice.index], result.question)
                name = file_name(result.task, result.run, result.seed, choice.selector)
                (folder / "evalplus").mkdir(exist_ok=True)
                with (folder / "evalplus" / f"{name}.jsonl").open("a") as stream:
                    line = {"task_id": result.question.id, "solution": program}
                    print(json.dumps(line), file=stream)
