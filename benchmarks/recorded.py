"""What the studies share: the recorded generations under LSC_EVAL_DATA, and table cells."""

import os
import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from lsc_eval.metrics import statistics
from lsc_eval.pipeline.inputs import read_generations
from lsc_eval.questions.options import CustomOptions

SMOL = "HuggingFaceTB/SmolLM2-{}-Instruct"
DATE_PATTERN = r"\d\d/\d\d/\d{4}"
SETS = {
    "dates": ("date_understanding_gpt-3.5", {"answer_pattern": DATE_PATTERN}),
    "triviaqa": ("triviaqa_llama2-7b", {"answer_format": "text"}),
}


def recorded(name):
    """Its records in a fixed random order. Date questions that share a stem are one group."""
    stem, options = SETS[name]
    path = Path(os.environ["LSC_EVAL_DATA"], "generations", f"{stem}.jsonl.gz")
    records = [found.record for found in read_generations(path, CustomOptions(**options))]
    random.Random(0).shuffle(records)
    if name == "dates":
        stems = (record.question.text.split("What is the date")[0] for record in records)
        return [
            replace(r, question=replace(r.question, group=s))
            for r, s in zip(records, stems, strict=True)
        ]
    return records


def clusters(records):
    return np.array([record.question.group or record.question.text for record in records])


def cell(values, records, scale=100, digits=1, share=True):
    found = statistics.mean(np.asarray(values, dtype=float), clusters(records), share)
    return "{:.{d}f} ({:.{d}f}, {:.{d}f})".format(
        *(scale * x for x in (found.value, found.low, found.high)), d=digits
    )


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(":--", *["--:"] * (len(cells) - 1))
