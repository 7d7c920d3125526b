"""Consistency of the shipped tokens, their ablations and their rivals, on held-out questions."""

import random
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.common.recorded import recorded
from benchmarks.common.studies import (
    cell,
    classes_of,
    evaluator,
    gap,
    header,
    opened,
    prompted,
    row,
)
from benchmarks.studies.ablations import FOLDER, VARIANTS, training_groups
from lsc_eval.core.requests import Settings
from lsc_eval.core.results import in_largest_class, largest_class
from lsc_eval.core.values import Candidate, Question, Reference, ResponseSet
from lsc_eval.inputs.items import load_items
from lsc_eval.inputs.options import task_config, task_options
from lsc_eval.training.groups import read_groups, split

QUESTIONS, SUBSET = 100, 10
OWN_QUESTIONS = {"gsm8k": 50, "commonsense_qa": 100}
SAMPLING = Settings(max_tokens=256)
OWN, LONG = "Own samples", "MMLU, long form"
SHORT = (OWN, "Dates", "TriviaQA")
RULES = ["lsc", "lsc_topk", "lsc_sharp"]
RIVALS = [
    "lsc_phrase",
    "eos",
    "eos_predicted",
    "eos_repeated",
    "sbert",
    "wucs",
    "ucs",
    "modex",
    "vanilla",
]


def disagreeing(records, count):
    """Some responses agree, and some response lies outside every largest class."""
    found = (
        r
        for r in records
        if largest_class(classes_of(r)) > 1 and not all(in_largest_class(classes_of(r)))
    )
    return list(islice(found, count))


def from_groups(groups):
    return [
        ResponseSet(
            Question(str(n), g.question),
            Reference(aliases=g.labels),
            [Candidate(t) for t in g.responses],
        )
        for n, g in enumerate(groups)
    ]


def own_samples(models):
    """The 135M model's responses to test questions, with their live embeddings."""
    sampling, records = evaluator(models, ["lsc"], SAMPLING), []
    for task, count in OWN_QUESTIONS.items():
        options = task_options(task_config(task), {"max_questions": count})
        drawn = sampling.sample(prompted(sampling, options, load_items(options), SAMPLING))
        records += disagreeing(drawn, QUESTIONS - len(records))
        print(f"{len(records)} questions with disagreement after {task}.")
    return random.Random(0).sample(records, len(records))


def choices(models, selectors, records, live=False):
    evaluating = evaluator(models, selectors, SAMPLING if live else None)
    if not live:
        records = [
            replace(r, prompts=(), candidates=[Candidate(c.text, c.cut) for c in r.candidates])
            for r in records
        ]
    found = zip(*(result.choices for result in evaluating.evaluate(records)), strict=True)
    return {own[0].selector: [choice.index for choice in own] for own in found}


def consistency(models, selectors, records):
    hits = [in_largest_class(classes_of(record)) for record in records]
    found = choices(models, selectors, records)
    found = {
        label: np.array([h[i] for h, i in zip(hits, own, strict=True)])
        for label, own in found.items()
    }
    return found | {"random": np.array([np.mean(h) for h in hits])}


def held_out(name, models):
    if name == OWN:
        return own_samples(models)
    if name == LONG:
        return from_groups(read_groups(Path("runs/groups/long.jsonl")))
    return disagreeing(recorded(name.lower()), QUESTIONS)


def rule_by_validation(models):
    validation = from_groups(split(training_groups())[1])
    found = consistency(models, RULES, validation)
    shares = ", ".join(f"{rule} {found[rule].mean():.0%}" for rule in RULES)
    print(f"Consistency on {len(validation)} validation groups: {shares}.")
    return max(RULES, key=lambda rule: found[rule].mean())


def lineup(rule, name):
    variants = [
        {"name": rule, "label": f"{rule}: {n}", "summary_tokens": str(FOLDER / f"{n}.safetensors")}
        for n in VARIANTS
    ]
    # The rivals under our rule, so that the embedding's part shows apart from the rule's.
    by_top_k = [{"name": n, "label": f"{n}: Top-K", "rule": "top_k"} for n in ("eos", "sbert")]
    return [*RULES, *variants, *RIVALS, *by_top_k, *["usc"] * (name == LONG)]


def table(sets, results):
    """Returns the short-answer questions and each selector's hits on them."""
    records = [record for name in SHORT for record in sets[name]]
    pooled = {s: np.concatenate([results[name][s] for name in SHORT]) for s in results[OWN]}
    sets, results = sets | {"Pooled": records}, results | {"Pooled": pooled}
    columns = [*SHORT, "Pooled", LONG]
    header("Selector", *(f"{name} ({len(sets[name])})" for name in columns))
    for label in results[LONG]:
        found = ((results[name].get(label), sets[name]) for name in columns)
        row(label, *("–" if hits is None else cell(hits, own, digits=0) for hits, own in found))
    return records, pooled


def live_against_reread(models, records):
    live, reread = (choices(models, RULES, records, flag) for flag in (True, False))
    for name in RULES:
        pairs = list(zip(map(classes_of, records), live[name], reread[name], strict=True))
        same = cell([c[a] == c[b] for c, a, b in pairs], records)
        alone = cell([in_largest_class(c)[a] for c, a, _ in pairs], records)
        print(f"{name}: live and re-read give one answer on {same}; live consistency {alone}")


def main():
    models = opened("135M")
    rule, sets = rule_by_validation(models), {n: held_out(n, models) for n in (*SHORT, LONG)}
    results = {name: consistency(models, lineup(rule, name), own) for name, own in sets.items()}
    records, pooled = table(sets, results)
    print()
    for rival in ("eos", "wucs", "random"):
        print(f"{rule} - {rival}: {gap(pooled[rule] - pooled[rival], records)}")
    live_against_reread(models, sets[OWN])

    larger = opened("360M")
    subsets = {name: own if name == LONG else own[:SUBSET] for name, own in sets.items()}
    compared = {}
    for name, own in subsets.items():
        found = consistency(larger, [*RULES, "eos"], own)
        compared[name] = found | {f"{rule}: 135M": results[name][rule][: len(own)]}
    table(subsets, compared)


if __name__ == "__main__":
    main()
