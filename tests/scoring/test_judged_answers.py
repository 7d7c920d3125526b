"""`--judge-answers`, and the rubric `correct`."""

import json

import pytest
from fake_server import Status, serve
from fakes import FakeModel
from support import cli, figures, pages, read_lines, write_lines

import lsc_eval
from lsc_eval import InputError

READINGS = {
    "She has twelve hundred left after 3 days.": "1,200",
    "A dozen hundreds remain.": "$1200.00",
    "I cannot tell from these 7 pages.": "",
}
RESPONSES = ["The answer is 3.", *READINGS, ""]
ROW = {"question": "How much?", "responses": RESPONSES, "reference": "1200", "aliases": ["98765"]}


def reading(body):
    if body.get("max_tokens") == 1:
        return "."
    return json.dumps({"answer": READINGS[json.loads(body["messages"][-1]["content"])["response"]]})


def select(folder, *flags, rows=(ROW,), name="out"):
    source = write_lines(folder / "a.jsonl", rows)
    flags = "--answer-format", "number", "--selectors", "sc", *flags
    cli("select", source, *flags, "--output", folder / name)
    return outcome(folder / name)


def outcome(output):
    line = read_lines(output / "candidates.jsonl")[0]
    return line, json.loads((output / "run.json").read_text())["parts"][0]


def test_readings_vote_and_are_graded_by_our_rules(tmp_path):
    with serve(reading) as (url, requests):
        line, info = select(tmp_path, "--judge-answers", "--judge-url", url)
        asked = [body for body in requests if body.get("max_tokens") != 1]
        select(tmp_path, "--judge-answers", "--judge-url", url, name="again")
    assert line["answers"] == ["3", "1200", "1200", None, None]
    assert line["marks"] == ["phrase", "judge", "judge", None, None]
    assert [own["exact_match"] for own in line["metrics"]] == [0, 1, 1, 0, 0]
    assert figures(tmp_path / "out")["sc", "exact_match"]["value"] == 1
    assert (info["counts"]["read_by_judge"], info["counts"]["judge_calls"]) == (3, 3)
    assert "gpt-5.4 read the answers of 3 responses" in pages(tmp_path / "out")
    assert "the judge found none" in (tmp_path / "out" / "questions.html").read_text()
    assert asked == [body for body in requests if body.get("max_tokens") != 1]
    assert "1200" not in json.dumps(asked) and "98765" not in json.dumps(asked)


def test_a_folder_repeats_the_readings_without_a_judge(tmp_path):
    with serve(reading) as (url, _):
        first, _ = select(tmp_path, "--judge-answers", "--judge-url", url, "--judge-model", "m")
    cli("select", tmp_path / "out", "--selectors", "sc", "--output", tmp_path / "again")
    line, info = outcome(tmp_path / "again")
    assert (line["answers"], line["marks"]) == (first["answers"], first["marks"])
    assert (info["settings"]["read_by"], info["counts"]["read_by_judge"]) == ("m", 3)


@pytest.mark.parametrize("reply", ["1200", '{"answer": "plenty"}', Status(400, "No.")])
def test_where_the_judge_fails_the_rules_stand(tmp_path, reply):
    plain, _ = select(tmp_path, name="plain")
    with serve(lambda body: "." if body.get("max_tokens") == 1 else reply) as (url, _):
        line, info = select(tmp_path, "--judge-answers", "--judge-url", url)
    assert (line["answers"], line["marks"]) == (plain["answers"], plain["marks"])
    assert "3 readings by the judge" in pages(tmp_path / "out")
    assert "read_by_judge" not in info["counts"]


def test_only_a_run_that_uses_it_has_another_key(tmp_path):
    rows = [ROW | {"answer_format": "number"}]
    with serve(reading) as (url, _):
        options = [{}, {"judge_answers": False, "judge_url": url}]
        options += [{"judge_answers": True, "judge_url": url, "judge_model": m} for m in "ab"]
        keys = [lsc_eval.evaluate(rows, selectors=["sc"], **own).runs[0].run for own in options]
    assert keys[0] == keys[1] and len(set(keys)) == 3


