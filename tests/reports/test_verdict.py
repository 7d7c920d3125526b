import json
import re
from dataclasses import replace

import numpy as np
import pytest
from support import cli, command, write_lines

import lsc_eval
from lsc_eval.evaluation.result_folder import write_folder
from lsc_eval.reports import plot_style, wording
from lsc_eval.reports.verdict_text import remarks, verdict_text


def rows(**counts):
    """So many questions for each pattern of responses, in which `r` is the right answer."""
    digits = str.maketrans("rwxy", "1234")
    patterns = [name.translate(digits) for name, count in counts.items() for _ in range(count)]
    return [
        {"question": f"q{n}", "responses": list(own), "reference": "1"}
        for n, own in enumerate(patterns)
    ]


def evaluated(given, selectors="vanilla,sc", answer_format="number", **options):
    return lsc_eval.evaluate(given, selectors=selectors, answer_format=answer_format, **options)


def verdict(*arguments, **options):
    said = evaluated(*arguments, **options).verdict
    assert len(said.split()) <= 60
    return said


def details(*arguments, **options):
    return " ".join(remarks(evaluated(*arguments, **options)._findings[0]))


def last(pool):
    return pool.choose(len(pool) - 1)


LAST = f"{__name__}.last"


def test_a_clear_gain_with_the_cheapest_setting_that_keeps_it():
    given = [
        row | {"token_counts": [10] * 16} for row in rows(**{"wxy" + "r" * 13: 40, "w" * 16: 20})
    ]
    assert re.fullmatch(
        r"On 60 questions, sc scores 66.7% in exact_match, against 54.2% for one sample. "
        r"The gain of 12.5 points is real \(95% interval \+10.\d to \+14.\d, p < 0.001\). "
        r"The cheapest setting that keeps it is 4 samples a question.",
        verdict(given),
    )
    # Only the 13 of 1,820 subsets with one right answer can lose, and three times in four they do.
    assert re.search(
        r"costs 16 samples a question \(160 tokens\). "
        r"With 4 samples a question \(40 tokens\), it keeps 9[5-9]% of the gain",
        details(given),
    )


@pytest.mark.parametrize("selector", ["sc", "auto"])
def test_the_stop_rule_is_named_where_it_is_cheapest(selector):
    said = verdict(rows(**{"w" * 12 + "r" * 20: 10, "r" * 32: 30}), selector)
    assert re.search(r"keeps it is --stop-rule beta: \d\.?\d? of 32 samples on average", said)


def test_a_cost_counts_the_samples_that_the_questions_have():
    said = verdict(rows(**{"w" * 7 + "r" * 9: 20, "wrr": 20}))
    assert "16 samples" not in said.replace("up to 16", "").replace("of 16", "")


def test_the_first_response_and_the_oracle_are_no_candidates():
    said = verdict(rows(rwwww=80))
    assert "sc scores 0.0%" in said and "One sample is the cheapest" in said
    assert "The loss of 20.0 points is real (the same on every question, p < 0.001)" in said
    assert "vanilla" not in said and "oracle" not in said


def test_a_few_lucky_questions_are_no_evidence():
    """Any pick is right on all eight 43% of the time, though flipping signs gives p = 0.008."""
    results = evaluated(rows(rrrrrrrrrw=8), "sc")
    assert "Only 8 questions changed, too few to tell whether the gain of 10.0" in results.verdict
    assert not any(row.significant for row in results.comparisons)
    assert "would show" not in details(rows(rrrrrrrrrw=8))


def test_equal_selectors_are_named_together_and_the_others_are_tested():
    given, selectors = rows(wrrrw=40), ["vanilla", "sc", "auto", LAST]
    assert "sc and auto score best" in verdict(given, selectors)
    said = details(given, selectors)
    assert "sc beats last." in said and "the choice among 2" in said and "cannot" not in said
    close = rows(wrrrw=3, wrrrr=36, wwwrr=1), ["sc", LAST]
    assert verdict(*close).endswith(" last may be as good.")
    assert re.search(r"told from last. If its lead over last .* about \d+ quest", details(*close))
    assert "would show" not in details(rows(wrrrw=2, wwwrr=2), ["sc", LAST])


def test_a_constant_gets_no_interval_and_the_first_response_costs_one_sample():
    given = [row | {"token_counts": [7, 10, 10]} for row in rows(rrr=15, www=15)]
    results = evaluated(given)
    assert "Selecting changed no question's score" in results.verdict
    assert "interval" not in results.verdict
    assert {(row.ci_low, row.ci_high, row.p) for row in results.comparisons} == {(None, None, 1)}
    scores = {row.metric: row for row in results.summary if row.selector == "sc"}
    assert scores["consistency"].ci_low is None and scores["exact_match"].ci_low > 0
    costs = [row for row in results.summary if row.metric.endswith("_used")]
    assert [(row.selector, row.value, row.ci_low) for row in costs] == [
        *(("vanilla", 1, None), ("vanilla", 7, None), ("sc", 3, None), ("sc", 27, None))
    ]


