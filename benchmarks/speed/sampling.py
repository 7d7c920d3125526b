"""Our engine against other ways of sampling, side by side in one run and on equal work.

The work is one prompt of 140 tokens, and then 48 tokens for each of 40 rows. Time includes the
prompt, but not loading or compiling. The part `selectors` times two-shot GSM8K instead.

llama.cpp needs LLAMA_BIN and LLAMA_GGUF (see llama_cpp.py), and vLLM needs `make vllm`.
"""

import argparse
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from benchmarks.speed import llama_cpp

HERE = Path(__file__).resolve().parent
VLLM_PYTHON = Path(os.environ.get("VLLM_PYTHON", HERE.parent.parent / ".venv-vllm/bin/python"))
WORK = {"prompt_tokens": 140, "rows": 40, "new_tokens": 48}
TOKENS = WORK["rows"] * WORK["new_tokens"]


def run(script, size, python=sys.executable, **case):
    """Each measurement has a process of its own, so that its peak memory is its own."""
    case["model"] = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    done = subprocess.run([python, HERE / script, json.dumps(case)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{script} failed: {done.stderr[-2000:]}")
    return json.loads([line for line in done.stdout.splitlines() if '"seconds"' in line][-1])


@cache
def engine(size, precision):
    return run("sampling_cases.py", size, case="ours", precision=precision, **WORK)


def row(size, name, seconds, peak=None):
    times = [f"{seconds / engine(size, own)['seconds']:.2f}" for own in ("float32", "int8")]
    cells = size, name, f"{TOKENS / seconds:.0f}", *times, f"{peak / 1e9:.1f} GB" if peak else ""
    print(f"| {' | '.join(cells)} |", flush=True)


def ours(size):
    for precision in ("float32", "int8"):
        found = engine(size, precision)
        row(size, f"Ours, {precision}", found["seconds"], found["peak"])


def llama(size):
    if not llama_cpp.is_set_up():
        return print("llama.cpp was not run: set LLAMA_BIN and LLAMA_GGUF.", file=sys.stderr)
    for name, seconds in llama_cpp.timed(size, engine(size, "int8")["threads"], **WORK):
        row(size, name, seconds)


def hf(size):
    found = run("sampling_cases.py", size, case="stock", **WORK)
    row(size, "`--model hf`, float32", found["seconds"], found["peak"])


def vllm(size):
    if not VLLM_PYTHON.exists():
        return print("vLLM was not run: `make vllm` installs it.", file=sys.stderr)
    given = {key: engine(size, "int8")[key] for key in ("prompt", "threads")}
    given |= {key: WORK[key] for key in ("rows", "new_tokens")}
    found = run("sampling_vllm.py", size, VLLM_PYTHON, **given)
    row(size, f"vLLM's CPU build, {found['dtype']}", found["seconds"])


def selectors(size, questions, precision):
    found = run("sampling_cases.py", size, case="gsm8k", precision=precision, questions=questions)
    print(f"\n{size}, {precision}, GSM8K: {found['tokens'] / found['seconds']:.0f} tokens a second")
    parts = found["parts"] | {"The rest": found["seconds"] - sum(found["parts"].values())}
    for name, seconds in parts.items():
        print(f"  {name}: {seconds / found['seconds']:.1%}")
    for name, (time, memory) in found["added"].items():
        print(f"  `{name}` adds {time:.1%} to the time, and {memory:.1%} to the peak memory")


if __name__ == "__main__":
    peers = {part.__name__: part for part in (ours, llama, hf, vllm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=["135M", "1.7B"])
    parser.add_argument("--only", nargs="+", choices=[*peers, "selectors"])
    parser.add_argument("--questions", type=int, default=4, help="for the part `selectors`")
    parser.add_argument("--precision", default="int8", help="for the part `selectors`")
    arguments = parser.parse_args()
    wanted = arguments.only or [*peers, "selectors"]
    print("| Model | Engine | Tokens a second | Our float32 over it | Our int8 over it | Memory |")
    print("| :-- | :-- | --: | --: | --: | --: |")
    for size in arguments.sizes:
        for name in filter(wanted.__contains__, peers):
            peers[name](size)
    for size in arguments.sizes if "selectors" in wanted else ():
        selectors(size, arguments.questions, arguments.precision)
