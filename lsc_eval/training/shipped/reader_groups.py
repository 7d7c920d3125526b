"""Writes the groups that the bundled reader's tokens are trained on, as that reader sees them.

Every source states a licence; docs/training.md lists them.
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from transformers import AutoTokenizer

from lsc_eval.backends.local.text import Codec
from lsc_eval.backends.summary.reader import MODEL, read_question, read_response
from lsc_eval.core.values import fingerprint
from lsc_eval.training.shipped import splits, templates
from lsc_eval.training.shipped.splits import Line

COUNTS = {"mmlu_pro": 360, "math_l5": 70, "nq": 120}
COUNTS |= {"negation": 110, "phrases": 50, "letters": 50, "numbers": 70}


def divided(lines: list[Line]) -> list[Line]:
    """Two answers each have support, which gives the most pairs of both kinds."""
    return [line for line in lines if sum(n > 1 for n in Counter(line["labels"]).values()) > 1]


def natural_questions() -> Iterator[Line]:
    """The answers that people judged right agree. One wrong one is kept: two might agree."""
    reported = {fingerprint(x["question"]) for x in splits.lines("generations/nq_open_gpt-3.5")}
    for line in splits.lines("graded/nq_five_systems"):
        pairs = list(zip(line["responses"], line["source_correct"], strict=True))
        right, wrong = ([text for text, ok in pairs if ok == wanted] for wanted in (True, False))
        if len(right) > 2 and wrong and fingerprint(line["question"]) not in reported:
            labels = ["right"] * len(right) + ["wrong"]
            yield line | {"responses": [*right, wrong[-1]], "labels": labels}


def sources(rng: random.Random) -> dict[str, list[Line]]:
    commonsense = splits.lines("commonsense_qa/train")
    return {
        "mmlu_pro": divided(splits.training("mmlu_pro")),
        "math_l5": divided(splits.training("math_l5")),
        "nq": list(natural_questions()),
        "negation": [templates.negation(rng) for _ in range(COUNTS["negation"])],
        "phrases": [templates.phrases(rng, line) for line in commonsense[::2]],
        "letters": [templates.letters(rng, line) for line in commonsense[1::2]],
        "numbers": [templates.numbers(rng, line) for line in splits.lines("gsm8k/train")],
    }


def write_groups(path: Path) -> None:
    codec = Codec(AutoTokenizer.from_pretrained(MODEL))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as stream:
        for source, lines in sources(random.Random(0)).items():
            for number, line in enumerate(lines[: COUNTS[source]]):
                group = {
                    "id": f"{source}-{number}",
                    "question": read_question(codec, line["question"]),
                    "responses": [read_response(codec, text) for text in line["responses"]],
                    "labels": line["labels"],
                    "source": source,
                    "stem": line["question"],
                    "group": line.get("group"),
                }
                stream.write(json.dumps(group) + "\n")


if __name__ == "__main__":
    write_groups(Path(sys.argv[1]))
