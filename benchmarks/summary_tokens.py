"""Consistency of the shipped tokens, their ablations and their rivals, on held-out questions."""

import random
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from ablations import FOLDER, VARIANTS, training_groups
from recorded import recorded
from studies import cell, classes_of, header, opened, row

from lsc_eval.candidates import Candidate, Question, Reference
from lsc_eval.pipeline.choosing import Chooser
from lsc_eval.pipeline.drawing import Assignment, Draw
from lsc_eval.pipeline.records import Record, in_largest_class, largest_class
from lsc_eval.questions.items import Style, load_items
from lsc_eval.questions.options import checked_options, task_config, task_options
from lsc_eval.sampling.requests import Settings
from lsc_eval.summary.groups import read_groups, split
from lsc_eval.variations import Path as Route

QUESTIONS, SUBSET = 100, 15
OWN_QUESTIONS = {"gsm8k": 50, "commonsense_qa": 100}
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
        Record(
            Question(str(n), g.question),
            Reference(aliases=g.labels),
            [Candidate(t) for t in g.responses],
        )
        for n, g in enumerate(groups)
    ]


def own_samples(models):
    """The 135M model's responses to test questions, with their live embeddings."""
    probes, records = Chooser(checked_options(selectors=["lsc"]), models).live_probes, []
    for task, count in OWN_QUESTIONS.items():
        options = task_options(task_config(task), {"max_questions": count})
        style = Style.of(options)
        assignments = [
            Assignment(i, [Route(None, style.prompt(i.question.text))]) for i in load_items(options)
        ]
        drawn = Draw(Settings(max_tokens=256), 11, 10, probes).records(models.sampler, assignments)
        records += disagreeing(drawn, QUESTIONS - len(records))
    return random.Random(0).sample(records, len(records))


def choices(models, selectors, records, live=False):
    chooser = Chooser(checked_options(selectors=selectors), models, sampled=live)
    if not live:
        records = [
            replace(r, prompts=(), candidates=[Candidate(c.text, c.cut) for c in r.candidates])
            for r in records
        ]
    return {
        label: [c.selection.index for c in own] for label, own in chooser.choose(records)[1].items()
    }


def consistency(models, selectors, records):
    hits = [in_largest_class(classes_of(record)) for record in records]
    found = choices(models, selectors, records)
    found = {
        label: np.array([h[i] for h, i in zip(hits, own, strict=True)])
        for label, own in found.items()
    }
    return found | {"random": np.array([np.mean(h) for h in hits])}


def table(sets, results):
    short = [name for name in sets if name != "MMLU, long form"]
    header(
        "Selector",
        *(f"{name} ({len(sets[name])})" for name in short),
        "Pooled",
        f"MMLU, long form ({len(sets['MMLU, long form'])})",
    )
    records, pooled = [r for name in short for r in sets[name]], {}
    for label in results["MMLU, long form"]:
        cells = [
            cell(results[name][label], sets[name], digits=0) if label in results[name] else "–"
            for name in sets
        ]
        if label in results[short[0]]:
            pooled[label] = np.concatenate([results[name][label] for name in short])
        row(label, *cells[:-1], cell(pooled[label], records) if label in pooled else "–", cells[-1])
    return records, pooled


def main():
    models, groups = opened("135M"), training_groups()
    validation = from_groups(split(groups)[1])
    on_validation = {
        rule: hits.mean() for rule, hits in consistency(models, RULES, validation).items()
    }
    rule = max(RULES, key=on_validation.get)
    print(f"Consistency on {len(validation)} validation groups: {on_validation}. Chosen: {rule}.")

    sets = {"Own samples": own_samples(models)}
    sets |= {
        title: disagreeing(recorded(title.lower()), QUESTIONS) for title in ("Dates", "TriviaQA")
    }
    sets["MMLU, long form"] = from_groups(read_groups(Path("runs/groups/long.jsonl")))
    variants = [
        {"name": rule, "label": f"{rule}: {n}", "summary_tokens": str(FOLDER / f"{n}.safetensors")}
        for n in VARIANTS
    ]
    selectors = [
        *RULES,
        *variants,
        {"name": "sbert", "label": "sbert: fine-tuned", "encoder": str(FOLDER / "sbert")},
        *RIVALS,
    ]
    results = {
        name: consistency(models, selectors + ["usc"] * name.startswith("MMLU"), own)
        for name, own in sets.items()
    }
    records, pooled = table(sets, results)
    print()
    for rival in ("eos", "wucs", "random"):
        print(f"{rule} - {rival}: {cell(pooled[rule] - pooled[rival], records, share=False)}")

    own = sets["Own samples"]
    live, reread = (choices(models, RULES, own, flag) for flag in (True, False))
    for name in RULES:
        pairs = list(zip(map(classes_of, own), live[name], reread[name], strict=True))
        same = cell([c[a] == c[b] for c, a, b in pairs], own)
        alone = cell([in_largest_class(c)[a] for c, a, _ in pairs], own)
        print(f"{name}: live and re-read give one answer on {same}; live consistency {alone}")

    models, subsets = opened("360M"), {name: records[:SUBSET] for name, records in sets.items()}
    table(
        subsets, {name: consistency(models, [*RULES, "eos"], own) for name, own in subsets.items()}
    )


if __name__ == "__main__":
    main()
