import json
import re

import pytest
from scipy.stats import binomtest
from support import cli, write_lines

import lsc_eval
from lsc_eval.reports import plot_style


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Takes each run's model and rows, and gives the comparisons and the leaderboard."""
    monkeypatch.setattr(plot_style, "save", lambda draw, path: draw() is not None)

    def made(*runs):
        for number, (model, rows, *options) in enumerate(runs):
            source = write_lines(tmp_path / f"bench_{number}.jsonl", rows)
            given = {"selectors": "sc", "answer_format": "number", **dict(*options)}
            lsc_eval.evaluate(source, writer=model, **given).save(tmp_path / str(number))
        cli("report", *(tmp_path / str(n) for n in range(len(runs))), "--output", tmp_path / "all")
        found = json.loads((tmp_path / "all/summary.json").read_text())["models"]
        return found, (tmp_path / "all/leaderboard.md").read_text()

    return made


def answers(patterns, tokens=None, reference="1"):
    return [
        {"id": n, "question": f"q{n}", "responses": list(own), "reference": reference}
        | ({"token_counts": [tokens] * len(own)} if tokens else {})
        for n, own in enumerate(patterns)
    ]


def values(ranking):
    return {name: entry["value"] for entry in ranking["entries"] for name in entry["names"]}


def test_a_cheap_model_can_win_at_equal_tokens(report):
    # With 4 of its samples, `cheap` is always right. `dear` knows 8 of 10 questions.
    cheap, dear = answers(["1123"] * 40, 10), answers(["1111"] * 32 + ["2222"] * 8, 40)
    [found], board = report(("cheap", cheap), ("dear", dear[::-1]))
    assert list(values(found["one_sample"]).items()) == [("dear", 0.8), ("cheap", 0.5)]
    assert (found["tokens"], values(found["equal_tokens"])) == (40, {"cheap": 1, "dear": 0.8})
    assert found["equal_tokens"]["comparisons"][0]["p"] == pytest.approx(binomtest(8, 8).pvalue)
    assert "\n## Models on bench\n" in board
    assert "over 4 samples, cheap leads with 100.0% and beats dear in paired tests." in board
    assert "At 40 tokens a question the same holds, with 100.0%." in board


def test_a_budget_between_two_sizes_mixes_them_and_n_is_one_that_all_have(report):
    # `b` scores 1/2 with two samples (20 tokens), and 1 with four (40 tokens).
    [found], _ = report(("a", answers(["112"] * 4, 10)), ("b", answers(["1123"] * 4, 10)))
    assert (found["tokens"], found["samples"]) == (30, 2)
    assert values(found["equal_tokens"]) == pytest.approx({"a": 1, "b": 0.75})
    assert values(found["equal_samples"]) == pytest.approx({"a": 2 / 3, "b": 0.5})


def test_questions_are_paired_by_id_and_the_tests_are_corrected(report):
    a, b, c = (answers(["1"] * right + ["2"] * (20 - right)) for right in (16, 10, 4))
    [found], board = report(("b", b[::-1]), ("c", c), ("a", a))
    assert [entry["p_holm"] for entry in found["one_sample"]["entries"]] == pytest.approx(
        [None, 2 * 2 / 2**6, 3 * 2 / 2**12]
    )
    assert "a leads with 80.0% and beats c, but cannot be told from b" in board
    assert "| a | b | +30.0, p = 0.06 |" in board and "| b | c | +30.0, p = 0.06 |" in board
    assert re.search(r"\| a \| c \| \*\*\+60.0 \(\+[\d.]+, \+[\d.]+\), p = 0.001\*\* \|", board)


def test_one_model_under_two_settings_is_not_called_two_models(report):
    [found], board = report(("a", answers(["112"])), ("a", answers(["122"])))
    assert found["text"].startswith("2 runs answered") and "\n## Runs on bench\n" in board


def test_tokens_are_compared_only_where_all_have_them(report):
    [found], board = report(("a", answers(["112"], 10)), ("b", answers(["122"])))
    assert found["equal_tokens"] is None and "some have no token counts" in board


@pytest.mark.parametrize(
    "other",
    [
        ("b", answers(["12", "11"], reference="2")),
        ("b", answers(["12"])),
        ("a", answers(["12", "11"]), {"selectors": "ucs"}),
        ("a", answers(["11", "11"]), {"stop_rule": "beta"}),
    ],
    ids=["other references", "other questions", "the same samples", "a stop rule"],
)
def test_what_is_no_other_model_on_the_same_questions_is_not_ranked(report, other):
    assert report(("a", answers(["12", "11"])), other)[0] == []


def test_a_score_that_differs_from_the_runs_own_table_is_explained(report):
    [found], _ = report(("tied", answers(["12"] * 4)), ("sure", answers(["11"] * 4)))
    assert "tied has 50.0% here and 100.0% in its own table, which gives a tie" in found["text"]
