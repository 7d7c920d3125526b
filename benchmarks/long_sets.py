"""The groups of long answers under LSC_EVAL_DATA, cut into training, validation and test."""

import os
import random
from collections import Counter
from pathlib import Path

from lsc_eval.core.results import in_largest_class
from lsc_eval.core.values import Candidate, Question, Reference, ResponseSet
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
    """Intervals resample each `group` whole. That is right for NoveltyBench's prompts, which
    repeat, but MMLU-Pro's are subjects, whose questions are independent."""
    found = lines(f"long/{name}_test")
    return found if name == "noveltybench" else [line | {"group": None} for line in found]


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


def response_sets(lines):
    """With no answer format, so that no selector extracts an answer."""
    return [
        ResponseSet(
            Question(str(line["id"]), line["question"], group=line.get("group")),
            Reference(labels=tuple(line.get("correct", ())) or None, classes=tuple(line["labels"])),
            list(map(Candidate, line["responses"])),
        )
        for line in lines
    ]


def has_strict_majority(result):
    sizes = sorted(Counter(result.reference.classes).values())
    return len(sizes) > 1 and sizes[-1] > sizes[-2]


def in_majority(result):
    return in_largest_class(result.reference.classes)


def true_share(result):
    labels = result.reference.classes
    return [labels.count(label) / len(labels) for label in labels]
