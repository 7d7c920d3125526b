"""Our engine on a GPU, with an 8B-shaped model of random weights: is it right, and how fast?

It needs only torch, transformers and NumPy, and no network. `--tiny` lets it run on a CPU, where
FlexAttention compiles with the system's C++ compiler.
"""

import argparse
import sys
import time
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import torch
from transformers import AutoModelForCausalLM, LlamaConfig

# These packages' own __init__ files import the rest of the product, and its dependencies.
for name in ("lsc_eval", "lsc_eval.answers"):
    sys.modules[name] = ModuleType(name)
    sys.modules[name].__path__ = [str(Path(__file__).parents[2].joinpath(*name.split(".")))]

from lsc_eval.backends.local.engine import Engine, Suffix  # noqa: E402
from lsc_eval.backends.local.flex import FlexRunner  # noqa: E402
from lsc_eval.backends.local.network import Network  # noqa: E402
from lsc_eval.backends.local.rows import BatchRow  # noqa: E402
from lsc_eval.core.requests import Embedded, Settings  # noqa: E402
from lsc_eval.core.values import Candidate  # noqa: E402

SIZES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers")
SIZES += ("num_attention_heads", "num_key_value_heads")
EIGHT_B, TINY = (128256, 4096, 14336, 32, 32, 8), (512, 96, 128, 2, 6, 2)
SAMPLES, EOS = 10, 2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--tiny", action="store_true", help="a small model and workload")
tiny = parser.parse_args().tiny
device = "cuda" if torch.cuda.is_available() else "cpu"
if device == "cpu" and not tiny:
    sys.exit("There is no GPU. Pass --tiny.")
questions, shared, own, new = (2, 40, 30, 40) if tiny else (24, 250, 70, 256)
LONG_ROWS, long, steps = 13, *((300, 8) if tiny else (16000, 64))
dtype = torch.float32 if device == "cpu" else torch.bfloat16

torch.manual_seed(0)
config = LlamaConfig(**dict(zip(SIZES, TINY if tiny else EIGHT_B, strict=True)))
config.max_position_embeddings = 2 * long
config.initializer_range = 0.2 if tiny else 0.02  # so that attention matters in the tiny one too
with torch.device(device):
    model = AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
rng = np.random.default_rng(0)
start = rng.integers(3, config.vocab_size, shared).tolist()
prompts = [start + rng.integers(3, config.vocab_size, own).tolist() for _ in range(questions)]
network = Network(model)
summary = Suffix("lsc", network.embed([EOS, *range(3, 9)]), 6, [EOS, *range(3, 9)])


def timed(work):
    started = time.perf_counter()
    result = work()
    if device == "cuda":
        torch.cuda.synchronize()
    return result, time.perf_counter() - started


def sample(engine, settings, prompts=prompts, samples=SAMPLES):
    """No response ends early, so that every contender makes the same number of tokens."""
    rows = [[BatchRow(q, n, p, settings) for n in range(samples)] for q, p in enumerate(prompts)]
    events = [event for event in engine.run(rows, [summary]) if isinstance(event, Embedded)]
    return [(rows[e.job][e.number], e.embeddings["lsc"]) for e in events]


@torch.no_grad()
def against_plain(sampled):
    """The lowest cosine of the embeddings, and the mean error of the log-probabilities."""
    cosines, errors = [], []
    for row, embedding in sampled:
        tokens = torch.tensor([row.prompt + row.tokens + summary.tokens], device=device)
        output = model(tokens, output_hidden_states=True, logits_to_keep=len(row.tokens) + 8)
        state = output.hidden_states[-1][0, -6:].float().mean(0).cpu().numpy()
        cosines.append(embedding @ state / np.linalg.norm(state))
        logits = output.logits[0, : len(row.tokens)].float()
        expected = logits.log_softmax(-1)[range(len(row.tokens)), row.tokens].cpu().numpy()
        errors.append(np.abs(expected - row.logprobs).mean())
    return min(cosines), np.mean(errors)


def check(sampled, what):
    cosine, error = against_plain(sampled)
    print(f"{what} against the plain pass: cosine {cosine:.5f}, logprobs off by {error:.5f}.")
    least, most = (0.9999, 0.001) if dtype == torch.float32 else (0.99, 0.15)
    if not (cosine >= least and error <= most):
        sys.exit("The engine differs from the plain forward pass.")


def long_rows(engine):
    """The thin end of a batch of long reasoning: few rows, which share no page."""
    own = rng.integers(3, config.vocab_size, (LONG_ROWS, long)).tolist()
    sizes, seconds, step = [], [], engine._step

    def timed_step(rows):
        sizes.append(len(rows))
        seconds.append(timed(lambda: step(rows))[1])

    engine._step = timed_step
    check(sample(engine, Settings(1, 1, max_tokens=steps), own, 1)[:2], "Long rows")
    del engine._step
    fullest = np.median([s for size, s in zip(sizes, seconds, strict=True) if size == max(sizes)])
    print(f"A step of {max(sizes)} rows of {long} tokens takes {1000 * fullest:.1f} ms.")


def ours():
    codec = SimpleNamespace(response=lambda *_, **__: Candidate(""))
    engine = Engine(network, codec, frozenset(), [])
    engine.prepare(cache_bytes=2**22 if device == "cpu" else None, flex=True)
    if not isinstance(engine.runner, FlexRunner):
        sys.exit("FlexAttention failed its check.")
    checked = sample(engine, Settings(1, 1, max_tokens=40))
    check(checked[:: len(checked) // 10], "Short rows")
    long_rows(engine)
    engine.runner.reset()  # or the prompts would be cached already
    engine.probe_seconds.clear()
    _, seconds = timed(lambda: sample(engine, Settings(max_tokens=new)))
    return seconds - engine.probe_seconds["lsc"], engine.probe_seconds["lsc"]


def generate(batch):
    settings = {"do_sample": True, "temperature": 0.9, "top_p": 0.95, "top_k": 0}
    settings |= {"min_new_tokens": new, "max_new_tokens": new, "pad_token_id": EOS}
    for ids in torch.tensor(prompts, device=device).repeat_interleave(SAMPLES, 0).split(batch):
        model.generate(ids, attention_mask=torch.ones_like(ids), **settings)


sampling, probing = ours()
torch.cuda.empty_cache()
batch = questions * SAMPLES
while True:
    try:
        _, stock = timed(lambda: generate(batch))  # noqa: B023
        break
    except torch.OutOfMemoryError:
        batch //= 2
tokens = questions * SAMPLES * new
print(f"{torch.cuda.get_device_name() if device == 'cuda' else 'CPU'}, {dtype}, {tokens} tokens:")
print(f"Our engine: {tokens / sampling:.0f} tokens/s. `lsc` adds {probing / sampling:.1%}.")
print(f"`generate` at batch size {batch}: {tokens / stock:.0f} tokens/s.")
print(f"Ours is {stock / sampling:.1f} times as fast.")