def test_the_library():
    with serve(reading) as (url, _):
        judge = {"answer_format": "number", "judge_answers": True, "judge_url": url}
        assert lsc_eval.select(RESPONSES, "sc", **judge).votes == {"1200": 2, "3": 1}
        consensus = lsc_eval.Consensus(FakeModel())
        assert consensus.select("How much?", RESPONSES, **judge).answer == "1200"


def test_the_judge_sees_the_options_and_no_record():
    with serve(lambda body: '{"answer": "Rome"}') as (url, requests):
        rows = [
            {"question": "q", "responses": ["The eternal city."], "choices": ["Oslo", "Rome"]},
            {"question": "r", "responses": ["{broken"], "answer_format": "json"},
        ]
        found = lsc_eval.evaluate(
            rows, selectors=["sc"], answer_format="choice", judge_answers=True, judge_url=url
        )
    assert [list(result.answers) for result in found.questions] == [["B"], [None]]
    assert json.loads(requests[-1]["messages"][-1]["content"])["question"] == "q\nA. Oslo\nB. Rome"


def test_it_needs_a_judge():
    with pytest.raises(InputError, match="No judge is configured"):
        lsc_eval.select(RESPONSES, answer_format="number", judge_answers=True)


def test_a_dry_run_prices_the_readings_and_asks_for_none(tmp_path, capsys):
    data = write_lines(tmp_path / "q.jsonl", [{"question": "How much?", "reference": "1200"}])
    with serve(lambda body: "A dozen hundreds remain.") as (url, _), serve(reading) as judge:
        flags = ["run", "--tasks", "lsc_custom", "--data", data, "--answer-format", "number"]
        flags += ["--model", "lsc", "--model_args", f"base_url={url},model=m", "--selectors", "sc"]
        flags += ["--num-samples", 3, "--output", tmp_path / "out"]
        judged = [*flags, "--judge-answers", "--judge-url", judge[0]]

        def priced():
            before = len(judge[1])
            cli(*judged, "--dry-run")
            assert len(judge[1]) == before
            return capsys.readouterr().out.split("Judge calls: ")[1].split()[0]

        assert priced() == "3"  # at most, while the samples are missing
        cli(*flags)
        assert priced() == "1"
        cli(*judged)
        assert priced() == "0"
    assert figures(tmp_path / "out")["sc", "exact_match"]["value"] == 1


def test_the_rubric_correct_grades_sentences(tmp_path):
    def verdict(body):
        if body.get("max_tokens") == 1:
            return "."
        shown = json.loads(body["messages"][-1]["content"])
        return json.dumps({"reason": "", "correct": shown["references"][0] in shown["response"]})

    rows = [{"question": "Sky?", "responses": ["It is blue.", "It is red."], "reference": "blue"}]
    with serve(verdict) as (url, _):
        found = lsc_eval.evaluate(
            rows, selectors=["vanilla"], judges="correct", judge_all=True, judge_url=url
        )
    [result] = found.questions
    assert [own["correct"] for own in result.metrics] == [1, 0] and result.choices[0].correct


def test_another_servers_key_goes_to_no_judge_unasked(monkeypatch):
    with serve(reading) as (default, requests), serve(lambda body: "Hm.") as (url, _):
        monkeypatch.setenv("OPENAI_BASE_URL", default)
        monkeypatch.setenv("OPENAI_API_KEY", "for-the-other-server")
        consensus = lsc_eval.Consensus("m", base_url=url)
        with pytest.raises(InputError, match="Name the judge"):
            consensus.ask("How much?", 2, answer_format="number", judge_answers=True)
    assert not requests


def test_the_warning_about_fallbacks_names_the_judge_until_one_has_read(tmp_path):
    select(tmp_path, name="plain")
    assert all(
        flag in pages(tmp_path / "plain") for flag in ("--judge-answers", "--judges correct")
    )
    with serve(reading) as (url, _):
        select(tmp_path, "--judge-answers", "--judge-url", url)
    assert "have no answer" in pages(tmp_path / "out")
    assert "--judge-answers" not in pages(tmp_path / "out")