def random_run(rng):
    """Of any size and skill, and with or without references, groups, seeds and a stop rule."""
    count, size = rng.choice([2, 6, 30, 60]), rng.choice([2, 5, 12])
    chances = rng.beta(*rng.choice([(1, 1), (6, 3), (9, 1), (2, 5)]), count)
    unreferenced, in_groups, judged, stopped, seeded = rng.random(5) < 0.25
    selectors = [name for name in ("vanilla", "auto", "ucs", "modex", LAST) if rng.random() < 0.5]
    options = {"stop_rule": "beta"} if stopped else {}
    questions, runs = [], []
    for seed in range(1 + seeded):
        given = []
        for n, chance in enumerate(chances):
            own = [
                "1" if rng.random() < chance else str(rng.choice([2, 2, 3])) for _ in range(size)
            ]
            row = {"id": n, "question": f"q{n}", "responses": own, "reference": "1"}
            row |= {"reference": None} if unreferenced or n == 20 else {}
            given.append(row | ({"group": f"g{n // 2}"} if in_groups else {}))
        results = evaluated(given, ["sc", *selectors], **options)
        judges = {"exact_match": "a judge with a long name"} if judged else {}
        runs.append(replace(results.runs[0], run="one", family="one", seed=seed, judges=judges))
        questions += [replace(one, run="one", seed=seed) for one in results.questions]
    return lsc_eval.Results(questions, runs)


@pytest.mark.parametrize("number", range(40))
def test_a_verdict_is_short_and_agrees_with_itself_and_with_every_figure(number):
    [findings] = (results := random_run(np.random.default_rng(number)))._findings
    said, verdict = verdict_text(findings), findings.verdict
    assert len(said.split()) <= 60, said
    for row in results.comparisons:
        if row.ci_low is not None:
            assert (row.ci_low > 0 or row.ci_high < 0) == (row.p_holm < 0.05), row
            assert row.ci_low <= row.value <= row.ci_high
        assert not (row.too_few and row.significant)
    gain, leader = verdict.gain.best, verdict.ranking.leader.names[0]
    for row in results.comparisons:
        if row.metric == verdict.metric and {row.selector, row.against} == {leader, "random"}:
            assert row.p_holm == gain.p_holm or verdict.gain.baseline != "random"
    if not verdict.by_definition:
        assert ("is real (" in said) == (gain.p_holm < 0.05)
        assert bool(re.search("[Kk]eep|It takes", said)) == (gain.p_holm < 0.05 and gain.value > 0)
    if printed := re.search(r"interval (\S+) to (\S+), p . ([\d.]+)", said):
        low, high, p = map(float, printed.groups())
        assert (low > 0 or high < 0) == (p < 0.05) == ("is real (" in said)
    assert not verdict.cheapest or verdict.cheapest.samples <= verdict.own.samples


def test_rounding_takes_no_figure_across_the_line():
    ends = [wording.signed(end) for end in (0.0, 0.0004, -0.00002, 1e-9, -0.123)]
    assert ends == ["0.0", "+0.04", "-0.002", "+0.001", "-12.3"]
    gain = evaluated(rows(wrr=3))._findings[0].verdict.gain.best
    said = [wording.p_value(replace(gain, p_holm=p)) for p in (0.0499, 0.05, 0.0009)]
    assert said == ["p = 0.049", "p = 0.05", "p < 0.001"]


def test_labels_alone_rank_the_selectors_by_consistency():
    texts = ["Blue whales.", "The red fox.", "A red fox.", "Red fox, surely."]
    given = [{"question": f"q{n}", "responses": texts, "labels": list("abbb")} for n in range(40)]
    said = verdict(given, "vanilla,ucs", "none")
    assert "consistency (siding with the majority)" in said and "gain of 25.0 points" in said
    unlabelled = [{"question": "?", "responses": list("211")}]
    assert "does that by definition" in verdict(unlabelled) and "gain of" not in verdict(unlabelled)


@pytest.mark.parametrize(
    ("given", "options", "expected"),
    [
        (rows(r=3, w=1), {}, "nothing to select. On 4 questions, one sample scores 75.0%"),
        (rows(rw=3), {"selectors": "vanilla"}, "none to recommend"),
        (rows(rw=1), {"selectors": "ucs", "answer_format": "none"}, "nothing was scored"),
        (
            rows(rw=1),
            {"selectors": "ucs", "answer_format": "none", "judges": "truth"},
            "lsc-eval judge",
        ),
        (rows(wrr=2), {"metrics": "bleu"}, "sc scores best in bleu1, with 100.0%. BLEU has no"),
        (rows(wrrrrrrrrr=4), {"stop_rule": "beta"}, "against 0.0% for the first sample"),
    ],
)
def test_runs_that_allow_less_say_what_they_can(given, options, expected):
    assert expected in verdict(given, **options)


