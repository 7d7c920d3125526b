import csv
import json
import re
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from support import cli, pages, write_lines

from lsc_eval import Calibrator, InputError
from lsc_eval.analysis.runs import ScoredRun
from lsc_eval.analysis.summary import Figure
from lsc_eval.reports import lsc_tables
from lsc_eval.reports.titles import selector_title

NASTY = "=1+1|<script>window.hacked=1</script>*a*[b](c)$x^$"


def select(tmp_path, name, rows, *flags):
    source = write_lines(tmp_path / name / "set.jsonl", rows)
    cli("select", source, "--answer-format", "number", "--output", tmp_path / name, *flags)
    return tmp_path / name


def questions(count, responses=("1", "2", "2")):
    return [{"question": f"q{n}", "responses": responses, "reference": "2"} for n in range(count)]


@pytest.fixture
def nasty(tmp_path):
    rows = [
        {"id": NASTY, "question": NASTY, "responses": [f"{NASTY} 1", "it is 2", "it is 2"]},
        *questions(1, ["2"]),
    ]
    return select(tmp_path, "a", rows, "--selectors", "vanilla,sc,modex", "--writer", NASTY)


def test_text_stays_text_in_markdown_and_csv(nasty):
    html = MarkdownIt("commonmark").enable("table").render(pages(nasty))
    assert NASTY.replace("<", "&lt;").replace(">", "&gt;") in html and "<script" not in html
    with (nasty / "summary.csv").open() as stream:
        assert {row["model"] for row in csv.DictReader(stream)} == {f"'{NASTY}"}


def test_a_winner_is_marked_only_when_significant(tmp_path):
    few, many = (
        select(tmp_path, str(n), questions(n), "--selectors", "vanilla,sc") for n in (4, 30)
    )
    assert "**100.0**" not in pages(few)
    assert "| sc | **100.0** (88.4, 100.0)" in pages(many)
    related = select(
        tmp_path,
        "g",
        [row | {"group": n % 3} for n, row in enumerate(questions(30))],
        "--selectors",
        "vanilla,sc",
    )
    assert "**100.0**" not in pages(related)
    assert Calibrator.load(many, "sc")(2 / 3) == pytest.approx(31 / 32, abs=1e-3)


def test_different_runs_are_never_averaged_and_a_repeat_counts_once(tmp_path):
    first, second = select(tmp_path, "a", questions(3)), select(tmp_path, "b", questions(2, ["1"]))
    cli("report", first, second, first, "--output", tmp_path / "all")
    rows = json.loads((tmp_path / "all" / "summary.json").read_text())["rows"]
    assert sorted(
        (r["value"], r["n"]) for r in rows if (r["selector"], r["metric"]) == ("sc", "exact_match")
    ) == [(0, 2), (1, 3)]
    assert "set (input=" in pages(tmp_path / "all")


def test_a_sweep_selects_again_for_each_n(tmp_path):
    folder = select(tmp_path, "a", questions(2), "--selectors", "sc", "--sweep", "1,2,9")
    rows = json.loads((folder / "summary.json").read_text())["rows"]
    assert {
        r["num_samples"]: r["value"]
        for r in rows
        if (r["selector"], r["metric"]) == ("sc", "exact_match")
    } == {1: 0, 2: 0, 3: 1}
    assert len(list((folder / "plots").glob("*-n.png"))) == 1
    assert re.findall(r"\| (\d) \| sc \| ([\d.]+)", pages(folder)) == [
        ("1", "0.0"),
        ("2", "0.0"),
        ("3", "100.0"),
    ]
    assert Calibrator.load(folder, "sc", num_samples=2)(0.5) == pytest.approx(1 / 4, abs=1e-3)
    with pytest.raises(InputError, match="num_samples=2"):
        Calibrator.load(folder, "sc")


@pytest.mark.parametrize(
    ("flags", "scores"),
    [
        ((), {2: 0, 3: 1}),
        (("--sweep", "1,2"), {1: 0, 2: 0, 3: 1}),
        (("--num-samples", "2"), {2: 0}),
    ],
)
def test_selecting_from_a_sweep_gives_each_n_once(tmp_path, flags, scores):
    swept = select(tmp_path, "a", questions(2), "--selectors", "sc", "--sweep", "2")
    again = tmp_path / "again"
    cli("select", swept, "--selectors", "sc", *flags, "--output", again)
    rows = json.loads((again / "summary.json").read_text())["rows"]
    assert sorted(
        (r["num_samples"], r["value"], r["n"])
        for r in rows
        if (r["selector"], r["metric"]) == ("sc", "exact_match")
    ) == [(size, score, 2) for size, score in scores.items()]
    assert len((again / "candidates.jsonl").read_text().splitlines()) == 2 * len(scores)
    assert ("### Number of samples" in pages(again)) == (len(scores) > 1)


