"""A new answer format takes two files: its readers, and its entry in `answers/formats.py`."""

import re
from datetime import datetime

import pytest
from support import cli, figures, read_lines, write_lines

import lsc_eval
from lsc_eval.answers.formats import FORMATS, Format

RESPONSES = ["The answer is 3 May 1999.", "It was 4 May 1999.", "Answer: 1999-05-04", "Who knows?"]


def last_date(content, question):
    for written in reversed(re.findall(r"\d{4}-\d\d-\d\d|\d+ [A-Z]\w+ \d{4}", content)):
        form = "%Y-%m-%d" if "-" in written else "%d %B %Y"
        return str(datetime.strptime(written, form).date())
    return None


@pytest.fixture
def declare(monkeypatch):
    readers = dict.fromkeys(("boxed", "read", "last", "reference"), last_date)
    return lambda **rest: monkeypatch.setitem(FORMATS, "date", Format(**readers, **rest))


def test_it_is_read_compared_scored_and_shown(declare, tmp_path):
    declare(expected="a date", metrics=("exact_match", "contains"))
    rows = [{"question": "When?", "responses": RESPONSES, "reference": "4 May 1999"}]
    source, output = write_lines(tmp_path / "a.jsonl", rows), tmp_path / "out"
    cli("select", source, "--answer-format", "date", "--selectors", "auto", "--output", output)
    [line] = read_lines(output / "candidates.jsonl")
    assert line["answers"] == ["1999-05-03", "1999-05-04", "1999-05-04", None]
    assert figures(output)["auto", "exact_match"]["value"] == 1
    assert figures(output)["random", "contains"]["value"] == 0.25
    assert "nothing in its reply reads as a date" in (output / "questions.html").read_text()


def test_auto_turns_to_its_delegate(declare):
    declare(delegates=("vanilla",))
    chosen = lsc_eval.select(RESPONSES, answer_format="date")
    assert (chosen.used, chosen.answer) == ("vanilla", "1999-05-03")


def test_an_unknown_format_is_refused_with_the_list():
    with pytest.raises(lsc_eval.InputError, match="answer_format.*number, choice"):
        lsc_eval.select(RESPONSES, answer_format="date")
