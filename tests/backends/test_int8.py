"""`quantize=int8`, against float32 arithmetic and on a real model."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard
from support import SMOL
from torch import nn

from lsc_eval import InputError
from lsc_eval.backends.local.kernels.int8 import Int8Linear
from lsc_eval.backends.local.network import pool_states
from lsc_eval.backends.local.quantizing import check_quantize
from lsc_eval.core.requests import Job, Passage, Settings
from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.harness.open_models import open_local
from lsc_eval.store.database import Store
from lsc_eval.store.sampler import Sampler
from lsc_eval.training.group_encoder import GroupEncoder
from lsc_eval.training.groups import Group
from lsc_eval.training.validation import contrastive_loss

needs_avx2 = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs AVX2"
)
ASKED = Prompt.user("Why do leaves change their colour in autumn?")
SAID = "Trees stop making chlorophyll as the days shorten, so yellow and red pigments show through."


def layer_of(weight):
    layer = nn.Linear(weight.shape[1], len(weight))
    layer.weight.data = torch.tensor(weight, dtype=torch.float32)
    return layer


def error(layer, x):
    """Of each row, relative to its length."""
    x = torch.tensor(x, dtype=torch.float32)
    exact = layer(x).detach()
    return ((Int8Linear(layer)(x) - exact).norm(dim=1) / exact.norm(dim=1)).max()


@needs_avx2
@pytest.mark.parametrize("rows", [1, 5, 6, 7, 130])
def test_a_product_is_near_the_exact_one_and_the_same_in_any_batch(rows):
    random = np.random.default_rng(rows)
    layer, x = layer_of(random.normal(size=(101, 4096))), random.normal(size=(rows, 4096))
    x[::2, 7] = 100
    assert error(layer, x) < 0.025
    packed, x = Int8Linear(layer), torch.tensor(x, dtype=torch.float32)
    assert torch.equal(packed(x), torch.cat([packed(row[None]) for row in x]))


@needs_avx2
def test_no_sum_overflows_where_weights_and_inputs_are_aligned():
    """These are the rotated vectors: equal in size everywhere, in one half, or in a few places."""
    places = np.arange(64)
    rotated = np.array([places >= 0, places % 4 < 2, places < 2, places < 8, places < 16], float)
    rows = np.tile(np.concatenate([rotated, -rotated]) @ hadamard(64), 8)
    assert error(layer_of(rows), rows) < 0.05  # equal numbers all round the same way


@needs_avx2
def test_an_input_that_dwarfs_its_row_is_multiplied_exactly_and_nan_is_not_hidden():
    random = np.random.default_rng(0)
    layer, x = layer_of(random.normal(size=(40, 128))), random.normal(size=(3, 128))
    x[:, 5], x[1, 99] = 1e4, -1e4
    assert error(layer, x) < 1e-4
    x[2, 0] = np.nan
    found = Int8Linear(layer)(torch.tensor(x, dtype=torch.float32))
    assert found.isnan().all(1).tolist() == [False, False, True]


ROUNDING = """
import zlib, numpy as np
from lsc_eval.backends.local.kernels import int8, paged
normal = lambda *shape, draw=np.random.default_rng(0): draw.normal(size=shape).astype("f")
seen = np.array([[[page, 0, 32] for page in range(7)]] * 20)
keys, values = normal(7, 4, 64, 32), normal(7, 4, 32, 64)
mixed = paged._attend(normal(20, 4, 1, 64), keys, values, seen, 0.1, 1)
print(*map(zlib.crc32, [mixed, *int8._quantise(normal(60, 512), False)]))
"""


@needs_avx2
def test_a_newly_compiled_kernel_rounds_like_one_from_the_cache(tmp_path):
    """Or a machine's first run would draw other samples than its later ones."""
    line, cache = [sys.executable, "-c", ROUNDING], {"NUMBA_CACHE_DIR": str(tmp_path)}
    new, cached = (subprocess.check_output(line, env=os.environ | cache) for _ in range(2))
    assert new == cached and list(tmp_path.rglob("*.nbc"))


@pytest.fixture(scope="module")
def models():
    return [
        open_local({"pretrained": SMOL} | own, Store(None)) for own in ({}, {"quantize": "int8"})
    ]


@needs_avx2
def test_a_real_model_stays_near_float32_and_is_kept_apart_from_it(models):
    exact, quantised = models
    ids = exact.codec.encode_prompt(ASKED) + exact.codec.encode(SAID)
    expected = exact.model(torch.tensor([ids])).logits[0].log_softmax(-1)
    runner = quantised.engine.runner
    logits = runner.forward([runner.table.open(ids)[1]], exact.network.embed(ids), logits=True)[1]
    runner.reset()
    assert 0 < (expected.exp() * (expected - logits.log_softmax(-1))).sum(-1).mean() < 0.02
    assert exact.key(ASKED) != quantised.key(ASKED) and quantised.dtype == "int8"
    # Log-likelihoods take the model's own forward pass.
    own = quantised.model(torch.tensor([ids])).logits[0].log_softmax(-1)
    torch.testing.assert_close(own, expected, atol=2e-3, rtol=0)


@needs_avx2
def test_summary_tokens_that_were_trained_in_float32_still_work(models):
    def embedding(model):
        probe = model.summary_tokens(None, False)[0].probe
        [read] = model.read([Passage(ASKED, model.tokens(ASKED, [Candidate(SAID)]))], [probe], None)
        return read.embeddings[probe.key]

    assert np.dot(*map(embedding, models)) > 0.99


@needs_avx2
def test_a_sample_does_not_depend_on_its_batch(models):
    model, job = models[1], Job(ASKED, Settings(max_tokens=40), 3, tuple(range(7)))
    other = replace(job, prompt=Prompt.user("Name a river."))

    def sampled(*jobs):
        model.engine.runner.reset()
        return Sampler(model, Store(None), progress=False).sample(jobs)[-1]

    together = sampled(other, job)
    assert len({one.text for one in together}) > 3
    assert sampled(replace(job, numbers=(5,))) == together[5:6]
    model.engine.max_rows = 3
    assert sampled(job) == together


@pytest.mark.parametrize(
    ("kind", "device", "advice"),
    [("int8", "cuda:1", "load_in_8bit"), ("int8", "mps", "bfloat16"), ("int4", "cpu", "int8")],
)
def test_what_cannot_run_names_what_can(kind, device, advice):
    with pytest.raises(InputError, match=advice):
        check_quantize(kind, device)


@needs_avx2
def test_the_gradient_of_summary_tokens_stays_near_that_of_float32(models):
    texts = ("It is 12.", "We add them, which gives 12.", "It is 13.", "The sum is 13.")
    group, gradients = Group("What is 5 + 7?", texts, ("12", "12", "13", "13")), []
    for model in models:
        tokens = torch.tensor(model.summary_tokens(None, False)[0].vectors, requires_grad=True)
        states = GroupEncoder(model).states(group, tokens)
        contrastive_loss(pool_states(states), group.labels).backward()
        gradients.append(tokens.grad.flatten())
    assert 0.98 < torch.cosine_similarity(*gradients, dim=0) < 1
