"""One self-contained HTML page for reading each question's candidates and choices."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from lsc_eval.pipeline.records import Outcome
from lsc_eval.pipeline.results import read_outcomes

MAX_CHARACTERS = 30 * 2**20
FIELDS = ("run", "id", "seed", "question", "reference", "responses", "answers", "classes", "cut")


def disagree(outcome: Outcome) -> bool:
    """Whether selectors chose different classes or, where there are none, different texts."""
    classes, texts = outcome.question["classes"], outcome.question["responses"]
    chosen = [row["index"] for row in outcome.selections if row["index"] is not None]
    return len({texts[i] if classes[i] is None else classes[i] for i in chosen}) > 1


def _entry(outcome: Outcome) -> dict[str, Any]:
    names = (*FIELDS, "failed", "paths", "metrics", "similarities")
    choices = [[row["selector"], row["index"], row["confidence"]] for row in outcome.selections]
    return {name: outcome.question.get(name) for name in names} | {
        "choices": choices,
        "disagree": disagree(outcome),
    }


def write_page(folder: Path, titles: Mapping[str, str]) -> None:
    """Each run gets an equal share of the size limit, and disagreements take it first."""
    room = dict.fromkeys(titles, MAX_CHARACTERS // len(titles))
    entries, total = {}, 0
    for wanted in (True, False):
        shown = (outcome for outcome in read_outcomes(folder) if outcome.question["run"] in titles)
        for total, outcome in enumerate(shown, 1):
            run = outcome.question["run"]
            if room[run] > 0 and disagree(outcome) == wanted:
                entries[total] = _entry(outcome)
                room[run] -= len(json.dumps(entries[total]))
    template = Environment(loader=PackageLoader("lsc_eval.reports"), autoescape=True).get_template(
        "page.html"
    )
    data = {
        "titles": dict(titles),
        "total": total,
        "questions": [entries[n] for n in sorted(entries)],
    }
    (folder / "questions.html").write_text(template.render(data=data), encoding="utf-8")
