"""`report` on several folders."""

import json
import sys
from pathlib import Path

import pytest
from scipy.stats import binomtest
from support import cli, pages, read_lines, write_lines

ROWS = [
    {"id": n, "question": f"Q{n}", "responses": ["1", "2", "2"], "reference": "2"}
    for n in range(12)
]
PICK = "def pick(pool):\n    return pool.choose({})\n"


@pytest.fixture(autouse=True)
def with_responses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write_lines(Path("set.jsonl"), ROWS)


def select(folder, *flags):
    cli("select", "set.jsonl", "--answer-format", "number", *flags, "--output", folder)


def test_two_versions_of_a_selector_are_two_runs_and_are_tested_against_each_other():
    for folder, index in (("a", "0"), ("b", "0 + 1")):
        Path("versioned.py").write_text(PICK.format(index))
        select(folder, "--selectors", "versioned.pick")
        del sys.modules["versioned"]
    cli("report", "a", "b", "--output", "both")
    summary = json.loads(Path("both/summary.json").read_text())
    own = [r for r in summary["rows"] if (r["selector"], r["metric"]) == ("pick", "exact_match")]
    assert [row["value"] for row in own] == [0, 1]
    [pair] = summary["same_samples"][0]["comparisons"]
    assert pair["p"] == pytest.approx(binomtest(12, 12).pvalue)
    assert pair["first"].startswith("pick in set (pick.source=") and pair["first"] != pair["second"]
    assert "Selectors on the same samples" in pages(Path("both"))


def test_titles_name_what_differs_and_other_samples_are_not_paired():
    select("a", "--selectors", "sc", "--language", "de")
    write_lines(Path("set.jsonl"), [row | {"responses": ["2", "1", "2"]} for row in ROWS])
    select("b", "--selectors", "ucs")
    cli("report", "a", "b", "--output", "both")
    assert "set (selectors=sc, language=de)" in pages(Path("both"))
    assert json.loads(Path("both/summary.json").read_text())["same_samples"] == []


def test_a_copy_of_a_run_is_left_out_in_silence_only_if_it_is_equal():
    select("a", "--selectors", "sc")
    cli("report", "a", "--output", "b")
    cli("report", "a", "b", "--output", "both")
    assert "holds this run too" not in pages(Path("both"))
    rows = read_lines(Path("b/selections.jsonl"))
    write_lines(Path("b/selections.jsonl"), [rows[0] | {"index": 2}, *rows[1:]])
    cli("report", "a", "b", "--output", "both")
    assert "a holds this run too" in Path("both/leaderboard.md").read_text()
