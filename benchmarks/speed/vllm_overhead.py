"""What `lsc` adds to vLLM's sampling time, on one engine and the same samples.

Usage: vllm_overhead.py [MODEL_ARGS], by default SmolLM2-135M on a CPU.

Two runs differ by more than the probes cost. So the probes are also timed alone, right after
sampling, where they share no step with it. That is the figure held against the target.
"""

import statistics
import sys
import time

import psutil

from lsc_eval.core.background import wait_for
from lsc_eval.core.requests import Job, Passage, Settings
from lsc_eval.core.values import Prompt
from lsc_eval.harness.open_models import open_weights, parsed
from lsc_eval.store.database import Store
from lsc_eval.store.sampler import Sampler

DEFAULT = (
    "pretrained=HuggingFaceTB/SmolLM2-135M-Instruct,dtype=float32,enforce_eager=True,"
    "max_model_len=1024"
)
TOKENS, SAMPLES, ROUNDS, TARGET = 256, 5, 2, 0.05
# Model-written, and long-winded so that responses reach the limit.
TOPICS = (
    "the history of the printing press",
    "how rivers shape valleys, plains and coasts over thousands of years",
    "why the sky is blue by day, red at dusk and black at night, and what that tells us of light",
    "the causes of the industrial revolution, its effects on towns, families, health and trade, "
    "and what it has in common with the changes of our own time",
)


def resident_megabytes() -> float:
    own = psutil.Process()
    return sum(p.memory_info().rss for p in (own, *own.children(recursive=True))) / 2**20


def main() -> None:
    model = open_weights(parsed((sys.argv[1:] or [DEFAULT])[0]) | {"engine": "vllm"}, Store(None))
    probe = model.summary_tokens(None, False)[0].probe

    alone = []

    def timed(probes, tokens=TOKENS):
        ask = "Write a detailed essay of at least 1000 words on {}."
        settings, numbers = Settings(max_tokens=tokens), tuple(range(SAMPLES))
        jobs = [Job(Prompt.user(ask.format(topic)), settings, 0, numbers) for topic in TOPICS]
        wait_for(model.engine.empty_cache())
        started = time.perf_counter()
        groups = Sampler(model, Store(None), progress=False).sample(jobs, probes)
        seconds = time.perf_counter() - started
        if not probes:
            passages = [
                Passage(job.prompt, model.tokens(job.prompt, group, own=True))
                for job, group in zip(jobs, groups, strict=True)
            ]
            started = time.perf_counter()
            list(model.read(passages, [probe], None))
            alone.append((time.perf_counter() - started) / seconds)
        counts = [candidate.token_count for group in groups for candidate in group]
        print(
            f"{'with lsc' if probes else 'without '} {seconds:7.2f} s, {sum(counts)} tokens in "
            f"{len(counts)} responses, {resident_megabytes():.0f} MB",
            flush=True,
        )
        return seconds

    timed([], 16), timed([probe], 16)  # warm up
    model.counts.clear()
    alone.clear()
    seconds = {False: [], True: []}
    for turn in range(ROUNDS):
        for probing in (False, True) if turn % 2 else (True, False):
            seconds[probing].append(timed([probe] if probing else []))
    between = statistics.mean(seconds[True]) / statistics.mean(seconds[False]) - 1
    added = statistics.mean(alone)
    share = model.counts["probe_tokens_cached"] / model.counts["probe_tokens"]
    print(f"lsc adds {added:.1%} alone (target: {TARGET:.0%}), and {between:+.1%} between runs.")
    print(f"The cache served {share:.1%}.")
    sys.exit(added > TARGET)


if __name__ == "__main__":
    main()
