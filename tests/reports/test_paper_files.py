"""The papers' tables and figures, and what a report must never misstate."""

import csv
import re
import time
from dataclasses import replace

import numpy as np
import pytest
from fakes import FakeWithTokens
from support import cli, pages, write_lines

import lsc_eval
from lsc_eval.core.memory import watched
from lsc_eval.core.requests import SummaryTokens
from lsc_eval.reports import curve_plots, leaderboard_tables, lsc_tables, plot_style, run_plots
from lsc_eval.reports.details import details


def rows(*patterns):
    return [
        {"id": n, "question": f"q{n}", "responses": list(own), "reference": "1"}
        for n, own in enumerate(patterns)
    ]


def evaluated(given, selectors, **options):
    return lsc_eval.evaluate(given, selectors=selectors, **{"answer_format": "number"} | options)


def lowest(pool):
    return pool.choose(min(range(len(pool)), key=pool.texts.__getitem__), 0.5)


def gives_up(pool):
    return replace(pool.choose(0, 0.5), fallback=True)


LOWEST, GIVES_UP = f"{__name__}.lowest", f"{__name__}.gives_up"


def drawn(figure):
    """Each labelled line's colour and last value."""
    labels = (text for axes in figure.axes for text in axes.texts if hasattr(text, "xyann"))
    return [(label.get_text(), label.get_color(), label.xy[1]) for label in labels]


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(plot_style, "save", lambda *_: False)


def test_selectors_that_tie_at_n_keep_their_own_curves():
    [findings] = evaluated(rows("12", "12", "22"), ["sc", LOWEST])._findings
    assert findings.verdict.ranking.leader.names == ["sc", "lowest"]
    ends = {label: end for label, _, end in drawn(curve_plots.plot_curves(findings, []))}
    assert (ends["sc"], ends["lowest"]) == pytest.approx((1 / 3, 2 / 3))


def test_a_selector_has_one_colour_in_every_panel():
    given = rows("2213", "1123", "2113", "2333")
    [findings] = evaluated(given, ["vanilla", "sc", LOWEST], sweep=[2])._findings
    figures = curve_plots.plot_curves(findings, []), curve_plots.plot_sweep(findings)
    labels = [one for f in (*figures, run_plots.plot_run(findings.summary)) for one in drawn(f)]
    colours = [{c for label, c, _ in labels if label == name} for name in ("sc", "lowest")]
    assert list(map(len, colours)) == [1, 1] and colours[0] != colours[1]


def test_a_selector_that_fell_back_is_marked_everywhere(tmp_path, no_plots):
    results = evaluated(rows(*["122"] * 9), ["sc", GIVES_UP])
    results.save(tmp_path)
    cli("report", tmp_path, "--latex")
    assert "gives_up ⚠ scores best" in results.verdict
    for line in pages(tmp_path).splitlines():
        assert not line.startswith("|") or ("⚠" in line) == ("gives_up" in line), line
    assert "⚠ gives_up fell back to the first response on 100%" in pages(tmp_path)
    assert "(!) It mostly fell" in (tmp_path / "leaderboard-tables/short-answers.tex").read_text()
    with (tmp_path / "summary.csv").open() as stream:
        assert {row["selector"] for row in csv.DictReader(stream) if row["caveat"]} == {"gives_up"}
    labels = [label for label, *_ in drawn(run_plots.plot_run(results._findings[0].summary))]
    assert "gives_up ⚠" in labels and "gives_up" not in labels


class Trained(FakeWithTokens):
    """A checkpoint's name is the source that it was trained on, and its number of tokens."""

    def summary_tokens(self, source, allow_base):
        groups, count = source.split("-")
        vectors = np.ones((int(count), 2), np.float32)
        return SummaryTokens(vectors, "fake", "fake", training={"groups": {groups: 1}}), True


def lsc(checkpoint, label=None, **settings):
    return {"name": "lsc", "label": label or checkpoint, "summary_tokens": checkpoint, **settings}


@pytest.mark.parametrize(("answer_format", "marked"), [("none", {"gsm8k-6"}), ("number", set())])
def test_tokens_that_saw_no_long_answers_are_marked_on_those(answer_format, marked):
    selectors = [lsc("gsm8k-6"), lsc("mmlu_brief-6")]
    results = evaluated(rows("122"), selectors, model=Trained(), answer_format=answer_format)
    assert {row.selector for row in results.summary if row.caveat} == marked


