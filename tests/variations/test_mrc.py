import re

import pytest
from fake_server import serve
from support import ROOT, cli, evaluate, figures, logged, pages, read_lines, write_lines

from lsc_eval import InputError

OPTIONS = '{"languages": ["en", "de", "sw"], "orders": [1, 2, 3]}'


def scripted(body):
    """problem0's answer is 1250, and problem1's 1251."""
    prompt = body["prompt"]
    asked = re.split("Question: |Frage: |Swali: ", prompt)[-1]
    first = "problem0" in asked
    if "Do not solve" in prompt:
        return " easy problem0" if first else ""
    if "Then write" in prompt:
        return (
            " plain problem0\nAnswer: The answer is 7." if first else " problem1 about 1251 things"
        )
    if asked.startswith("de"):
        return " Die Antwort ist 1.250.\n\nFrage: 99" if first else " Keine Ahnung."
    if asked.startswith("sw"):
        return " Jibu ni 7."
    if asked.startswith(("easy", "plain")):
        return " The answer is 7."
    order = "".join(re.findall(r"shot(\d)", prompt))
    answers = {"0123": (3, 1250), "0132": (1251, 1250), "0213": (1251, 5)}
    return f" The answer is {answers[order][first]}."


@pytest.fixture
def drawn(monkeypatch):
    """The last figure of each kind."""
    figures = {}

    def save(draw, path):
        figures[path.stem.rpartition("-")[2]] = figure = draw()
        return figure is not None

    monkeypatch.setattr("lsc_eval.reports.plot_style.save", save)
    return figures


def test_votes_and_consistency_by_hand(small_data, tmp_path, drawn):
    with serve(scripted) as (url, requests):
        cli(
            "run",
            "--tasks",
            "lsc_mrc",
            "--model_args",
            f"base_url={url},model=m",
            "--metadata",
            OPTIONS,
            "--output",
            tmp_path,
        )
    first, second = sorted(read_lines(tmp_path / "candidates.jsonl"), key=lambda row: row["id"])
    assert first["paths"] == [
        "plain",
        "order2",
        "order3",
        "rws",
        "q_rws",
        "rts_q",
        "rts",
        "de",
        "sw",
    ]
    assert first["answers"] == ["1250", "1250", "5", "7", "1250", "7", "7", "1250", "7"]
    assert second["answers"] == ["3", "1251", "1251", None, None, None, None, None, "7"]
    assert sum(second["failed"]) == 4 and len(requests) == 10 + 7  # a shared prompt is sent once

    found = {key: row["value"] for key, row in figures(tmp_path).items()}
    assert [found[d, "exact_match"] for d in ("coc", "cpc", "clc", "mrc")] == [1, 0, 0.5, 1]
    expected = [2 / 3, (3 / 5 + 1 / 5) / 2, (1 + 1 / 2) / 2, (4 / 8 + 2 / 8) / 2]
    assert [
        found[d, "reasoning_consistency"] for d in ("coc", "cpc", "clc", "mrc")
    ] == pytest.approx(expected)
    assert (found["path:order2", "exact_match"], found["path:sw", "exact_match"]) == (1, 0)
    assert "| 50.0 | 66.7 | 100.0 |" in pages(tmp_path)
    marks = {
        kind: {line.get_label()[:4]: line.get_xdata()[0] for line in drawn[kind].axes[0].lines}
        for kind in ("figure_3", "figure_4")
    }
    assert list(marks["figure_3"].values()) == pytest.approx(expected[:3])
    assert marks["figure_4"] == pytest.approx({"Min": 0.5, "Mean": 2 / 3, "Max": 1, "COC": 1})

    cli("select", tmp_path, "--output", tmp_path / "again")
    assert {key: row["value"] for key, row in figures(tmp_path / "again").items()} == found


def test_nineteen_named_paths_and_any_selector_among_them(tiny, public_data):
    selectors = ["mrc", {"name": "lsc_phrase", "among": "clc"}, "wucs"]
    results = evaluate(
        "lsc",
        {"pretrained": tiny, "max_length": 8192},
        ["lsc_mrc"],
        {"selectors": selectors},
        limit=1,
    )
    [question] = logged(results, "lsc_mrc")
    assert len(set(question["paths"])) == len(question["responses"]) == 19
    assert [row["samples_used"] for row in logged(results, "lsc_mrc", "selection")] == [19, 8, 19]


def test_a_stock_back_end_runs_clc_and_says_what_cpc_needs(tiny, small_data):
    arguments, options = {"pretrained": tiny}, {"languages": "en,de"}
    ours, stock = (
        logged(evaluate(model, arguments, ["lsc_clc"], options), "lsc_clc")
        for model in ("lsc", "hf")
    )
    assert [q["responses"] for q in ours] == [q["responses"] for q in stock]
    with pytest.raises(InputError, match="--model lsc"):
        evaluate("hf", arguments, ["lsc_cpc"])


def test_custom_questions_take_coc_cpc_and_the_documented_variation(tmp_path, monkeypatch):
    example = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "extending.md").read_text(), re.S
    )[-1]
    (tmp_path / "my_variations.py").write_text(example)
    monkeypatch.syspath_prepend(tmp_path)
    options = {
        "data": str(write_lines(tmp_path / "q.jsonl", [{"question": "Q", "reference": 4}])),
        "answer_format": "number",
    }
    options |= {"variations": "coc,cpc,my_variations.Tones", "orders": [1, 2]}
    options["exemplars"] = [
        {"question": f"q{n}", "answer": f"a{n}", "rewrite": f"r{n}"} for n in (1, 2)
    ]
    with serve(lambda body: "Easier\nAnswer: 4") as (url, _):
        results = evaluate("lsc", {"base_url": url, "model": "m"}, ["lsc_custom"], options)
    assert [
        results["results"]["lsc_custom"][f"exact_match,{d}"] for d in ("coc", "cpc", "tones", "mrc")
    ] == [1] * 4


def test_tables_across_models_and_path_counts(small_data, tmp_path, drawn):
    def script(body):
        steady = body["model"] == "a" or (body["model"] == "b" and "problem0" in body["prompt"])
        return f"The answer is {1250 + ('problem1' in body['prompt']) if steady else body['seed']}."

    runs = [(model, '{"languages": ["en", "de"]}', "temperature=0") for model in "abc"]
    runs.append(("a", '{"languages": ["en"], "samples_per_path": 2}', "temperature=0.6"))
    with serve(script) as (url, _):
        for number, (model, options, settings) in enumerate(runs):
            cli(
                "run",
                "--tasks",
                "lsc_clc",
                "--model_args",
                f"base_url={url},model={model}",
                "--metadata",
                options,
                "--gen_kwargs",
                settings,
                "--output",
                tmp_path / "runs" / str(number),
            )
    cli("report", tmp_path / "runs", "--output", tmp_path / "all")
    page = pages(tmp_path / "all")
    assert "| CLC, 2 questions | 3 | 1.00 " in page and "| a | 2 | – | 100.0 " in page
    assert re.findall(r"-figure_(\d)\w*\.png", page) == ["3", "6", "5"]
    [axes] = drawn["figure_5_1"].axes
    assert sorted(label.get_text() for label in axes.texts) == [
        "SC in English",
        "greedy, in English",
    ]
    [axes] = drawn["figure_6"].axes
    assert axes.lines[0].get_xydata().tolist() == [[1, 1], [0.75, 0.5], [0.5, 0]]
