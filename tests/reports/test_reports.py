import csv
import json
import shutil
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from support import cli, write_lines

from lsc_eval import Calibrator
from lsc_eval.reports import overview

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
    html = MarkdownIt("commonmark").enable("table").render((nasty / "leaderboard.md").read_text())
    assert NASTY.replace("<", "&lt;").replace(">", "&gt;") in html and "<script" not in html
    with (nasty / "summary.csv").open() as stream:
        assert {row["model"] for row in csv.DictReader(stream)} == {f"'{NASTY}"}


def test_the_page_in_a_browser(nasty):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((nasty / "questions.html").as_uri())
        assert page.locator("details").count() == 1
        page.click("summary")
        assert page.locator(".candidate pre").first.inner_text() == f"{NASTY} 1"
        assert page.locator(".maps td").count() == 9
        assert page.locator(".candidate").nth(1).locator(".tag").first.inner_text() == "sc 0.67"
        page.uncheck("#disagree")
        assert (
            page.locator("details").count() == 2
            and not errors
            and not page.evaluate("window.hacked")
        )


def test_a_winner_is_marked_only_when_significant(tmp_path):
    few, many = (
        select(tmp_path, str(n), questions(n), "--selectors", "vanilla,sc") for n in (4, 30)
    )
    assert "**100.0**" not in (few / "leaderboard.md").read_text()
    assert "| sc | **100.0** (88.4, 100.0)" in (many / "leaderboard.md").read_text()
    related = select(
        tmp_path,
        "g",
        [row | {"group": n % 3} for n, row in enumerate(questions(30))],
        "--selectors",
        "vanilla,sc",
    )
    assert "**100.0**" not in (related / "leaderboard.md").read_text()
    assert Calibrator.load(many, "sc")(2 / 3) == pytest.approx(31 / 32, abs=1e-3)


def test_different_runs_are_never_averaged_and_a_repeat_counts_once(tmp_path):
    first, second = select(tmp_path, "a", questions(3)), select(tmp_path, "b", questions(2, ["1"]))
    cli("report", first, second, first, "--output", tmp_path / "all")
    rows = json.loads((tmp_path / "all" / "summary.json").read_text())["rows"]
    assert sorted(
        (r["value"], r["n"]) for r in rows if (r["selector"], r["metric"]) == ("sc", "exact_match")
    ) == [(0, 2), (1, 3)]
    assert "set (setting 2)" in (tmp_path / "all" / "leaderboard.md").read_text()


def test_a_sweep_selects_again_for_each_n(tmp_path):
    folder = select(tmp_path, "a", questions(2), "--selectors", "sc", "--sweep", "1,2")
    rows = json.loads((folder / "summary.json").read_text())["rows"]
    assert {
        r["num_samples"]: r["value"]
        for r in rows
        if (r["selector"], r["metric"]) == ("sc", "exact_match")
    } == {1: 0, 2: 0, 3: 1}
    assert len(list((folder / "plots").glob("*-n.png"))) == 1


def test_the_long_average_weighs_seven_parts_and_needs_them_all():
    def part(task, metrics):
        value = 0.7 if task == "lsc_mbpp" else 0
        rows = {("lsc", m): {"value": value, "ci_low": value, "ci_high": value} for m in metrics}
        return SimpleNamespace(run={"task": task, "settings": {}}, rows=rows)

    parts = [part(*item) for item in overview.LONG.items()]
    assert overview.average(parts, overview.LONG, "lsc")["value"] == pytest.approx(0.2)
    assert overview.average(parts[1:], overview.LONG, "lsc") is None


def test_a_selector_that_applies_to_some_questions_says_so(tmp_path):
    rows = [*questions(2), {"question": "Why?", "responses": ["a", "b"], "answer_format": "none"}]
    text = (select(tmp_path, "a", rows, "--selectors", "sc,ucs") / "leaderboard.md").read_text()
    assert "sc applies to only 2 of 3 questions" in text and "ucs applies" not in text
