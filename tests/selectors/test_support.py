import pytest
from fakes import FakeModel
from support import ROOT, cli, read_lines, write_lines

import lsc_eval
from lsc_eval import Consensus, InputError
from lsc_eval.evaluation.result_folder import read_results

BORN, FLEW = "Ada Quill was born in the town of Leeds.", "She flew a balloon over the sea in 1901."
SAMPLES = [f"{BORN} {FLEW}", f"It rained. It snowed. {BORN}", BORN, None, " "]


def test_support_follows_the_mean_over_the_samples():
    response = f"<think>{FLEW}</think>\n{BORN} {FLEW}"
    born, flew = lsc_eval.support(response, SAMPLES)
    assert (born.support, flew.support) == pytest.approx((0.95, 0.5 + 1.3 / 6), abs=1e-4)
    assert [response[claim.start : claim.end] for claim in (born, flew)] == [BORN, FLEW]
    assert flew.start > born.end > response.index("</think>")


def test_given_sentences_stay_as_they_are():
    first, second = lsc_eval.support([f"{BORN} {FLEW}", "Yes."], SAMPLES, question="Who?")
    assert (first.text, second.start, second.end) == (
        f"{BORN} {FLEW}",
        first.end + 1,
        first.end + 5,
    )


@pytest.mark.parametrize("samples", [[], [None, ""], "a text", [3]])
def test_support_needs_samples(samples):
    with pytest.raises(InputError):
        lsc_eval.support(BORN, samples)


def test_a_run_keeps_the_claims_of_each_choice_against_the_others(tmp_path):
    rows = [{"question": "Who?", "responses": texts} for texts in (SAMPLES, [BORN])]
    source = write_lines(tmp_path / "a.jsonl", rows)
    cli("select", source, "--selectors", "vanilla", "--support", "--output", tmp_path / "out")
    several, alone = read_lines(tmp_path / "out/selections.jsonl")
    assert [(c["text"], c["support"]) for c in several["claims"]] == [(BORN, 0.95), (FLEW, 0.1)]
    assert [claim["verdict"] for claim in several["claims"]] == ["supported", "not mentioned"]
    assert "claims" not in alone
    assert next(read_results(tmp_path / "out")).choices[0].claims[1].start == len(BORN) + 1
    assert lsc_eval.select(SAMPLES, "vanilla", support=True).claims[1].support == 0.1
    asked = Consensus(FakeModel(lambda *_: BORN), "auto").ask("Who?", 3, support=True)
    assert [claim.support for claim in asked.claims] == [0.95]


@pytest.mark.real_reader
def test_the_real_models_doubt_what_the_samples_contradict():
    response = "The bridge opened in 1932. It is painted red. It carries trains and cars."
    samples = [
        "Opened in 1932, the grey bridge is used by both cars and trains.",
        "The bridge is painted grey. Trains and cars have crossed it since it opened in 1932.",
    ]
    claims = lsc_eval.support(f"{response} It cost 4 million pounds. The view is fine.", samples)
    assert [(claim.verdict, claim.support < 0.5) for claim in claims] == [
        ("supported", False),
        ("contradicted", True),
        ("supported", False),
        ("not mentioned", True),
        ("not mentioned", False),
    ]


@pytest.mark.real_reader
def test_a_true_majority_is_not_contradicted_and_the_minority_is():
    for case in read_lines(ROOT / "examples" / "advice.jsonl")[:2]:
        choice = lsc_eval.select(case["responses"], question=case["question"], support=True)
        assert "contradicted" not in [claim.verdict for claim in choice.claims]
        others = list(case["responses"])
        [wrong] = lsc_eval.support(others.pop(case["labels"].index("b")), others, case["question"])
        assert wrong.verdict == "contradicted"


def test_code_headings_and_courtesies_are_no_claims():
    response = f"Sure!\n# Ada\nSee this:\n```python\nfly(1901)\n```\n{BORN} More? Let me know."
    assert [claim.text for claim in lsc_eval.support(response, SAMPLES)] == [BORN]
