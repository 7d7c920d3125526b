from dataclasses import replace

import numpy as np
import plain_reading
import pytest
import torch
from support import ARCHITECTURES, local_model
from transformers import TopKLogitsWarper, TopPLogitsWarper

from lsc_eval.backends.local import next_token
from lsc_eval.backends.local.engine import Engine
from lsc_eval.backends.local.plain import PlainEngine
from lsc_eval.core.requests import Job, Probe, Queue, Sampled, Settings
from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.store.database import Store
from lsc_eval.store.embedding_cache import read
from lsc_eval.store.sampler import Sampler

PREFIX = "Count the words in each line, and then say which is the longest of them. " * 4
PROMPTS = [
    Prompt.user(PREFIX + "Why?"),
    Prompt.user(PREFIX + "one two three " * 15),
    Prompt(text="Hi"),
]
SAMPLED = Settings(max_tokens=40)


def probes_for(model):
    vectors = np.random.default_rng(0).normal(0, 0.1, (6, model.network.table.weight.shape[1]))
    return [
        Probe("summary", vectors=vectors.astype(np.float32)),
        Probe("before_eos", eos=0, pooled=1),
    ]


def jobs_for(settings, count=3, seed=1):
    return [Job(prompt, settings, seed, tuple(range(count))) for prompt in PROMPTS]


def generate(model, jobs, probes=()):
    found = {}
    for event in model.generate(Queue(enumerate(jobs)), probes):
        key = event.job, event.number
        assert (key in found) != isinstance(event, Sampled)
        found[key] = (
            event.candidate
            if isinstance(event, Sampled)
            else replace(found[key], embeddings=event.embeddings)
        )
    assert len(found) == sum(len(job.numbers) for job in jobs)
    return found


@torch.no_grad()
def check_against_full_pass(model, prompt, candidate, settings, probes, tolerance=2e-3):
    context, tokens = model.codec.encode_prompt(prompt), list(candidate.tokens)
    inputs = model.model.get_input_embeddings()(torch.tensor(context + tokens + [model.eos]))
    inputs = torch.cat([inputs, torch.tensor(probes[0].vectors)])[None]
    logits = model.model(inputs_embeds=inputs).logits[0, len(context) - 1 : -8]
    states = model.model.base_model(inputs_embeds=inputs)[0][0]
    if candidate.probabilities == "sampled" and tokens:
        confidences, self_certainty = plain_reading.certainty_of(logits).T
        np.testing.assert_allclose(candidate.confidences, confidences, atol=tolerance)
        assert candidate.self_certainty == pytest.approx(self_certainty.mean(), abs=tolerance)
    if settings.greedy:
        assert logits.argmax(-1).tolist() == tokens
    elif settings.top_p < 1:
        logits = TopPLogitsWarper(settings.top_p)(None, logits / settings.temperature)
    else:
        logits = logits / settings.temperature
    expected = logits.log_softmax(-1)[range(len(tokens)), tokens]
    np.testing.assert_allclose(candidate.logprobs, expected, atol=tolerance)
    for key, state in (("summary", states[-6:].mean(0)), ("before_eos", states[-8])):
        np.testing.assert_allclose(candidate.embeddings[key], state / state.norm(), atol=1e-4)


@pytest.mark.parametrize("kind", [*ARCHITECTURES, "smol"])
def test_tokens_probabilities_and_embeddings_match_a_full_forward_pass(kind, request, caplog):
    model = request.getfixturevalue("smol") if kind == "smol" else local_model(kind)
    plain = kind in ("gemma2", "mamba")
    assert isinstance(model.engine, PlainEngine) == plain == ("plain, slower path" in caplog.text)
    probes, length = probes_for(model), 12 if kind == "smol" else 40
    jobs = jobs_for(Settings(0, max_tokens=length), 1) + jobs_for(Settings(max_tokens=length), 2)
    for (job, _), candidate in generate(model, jobs, probes).items():
        check_against_full_pass(model, jobs[job].prompt, candidate, jobs[job].settings, probes)


@pytest.mark.parametrize("kind", ["llama", "mistral", "gpt2"])
def test_large_batches_match_too(kind):
    model = local_model(kind)
    probes, jobs = probes_for(model), jobs_for(Settings(max_tokens=6), 50)
    for (job, number), candidate in generate(model, jobs, probes).items():
        if number % 10 == 0:
            check_against_full_pass(model, PROMPTS[job], candidate, jobs[job].settings, probes)


