"""Other tools' files: the real ones, and model-written ones for what those do not show."""

import json
import zipfile
from copy import copy
from dataclasses import replace

import pandas as pd
import pyarrow
import pytest
from support import DATA, cli, needs_data, read_lines, write_lines

import lsc_eval
from lsc_eval import InputError
from lsc_eval.core.values import Candidate

FORMATS = DATA / "formats"


def load(source, **options):
    return lsc_eval.evaluate(source, **{"selectors": "vanilla"} | options)


def texts(results):
    return {r.question.id: [c.text for c in r.candidates] for r in results.questions}


@needs_data
@pytest.mark.parametrize(
    ("name", "questions", "responses", "has_text"),
    [
        ("inspect/popularity_2_epochs.eval", 2, 2, True),
        ("inspect/popularity.eval", 10, 1, True),
        ("inspect/mmlu.eval", 1, 1, True),
        ("inspect/popularity_cancelled.json", 3, 1, True),
        ("inspect/arc_easy.json", 3, 1, True),
        ("nemo_skills", 5, 3, True),
        ("nemo_skills/output-rs1.jsonl", 5, 1, True),
        ("openai_batch/output.jsonl", 8, 1, True),
        ("vllm_batch/results.jsonl", 2, 1, True),
        ("vllm_batch", 2, 1, True),
        ("lighteval/details*", 2, 1, True),
        ("verl/1.jsonl", 2, 1, True),
        ("evalplus/llama*", 10, 1, False),
        ("evalplus/phi*", 10, 1, False),
    ],
)
def test_real_files_load_with_their_counts(name, questions, responses, has_text):
    [path] = FORMATS.glob(name)
    results = load(path).questions
    assert [len(result.candidates) for result in results] == [responses] * questions
    assert all(c.text for result in results for c in result.candidates)
    assert {bool(result.question.text) for result in results} == {has_text}


@needs_data
def test_our_grades_agree_with_those_of_inspect_and_nemo_skills():
    def grades(name, **options):
        results = load(FORMATS / name, **options).questions
        return [scores["exact_match"] for result in results for scores in result.metrics]

    theirs = grades("nemo_skills")
    assert sum(theirs) == 13
    # The first response is right, then invents another question, whose answer NeMo-Skills took.
    ours = grades("nemo_skills", answer_format="math", reference_column="expected_answer")
    assert ours == [1, *theirs[1:]]
    for name in ("inspect/arc_easy.json", "inspect/mmlu.eval"):
        assert grades(name, reference_column="target") == grades(name)


def epoch(id, number, content="4", grade="C", **more):
    choice = {"message": {"content": content}, "stop_reason": "stop"}
    return {
        "id": id,
        "epoch": number,
        "input": [{"role": "user", "content": "attachment://q"}],
        "attachments": {"q": f"Question {id}?"},
        "target": "4",
        "metadata": {"gold": "5"},
        "output": {"choices": [choice], "usage": {"output_tokens": 7}},
        "scores": {"match": {"value": grade}},
    } | more


def bare(candidates):
    return [replace(one, message=None, finish_reason=None) for one in candidates]


HEADER = {"version": 2, "status": "error", "eval": {"model": "lab/m"}}
THOUGHT = [{"type": "reasoning", "reasoning": "Not 3."}, {"type": "text", "text": "5"}]
EPOCHS = [
    epoch(10, 1),
    epoch(2, 10, THOUGHT, "I"),
    epoch(2, 2, error={"message": "overloaded"}),
    epoch(2, 1),
]


def inspect_log(folder, kind):
    path = folder / f"log.{'json' if kind == 'json' else 'eval'}"
    if kind == "json":
        path.write_text(json.dumps(HEADER | {"samples": EPOCHS}, indent=2))
        return path
    members = {f"samples/{e['id']}_epoch_{e['epoch']}.json": e for e in EPOCHS}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"header.json": HEADER}).items():
            raw = json.dumps(content).encode()
            archive.writestr(name, pyarrow.compress(raw, "zstd", True) if kind == "zstd" else raw)
            if kind == "zstd":  # the index is written last, and readers go by it
                entry = archive.filelist[-1] = copy(archive.filelist[-1])
                entry.compress_type, entry.file_size, entry.CRC = 93, len(raw), zipfile.crc32(raw)
    return path