def test_a_selector_is_not_ranked_on_easier_questions_than_the_others():
    long = [row | {"answer_format": "none", "correct": [False] * 3} for row in rows(www=5)]
    assert "On 10 questions, ucs scores 50.0%" in verdict(rows(wrr=5) + long, "sc,ucs")
    assert "a score for sc to be ranked" in details(rows(wrr=5) + long, "sc,ucs")


def test_a_sweep_changes_neither_the_verdict_nor_the_curves():
    plain, swept = (
        lsc_eval.evaluate(rows(wwrrr=9), selectors="sc", answer_format="number", sweep=sizes)
        for sizes in ((), (2, 4))
    )
    assert (swept.verdict, swept.curves) == (plain.verdict, plain.curves)


def test_the_terminal_ends_on_the_verdict_and_says_each_warning_once(tmp_path, monkeypatch):
    source = write_lines(
        tmp_path / "a.jsonl", [r | {"cut": [True, False, False]} for r in rows(wrr=4)]
    )
    done = command(
        "select", source, "--answer-format", "number", "--sweep", 2, "--output", tmp_path
    )
    [found] = json.loads((tmp_path / "summary.json").read_text())["verdicts"]
    assert " ".join(done.stdout.split()).endswith(found["text"]) and found["best"] == ["sc", "auto"]
    assert (
        done.stdout.count("cut at the token") == (done.stdout + done.stderr).count("out usc") == 1
    )
    board = (tmp_path / "leaderboard.md").read_text()
    assert board.split("\n\n")[2] == found["text"]
    assert board.count("![") == board.count("| :-- |") == board.count("⚠") == 1
    assert "cut at the token" not in (tmp_path / "leaderboard-details.md").read_text()
    assert all((tmp_path / link).exists() for link in re.findall(r"\]\((.+?)\)", board))
    monkeypatch.setattr(plot_style, "save", lambda draw, path: draw() is not None)
    cli("select", source, "--answer-format", "number", "--output", tmp_path)
    assert not (tmp_path / "leaderboard-papers.md").exists()


def test_thirty_runs_fit_a_short_page_in_the_order_given(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(plot_style, "save", lambda draw, path: True)
    names = [f"task{number:02}" for number in np.random.default_rng(0).permutation(30)]
    for count, name in enumerate(names, 1):
        given = rows(wrr=count) + [rows(wrr=1)[0] | {"cut": [True] * 3}] * 3
        source = write_lines(tmp_path / f"{name}.jsonl", given)
        options = {"selectors": "sc", "answer_format": "number", "curves": False}
        results = lsc_eval.evaluate(source, **options)
        (tmp_path / name).mkdir()
        write_folder(tmp_path / name, [*results.questions, *results.runs])
    cli("report", *(tmp_path / name for name in names), "--output", tmp_path / "all")
    board = (tmp_path / "all/leaderboard.md").read_text()
    assert len(board.splitlines()) < 150 and re.findall(r"\| \[(task\d+)", board) == names
    printed = capsys.readouterr().out
    assert re.findall(r"^ (task\d+)", printed, re.MULTILINE) == names
    assert "scores" not in printed + board and board.count("| :-- |") == 1
    assert board.count("⚠") == 1 and "9 to 75% of the responses were cut" in board
    details = (tmp_path / "all/leaderboard-details.md").read_text()
    assert details.count("% in exact_match, against") == 30
    assert re.findall(r"#(run-\w+)", board) == re.findall(r'<a id="(.+?)"', details)


def test_no_plot_has_over_six_lines_and_their_labels_stay_apart(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(plot_style, "save", lambda draw, path: figures.append(draw()))
    rng = np.random.default_rng(0)
    texts = [[f"{'so ' * rng.integers(4)}{rng.integers(3)}" for _ in range(4)] for _ in range(30)]
    given = [{"question": "?", "responses": own, "reference": "1"} for own in texts]
    pairs = [
        (s, r) for s in ("words", "ngrams") for r in ("mean", "soft_mean", "top_k", "graph_cut")
    ]
    selectors = [{"label": f"{s}_{r}", "similarity": s, "rule": r} for s, r in pairs]
    lsc_eval.evaluate(given, selectors=["sc", *selectors], answer_format="number").save(tmp_path)
    labelled = [axes for figure in filter(None, figures) for axes in figure.axes if axes.texts]
    covered = set()
    for axes in labelled:
        labels = [text for text in axes.texts if hasattr(text, "xyann")]
        assert len([line for line in axes.lines if line.get_linestyle() != "None"]) == len(labels)
        heights = sorted(label.xyann[1] for label in labels)
        assert len(labels) <= 6 and (np.diff(heights) > 0.06).all() and not axes.get_legend()
        if "coverage" in axes.get_title():
            covered.update(name for label in labels for name in label.get_text().split(", "))
    assert len(covered) == 9
