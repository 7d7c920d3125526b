"""What the studies share: the small models, answer classes, and table cells with intervals."""

import numpy as np

from lsc_eval.analysis import statistics
from lsc_eval.analysis.paired import Paired, outcomes
from lsc_eval.answers import classify, extract
from lsc_eval.evaluation.run import Run
from lsc_eval.harness.open_models import open_models
from lsc_eval.inputs.items import PromptFormat
from lsc_eval.inputs.options import checked_options
from lsc_eval.needs.need import RunContext
from lsc_eval.store.database import default_path
from lsc_eval.variations.routes import Routes

SMOL = "HuggingFaceTB/SmolLM2-{}-Instruct"


def opened(size, stored=True):
    return open_models(SMOL.format(size), {}, default_path() if stored else None)


def evaluator(models, selectors, sampling=None, **options):
    chosen = checked_options(selectors=selectors, metrics=[], **options)
    context = RunContext(frozenset({"text", "none"}), models.main_name)
    if sampling:
        context = RunContext(
            writer=models.main_name, temperature=sampling.temperature, sampled=True
        )
    return Run("study", chosen, models, context, seed=11)


def prompted(run, options, items, sampling):
    routes = Routes(options, PromptFormat.of(options.prompts))
    return [run.prompted(item, routes.paths(item), sampling) for item in items]


def classes_of(record):
    if not record.question.has_short_answer:  # a training group, with its labels as aliases
        return record.reference.aliases
    answers = [extract(candidate, record.question) for candidate in record.candidates]
    return classify(answers, record.question.answer_format).of


def _clusters(records):
    names = [record.question.group or record.question.text for record in records]
    return np.unique(names, return_inverse=True)[1]


def _written(found, scale, digits):
    value, *ends = (x and scale * x for x in (found.value, found.low, found.high))
    interval = "no interval" if None in ends else ", ".join(f"{end:.{digits}f}" for end in ends)
    return f"{value:.{digits}f} ({interval})"


def cell(values, records, scale=100, digits=1, share=True):
    """On few clusters there is an interval only for a share."""
    bounds = (0, 1) if share else None
    found = statistics.mean(np.asarray(values, dtype=float), _clusters(records), bounds)
    return _written(found, scale, digits)


def gap(differences, records):
    """A paired difference in points, with the interval that a verdict would give it."""
    [found] = outcomes([Paired(np.asarray(differences, dtype=float), _clusters(records))])
    return _written(found, 100, 1)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(":--", *["--:"] * (len(cells) - 1))
