"""The recorded generations under LSC_EVAL_DATA, as the studies and the leaderboard read them."""

import json
import os
import random
from pathlib import Path

from lsc_eval.answers.text import normalise
from lsc_eval.inputs.generations import Generations
from lsc_eval.inputs.option_groups import AnswerOptions, ColumnOptions
from lsc_eval.inputs.rows import read_rows

FOLDER = Path("runs/recorded")


def _date(line):
    stem = line["question"].split("What is the date")[0]
    return {"answer_pattern": r"\d\d/\d\d/\d{4}", "group": stem}


def _natural_question(line):
    """The responses are sentences, so one is right if it contains an accepted answer."""
    accepted = [f" {normalise(answer)} " for answer in (line["reference"], *line["aliases"])]
    responses = [f" {normalise(response)} " for response in line["responses"]]
    return {"correct": [any(answer in text for answer in accepted) for text in responses]}


# The file, and the keys that its lines lack.
SETS = {
    "dates": ("date_understanding_gpt-3.5", _date),
    "triviaqa": ("triviaqa_llama2-7b", lambda line: {"answer_format": "text"}),
    "nq": ("nq_open_gpt-3.5", _natural_question),
    "humaneval": ("humaneval_gpt-3.5", lambda line: {}),
}


def prepared(name):
    """A file for `select`, with the questions in a fixed random order."""
    stem, added = SETS[name]
    source = Path(os.environ["LSC_EVAL_DATA"], "generations", f"{stem}.jsonl.gz")
    lines = [line | added(line) for _, line in read_rows(source)]
    random.Random(0).shuffle(lines)
    return written(name, lines)


def written(name, lines):
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / f"{name}.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def recorded(name):
    return [found for _, _, found in Generations(prepared(name), ColumnOptions(), AnswerOptions())]
