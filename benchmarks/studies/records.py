"""Votes on real function calls and records. `train` as an argument runs `bfcl_train` alone."""

import json
import os
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import lsc_eval
from lsc_eval.answers.fields import Comparison, leaves, pointer
from lsc_eval.core.values import Candidate, Question
from lsc_eval.inputs.rows import read_rows
from lsc_eval.selectors import Pool
from lsc_eval.selectors.fields import field_evidence

RESAMPLES = 1000


def lines_of(name):
    path = Path(os.environ["LSC_EVAL_DATA"], "agreement", f"{name}.jsonl.gz")
    return [line for _, line in read_rows(path)]


def chosen(lines):
    """No selector is shown a reference."""
    rows = [{k: line.get(k) for k in ("id", "question", "responses", "schema")} for line in lines]
    options = {"answer_format": "json", "selectors": ["sc", "auto"], "metrics": []}
    return lsc_eval.evaluate(rows, curves=False, **options).selections


def cell(lines, per_line, statistic=np.mean):
    """With a bootstrap interval over the questions, since lines can share one."""
    groups = {}
    for line, values in zip(lines, per_line, strict=True):
        groups.setdefault(line["question"], []).extend(values)
    own, rng = [np.array(values) for values in groups.values() if values], np.random.default_rng(0)
    draws = (rng.integers(len(own), size=len(own)) for _ in range(RESAMPLES))
    low, high = np.percentile(
        [statistic(np.concatenate([own[i] for i in draw])) for draw in draws], [2.5, 97.5]
    )
    return f"{100 * statistic(np.concatenate(own)):.1f} ({100 * low:.1f}–{100 * high:.1f})"


def auroc(pairs):
    return roc_auc_score(pairs[:, 0], pairs[:, 1])


def calls(name):
    """Right is as the leaderboard's checker found. It never saw a merged value."""
    lines = lines_of(name)
    pairs = list(zip(lines, chosen(lines), strict=True))
    scores = [[[np.mean(line["correct"])] for line in lines]]
    scores += [[[line["correct"][c[s].index]] for line, c in pairs] for s in ("sc", "auto")]
    sure = [[(line["correct"][c["auto"].index], c["auto"].confidence)] for line, c in pairs]
    return [f"`{name}`, right", *(cell(lines, s) for s in scores), "", "", cell(lines, sure, auroc)]


def graded(value, shares, gold):
    """By its keys and value, whether each field is right, and its share."""
    right = {place for place, _ in Comparison().matches(value, gold)}
    return {
        (*(step for step in place if isinstance(step, str)), repr(leaf)): (
            place in right,
            shares[pointer(place)],
        )
        for place, leaf in reversed(list(leaves(value)))  # of a repeated item, the first counts
        if leaf not in ([], {})  # they name nothing, and the references leave them out
    }


def all_fields(line):
    """Each distinct field that any sample gave, with the share it would be shown with."""
    pool = Pool.of(Question("", "", "json"), list(map(Candidate, line["responses"])))
    found = {}
    for index, answer in enumerate(pool.answers):
        shares = field_evidence(pool, index, range(len(pool)))["fields"]
        found |= graded(json.loads(answer), shares, line["reference"])
    return found


def records(name):
    lines, comparison = lines_of(name), Comparison()
    scores, own, every = [], [], []
    for line, choices in zip(lines, chosen(lines), strict=True):
        gold, choice = line["reference"], choices["auto"]
        one = np.mean([comparison.f1(json.loads(text), gold) for text in line["responses"]])
        values = choices["sc"].value, choice.value, choice.merged
        scores.append([[one], *([comparison.f1(value, gold)] for value in values)])
        own.append(list(graded(choice.value, choice.fields, gold).values()))
        every.append(list(all_fields(line).values()))
    cells = (cell(lines, column) for column in zip(*scores, strict=True))
    return [f"`{name}`, field F1", *cells, cell(lines, every, auroc), cell(lines, own, auroc)]


if __name__ == "__main__":
    print("| Set | One sample | `sc` | `auto` | `merged` | AUROC, all fields | AUROC, the choice |")
    print("| :-- |" + " --: |" * 6)
    studies = [
        (calls, "bfcl_test"),
        (records, "intents_json_test"),
        (records, "entities_json_test"),
    ]
    for study, name in [(calls, "bfcl_train")] if "train" in sys.argv else studies:
        print(f"| {' | '.join(study(name))} |")
