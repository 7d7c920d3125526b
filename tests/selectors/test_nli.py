import pytest
import torch
from transformers import AutoTokenizer, BartConfig, BartForSequenceClassification

import lsc_eval
from lsc_eval import InputError
from lsc_eval.backends.entailment import DEFAULT_MODEL

QUESTION, TEXTS = "Is it safe?", ["No.", "It is safe.", "Yes, quite safe to use.", "No."]


def saved(folder, labels):
    torch.manual_seed(0)
    sizes = {f"{side}_{key}": 2 for side in ("encoder", "decoder") for key in ("layers", "ffn_dim")}
    config = BartConfig(d_model=16, init_std=0.5, id2label=dict(enumerate(labels)), **sizes)
    model = BartForSequenceClassification(config).eval()
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    return model, tokenizer, {"name": "nli", "encoder": str(folder)}


def test_nli_is_the_mean_entailment_of_a_plain_pass(tmp_path):
    model, tokenizer, method = saved(tmp_path, ["neutral", "ENTAILMENT", "contradiction"])

    def entails(a, b):
        inputs = tokenizer(f"{QUESTION} {a}", f"{QUESTION} {b}", return_tensors="pt")
        return 1 if a == b else model(**inputs).logits.softmax(-1)[0, 1].item()

    shares = [sum(entails(a, b) + entails(b, a) for b in TEXTS) / 8 for a in TEXTS]
    choice = lsc_eval.select(TEXTS, method, "none", question=QUESTION)
    assert choice.scores == pytest.approx(shares, abs=1e-4)
    assert choice.confidence == pytest.approx(max(shares), abs=1e-4)

    odd = ["", "", "", "a </s> b", "word " * 1500]
    [run] = lsc_eval.evaluate([{"question": "Q", "responses": odd}], selectors=[method]).runs
    assert run.counts["pairs_truncated_by_nli"] == 2
    assert lsc_eval.select(odd, method, "none").index > 2


def test_another_kind_of_classifier_is_refused(tmp_path):
    with pytest.raises(InputError, match="no NLI model"):
        lsc_eval.select(TEXTS, saved(tmp_path, ["negative", "positive"])[2])
