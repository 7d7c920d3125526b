"""`auto`, and the bundled reader that serves it."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from fakes import FakeModel, FakeWithTokens
from support import cli, figures, read_lines, write_lines

import lsc_eval
from lsc_eval import Consensus, InputError
from lsc_eval.backends.models import Models
from lsc_eval.backends.summary.reader import BundledReader
from lsc_eval.core.errors import Unavailable
from lsc_eval.core.values import Candidate, Question
from lsc_eval.selectors import Pool
from lsc_eval.selectors.registry import resolve

READER = "HuggingFaceTB/SmolLM2-135M-Instruct (bundled reader)"
LONG = {"question": "Which way?", "responses": ["Go left.", "Turn around.", "Turn around."]}
SHORT = {"question": "2 + 2?", "responses": ["5", "It is 4.", "4"], "answer_format": "number"}
CODE = {
    "question": 'def f(x):\n    """\n    >>> f(1)\n    2\n    """\n',
    "responses": [f"def f(x):\n    return {body}" for body in ("x", "x + 1", "1 + x")],
    "answer_format": "code",
}


class Outputs:
    def run_trials(self, trials):
        return ["same" if "+" in trial.program else None for trial in trials]


def selected(tmp_path, rows, *flags):
    cli("select", write_lines(tmp_path / "in.jsonl", rows), "--output", tmp_path / "out", *flags)
    [part] = json.loads((tmp_path / "out/run.json").read_text())["parts"]
    return part, read_lines(tmp_path / "out/selections.jsonl")


def test_auto_turns_to_a_selector_for_each_question_and_names_it(tmp_path):
    results = lsc_eval.evaluate([LONG, SHORT, CODE, SHORT], selectors="auto", executor=Outputs())
    results.save(tmp_path)
    lines = read_lines(tmp_path / "selections.jsonl")
    assert [line["used"] for line in lines] == ["agreement", "sc", "exec", "sc"]
    assert [line["index"] for line in lines] == [1, 1, 1, 1]
    assert [line["confidence"] for line in lines[1:]] == pytest.approx([2 / 3] * 3)
    [part] = json.loads((tmp_path / "run.json").read_text())["parts"]
    assert part["selectors"]["auto"]["uses"] == ["agreement", "exec", "sc"]


def test_code_that_may_not_be_run_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("lsc_eval.scoring.programs.sandbox.obstacle", lambda: "it is missing")
    _, [line] = selected(tmp_path, [CODE], "--selectors", "auto")
    assert line["used"] == "agreement"


def test_short_answers_need_no_reader(tmp_path, bundled_model):
    part, lines = selected(tmp_path, [SHORT])
    assert {line["selector"] for line in lines} == {"vanilla", "sc", "auto"}
    assert not bundled_model.passages
    assert any("lsc_sharp" in note and "bundled reader" in note for note in part["notes"])
    part, _ = selected(tmp_path, [SHORT], "--selectors", "lsc_sharp")
    assert part["selectors"]["lsc_sharp"]["encoder"] == READER


def test_the_default_set_reads_long_answers_and_the_tables_say_so(tmp_path):
    part, _ = selected(tmp_path, [LONG | {"labels": ["a", "b", "b"]}])
    readers = {label: one.get("encoder") for label, one in part["selectors"].items()}
    assert readers == {"vanilla": None, "sc": None, "lsc_sharp": READER, "auto": "fake-encoder"}
    assert figures(tmp_path / "out")["auto", "consistency"]["value"] == 1
    for name in ("leaderboard.md", "leaderboard-details.md", "questions.html"):
        written = (tmp_path / "out" / name).read_text().replace("\\", "")
        assert "auto (uses agreement, read by fake-encoder)" in written
        assert "lsc_sharp (read by the bundled reader)" in written


def test_a_model_reads_for_itself_only_if_it_has_tokens(bundled_model):
    own = FakeWithTokens()
    Consensus(own, "lsc_sharp").ask("Why?", 4)
    assert Consensus(own, "lsc_blend", encoder=own).ask("How?", 4).confidence > 0
    assert Consensus(FakeModel(), "auto").ask("Why?", 4, answer_format="number").used == "sc"
    assert len(own.passages) == 2 and not bundled_model.passages
    Consensus(FakeModel(), "lsc_sharp").ask("Why?", 4)
    Consensus(own, "lsc_blend").ask("When?", 4)  # the blend was fitted to the bundled reader
    assert len(own.passages) == 2 and len(bundled_model.passages) == 2


def test_a_named_encoder_is_never_replaced():
    with pytest.raises(InputError, match="the fake has no summary tokens"):
        lsc_eval.evaluate([LONG], selectors="lsc_blend", encoder=FakeModel())


def test_the_library_does_not_take_prose_for_numbers():
    responses = ["Step 1: go left.", "Step 1: turn around.", "Step 1: turn around."]
    assert lsc_eval.select(responses, "auto").index == 1
    assert lsc_eval.select(SHORT["responses"], "auto", "number").answer == "4"


def test_a_long_response_is_read_at_both_ends_and_counted(tmp_path, bundled_model):
    words = [f"w{n}" for n in range(12000)]
    responses = [" ".join(words), "<think>" + "hm " * 500 + "</think>Yes.", "<think>Still on"]
    part, _ = selected(
        tmp_path, [{"question": "Q", "responses": responses}], "--selectors", "lsc_blend"
    )
    [passage] = bundled_model.passages
    read = [bytes(tokens).decode() for tokens in passage.responses]
    assert read == [" ".join([*words[:24], "...", *words[-56:]]), "Yes.", "<think>Still on"]
    assert part["counts"]["truncated_by_lsc_blend"] == 1


@pytest.mark.real_reader
def test_a_reader_that_cannot_be_loaded_is_a_lack_not_a_crash():
    def refuse(name, store):
        raise InputError("There is no network.")

    with pytest.raises(Unavailable, match="downloaded on first use. There is no network"):
        _ = Models(refuse, None).reader
    assert isinstance(Models(lambda *_: FakeWithTokens(), None).reader, BundledReader)


def test_auto_takes_no_parameters_and_lends_no_name():
    with pytest.raises(InputError, match="auto takes no parameters"):
        lsc_eval.select(["1"], {"name": "auto", "temperature": 1})
    with pytest.raises(InputError, match="another method as auto"):
        lsc_eval.select(["1"], {"name": "sc", "label": "auto"})


def test_the_blend_by_hand():
    texts = ["Take 200 grams", "take 200 kilos", "", ""]
    vectors = np.array([[1, 0], [0.96, 0.28], [0, 1], [0, 1]])
    pool = Pool.of(Question("0", "What do I take?"), list(map(Candidate, texts)))
    selection, matrix = resolve(["lsc_blend"])[0](replace(pool, embeddings=vectors))
    shared = 0.3**2 + 3**2  # "take" is in the question, and 200 is a number
    overlap, near = shared / (shared + 1.25**2), math.exp(-0.04 / 0.1)
    chance = 1 / (1 + math.exp(7 - 9 * near - 4.5 * overlap))
    assert matrix[0] == pytest.approx([1, chance, 0, 0]) and not matrix[2:].any()
    assert (selection.index, selection.confidence) == (0, pytest.approx((1 + chance) / 4))


@pytest.mark.real_reader
def test_negation_and_numbers_part_responses_and_paraphrase_does_not(smol, monkeypatch):
    monkeypatch.setattr(Models, "reader", BundledReader(smol))

    def confidence(question, responses):
        return lsc_eval.select(responses, "auto", question=question).confidence

    # Model-written, and used neither to train the tokens nor to set the blend.
    split = ["The museum opens on Mondays."] * 3 + ["The museum does not open on Mondays."] * 3
    assert confidence("Is the museum open on Mondays?", split) == pytest.approx(0.5, abs=0.15)
    times = [f"Bake the loaf for {n} minutes." for n in (25, 70) for _ in range(3)]
    assert confidence("How long should the loaf bake?", times) == pytest.approx(0.5, abs=0.15)
    same = ["Jupiter.", "The largest planet is Jupiter.", "It is Jupiter, by far."]
    assert confidence("Which planet is the largest?", same) > 0.8
