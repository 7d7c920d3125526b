"""The groups that `agreement` is trained on, and those that its settings were chosen on.

Only data with a stated licence is trained on. Validation has whole sets, subjects and topics that
training lacks.
"""

import random
from pathlib import Path

from lsc_eval.inputs.rows import read_rows
from lsc_eval.training.shipped.agreement.picks import picks
from lsc_eval.training.shipped.splits import Line, lines
from lsc_eval.training.shipped.templates import negation, numbers, phrases

WRITTEN = Path(__file__).with_name("written")
LEFT_OUT_SUBJECTS = {"psychology": 91, "philosophy": 52, "health": 94, "chemistry": 50}
SUBJECTS = {"biology": 250, "other": 123, "computer science": 105, "business": 90}
SUBJECTS |= {"physics": 70, "engineering": 50, "math": 60}
LEFT_OUT_TOPICS = 4


def _first(line: Line, count: int) -> Line:
    return line | {"responses": line["responses"][:count], "labels": line["labels"][:count]}


def _mmlu_pro(subjects: dict[str, int]) -> list[Line]:
    found = lines("long/mmlu_pro_train")
    by_subject = ([line for line in found if line["group"] == s][:n] for s, n in subjects.items())
    return [line for own in by_subject for line in own]


def _written(name: str) -> list[list[Line]]:
    found = [line for _, line in read_rows(WRITTEN / f"{name}.jsonl")]
    questions = sorted({line["question"] for line in found})
    left_out = set(random.Random(0).sample(questions, len(questions) // 4))
    return [[line for line in found if (line["question"] in left_out) == side] for side in (0, 1)]


def _templates(rng: random.Random) -> list[Line]:
    found = [picks(rng) for _ in range(240)] + [negation(rng) for _ in range(40)]
    found += [phrases(rng, line) for line in lines("commonsense_qa/train")[:40]]
    return found + [numbers(rng, line) for line in lines("gsm8k/train")[:40]]


def licensed() -> dict[str, list[list[Line]]]:
    """By name, the groups to train on and those to leave out."""
    math, arguments = lines("long/math_l5_train"), lines("agreement/argkp_groups_train")
    topics = sorted({line["question"] for line in arguments})[::LEFT_OUT_TOPICS]
    pairs = [
        line | {"responses": [line["a"], line["b"]], "labels": ["a", "a" if line["same"] else "b"]}
        for line in lines("agreement/evouna_pairs_train")
    ]
    return {
        "mmlu_pro": [[_first(x, 7) for x in _mmlu_pro(SUBJECTS)], _mmlu_pro(LEFT_OUT_SUBJECTS)],
        "math": [[_first(line, 6) for line in math[:90] + math[180:]], math[90:180]],
        "argkp": [[x for x in arguments if (x["question"] in topics) == side] for side in (0, 1)],
        "evouna": [pairs[:1000], []],
        "templates": [_templates(random.Random(0)), []],
        **{path.stem: _written(path.stem) for path in sorted(WRITTEN.glob("*.jsonl"))},
    }


def unlicensed() -> dict[str, list[Line]]:
    """These only ever validate."""
    return {
        "bbh": [_without_last_sentence(line) for line in lines("agreement/bbh_cot_train")[:120]],
        "dates": lines("agreement/dates_cot_train")[:120],
    }


def _without_last_sentence(line: Line) -> Line:
    """It only names the label."""
    texts = [text.rpartition("So the answer is")[0] or text for text in line["responses"]]
    return line | {"responses": texts}