@pytest.mark.parametrize("kind", ["json", "zip", "zstd"])
def test_inspect_epochs_are_the_responses(tmp_path, kind):
    results = load(inspect_log(tmp_path, kind))
    assert list(texts(results).items()) == [
        ("2", ["4", "", "<think>\nNot 3.\n</think>\n\n5"]),
        ("10", ["4"]),
    ]
    first, [run] = results.questions[0], results.runs
    assert first.question.text == "Question 2?"
    assert bare(first.candidates[:2]) == [
        Candidate("4", token_count=7),
        Candidate.failure("overloaded"),
    ]
    assert [scores["exact_match"] for scores in first.metrics] == [1, None, 0]
    assert (run.model, run.counts["failed"]) == ("lab/m", 1) and "'error'" in " ".join(run.notes)


def test_a_reference_column_sets_the_tools_grades_aside(tmp_path):
    results = load(inspect_log(tmp_path, "zip"), reference_column="gold", answer_format="number")
    assert [scores["exact_match"] for scores in results.questions[0].metrics] == [0, None, 1]


def test_a_damaged_or_empty_inspect_log(tmp_path):
    path = inspect_log(tmp_path, "zip")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="Cannot read"):
        load(path)
    with pytest.raises(InputError, match="has no samples"):
        load([HEADER])
    with pytest.raises(InputError, match="sample 1 of epoch 1: .* lacks 'input'"):
        load([HEADER | {"samples": [{"id": 1, "epoch": 1}]}])


def request(id, question, **body):
    messages = [{"role": "system", "content": "Add."}, {"role": "user", "content": question}]
    return {"custom_id": id, "body": {"messages": messages, "metadata": {"gold": "4"}} | body}


def reply(id, body, status=200):
    return {"custom_id": id, "response": {"status_code": status, "body": body}, "error": None}


def chat(*contents, reason="stop", **message):
    choices = [{"message": {"content": c} | message, "finish_reason": reason} for c in contents]
    return {"model": "m", "choices": choices, "usage": {"completion_tokens": 9}}


REQUESTS = [request("a0", "A?", n=2), request("b0", "B?"), request("a1", "A?", n=2)]
REQUESTS += [request(f"b{n}", "B?") for n in range(1, 5)]
RESPONSES_API = {"output": [{"type": "reasoning"}, {"type": "message", "content": [{"text": "6"}]}]}
REPLIES = [
    {"custom_id": "b1", "response": None, "error": {"code": "expired", "message": "Too late."}},
    reply("a1", {"error": {"message": "Too long."}}, 400),
    reply("b0", chat(None, reason="length", reasoning_content="Maybe 4")),
    reply("a0", chat("4", "5")),
    reply("b2", {"choices": [{"text": "4", "finish_reason": "stop"}]}),
    reply("b3", RESPONSES_API),
]


def test_a_batch_is_joined_with_the_input_beside_it(tmp_path):
    write_lines(tmp_path / "requests.jsonl", REQUESTS)
    write_lines(tmp_path / "other.jsonl", [request("a0", "Another batch?")])
    output = write_lines(tmp_path / "output.jsonl", REPLIES)
    results = load(output, reference_column="gold", answer_format="number")
    a, b = results.questions
    assert [(r.question.id, r.question.text) for r in (a, b)] == [("a0", "A?"), ("b0", "B?")]
    assert bare(a.candidates) == [
        *(Candidate("4", token_count=4), Candidate("5", token_count=5)),
        *[Candidate.failure("Too long.")] * 2,
    ]
    assert b.candidates[0].message.reasoning == "Maybe 4"
    assert bare(b.candidates) == [
        Candidate("<think>\nMaybe 4", cut=True, token_count=9),
        *(Candidate.failure("Too late."), Candidate("4"), Candidate("6")),
    ]
    assert [scores["exact_match"] for scores in b.metrics] == [0, None, 1, 0]
    assert "1 of its 7 requests are not in the output" in " ".join(results.runs[0].notes)


