"""The section on one run in the leaderboard's details."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from lsc_eval.analysis.caveats import by_definition
from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.paired_tests import PairedTests
from lsc_eval.analysis.runs import ScoredRun
from lsc_eval.analysis.statistics import MIN_CLUSTERS
from lsc_eval.analysis.summary import CALIBRATION, COSTS, Summary
from lsc_eval.reports.abstention_text import abstaining
from lsc_eval.reports.leaderboard_tables import SELECTORS_KEY, selectors_table
from lsc_eval.reports.markdown import figure, number, section, table, text
from lsc_eval.reports.titles import anchor, marked, metric_title, selector_title
from lsc_eval.reports.verdict_text import remarks, verdict_text
from lsc_eval.reports.warnings import MARK, notes
from lsc_eval.reports.wording import baseline_name

SHOWN_SETTINGS = (
    *("num_samples", "temperature", "top_p", "top_k", "max_tokens", "enable_thinking", "chat"),
    *("stop_rule", "backend", "dtype", "answer_format", "answer_pattern", "weights", "questions"),
    *("extra_body", "input", "limit"),
)
CURVES_KEY = (
    "These are means over random subsets in random order. The other tables give a tie to the first "
    "response, so they can differ from the last column."
)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {text(line)}" for line in lines)


def _table(summary: Summary, metrics: list[str]) -> str:
    run, rows = summary.run, []
    for selector in run.compared:
        cells = [
            (summary.rows.get((selector, m)), summary.winners.get(m) == selector) for m in metrics
        ]
        if any(row for row, _ in cells):
            rows.append([selector_title(run, selector), *(figure(*cell) for cell in cells)])
    return table(["Selector", *(metric_title(run, metric) for metric in metrics)], rows)


def _scores(summary: Summary) -> str:
    run = summary.run
    metrics = [m for m in summary.metrics if m not in COSTS or run.info.settings.get("stop_rule")]
    metrics = metrics or summary.metrics
    seeds = ", ".join(str(info.seed) for info in run.infos if info.seed is not None)
    facts = f"{run.questions} questions, N={run.num_samples}" + (f", seed {seeds}" if seeds else "")
    counts = {"cut": 0, "answerless": 0} | run.counts
    listed = ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in counts.items())
    noted = _bullets([f"Counts: {listed}.", *run_notes(run), *_too_little(summary)])
    return section("### Scores", _table(summary, metrics), noted, lead=f"{facts}.")


def _curves(findings: Findings, picture: str) -> str:
    run, metric, curves = findings.run, findings.summary.headline, findings.curves
    titles = {"random": "random (avg@N)", "oracle": "oracle (pass@k)"}
    lines = curves.of(metric)
    rows = [
        [titles.get(name) or selector_title(run, name), *(number(p.value, metric) for p in line)]
        for name, line in lines.items()
    ]
    if "random" in lines and lines["random"][0].tokens is not None:
        rows.append(["*tokens a question*", *(f"{p.tokens:,.0f}" for p in lines["random"])])
    stops = [
        text(
            f"{stop.selector} with the stop rule {stop.stop_rule}, replayed on these samples, "
            f"scores {number(stop.value, metric)} with {stop.samples:.1f} samples on average."
        )
        for stop in curves.stops
        if stop.metric == metric and not run.stop_rule
    ]
    header = [metric_title(run, metric), *(f"k={k}" for k in run.sizes)]
    blocks = table(header, rows), CURVES_KEY, *stops, picture
    return section("### With fewer samples", *blocks) if rows else picture


def run_notes(run: ScoredRun) -> Iterator[str]:
    if timeouts := run.counts["answer_timeouts"]:
        yield f"{timeouts} comparisons of answers ran out of time, and counted as no match."
    if read := run.counts["read_by_judge"]:
        judge = run.info.settings.get("read_by", "A judge")
        yield f"{judge} read the answers of {read:,} responses that mark none."
    if damaged := sum(n for name, n in run.counts.items() if name.startswith("damaged_")):
        yield f"{damaged} entries of the store were damaged, and have been made again."
    if run.counts["trained_on"]:
        yield f"The summary tokens were trained on {run.counts['trained_on']} of these questions."
    if probed := run.counts["probe_tokens"]:
        share = run.counts["probe_tokens_cached"] / probed
        yield f"vLLM's cache served {share:.0%} of the tokens that the embeddings needed."
    if run.info.settings.get("plain_answers") and run.info.task == "lsc_msmarco":
        yield "Scored against MS MARCO's plain answers, not its well-formed ones."
    for name, count in run.counts.items():
        if name.startswith("fallback_"):
            label = name.removeprefix("fallback_")
            share = count / len(run.ids)
            yield f"{label} fell back to the first response on {share:.0%} of the questions."
    for selector in run.info.selectors:
        applied = len(run.columns.get((selector, "samples_used"), ()))
        if 0 < applied < len(run.ids):
            yield f"{selector} applies to only {applied} of {len(run.ids)} questions."
    yield from (note for note in notes(run) if not note.startswith(MARK))


def _too_little(summary: Summary) -> Iterator[str]:
    rows = [row for row in summary.rows.values() if row.metric not in (*COSTS, "consistency")]
    if bare := dict.fromkeys(r.metric for r in rows if r.value is not None and r.ci_low is None):
        yield (
            f"There is no interval for {', '.join(bare)}: that needs {MIN_CLUSTERS} scored "
            "questions, or as many groups where the questions come in groups."
        )
    if constant := [name for name, fitted in summary.calibrators.items() if fitted.constant]:
        yield (
            f"The calibrator of {', '.join(constant)} is constant, and cannot tell one answer "
            "from another: the confidences were all equal, or the choices all right or all wrong."
        )


def _differences(summary: Summary) -> str:
    lines = []
    for metric, tests in summary.paired_tests.items():
        beaten = "; ".join(f"{name} over {', '.join(own)}" for name, own in _wins(tests).items())
        lines += [f"Real differences in {metric}: {beaten}."] if beaten else []
    return _bullets(lines)


def _wins(tests: PairedTests) -> dict[str, list[str]]:
    """By the better of each pair that the tests tell apart."""
    run, ranking, wins = tests.run, tests.ranking, defaultdict(list)
    baseline = tests.gain and tests.gain.baseline
    for (first, second), outcome in tests.decided.items():
        if ranking and outcome.real and outcome.value > 0:
            better, worse = (
                [baseline_name(name)] if name == baseline else ranking.entry(name).names
                for name in (first, second)
            )
            if not any(by_definition(run, name, tests.metric) for name in better):
                wins[" = ".join(marked(run, *better))].append(" = ".join(marked(run, *worse)))
    return wins


def _settings(run: ScoredRun) -> str:
    settings = {
        k: run.info.settings[k] for k in SHOWN_SETTINGS if run.info.settings.get(k) is not None
    }
    if "input" in settings:  # selected afterwards: these are the task's defaults, not the writer's
        settings = {k: v for k, v in settings.items() if k not in ("chat", "enable_thinking")}
        if settings.get("answer_format") == "none":  # the input's lines may name their own
            del settings["answer_format"]
    lines = [f"Settings: {', '.join(f'{k}={v}' for k, v in settings.items())}."]
    lines += [f"{metric}: {method}." for metric, method in run.info.metrics.items()]
    for label, described in run.info.selectors.items():
        share = run.time_overhead(label)
        cost = f"{run.seconds(label):.2f} s" + (
            "" if share is None else f", {share:.1%} of sampling"
        )
        shown = {name: value for name, value in described.items() if value not in (label, None)}
        lines.append(f"{label}: {cost}. {json.dumps(shown, ensure_ascii=False) if shown else ''}")
    return f"<details><summary>Settings and times</summary>\n\n{_bullets(lines)}\n\n</details>"


def details(findings: Findings, main_picture: str, calibration_picture: str) -> str:
    summary, run = findings.summary, findings.run
    measured = [m for m in CALIBRATION if any(metric == m for _, metric in summary.rows)]
    gains = selectors_table(findings)
    return section(
        f'<a id="{anchor(run)}"></a>\n\n## {text(run.title)}: {text(run.info.model)}',
        text(verdict_text(findings)),
        _bullets(remarks(findings)),
        section("### Gains", gains, SELECTORS_KEY if gains else ""),
        _scores(summary),
        _differences(summary),
        _curves(findings, main_picture),
        section("### Calibration", _table(summary, measured)),
        calibration_picture,
        section("### Abstaining", _bullets(abstaining(findings)[1])),
        _settings(run),
    )
