"""`agreement`: how it reads prose, and what it makes of contrasts that it was not trained on."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from fakes import FakeModel
from sklearn.ensemble import HistGradientBoostingClassifier
from support import ROOT, cli, read_lines, write_lines

import lsc_eval
from lsc_eval import Consensus
from lsc_eval.selectors.prose.sentences import Asked, sentence_spans, sentences
from lsc_eval.selectors.prose.wording import Wording, numbers
from lsc_eval.training.shipped.agreement.rules import as_forest

CASES = read_lines(Path(__file__).with_name("agreement.jsonl"))
CASES += read_lines(Path(__file__).with_name("majorities.jsonl"))
CASES += read_lines(ROOT / "examples" / "advice.jsonl")


@pytest.mark.real_reader
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.get("id", case["question"][:24]))
def test_the_majority_and_its_share(case):
    choice = lsc_eval.select(case["responses"], "auto", "none", question=case["question"])
    shares = [case["labels"].count(label) / len(case["labels"]) for label in case["labels"]]
    assert shares[choice.index] == max(shares)
    assert choice.confidence == pytest.approx(max(shares), abs=0.19)


def test_sentences_keep_their_places():
    text = "1. Dr. Lee paid 3.5 dollars. Really?\n---\n- 不可以。好的！\n\n42."
    found = [text[start:end] for start, end in sentence_spans(text)]
    assert found == ["Dr. Lee paid 3.5 dollars.", "Really?", "- 不可以。", "好的！", "42."]
    assert sentences("👍") == (["👍"], False)
    assert max(map(len, sentences("x" * 1000 + " y" * 500).texts)) == 400


def test_a_questions_options_are_set_apart():
    assert Asked.of("Which?\nA. Oak\n(B) Elm\nThink.") == ("Which?\n\n\nThink.", ["Oak", "Elm"])
    assert Asked.of("Q: I have\n- oak\n- elm\nA: ...").options == []
    assert Asked.of("A. Lincoln was who?") == ("A. Lincoln was who?", [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,250.0 or 1250", ["1250", "1250"]),
        (r"\frac{1}{2}, 1/2 and 0,5", ["0.5"] * 3),
        (r"3 \times 10^{4} m^2, x_1 = -5, a-5", ["30000", "-5", "5"]),
        ("thirty-two days, on 02/05/1973", ["32", "02/05/1973"]),
    ],
)
def test_numbers_have_one_spelling(text, expected):
    assert numbers(text) == expected


def test_wording():
    found = Wording.of("No, the **oak tables** aren't from Oslo.")
    assert (found.opener, found.negated) == (-1, True)
    assert {"oslo", "oak", "table"} <= set(found.capitalised)
    assert Wording.of("No one knows").opener == 0 and Wording.of("可以吃").terms == ["可以", "以吃"]


def test_a_forest_gives_what_scikit_learn_gives():
    rows = np.random.default_rng(0).normal(size=(5000, 3)).astype(np.float32)
    model = HistGradientBoostingClassifier(max_iter=9).fit(rows, rows[:, 0] * rows[:, 1] > 0)
    forest = as_forest(model, list("abc"))
    found = forest.log_odds(dict(zip("abc", rows.T, strict=True)))
    assert found == pytest.approx(model.decision_function(rows), abs=1e-5)


def texts(count, seed=0):
    rng = random.Random(seed)
    words = ["red", "blue", "oak", "elm", "not", "7", "12", "Paris", "Rome", "runs", "sleeps"]
    return [f"{' '.join(rng.sample(words, 4))}. Then {n} more." for n in range(count)]


def matrix(responses):
    mean = {"similarity": "agreement", "rule": "share", "label": "mean"}
    row = {"question": "Which?", "responses": responses}
    [result] = lsc_eval.evaluate([row], selectors=[mean], curves=False).questions
    return np.array(result.similarities["mean"].matrix)


def test_chances_are_symmetric_and_follow_the_responses_in_any_order():
    responses = texts(4)
    found, order = matrix(responses), [2, 0, 3, 1]
    assert (found == found.T).all() and (found.diagonal() == 1).all()
    assert matrix([responses[i] for i in order]) == pytest.approx(found[order][:, order], abs=1e-3)


def test_blanks_never_win_and_equal_texts_need_no_model(sentence_models):
    choice = lsc_eval.select(["", None, " ", "Go left.", "Go left. "], "agreement")
    assert (choice.index, choice.confidence) == (3, pytest.approx(0.4))
    assert lsc_eval.select(["Alone."], "agreement").confidence == 1
    assert not any(model.read for model in sentence_models)


def test_the_middle_is_read_and_a_longer_response_is_counted_in_a_warning(
    sentence_models, tmp_path
):
    lines = [f"Line {n} holds." for n in range(120)]
    row = {"question": "Q", "responses": [" ".join(lines), " ".join(lines[:96])]}
    results = lsc_eval.evaluate([row | {"labels": ["a", "a"]}], selectors="auto")
    assert set(sentence_models[0].read) == {"Q", *lines}
    assert results.runs[0].counts["truncated_by_auto"] == 1
    results.save(tmp_path)
    warning = "⚠ 1 of 2 responses were shortened for auto."
    assert warning in (tmp_path / "leaderboard.md").read_text()
    assert sentences(" ".join(lines)).texts == lines[:32] + lines[-64:]


def test_very_many_responses_are_compared_through_the_first(sentence_models):
    row = {"question": "Q", "responses": texts(140)}
    results = lsc_eval.evaluate([row], selectors="agreement", curves=False)
    assert results.runs[0].counts["approximated_by_agreement"] == 12
    assert len(sentence_models[1].read) <= 3 * 9 * 2


def test_a_second_run_reads_nothing_again(tmp_path, sentence_models):
    source = write_lines(tmp_path / "a.jsonl", [{"question": "Q", "responses": texts(5)}])
    for folder in "ab":
        cli("select", source, "--selectors", "auto", "--output", tmp_path / folder)
    assert all(len(model.read) == len(set(model.read)) for model in sentence_models)
    [part] = json.loads((tmp_path / "b/run.json").read_text())["parts"]
    assert part["selectors"]["auto"]["entailment_model"] == "fake-nli"


def test_sampling_prose_stops_once_the_responses_agree():
    said = ["Take the red oak path", "Take the red oak path!", "take the red oak path."]
    model = FakeModel(lambda prompt, number, seed: said[number % 3])
    choice = Consensus(model, "auto").ask("Which way?", 40, stop_rule="beta")
    assert model.samples == len(choice.responses) == 4