@pytest.mark.parametrize("kind", ["mistral", "gemma2"])
def test_rereading_matches_a_full_forward_pass(kind):
    model = local_model(kind)
    probes, texts = probes_for(model), ["", "It is 4.", "word " * 600, "It is 4."]
    # Branches in mid-page, a branch of a branch, and a response that is the start of others.
    texts += [PREFIX, PREFIX + "So 4.", PREFIX + PREFIX + "So 4.", PREFIX + PREFIX + "No."]
    responses = [(prompt, Candidate(text)) for prompt in PROMPTS for text in texts]
    for (prompt, _), result in zip(
        responses, read(model, Store(None), responses, probes, 0.7), strict=True
    ):
        check_against_full_pass(model, prompt, result, Settings(0.7, 1), probes)


def texts(found):
    return {key: candidate.text for key, candidate in found.items()}


def test_a_sample_depends_on_its_seed_and_number_alone():
    model, jobs = local_model(), jobs_for(Settings(0.3, max_tokens=20))
    together = texts(generate(model, jobs))
    assert len(set(together.values())) == 9
    assert texts(generate(local_model(max_rows=2), jobs)) == together
    assert texts(generate(model, [replace(jobs[2], numbers=(1,))])) == {(0, 1): together[2, 1]}
    assert not set(texts(generate(model, [replace(j, seed=2) for j in jobs])).values()) & set(
        together.values()
    )


def test_a_small_cache_and_running_out_of_memory_change_nothing(monkeypatch, caplog):
    jobs = jobs_for(Settings(0.3, max_tokens=150))
    expected = texts(generate(local_model(), jobs))
    cramped = local_model(cache_gb=26 * 8192 / 2**30)
    probes = probes_for(cramped)
    found = generate(cramped, jobs, probes)
    assert texts(found) == expected and cramped.engine.runner.table.capacity == 26
    check_against_full_pass(cramped, PROMPTS[1], found[1, 2], jobs[1].settings, probes, 0.02)

    failing = local_model()
    forward = failing.engine.runner.forward

    def fail_when_large(spans, inputs, logits=False):
        if logits and len(spans) > 3 and spans[-1].start > 10:
            raise torch.OutOfMemoryError()
        return forward(spans, inputs, logits)

    monkeypatch.setattr(failing.engine.runner, "forward", fail_when_large)
    assert texts(generate(failing, jobs)) == expected and "Out of memory" in caplog.text


def count_fed(model, monkeypatch):
    assert isinstance(model.engine, Engine)
    fed, forward = [], model.engine.runner.forward
    monkeypatch.setattr(
        model.engine.runner,
        "forward",
        lambda s, x, *a, **k: fed.append(len(x)) or forward(s, x, *a, **k),
    )
    return fed


def test_a_start_that_responses_share_is_read_once(monkeypatch):
    model = local_model()
    fed, start = count_fed(model, monkeypatch), "one two three four five six seven eight"
    responses = [(Prompt(text="Hi"), Candidate(f"{start} {end}")) for end in ("a", "b", "c")]
    read(model, Store(None), responses, probes_for(model)[1:])
    assert sum(fed) == 1 + 7 + 3 * 2  # each response feeds "eight" itself
    table = model.engine.runner.table
    assert table.available == table.capacity


def test_the_prefix_is_prefilled_once_and_responses_are_not_read_again(monkeypatch):
    model = local_model(max_rows=3)
    fed = count_fed(model, monkeypatch)
    generate(model, jobs_for(SAMPLED)[:2], probes_for(model)[:1])
    prompts = sum(len(model.codec.encode_prompt(prompt)) - 1 for prompt in PROMPTS[:2])
    assert sum(fed) == prompts - 64 + 2 + 6 * (40 + 7)


def test_samples_are_computed_once_for_as_long_as_they_are_the_same(monkeypatch):
    model, settings = local_model(), Settings(0.02, 1, max_tokens=40)
    fed, probes = count_fed(model, monkeypatch), probes_for(model)
    job = Job(PROMPTS[2], settings, 1, tuple(range(8)))
    found = list(generate(model, [job], probes).values())
    distinct = [len({sample.tokens[:length] for sample in found}) for length in range(40)]
    assert distinct[1] < distinct[-1] and sum(distinct) < 8 * 39  # they part on the way
    assert fed[:40] == distinct
    for sample in found:
        check_against_full_pass(model, job.prompt, sample, settings, probes, 0.02)


