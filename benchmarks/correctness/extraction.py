"""How often our verdict on a real response agrees with an outside grade.

Runs `select` on each set in $LSC_EVAL_DATA/graded, and fails if one falls short of its ceiling.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import mean

from lsc_eval.inputs.rows import read_rows

FOLDER = Path("runs/extraction")
ALLOWANCE = 1.5
# The highest agreement to be had, in percent, since the outside grades have faults of their own.
# These are model-labelled estimates.
CEILINGS = {
    "gsm8k_gpt-4": 100,
    "aqua_gpt-3.5": 99,
    "nq_five_systems": 82,
    "mmlu_pro_llama-3-8b": 100,
    "mmlu_pro_gemini-1.5-pro": 98,
    "mmlu_pro_deepseek-coder-v2": 99,
    "mmlu_pro_mistral-7b-instruct": 100,
    "gsm8k_json_gpt-4o-mini": 100,
    "gsm8k_json_phi-3.5-mini": 97,
    "math_l5_json_gpt-4o-mini": 100,
    "math_l5_json_phi-3.5-mini": 98,
    "bbh_free_form_code-davinci-002": 100,
    "crux_json_two_models": 99,
    "gaokao_single_gpt-4": 99,
    "gaokao_multi_gpt-4": 100,
    "odyssey_math_two_models": 92,
    "theoremqa_gpt-4": 96,
    "financebench_eleven_runs": 95,
    "mathvista_two_models": 98,
}
# TheoremQA's own rule allows 4%, and the people who graded FinanceBench forgive rounding.
TOLERANCES = {"theoremqa_gpt-4": "0.04", "financebench_eleven_runs": "0.02"}
FLOORS = {"financebench_eleven_runs": 86}  # rules fall further short of this ceiling
IN_SENTENCES = ("nq_five_systems",)


def single_responses(name):
    """One row for each response, with the outside grade under `source_correct`."""
    source = Path(os.environ["LSC_EVAL_DATA"], "graded", f"{name}.jsonl.gz")
    pairs = [
        line | {"responses": [response], "source_correct": grade}
        for _, line in read_rows(source)
        for response, grade in zip(line["responses"], line["source_correct"], strict=True)
    ]
    return [row | {"id": str(index)} for index, row in enumerate(pairs)]


def verdicts(name, rows):
    """Whether `select` marks each row right. An unscored row is not right."""
    metric = "contains" if name in IN_SENTENCES else "exact_match"
    path, output = FOLDER / f"{name}.jsonl", FOLDER / name
    FOLDER.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = [sys.executable, "-m", "lsc_eval", "select", path, "--selectors", "vanilla"]
    command += ["--metrics", metric, "--output", output]
    command += ["--tolerance", TOLERANCES[name]] if name in TOLERANCES else []
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"select failed on {name}:\n{done.stderr}")
    selections = {row["id"]: row for _, row in read_rows(output / "selections.jsonl")}
    return [bool(selections[row["id"]]["metrics"][metric]) for row in rows]


def main():
    if "LSC_EVAL_DATA" not in os.environ:
        sys.exit("Set LSC_EVAL_DATA to the folder that holds graded/.")
    print("| Set | Responses | Right, by the source | Right, by lsc_eval | Agreement | Ceiling |")
    print("| :-- | --: | --: | --: | --: | --: |")
    short = []
    for name, ceiling in CEILINGS.items():
        rows = single_responses(name)
        theirs, ours = [row["source_correct"] for row in rows], verdicts(name, rows)
        agreement = mean(a == b for a, b in zip(theirs, ours, strict=True))
        shares = f"{mean(theirs):.1%} | {mean(ours):.1%} | {agreement:.1%}"
        print(f"| `{name}` | {len(rows):,} | {shares} | {ceiling}% |", flush=True)
        if 100 * agreement < FLOORS.get(name, ceiling - ALLOWANCE):
            short.append(name)
    if short:
        sys.exit(f"Too far below the ceiling: {', '.join(short)}.")


if __name__ == "__main__":
    main()
