import re
import shutil

import pytest
from support import cli, write_lines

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


def test_a_full_page_takes_disagreements_first_and_the_runs_in_turn(tmp_path, monkeypatch):
    def rows(name, count, responses):
        row = {"question": "x" * 10_000, "responses": responses}
        return [row | {"id": f"{name}{n}"} for n in range(count)]

    flags = ("--selectors", "vanilla,sc")
    large = select(tmp_path, "a", rows("same", 2, ["1"]) + rows("a", 5, ["1", "2", "2"]), *flags)
    small = select(tmp_path, "b", rows("b", 1, ["1", "2", "2"]), *flags)
    monkeypatch.setattr("lsc_eval.reports.page.MAX_CHARACTERS", 45_000)
    cli("report", large, small, "--output", tmp_path / "both")
    page = (tmp_path / "both/questions.html").read_text()
    assert re.findall(r'"id": "(\w+)"', page) == ["a0", "a1", "a2", "b0"]
