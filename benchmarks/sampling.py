"""The engine against other ways of sampling, side by side in one run.

The workload is two-shot GSM8K on SmolLM2-135M-Instruct in float32, with N=10 and up to 256 new
tokens. Kept tokens are those of the responses, without padding. Time includes the prompts.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path


def measure(**case):
    line = [sys.executable, str(Path(__file__).with_name("sampling_cases.py")), json.dumps(case)]
    done = subprocess.run(line, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{case}: {done.stderr.strip().splitlines()[-1:]}")
    result = json.loads(done.stdout.splitlines()[-1])
    return result | {"speed": result["tokens"] / result["seconds"]}


def row(figure, measured, target=""):
    print(f"| {figure} | {measured} | {target} |", flush=True)


def against_stock(questions):
    ours, speeds, batch = measure(questions=questions, limit=True), {}, 10
    row(
        f"`lsc` engine, {questions} questions, {ours['prompt']:.0f}-token prompts",
        f"{ours['speed']:.0f} tokens/s",
    )
    while batch <= 40 or (batch <= 160 and max(speeds, key=speeds.get) == batch // 2):
        speeds[batch] = measure(runner="stock", batch=batch, questions=max(2, batch // 10))["speed"]
        batch *= 2
    row(
        f"`--model hf` at batch size {', '.join(map(str, speeds))}",
        ", ".join(f"{s:.0f}" for s in speeds.values()) + " tokens/s",
    )
    row("Against `--model hf` at its best", f"{ours['speed'] / max(speeds.values()):.1f}x", "7x")
    return ours


def against_others(ours):
    server = {"llama_server": os.environ.get("LLAMA_SERVER"), "gguf": os.environ.get("LLAMA_GGUF")}
    for name, case in (
        ("transformers' `generate_batch`", {"runner": "generate_batch", "questions": 2}),
        (
            "llama.cpp's server, 40 slots",
            {"runner": "llama_cpp", "questions": 4, "batch": 40, **server},
        ),
    ):
        try:
            if None in case.values():
                raise RuntimeError("set LLAMA_SERVER and LLAMA_GGUF")
            speed = measure(**case)["speed"]
            row(
                f"Against {name} ({speed:.0f} tokens/s)",
                f"{ours['speed'] / speed:.1f}x",
                "above 1x",
            )
        except RuntimeError as error:
            row(f"Against {name}", f"not run: {error}")


def overheads():
    plain = measure(questions=4, forced=True, then=["sc", "wucs", "usc"])
    lsc = measure(questions=4, forced=True, selector="lsc")
    row("Time that `lsc` adds", f"{lsc['added']['lsc']['time']:.1%}", "at most 4%")
    row(
        "Peak memory that `lsc` adds",
        f"{lsc['peak'] / plain['sampling_peak'] - 1:.1%}",
        "at most 3%",
    )
    for name, added in plain["added"].items():
        row(
            f"Time and peak memory that `{name}` adds",
            f"{added['time']:.2%}, {added['memory']:.1%}",
        )
    short = {"max_tokens": 12, "selector": "lsc", "max_rows": 60}  # both runs fill the batch
    few, many = (measure(questions=count, **short) for count in (8, 80))
    row(
        "Peak memory at 80 questions against 8",
        f"{many['peak'] / few['peak'] - 1:+.1%}",
        "within 10%",
    )


def other_workloads():
    for samples in (5, 10, 20, 40):
        speed = measure(samples=samples, questions=80 // samples)["speed"]
        row(f"N={samples}, {80 // samples} questions", f"{speed:.0f} tokens/s")
    long, larger = measure(long_prompt=True, questions=8), measure(size="360M", questions=8)
    row(f"{long['prompt']:.0f}-token prompts, 8 questions", f"{long['speed']:.0f} tokens/s")
    row("SmolLM2-360M, 8 questions", f"{larger['speed']:.0f} tokens/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=24, help="for our side of the comparison")
    parser.add_argument("--full", action="store_true", help="every figure, not only the first")
    arguments = parser.parse_args()
    print("| Figure | Measured | Target |\n| :-- | --: | --: |")
    ours = against_stock(arguments.questions)
    if arguments.full:
        against_others(ours)
        limit = f"{ours['rate'] / 1e9:.0f} GFLOP/s, {ours['limit']:.0f} tokens/s"
        row(
            f"Share of the arithmetic limit ({limit})",
            f"{ours['speed'] / ours['limit']:.0%}",
            "60%",
        )
        overheads()
        other_workloads()