def test_a_batch_alone_and_with_a_named_input(tmp_path):
    output = write_lines(tmp_path / "out" / "output.jsonl", REPLIES)
    alone = load(output)
    assert len(alone.questions) == 6 and "--batch-input" in " ".join(alone.runs[0].notes)
    requests = write_lines(tmp_path / "in.jsonl", REQUESTS)
    cli("select", output, "--batch-input", requests, "--selectors", "ucs", "--output", tmp_path)
    assert [line["question"] for line in read_lines(tmp_path / "candidates.jsonl")] == ["A?", "B?"]
    with pytest.raises(InputError, match="without a response. Name the batch's output"):
        load(requests)
    with pytest.raises(InputError, match="no request with the custom_id 'a1'"):
        load(output, batch_input=write_lines(tmp_path / "few.jsonl", REQUESTS[:2]))
    write_lines(output.with_name("v1.jsonl"), REQUESTS)
    write_lines(output.with_name("v2.jsonl"), [request("a0", "Changed?"), *REQUESTS[1:]])
    with pytest.raises(InputError, match="Both .*v1.jsonl and .*v2.jsonl"):
        load(output)


def test_nemo_skills_seeds_go_by_number_and_every_file_is_in_the_runs_key(tmp_path):
    def write(seed, **keys):
        row = {"problem": "Same?", "expected_answer": "4", "generation": str(seed)} | keys
        write_lines(tmp_path / f"output-rs{seed}.jsonl", [row, row])

    write(10, reward_model_score=0.5, finish_reason="length", num_generated_tokens=3)
    write(2, generation="", error="Too long.")
    (tmp_path / "output-rs2.jsonl.done").touch()
    results = load(tmp_path)
    expected = [Candidate.failure("Too long."), Candidate("10", True, token_count=3, reward=0.5)]
    assert [result.candidates for result in results.questions] == [expected] * 2
    write(10)
    assert load(tmp_path).runs[0].run != results.runs[0].run


@pytest.mark.parametrize(
    ("prompt", "question", "opening"),
    [
        ("system\nHelp.\nuser\nWho is the user\nhere?\nassistant\n", "Who is the user\nhere?", ""),
        ("user\nOne?\nassistant\n1\nuser\nTwo?\nassistant\n<think>\n", "Two?", "<think>\n"),
        ("system\n\nHelp.user\n\nTwo?assistant\n\n", "Two?", ""),
        ("Q: Two?\nA:", "Q: Two?\nA:", ""),
    ],
)
def test_verl_rollouts_are_grouped_by_their_prompt(prompt, question, opening):
    lines = [(prompt, "1", 0), ("Other", "3", 0), (prompt, "2", 1)]
    rows = [{"input": i, "output": o, "score": s, "gts": 2, "step": 1} for i, o, s in lines]
    first, _ = load(rows, selectors="best_of_n").questions
    assert (first.question.text, first.reference.text) == (question, "2")
    assert [c.text for c in first.candidates] == [f"{opening}1", f"{opening}2"]
    assert first.choices[0].index == 1


def test_lighteval_details(tmp_path):
    doc = {"id": "7", "query": "Which?", "choices": [" A", " B"], "gold_index": [1]}
    response = {"text": ["B", "A"], "output_tokens": [[1, 2], [3]], "reasonings": []}
    pd.DataFrame([{"doc": doc, "model_response": response}]).to_parquet(tmp_path / "d.parquet")
    [result] = load(tmp_path / "d.parquet", answer_format="choice").questions
    assert result.candidates == [Candidate("B", token_count=2), Candidate("A", token_count=1)]
    assert [scores["exact_match"] for scores in result.metrics] == [1, 0]
    with pytest.raises(InputError, match="log-likelihood"):
        load([{"doc": doc, "model_response": {"text": [], "logprobs": [-1.0, -2.0]}}])


def test_a_folder_needs_one_file_of_responses(tmp_path):
    with pytest.raises(InputError, match="no result folder"):
        load(tmp_path)
    for step in (1, 2):
        row = {"input": "q", "output": "1", "score": 0, "step": step}
        write_lines(tmp_path / f"{step}.jsonl", [row])
    with pytest.raises(InputError, match="Name one: 1.jsonl, 2.jsonl"):
        load(tmp_path)
