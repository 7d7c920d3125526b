"""The engine against other ways of sampling, side by side in one run and on the same questions.

The workload is two-shot GSM8K on SmolLM2-135M-Instruct with N=10. Kept tokens are those of the
responses, without padding. Time includes the prompts, but not loading or compiling.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.speed.release import RELEASE, checkout

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Form:
    questions: int
    max_tokens: int
    batch_sizes: tuple[int, ...]  # of `--model hf`
    vllm_modes: tuple[str, ...]
    forced_questions: int  # for the selectors' costs
    long_samples: int

    @property
    def work(self):
        return {"questions": self.questions, "max_tokens": self.max_tokens}


SHORT = Form(4, 96, (40,), ("eager",), 1, 4)
FULL = Form(24, 256, (20, 40, 80), ("eager", "compiled"), 4, 10)


def run(script, case, python=sys.executable, **options):
    line = [python, str(script), json.dumps(case)]
    done = subprocess.run(line, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{script.name}: {done.stderr.strip().splitlines()[-1:]}")
    result = json.loads([x for x in done.stdout.splitlines() if x.startswith('{"tokens"')][-1])
    return result | {"speed": result["tokens"] / result["seconds"]}


def measure(**case):
    return run(HERE / "sampling_cases.py", case)


@cache
def ours(form, dtype):
    result = measure(**form.work, dtype=dtype, limit=True)
    work = f"{form.questions} questions, up to {form.max_tokens} tokens"
    row(f"`lsc` engine, {dtype}, {work}", f"{result['speed']:.0f} tokens/s")
    return result


def row(figure, measured, target=""):
    print(f"| {figure} | {measured} | {target} |", flush=True)


def ratio(form, name, speed, target, dtype="float32"):
    times = ours(form, dtype)["speed"] / speed
    row(f"Against {name} ({speed:.0f} tokens/s)", f"{times:.1f}x", target)


def limit(form):
    result = ours(form, "float32")
    rates = f"{result['rate'] / 1e9:.0f} GFLOP/s, {result['limit']:.0f} tokens/s"
    share = result["speed"] / result["limit"]
    row(f"Share of the arithmetic limit ({rates})", f"{share:.0%}", "60%")
    parts = result["parts"] | {"The rest": result["seconds"] - sum(result["parts"].values())}
    for name, seconds in parts.items():
        row(f"Share of the time: {name.lower()}", f"{seconds / result['seconds']:.1%}")


def release(form):
    with tempfile.TemporaryDirectory() as folder:
        script = checkout(folder) / "benchmarks" / "sampling_cases.py"
        result = run(script, form.work, cwd=folder, env=os.environ | {"PYTHONPATH": folder})
    ratio(form, f"the engine of {RELEASE}", result["speed"], "1.25x")
    row("Tokens kept, now and then", f"{ours(form, 'float32')['tokens']}, {result['tokens']}")


def hf(form):
    """The best batch size is found on short responses, since all the work takes too long."""

    def trial(size):
        return measure(questions=8, max_tokens=48, runner="stock", batch=size)["speed"]

    sizes = form.batch_sizes
    best = max(sizes, key=trial) if len(sizes) > 1 else sizes[0]
    speed = measure(**form.work, runner="stock", batch=best)["speed"]
    ratio(form, f"`--model hf` at batch size {best}", speed, "7x")


def vllm(form):
    if not (python := os.environ.get("VLLM_PYTHON")):
        return row("Against vLLM", "not run: set VLLM_PYTHON")
    for dtype in ("float32", "bfloat16"):
        case = {key: ours(form, dtype)[key] for key in ("prompts", "threads")}
        for mode in form.vllm_modes:
            name = f"vLLM, {dtype}, {mode}"
            options = {"max_tokens": form.max_tokens, "dtype": dtype, "eager": mode == "eager"}
            try:
                speed = run(HERE / "sampling_vllm.py", case | options, python)["speed"]
                ratio(form, name, speed, "2x", dtype)
            except RuntimeError as error:
                row(f"Against {name}", f"failed: {error}")


def selectors(form):
    forced = {"questions": form.forced_questions, "forced": True, "selector": "lsc"}
    small = measure(**forced, then=["usc"])["added"]
    larger = measure(**forced, size="360M")["added"]
    row("Time that `lsc` adds, 135M", f"{small['lsc']:.1%}", "at most 4%")
    row("Time that `lsc` adds, 360M", f"{larger['lsc']:.1%}", "at most 4%")
    row("Time that `usc` adds, 135M", f"{small['usc']:.0%}", "at most 60%")
    reading = measure(**forced, then=["usc"], usc_tokens=1)["added"]
    row("Of that, reading its prompt", f"{reading['usc']:.0%}")


def long(form):
    speed = measure(questions=1, samples=form.long_samples, max_tokens=2000, forced=True)["speed"]
    row(f"{form.long_samples} responses of 2,000 tokens", f"{speed:.0f} tokens/s")


def memory(form):
    forced = {"questions": form.forced_questions, "forced": True}
    plain, lsc = measure(**forced), measure(**forced, selector="lsc")
    row("Peak memory that `lsc` adds", f"{lsc['peak'] / plain['peak'] - 1:.1%}", "at most 3%")
    short = {"max_tokens": 12, "selector": "lsc", "max_rows": 60}  # both runs fill the batch
    few, many = (measure(questions=count, **short)["peak"] for count in (8, 80))
    row("Peak memory at 80 questions against 8", f"{many / few - 1:+.1%}", "within 10%")


def generate_batch(form):
    speed = measure(**form.work, runner="generate_batch")["speed"]
    ratio(form, "transformers' `generate_batch`", speed, "above 1x")


def llama_cpp(form):
    server = {"llama_server": os.environ.get("LLAMA_SERVER"), "gguf": os.environ.get("LLAMA_GGUF")}
    if None in server.values():
        return row("Against llama.cpp", "not run: set LLAMA_SERVER and LLAMA_GGUF")
    speed = measure(**form.work, runner="llama_cpp", batch=40, **server)["speed"]
    ratio(form, "llama.cpp's server, 40 slots", speed, "above 1x")


if __name__ == "__main__":
    usual = [limit, release, hf, vllm, selectors, long]
    parts = {part.__name__: part for part in (*usual, memory, generate_batch, llama_cpp)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="24 questions and every part: an hour")
    parser.add_argument("--only", nargs="+", choices=parts, help="the parts to run")
    arguments = parser.parse_args()
    print("| Figure | Measured | Target |\n| :-- | --: | --: |")
    for name in arguments.only or [n for n, p in parts.items() if arguments.full or p in usual]:
        parts[name](FULL if arguments.full else SHORT)
