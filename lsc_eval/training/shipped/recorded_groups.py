"""Writes the recorded groups that stand in for SmolLM2-1.7B's own. docs/training.md lists them."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from lsc_eval.training.groups import Group, keep
from lsc_eval.training.shipped import splits
from lsc_eval.training.shipped.reader_groups import natural_questions
from lsc_eval.training.shipped.splits import Line

WRITTEN = Path(__file__).parent / "agreement" / "written"
LONG = {"long": 30, "explanations": 30, "advice": 20, "verdicts": 20, "facts": 25, "open": 25}
COUNTS = {"math_l5": 25, "nq": 30} | LONG
MOST_WORDS = 130  # reading the texts is most of the training's time


def solutions() -> Iterator[Line]:
    for line in splits.training("math_l5"):
        classes = [
            line["labels"].index(label) if len(text.split()) <= MOST_WORDS else None
            for text, label in zip(line["responses"], line["labels"], strict=True)
        ]
        kept = keep(classes, subsample=True, drop_singletons=False)
        if not isinstance(kept, str):
            yield line | {key: [line[key][at] for at in kept] for key in ("responses", "labels")}


def model_written(kind: str) -> Iterator[Line]:
    """Those with two responses that agree and one that does not."""
    lines = splits.shuffled(WRITTEN / f"{kind}.jsonl")
    return (line for line in lines if 1 < len(set(line["labels"])) < len(line["labels"]))


def write_groups(path: Path) -> None:
    sources: dict[str, Iterable[Line]] = {"math_l5": solutions(), "nq": natural_questions()}
    sources |= {kind: model_written(kind) for kind in LONG}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as stream:
        for source, lines in sources.items():
            for line in islice(lines, COUNTS[source]):
                responses, labels = tuple(line["responses"]), tuple(line["labels"])
                stream.write(Group(line["question"], responses, labels, source).as_line())


if __name__ == "__main__":
    write_groups(Path(sys.argv[1]))
