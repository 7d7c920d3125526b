import json
import re

import pytest
from fake_server import serve
from support import cli, figures, pages, read_lines, write_lines


def row(answers, **columns):
    responses = [f"The answer is {answer}." for answer in answers]
    return {"question": "Q", "reference": 1250, "answer_format": "number"} | {
        "responses": responses,
        **columns,
    }


def chosen(folder, key="index"):
    return {line["selector"]: line[key] for line in read_lines(folder / "selections.jsonl")}


def select(tmp_path, rows, *flags):
    cli("select", write_lines(tmp_path / "a.jsonl", rows), "--output", tmp_path / "out", *flags)
    return tmp_path / "out"


@pytest.mark.parametrize("column", ["languages", "paths"])
def test_languages_vote_and_are_held_against_english(tmp_path, column):
    """German's 1.250 is 1250. Bengali, Swahili and Telugu would outvote it."""
    languages = ["de", "en", "fr", "bn", "sw", "te"]
    out = select(tmp_path, [row(["1.250", 7, "1 250", 7, 7, 7], **{column: languages})])
    assert (chosen(out, "answer")["clc"], chosen(out, "answer")["sc"]) == ("1250", "7")
    assert chosen(out, "confidence")["clc"] == pytest.approx(2 / 3)
    [verdict] = json.loads((out / "summary.json").read_text())["verdicts"]
    assert (verdict["gain"]["against"], verdict["best"]) == ("path:plain", ["clc"])
    assert "| de | fr | bn | sw | te | CLC |" in pages(out)

    again = tmp_path / "again"
    cli("select", out, "--selectors", "clc", "--vote-languages", "en,de,sw", "--output", again)
    assert chosen(again, "among") == {"clc": [0, 1, 4]}


def test_named_paths_fall_into_their_dimensions(tmp_path):
    paths = ["Vanilla", "order2", "Q+RwS", "rts", None, None, "formal"]
    languages = ["en", "en", "en", "en", "it", "sw", "en"]
    rows = [row(range(7), paths=paths, languages=languages)]
    among = chosen(select(tmp_path, rows, "--selectors", "coc,cpc,clc,mrc"), "among")
    assert among == {"coc": [0, 1], "cpc": [0, 2, 3], "clc": [0, 4], "mrc": [0, 1, 2, 3, 4, 6]}


def test_one_language_a_question_is_no_dimension(tmp_path):
    rows = [row(["1.250"] * 2, languages=["de"] * 2), row(["1,250"] * 2, languages=["en"] * 2)]
    out = select(tmp_path, rows)
    assert "clc" not in chosen(out) and figures(out)["sc", "exact_match"]["value"] == 1


def test_a_question_without_paths_has_no_vote_among_them(tmp_path):
    rows = [row([1250, 1250], languages=["en", "de"]), row([1, 1])]
    found = figures(select(tmp_path, rows, "--selectors", "clc,sc"))
    assert (found["clc", "exact_match"]["n"], found["sc", "exact_match"]["n"]) == (1, 2)


def paths_by_size(folder):
    lines = read_lines(folder / "candidates.jsonl")
    return {len(line["paths"]): line["paths"] for line in lines}


def test_a_sweep_takes_the_dimensions_in_turn(tmp_path):
    paths = ["plain", "order2", "order3", "rws", "rts", "sw", "de", "fr"]
    out = select(tmp_path, [row(range(8), paths=paths)], "--sweep", 4)
    assert paths_by_size(out)[4] == ["plain", "order2", "rws", "de"]


def test_a_run_sweeps_over_paths_and_samples_nothing_more(small_data, tmp_path, caplog):
    options = '{"languages": "en,sw,de", "samples_per_path": 2}'
    flags = ["--tasks", "lsc_clc", "--metadata", options, "--gen_kwargs", "temperature=1"]
    with serve(lambda body: f"The answer is {body['seed']}.") as (url, requests):
        flags += ["--model_args", f"base_url={url},model=m", "--limit", 1]
        cli("run", *flags, "--sweep", "2,4,9", "--output", tmp_path / "out")
    assert paths_by_size(tmp_path / "out") == {
        2: ["plain", "de"],
        4: ["plain", "plain", "de", "de"],
        6: ["plain", "plain", "sw", "sw", "de", "de"],
    }
    assert sum(request.get("n", 1) for request in requests) == 6
    assert re.findall(r"^\| m \| (\d) \| 0.0 ", pages(tmp_path / "out"), re.M) == ["2", "4"]
    assert "lsc_clc has 6 responses a question, not 9" in caplog.text