def test_settings_show_only_an_answer_format_that_held_for_the_run(tmp_path):
    flagged = select(tmp_path, "flagged", questions(1), "--selectors", "sc")
    assert "format=number" in pages(flagged)
    source = write_lines(tmp_path / "own.jsonl", [questions(1)[0] | {"answer_format": "number"}])
    cli("select", source, "--selectors", "sc", "--output", tmp_path / "own")
    assert "format=" not in pages(tmp_path / "own")


@pytest.mark.parametrize("role", ["encoder", "generator"])
def test_a_reader_other_than_the_writer_is_named(role):
    selectors = {"a": {role: "org/small"}, "b": {role: "org/big"}}
    run = ScoredRun(SimpleNamespace(model="org/big", selectors=selectors))
    assert [selector_title(run, name) for name in "ab"] == ["a (read by small)", "b"]


def values(folder, metric, column="value"):
    rows = json.loads((folder / "summary.json").read_text())["rows"]
    return sorted(r[column] for r in rows if (r["selector"], r["metric"]) == ("sc", metric))


def reseed(folder, seed):
    """As if the same run had been made with this seed."""
    for name in ("run.json", "candidates.jsonl", "selections.jsonl"):
        path = folder / name
        path.write_text(path.read_text().replace('"seed": null', f'"seed": {seed}'))


@pytest.mark.parametrize("output", [".", "merged"])
def test_reporting_on_a_parent_folder_again_finds_new_and_changed_runs(tmp_path, output):
    first = select(tmp_path, "a", questions(3), "--selectors", "sc")
    cli("report", tmp_path, "--output", tmp_path / output)
    select(tmp_path, "b", questions(2, ["1"]))
    changed = first / "run.json"
    changed.write_text(changed.read_text().replace('"notes": []', '"notes": ["Changed."]'))
    cli("report", tmp_path, "--output", tmp_path / output)
    assert values(tmp_path / output, "exact_match") == [0, 1]
    assert "Changed." in pages(tmp_path / output)


def test_scores_and_calibration_have_a_spread_over_seeds(tmp_path):
    for seed in (1, 2):
        reseed(select(tmp_path, str(seed), questions(2), "--selectors", "sc"), seed)
    wrong = tmp_path / "2" / "selections.jsonl"
    rows = [json.loads(line) for line in wrong.read_text().splitlines()]
    write_lines(wrong, [r | {"correct": False, "metrics": {"exact_match": 0}} for r in rows])
    cli("report", tmp_path)
    # The confidence is 2/3, so the seeds' ECE is 1/3 and 2/3.
    assert values(tmp_path, "exact_match", "seed_std") == [pytest.approx(1 / 2**0.5)]
    assert values(tmp_path, "ece", "seed_std") == [pytest.approx(1 / 3 / 2**0.5)]


def long_part(task, seeds=(1, 2), checkpoint="a", max_tokens=9):
    by_seed = [0.6, 0.8] if task == "lsc_mbpp" else [0, 0]
    keys = [("lsc", metric) for metric in lsc_tables.LONG[task]]
    shared = {
        "task": task,
        "settings": {"max_tokens": max_tokens},
        "selectors": {"lsc": checkpoint},
    }
    infos, value = [SimpleNamespace(seed=seed, **shared) for seed in seeds], sum(by_seed) / 2
    row = Figure("m", task, "r", "lsc", "", value, value, value, 1, 0, 1, [], None, None)
    return SimpleNamespace(
        run=ScoredRun(infos[0], infos),
        rows=dict.fromkeys(keys, row),
        value=lambda selector, metric: value,
        by_seed=dict.fromkeys(keys, by_seed),
    )


def test_the_long_average_weighs_seven_parts_and_needs_them_all_alike():
    first, *others = map(long_part, lsc_tables.LONG)
    found = lsc_tables.average([first, *others], lsc_tables.LONG, "lsc")
    assert (found.value, found.seed_std) == pytest.approx((0.2, 0.2 * 2 / 7 / 2**0.5))
    assert lsc_tables.average(others, lsc_tables.LONG, "lsc") is None
    for change in ({"seeds": (1, 3)}, {"checkpoint": "b"}, {"max_tokens": 8}):
        unlike = long_part(first.run.info.task, **change)
        assert lsc_tables.average([unlike, *others], lsc_tables.LONG, "lsc") is None


def test_the_overview_shows_an_unscored_task_as_unscored(tmp_path):
    rows = [{"question": "Why?", "responses": ["a", "b"], "answer_format": "none"}]
    unjudged = select(tmp_path, "a", rows, "--selectors", "ucs", "--judges", "truth")
    scored = select(tmp_path, "b", questions(2), "--selectors", "ucs")
    cli("report", unjudged, scored, "--output", tmp_path / "both")
    assert "| ucs | unscored |" in pages(tmp_path / "both")


def test_a_selector_that_applies_to_some_questions_says_so(tmp_path):
    rows = [*questions(2), {"question": "Why?", "responses": ["a", "b"], "answer_format": "none"}]
    text = pages(select(tmp_path, "a", rows, "--selectors", "sc,ucs"))
    assert "sc applies to only 2 of 3 questions" in text and "ucs applies" not in text
