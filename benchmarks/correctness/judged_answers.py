"""Whether `--judge-answers` brings our verdicts on unmarked responses closer to outside grades.

It takes a seeded sample of short responses from $LSC_EVAL_DATA/graded, in turn from each set, and
runs `select` on it with and without a judge on this machine. The store lets a stopped run resume.
"""

import json
import subprocess
import sys
from itertools import chain, zip_longest
from pathlib import Path
from statistics import mean

from benchmarks.correctness.extraction import single_responses
from lsc_eval.answers.judged import is_unmarked
from lsc_eval.core.values import Candidate, Question, digest
from lsc_eval.inputs.rows import read_rows

FOLDER = Path("runs/judged_answers")
JUDGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SETS = ("nq_five_systems", "mathvista_two_models", "financebench_eleven_runs", "theoremqa_gpt-4")
COUNT, MAX_CHARACTERS = 100, 250  # of the question and the response together


def unmarked(name):
    """The short ones, in a seeded order."""
    found = []
    for row in single_responses(name):
        [response], choices = row["responses"], tuple(row.get("choices") or ())
        question = Question("", row["question"], row["answer_format"], choices=choices)
        is_short = len(question.text + response) < MAX_CHARACTERS
        if is_short and is_unmarked(Candidate(response), question):
            found.append(row | {"id": f"{name}/{row['id']}", "set": name})
    return sorted(found, key=lambda row: digest(row["question"], row["responses"]))


def graded(path, name, *flags):
    """Each row's line of candidates.jsonl."""
    command = [sys.executable, "-m", "lsc_eval", "select", path, "--selectors", "vanilla"]
    subprocess.run([*command, "--output", FOLDER / name, *flags], check=True, stdout=sys.stderr)
    return {row["id"]: row for _, row in read_rows(FOLDER / name / "candidates.jsonl")}


def agreement(rows, lines):
    ours = [bool(lines[row["id"]]["metrics"][0]["exact_match"]) for row in rows]
    return mean(right == row["source_correct"] for right, row in zip(ours, rows, strict=True))


def main():
    in_turn = chain.from_iterable(zip_longest(*map(unmarked, SETS)))
    rows, path = list(filter(None, in_turn))[:COUNT], FOLDER / "sample.jsonl"
    FOLDER.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    by_rules = graded(path, "rules")
    by_judge = graded(path, "judge", "--judge-answers", "--judge-local", JUDGE)
    print("| Set | Responses | Read by the judge | Agreement, by rules | With the judge |")
    print("| :-- | --: | --: | --: | --: |")
    for name in (*SETS, "all"):
        if own := [row for row in rows if name in (row["set"], "all")]:
            read = sum("judge_answers" in by_judge[row["id"]] for row in own)
            shares = f"{agreement(own, by_rules):.0%} | {agreement(own, by_judge):.0%}"
            print(f"| `{name}` | {len(own)} | {read} | {shares} |")


if __name__ == "__main__":
    main()
