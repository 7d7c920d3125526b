import json

import pytest
from support import DATA, cli, command, figures, needs_data, pages, read_lines, write_lines

from lsc_eval import InputError

ROWS = [
    {"id": 7, "question": "é\u2028?", "responses": ["It is 2", None, "", "So 2"], "reference": 2.0},
    {"question": "b", "responses": ["5<|im_end|>"], "reference": "6", "other": [1]},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def select(path, output, *flags):
    cli(
        "select",
        path,
        "--selectors",
        "sc",
        "--output",
        output,
        *(flags or ("--answer-format", "number")),
    )
    return [
        (r["id"], r["answer"], r["confidence"], r["correct"])
        for r in read_lines(output / "selections.jsonl")
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"question": "c", "resp', "line 3: not valid JSON"),
        (
            '{"id": "7", "question": "c", "responses": ["1"]}',
            "line 3: the id '7' is already used on line 1",
        ),
        ('{"question": "c", "responses": "1"}', "line 3: responses"),
        ('{"question": "c", "responses": []}', "line 3: there are no responses"),
        ('{"question": "c", "responses": ["1"], "correct": [true, false]}', "line 3: correct"),
        ('{"question": "c", "responses": ["1"], "reference": "Paris"}', "line 3: the reference"),
        ('{"question": "c", "responses": ["1"], "language": "xx"}', "line 3: language"),
        (json.dumps({"question": "c", "responses": ["1"] * 5000}), "line 3: over the limit"),
        (
            json.dumps({"question": "c", "responses": ["1" * 3 * 2**20]}),
            "line 3: a response is over",
        ),
        ("3", "line 3: expected a JSON object"),
    ],
    ids=range(10),
)
def test_a_bad_line_is_named_and_earlier_results_stay(tmp_path, line, message):
    source, output = tmp_path / "a.jsonl", tmp_path / "out"
    source.write_text(LINES)
    select(source, output)
    before = {path: path.read_bytes() for path in output.glob("*.*")}
    source.write_text(LINES + line)
    with pytest.raises(InputError, match=message):
        select(source, output)
    assert {path: path.read_bytes() for path in output.glob("*.*")} == before


def test_bad_input_exits_with_status_2_and_one_message(tmp_path):
    line = [
        "select",
        write_lines(tmp_path / "a.jsonl", ROWS),
        "--selectors",
        "sc",
        "--output",
        tmp_path,
    ]
    done = command(*line)
    assert (
        done.returncode == 2 and done.stderr.count("\n") == 1 and "--answer-format" in done.stderr
    )
    assert "Traceback" in command(*line, "--debug").stderr


def test_the_stated_limits_are_served(tmp_path):
    responses = ["1", "2", "2", "3"] * 256 + ["word " * 2**18 + "2"]
    source = write_lines(tmp_path / "a.jsonl", [{"question": "q", "responses": responses}])
    assert select(source, tmp_path) == [("0", "2", 513 / 1025, None)]


def test_labels_decide_and_sc_does_not_apply_to_long_answers(tmp_path):
    row = {
        "question": "q",
        "responses": ["1", "1", "2"],
        "reference": "1",
        "correct": [False, False, True],
    }
    source = write_lines(tmp_path / "a.jsonl", [row])
    assert select(source, tmp_path)[0][3] is False
    assert select(source, tmp_path, "--answer-format", "none") == [("0", None, None, None)]
    assert "| sc | n/a |" in pages(tmp_path)


def test_one_row_per_sample_in_any_order(tmp_path):
    rows = [
        {"task_id": task, "solution": text}
        for task, text in (("B", "b1"), ("A", "a1"), ("B", "b2"))
    ]
    cli(
        "select",
        write_lines(tmp_path / "a.jsonl", rows),
        "--selectors",
        "ucs",
        "--output",
        tmp_path,
    )
    assert [(r["id"], r["responses"]) for r in read_lines(tmp_path / "candidates.jsonl")] == [
        ("B", ["b1", "b2"]),
        ("A", ["a1"]),
    ]


def test_the_stop_rule_is_replayed(tmp_path):
    source = write_lines(
        tmp_path / "a.jsonl",
        [{"question": "q", "responses": list(r)} for r in ("1111222222", "1211111222")],
    )
    assert [
        row[1]
        for row in select(source, tmp_path, "--answer-format", "number", "--stop-rule", "beta")
    ] == ["1", "1"]
    assert figures(tmp_path)["sc", "samples_used"]["value"] == (4 + 7) / 2


@needs_data
@pytest.mark.parametrize(
    ("name", "kind", "count"),
    [
        ("olot_gsm8k", "number", 3),
        ("pyfade_gsm8k", "number", 3),
        ("every_eval_ever_math", "math", 10),
    ],
)
def test_real_lm_eval_logs(tmp_path, name, kind, count):
    [log] = (DATA / "lm_eval_logs" / name).glob("samples_*")
    rows = select(log, tmp_path, "--answer-format", kind)
    assert len(rows) == count and None not in [row[3] for row in rows]


@needs_data
def test_the_recorded_dates(tmp_path):
    select(
        DATA / "generations" / "date_understanding_gpt-3.5.jsonl.gz",
        tmp_path,
        "--answer-pattern",
        r"\d\d/\d\d/\d{4}",
    )
    value = {key: row["value"] for key, row in figures(tmp_path).items()}
    assert (round(value["sc", "exact_match"], 2), round(value["random", "exact_match"], 2)) == (
        0.72,
        0.62,
    )
    assert (value["sc", "ece"], value["sc", "ece_calibrated"]) == pytest.approx(
        (0.10, 0.03), abs=0.02
    )
    assert value["sc", "brier"] < value["sc", "brier_constant"]


def test_a_spreadsheet_error_is_no_reference(tmp_path):
    source = write_lines(
        tmp_path / "a.jsonl", [{"question": "q", "responses": ["0"], "reference": "#DIV/0!"}]
    )
    with pytest.raises(InputError, match="line 1.*spreadsheet error"):
        cli("select", source, "--answer-format", "number", "--output", tmp_path)


@pytest.mark.parametrize(
    "own", [{"languages": ["de", "de", "en"]}, {"language": "de", "paths": ["a", None, "b"]}]
)
def test_a_folder_keeps_each_responses_language_and_path(tmp_path, own):
    line = {"question": "q", "responses": ["1.250", "1.250", "7"], "reference": "1250", **own}
    write_lines(tmp_path / "a.jsonl", [line])
    first = select(tmp_path / "a.jsonl", tmp_path / "first")
    assert first[0][1] == "1250" and select(tmp_path / "first", tmp_path / "again") == first
