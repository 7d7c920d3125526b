"""The GPU's attention and the unusual architectures, on a CPU, against the plain forward pass."""

import numpy as np
import pytest
import torch
from backends.test_engine import PROMPTS, check_against_full_pass, generate, jobs_for, probes_for
from support import SMALL, local_model, tokenizer
from transformers import AutoConfig, AutoModelForCausalLM

from lsc_eval.backends.local import flex
from lsc_eval.backends.local.model import LocalModel
from lsc_eval.backends.local.plain import PlainEngine
from lsc_eval.core.requests import Job, Passage, Settings
from lsc_eval.core.values import Prompt


def by_blocks(query, keys, values, block_mask, scale, kernel_options):
    """What the compiled kernel does: it visits only the listed blocks, and masks within them."""
    rows, slots = torch.arange(query.shape[2])[:, None], torch.arange(keys.shape[2])[None]
    tile, page = block_mask.BLOCK_SIZE
    seen = block_mask.to_dense()[0, 0].bool()[rows // tile, slots // page]
    seen &= block_mask.mask_mod(0, 0, rows, slots)
    return torch.nn.functional.scaled_dot_product_attention(query, keys, values, seen, scale=scale)


@pytest.mark.parametrize("kind", ["llama", "gemma3_text", "gpt2"])
def test_attending_in_place_matches_a_full_forward_pass(kind, monkeypatch):
    monkeypatch.setattr(flex, "kernel", lambda: by_blocks)
    monkeypatch.setattr(flex, "SMALLEST", 16)
    monkeypatch.setattr(flex, "THIN", 16)
    model = local_model(kind)
    model.engine.prepare(cache_bytes=2**20, flex=True)
    assert isinstance(model.engine.runner, flex.FlexRunner)
    probes, jobs = probes_for(model), jobs_for(Settings(max_tokens=36), 3)
    for (job, number), candidate in generate(model, jobs, probes).items():
        if number == job:
            check_against_full_pass(model, PROMPTS[job], candidate, jobs[job].settings, probes)


def test_training_reads_the_same_keys_from_either_cache(monkeypatch):
    monkeypatch.setattr(flex, "kernel", lambda: by_blocks)
    model, found = local_model(), []
    for in_place in (False, True):
        engine = model.engine.prepare(cache_bytes=2**18, flex=in_place)
        with engine.cached(model.rows(Passage(PROMPTS[0], [(5, 6, 7)]))) as [slots]:
            found.append(engine.runner.cache.read(slots, torch.float32))
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


def test_without_a_compiler_the_engine_still_runs(monkeypatch, caplog):
    monkeypatch.setattr(flex, "kernel", lambda: open("no compiler"))  # noqa: SIM115
    model = local_model()
    model.engine.prepare(cache_bytes=2**18, flex=True)
    assert generate(model, [Job(PROMPTS[2], Settings(max_tokens=2))])[0, 0].tokens
    assert "Each step will copy the cache" in caplog.text


def test_a_few_rows_take_the_kernel_that_splits_their_keys(monkeypatch):
    """torch has it for fewer than 128 queries."""
    model, queries = local_model(), []
    noting = lambda query, *rest, **named: (  # noqa: E731
        queries.append(query.shape[2]) or by_blocks(query, *rest, **named)
    )
    monkeypatch.setattr(flex, "kernel", lambda: noting)
    model.engine.prepare(cache_bytes=2**20, flex=True)
    checked = set(queries)
    queries.clear()
    generate(model, [Job(Prompt(text="word " * 400), Settings(max_tokens=2), 0, tuple(range(13)))])
    assert queries[-1] < 128 < queries[0] and set(queries) <= checked


def test_a_prefill_that_does_not_compile_is_found_at_the_start(monkeypatch, caplog):
    def narrow_only(*arguments, kernel_options, **named):
        if kernel_options["BLOCK_M"] == flex.WIDE_TILE:
            raise RuntimeError("out of resource: shared memory")
        return by_blocks(*arguments, kernel_options=kernel_options, **named)

    monkeypatch.setattr(flex, "kernel", lambda: narrow_only)
    model = local_model()
    model.engine.prepare(cache_bytes=2**20, flex=True)
    assert generate(model, [Job(Prompt(text="word " * 400), Settings(max_tokens=2))])[0, 0].tokens
    assert "Each step will copy the cache" in caplog.text


def test_running_out_of_memory_gives_back_half_of_the_cache(monkeypatch):
    model, jobs = local_model(cache_gb=2**-9), jobs_for(Settings(0.3, max_tokens=5))
    expected, pages = generate(model, jobs), model.engine.runner.table.capacity

    def fail(*arguments, **keywords):
        raise torch.OutOfMemoryError()

    monkeypatch.setattr(model.engine.runner, "forward", fail)
    assert [c.text for c in generate(model, jobs).values()] == [c.text for c in expected.values()]
    assert model.engine.runner.cache.capacity == pages // 2


MIXED = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 8}
UNUSUAL = {
    "gemma4_text": MIXED | {"hidden_size_per_layer_input": 8, "vocab_size_per_layer_input": 49152},
    "gemma4_text dense": MIXED | {"hidden_size_per_layer_input": 0},
    "gpt_oss": MIXED | {"num_local_experts": 2, "num_experts_per_tok": 1},
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"]},
    "qwen3_moe": {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 16},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


@pytest.mark.parametrize("kind", UNUSUAL)
@torch.no_grad()
def test_every_architecture_runs_and_the_slow_ones_point_to_vllm(kind, caplog):
    torch.manual_seed(0)
    ids = {"vocab_size": 49152, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    config = AutoConfig.for_model(kind.split()[0], **SMALL | ids | UNUSUAL[kind])
    whole = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    model = LocalModel(whole, tokenizer(), kind, kind, 4096)
    [found] = generate(
        model, [Job(PROMPTS[0], Settings(1, 1, max_tokens=4))], probes_for(model)
    ).values()
    assert isinstance(model.engine, PlainEngine) == ("engine=vllm" in caplog.text)
    tokens = torch.tensor([[*model.codec.encode_prompt(PROMPTS[0]), *found.tokens]])
    logprobs = whole(tokens).logits[0, -5:-1].log_softmax(-1)[range(4), list(found.tokens)]
    state = whole.base_model(tokens)[0][0, -1]
    np.testing.assert_allclose(found.logprobs, logprobs, atol=1e-3)
    np.testing.assert_allclose(found.embeddings["before_eos"], state / state.norm(), atol=1e-4)


def test_a_template_that_prints_the_date_keeps_its_key():
    model = local_model()
    model.tokenizer.chat_template = "{{ strftime_now('%Y-%m-%d') }} {{ messages[0].content }}"
    assert model.codec.render(PROMPTS[0]).startswith("2024-07-26 ")


def test_rereading_reports_before_all_is_read(monkeypatch):
    model, fed = local_model(), []
    forward = model.engine.runner.forward
    monkeypatch.setattr(
        model.engine.runner, "forward", lambda s, x, *a: fed.append(len(x)) or forward(s, x, *a)
    )
    passages = [Passage(PROMPTS[2], [(10 + n,) * 300]) for n in range(40)]
    progress = [sum(fed) for _ in model.read(passages, probes_for(model), None)]
    assert len(progress) == 40 and len(set(progress)) >= 5