def test_selectors_that_differ_in_one_setting_form_a_sweep():
    selectors = [lsc("math-6"), lsc("math-2"), lsc("math-6", "cold", temperature=0.1)]
    [findings] = evaluated(rows("211", "122"), selectors, model=Trained())._findings
    sweeps = dict(lsc_tables.ablations(findings.summary))
    assert sweeps == {
        "tokens": {"math-2": 2, "math-6": 6},
        "temperature": {"cold": 0.1, "math-6": 0.5},
    }
    figure = curve_plots.plot_ablation(findings.summary, "tokens", sweeps["tokens"])
    assert [list(axes.lines[0].get_ydata()) for axes in figure.axes] == [[0.5, 0.5], [1, 1]]
    assert [tick.get_text() for tick in figure.axes[0].get_xticklabels()] == ["2", "6"]


def test_a_stop_rule_saves_from_the_samples_that_the_questions_have():
    verdict = evaluated(rows(*["2" * 12 + "1" * 20] * 10, *["1" * 16] * 30), "sc").verdict
    assert re.search(r"--stop-rule beta: [\d.]+ of 20 samples on average", verdict)


def test_agreeing_with_its_own_vote_is_never_called_real():
    given = [row | {"reference": None} for row in rows(*["211"] * 30)]
    given.append({"question": "Why?", "responses": list("abb"), "answer_format": "none"})
    [unreferenced] = evaluated(given, "sc")._findings
    assert unreferenced.verdict.by_definition
    assert "by definition" in leaderboard_tables.selectors_table(unreferenced)
    [referenced] = evaluated(rows(*["211"] * 30), "sc")._findings
    said = details(referenced, "", "")
    assert "Real differences in exact_match" in said and "differences in consistency" not in said
    assert referenced.summary.winners == {"exact_match": "sc"}


def test_few_changes_among_many_questions_are_named_as_that():
    verdict = evaluated(rows(*["111"] * 497, *["211"] * 3), "sc", curves=False).verdict
    assert "On 500 questions" in verdict and "Only 3 questions changed, too few" in verdict


def test_tables_have_models_by_methods_with_and_without_intervals(tmp_path, no_plots):
    for model, patterns in (("org/α", ["211", "122"]), ("org/b", ["211", "111"])):
        source = write_lines(tmp_path / "sums.jsonl", rows(*patterns))
        evaluated(source, "sc", writer=model, sweep=[1]).save(tmp_path / model)
    cli("report", tmp_path / "org/α", tmp_path / "org/b", "--latex", "--output", tmp_path)
    tables = tmp_path / "leaderboard-tables"
    plain, whole = ((tables / f"short-answers{form}.tex").read_text() for form in ("-plain", ""))
    assert "$\\alpha$ & sc & 50.0 \\\\\n & random & 50.0 \\\\\n & oracle & 100.0 \\\\\n" in plain
    assert "\\midrule\nb & sc & 100.0 \\\\" in plain and "interval" not in plain
    assert "sc & 50.0 (1.3, 98.7)" in whole and r"\label{tab:short-answers}" in whole
    by_n = (tables / "number-of-samples-plain.tex").read_text()
    assert r"Model & N & Method & sums exact\_match & sums consistency" in by_n
    assert "b & 1 & sc & 50.0 & 100.0" in by_n and "b & 3 & sc & 100.0 & 100.0" in by_n
    evaluated(source, "sc").save(tmp_path / "unswept")
    cli("report", tmp_path / "unswept", "--output", tmp_path)
    assert not (tables / "number-of-samples.tex").exists() and (tables / "consistency.tex").exists()


def test_a_peak_of_memory_counts_even_if_it_is_over():
    held, seen, shares = [100], [], {"other": 1}

    def read():
        seen.append(held[0])
        return seen[-1]

    with watched(read, shares, "step"):
        held[0] = 150
        while seen.count(150) < 2:
            time.sleep(0.001)
        held[0] = 90
    assert shares == {"other": 1, "step": 0.5}
