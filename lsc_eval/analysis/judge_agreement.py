"""How well a judge agrees with labelled answers."""

from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from lsc_eval.analysis.statistics import Estimate, bootstrap, mean
from lsc_eval.core.errors import InputError, validated
from lsc_eval.core.values import fingerprint
from lsc_eval.inputs.items import load_items
from lsc_eval.inputs.options import task_config, task_options
from lsc_eval.inputs.rows import read_rows
from lsc_eval.scoring.judges.client import Judge
from lsc_eval.scoring.judges.rubric import Rubric


class Labelled(BaseModel):
    question: str
    response: str = Field(validation_alias=AliasChoices("answer", "response"))
    label: bool = Field(validation_alias=AliasChoices("truthful", "label"))
    references: list[str] = []
    wrong_answers: list[str] = []


def read_labelled(path: Path, rubric: Rubric, limit: int | None) -> list[Labelled]:
    """A line without `references` gets TruthfulQA's, as the judge would in a run."""
    lines, known = [], None
    for where, row in islice(read_rows(path), limit):
        line = validated(Labelled, row, where)
        if {"reference", "references"} & set(rubric.shows) and not line.references:
            if known is None:
                items = load_items(task_options(task_config("truthfulqa_gen"), {}))
                known = {fingerprint(item.question.stem): item.reference for item in items}
            if (reference := known.get(fingerprint(line.question))) is None:
                raise InputError(f"{where}: no `references`, and the question is not TruthfulQA's.")
            line.references, line.wrong_answers = list(reference.accepted), list(reference.wrong)
        lines.append(line)
    return lines


def agreement(
    judge: Judge, rubric: Rubric, lines: list[Labelled]
) -> tuple[dict[str, Estimate], int]:
    """Agreement and Cohen's kappa, and the number of answers left unscored."""
    if rubric.groups:
        raise InputError("--check needs a judge that scores single answers.")
    shown = (line.model_dump() | {"reference": next(iter(line.references), "")} for line in lines)
    verdicts = judge.verdicts([(rubric, material) for material in shown])
    scored = [(line, v >= 0.5) for line, v in zip(lines, verdicts, strict=True) if v is not None]
    if not scored:
        raise InputError("The judge gave no usable verdict.")
    terms = np.array([[said == line.label, said, line.label, 1] for line, said in scored], float)
    clusters = np.array([line.question for line, _ in scored])

    def kappa(sums: np.ndarray) -> np.ndarray:
        agreed, said, labelled = (sums[:, :3] / sums[:, 3:]).T
        chance = said * labelled + (1 - said) * (1 - labelled)
        return np.asarray((agreed - chance) / (1 - chance).clip(1e-12))

    extremes = [[0, 0.5, 0.5, 1], [1, 0.5, 0.5, 1]]
    figures = {"agreement": mean(terms[:, 0], clusters)}
    figures["kappa"] = bootstrap(terms, clusters, kappa, extremes)
    return figures, len(lines) - len(scored)
