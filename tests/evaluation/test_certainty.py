"""A model's own certainty: as sampled, re-read, served and recorded."""

import json
import math
import sqlite3
from contextlib import closing

import numpy as np
import plain_reading
import pytest
import torch
from fake_server import Status, serve
from support import DATA, local_model, needs_data

import lsc_eval
from lsc_eval import Consensus, InputError
from lsc_eval.backends.local import next_token
from lsc_eval.core.requests import Job, Settings
from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.inputs.rows import read_rows
from lsc_eval.store.database import Store, default_path
from lsc_eval.store.embedding_cache import read
from lsc_eval.store.sampler import Sampler

BY_SELF_CERTAINTY = {"name": "weighted_sc", "signal": "self_certainty"}


@pytest.mark.parametrize("size", [7, 300, 49157])
def test_the_kernel_and_the_batched_form_match_the_definitions(size):
    logits = torch.randn(5, size, generator=torch.Generator().manual_seed(0)) * 4 + 30
    logits[1] = logits[1].sort().values  # the likeliest lie together, in the last block
    logits[2], logits[3] = 3, logits[3].round()  # ties
    expected = plain_reading.certainty_of(logits)
    np.testing.assert_allclose(next_token.certainty(logits), expected, atol=1e-4)
    np.testing.assert_allclose(next_token.certainty_batched(logits), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["llama", "gemma2"])
def test_rereading_gives_what_transformers_does_and_keeps_the_logprobs(kind):
    model, prompt = local_model(kind), Prompt.user("Why?")
    texts = ["It is 4.", "It is 4. Or 5.", "No."]
    given = [(prompt, Candidate(text, logprobs=(-1.0,))) for text in texts]
    for one in read(model, Store(None), given, certainty=True):
        [tokens] = model.tokens(prompt, [one])
        expected = plain_reading.certainty(model.model, model.codec.encode_prompt(prompt), tokens)
        assert one.confidences == pytest.approx(expected[:, 0], abs=2e-3)
        assert one.self_certainty == pytest.approx(expected[:, 1].mean(), abs=2e-3)
        assert one.logprobs == (-1.0,)


def test_a_stop_string_takes_its_tokens_certainty_with_it():
    model, prompt = local_model(), Prompt(text="Hi")
    sampler = Sampler(model, Store(None))
    [[whole]] = sampler.sample([Job(prompt, Settings(max_tokens=8))])
    stop = model.codec.decode(whole.tokens[4:6])
    [[cut]] = sampler.sample([Job(prompt, Settings(max_tokens=8, stop=(stop,)))])
    assert len(cut.confidences) == len(cut.tokens) == 4


@pytest.mark.parametrize("selector", ["deepconf", BY_SELF_CERTAINTY])
def test_samples_of_an_earlier_release_are_read_again_and_new_ones_are_not(
    selector, monkeypatch, tmp_path
):
    monkeypatch.setenv("LSC_EVAL_STORE", str(tmp_path / "store"))
    model, reads = local_model(), []
    reading = model.read
    monkeypatch.setattr(model, "read", lambda *given: reads.append(1) or reading(*given))

    def scores():
        asking = {"max_tokens": 6, "answer_pattern": r"(\S+)", "seed": 1}
        return Consensus(model, selector, store=True).ask("Why?", 4, **asking).scores

    sampled = scores()
    assert len(set(sampled)) > 2 and not reads
    with closing(sqlite3.connect(default_path())) as db, db:
        db.execute(
            "UPDATE samples SET sample = json_remove(sample, '$.confidences', '$.self_certainty')"
        )
    assert scores() == pytest.approx(sampled, abs=1e-3) and reads


def served(answer, logprob, body, most=20):
    tops = [logprob - 2 * (n % 2) for n in range(min(most, body.get("top_logprobs", 0)))]
    listed = [{"token": str(n), "logprob": value} for n, value in enumerate(tops)]
    item = {"token": answer, "logprob": logprob, "top_logprobs": listed}
    return {"content": answer, "logprobs": {"content": [item]}}


def test_a_server_is_asked_for_its_likeliest_tokens_only_by_deepconf():
    replies = iter([("Hi", -5), ("4", -2), ("4", -3), ("5", -11), *[("4", -1)] * 3])
    with serve(lambda body: served(*next(replies), body)) as (url, requests):
        found = Consensus("m", "deepconf", base_url=url).ask("Sum?", 3, answer_format="number")
        Consensus("m", "sc", base_url=url).ask("Sum?", 3, answer_format="number")
    assert (found.answer, found.confidence) == ("5", pytest.approx(12 / 16))
    assert [body["top_logprobs"] for body in requests] == [20] * 4 + [1] * 3


@pytest.mark.parametrize(
    ("selector", "script", "said"),
    [
        ("deepconf", lambda body: "4", "20 likeliest"),
        ("deepconf", lambda body: served("4", -1, body, most=5), "20 likeliest"),
        ("deepconf", lambda body: served("4", -9999, body), "20 likeliest"),
        (
            "deepconf",
            lambda b: Status(400, "top_logprobs must be <= 5") if "top_logprobs" in b else "4",
            "20 likeliest",
        ),
        (BY_SELF_CERTAINTY, lambda body: served("4", -1, body), "whole distribution"),
    ],
)
def test_a_server_that_gives_too_little_is_found_out_before_sampling(selector, script, said):
    with serve(script) as (url, requests), pytest.raises(InputError, match=said):
        Consensus("m", selector, base_url=url).ask("Sum?", answer_format="number")
    assert "Sum?" not in json.dumps(requests)


def weighted(rows):
    found = lsc_eval.evaluate(rows, selectors=["weighted_sc"], answer_format="number")
    return [(q.choices[0].answer, q.choices[0].confidence) for q in found.questions]


def test_recorded_logprobs_need_no_model():
    texts, logprobs = ["1", "1", "2"], [[-1, -3], [None, -2], "[-0.5]"]
    expected = ("2", pytest.approx(1 / (1 + 2 * math.exp(-3))))
    listed = {"question": "q", "responses": texts, "token_logprobs": logprobs}
    lacking = {"question": "r", "responses": texts, "token_logprobs": [[-1], None, [-1]]}
    assert weighted([listed, lacking]) == [expected, (None, None)]
    pairs = zip(texts, logprobs, strict=True)
    assert weighted([{"question": "q", "response": t, "token_logprobs": p} for t, p in pairs]) == [
        expected
    ]
    for bad, said in (([[-1], [-1]], "one entry for each"), ([[0.7]] * 3, "token_logprobs")):
        with pytest.raises(InputError, match=said):
            weighted([listed | {"token_logprobs": bad}])


@needs_data
def test_recorded_logprobs_of_a_real_model():
    source = DATA / "generations" / "svamp_llama-3.1-8b_logprobs.jsonl.gz"
    rows = [row for _, row in read_rows(source)][:60]
    for row, (answer, confidence) in zip(rows, weighted(rows), strict=True):
        weights = np.exp([np.mean(own) / 0.5 for own in row["token_logprobs"]])
        read_as = lsc_eval.select(row["responses"], "sc", question=row["question"]).answers
        shares = {own: weights[np.array(read_as) == own].sum() for own in read_as if own}
        assert answer == max(shares, key=shares.get)
        assert confidence == pytest.approx(shares[answer] / weights.sum())
