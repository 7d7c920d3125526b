"""The groups of long answers under LSC_EVAL_DATA, cut into training, validation and test."""

import os
import random
from pathlib import Path

from lsc_eval.inputs.rows import read_rows

TITLES = {"mmlu_pro": "MMLU-Pro", "noveltybench": "NoveltyBench", "math_l5": "MATH level 5"}
HELD_OUT_SUBJECTS = {"chemistry", "economics", "health", "philosophy"}
VALIDATION = {"mmlu_pro": 100, "noveltybench": 192, "math_l5": 40}


def data(name):
    return Path(os.environ["LSC_EVAL_DATA"], f"{name}.jsonl.gz")


def lines(name):
    """In a fixed random order."""
    found = [line for _, line in read_rows(data(name))]
    random.Random(0).shuffle(found)
    return found


def test(name):
    return lines(f"long/{name}_test")


def validation(name):
    found = lines(f"long/{name}_train")
    if name == "mmlu_pro":
        found = [line for line in found if line["group"] in HELD_OUT_SUBJECTS]
    return found[: VALIDATION[name]]


def training(name):
    """NoveltyBench states no licence, so it has none."""
    found = lines(f"long/{name}_train")
    return {
        "mmlu_pro": [line for line in found if line.get("group") not in HELD_OUT_SUBJECTS],
        "math_l5": found[VALIDATION[name] :],
    }[name]
