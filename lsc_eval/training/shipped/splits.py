"""The files under LSC_EVAL_DATA, and which of their long answers are trained or validated on."""

import os
import random
from pathlib import Path
from typing import Any

from lsc_eval.inputs.rows import read_rows

Line = dict[str, Any]

HELD_OUT_SUBJECTS = {"chemistry", "economics", "health", "philosophy"}
VALIDATION = {"mmlu_pro": 100, "math_l5": 40}


def data(name: str) -> Path:
    return Path(os.environ["LSC_EVAL_DATA"], f"{name}.jsonl.gz")


def shuffled(path: Path) -> list[Line]:
    """In a fixed random order."""
    found = [line for _, line in read_rows(path)]
    random.Random(0).shuffle(found)
    return found


def lines(name: str) -> list[Line]:
    return shuffled(data(name))


def validation(name: str) -> list[Line]:
    found = lines(f"long/{name}_train")
    if name == "mmlu_pro":
        found = [line for line in found if line["group"] in HELD_OUT_SUBJECTS]
    return found[: VALIDATION[name]]


def training(name: str) -> list[Line]:
    found = lines(f"long/{name}_train")
    return {
        "mmlu_pro": [line for line in found if line.get("group") not in HELD_OUT_SUBJECTS],
        "math_l5": found[VALIDATION[name] :],
    }[name]