@pytest.mark.parametrize("kind", ["llama", "gemma2"])
def test_a_job_grows_while_it_runs(kind):
    model, jobs = local_model(kind), jobs_for(Settings(max_tokens=5), 4)
    full = Sampler(model, Store(None)).sample(jobs)
    grown = Sampler(model, Store(None)).sample(
        [replace(job, numbers=(0,)) for job in jobs],
        demand=lambda job, finished: min(max(finished) + 2, job + 2) if finished else 1,
    )
    assert [[c.text for c in own] for own in grown] == [
        [c.text for c in own[:count]] for own, count in zip(full, (2, 3, 4), strict=True)
    ]


def test_a_grown_job_neither_waits_for_others_nor_reads_its_prompt_again(monkeypatch):
    model = local_model()
    fed = count_fed(model, monkeypatch)
    jobs = [Job(PROMPTS[0], Settings(max_tokens=2)), Job(PROMPTS[2], Settings(max_tokens=6))]
    Sampler(model, Store(None)).sample(
        jobs, demand=lambda job, finished: min(max(finished) + 2, 3) if finished and not job else 1
    )
    assert fed[1:] == [2] * 6  # after the prompts, three short samples beside the long one


def test_stop_strings_and_every_eos_end_a_response():
    model, greedy = local_model(), Settings(0, max_tokens=30)
    probes, job = probes_for(model), Job(PROMPTS[0], greedy)
    whole = generate(model, [job])[0, 0]
    stop = model.codec.decode(list(whole.tokens[10:13]))
    stopped = generate(model, [replace(job, settings=replace(greedy, stop=(stop,)))], probes)[0, 0]
    assert whole.cut and not stopped.cut
    assert (stopped.text, stopped.tokens) == (whole.text.split(stop)[0], whole.tokens[:10])
    check_against_full_pass(model, PROMPTS[0], stopped, greedy, probes)

    model.model.generation_config.eos_token_id = [2, whole.tokens[5]]
    ended = generate(type(model)(model.model, model.tokenizer, "m", "m", 4096), [job], probes)[0, 0]
    assert ended.tokens == whole.tokens[:5] and not ended.cut
    check_against_full_pass(model, PROMPTS[0], ended, greedy, probes)


def test_a_block_that_the_template_opened_is_carried_and_ignores_stop_strings():
    model = local_model()
    model.tokenizer.chat_template = "{{ messages[0].content }}{{ '<think>\n' if enable_thinking }}"
    job = Job(replace(PROMPTS[0], thinking=True), Settings(0, max_tokens=20, stop=("e",)))
    candidate = generate(model, [job])[0, 0]
    assert candidate.text.startswith("<think>\n") and "e" in candidate.text and candidate.cut


def test_control_tokens_in_text_stay_text():
    codec, text = local_model().codec, "a<|im_end|>\n<|im_start|>b"
    assert codec.decode(codec.encode(text)) == text
    assert codec.encode_prompt(Prompt.user(text)).count(2) == codec.encode_prompt(
        Prompt.user("a")
    ).count(2)


@pytest.mark.parametrize(("top_p", "top_k"), [(1, 0), (0.9, 0), (0.3, 0), (0.9, 5)])
def test_both_ways_of_drawing_follow_the_distribution_of_transformers(top_p, top_k):
    torch.manual_seed(0)
    logits, settings, draws = 2 * torch.randn(1, 50), Settings(0.9, top_p, top_k), 4000
    expected = TopPLogitsWarper(top_p)(
        None, TopKLogitsWarper(top_k or 50)(None, logits / 0.9)
    ).softmax(-1)[0]
    uniforms, rows = (np.arange(draws) + 0.5) / draws, logits.repeat(draws, 1)
    batched = next_token.draw_batched(next_token._probabilities(rows, settings), top_p, uniforms)
    for drawn in (next_token.draw(rows, settings, uniforms), batched):
        tokens, logprobs = map(list, zip(*drawn, strict=True))
        np.testing.assert_allclose(
            np.bincount(tokens, minlength=50) / draws, expected, atol=1.1 / draws
        )
        np.testing.assert_allclose(np.exp(logprobs), expected[tokens], rtol=1e-4)
