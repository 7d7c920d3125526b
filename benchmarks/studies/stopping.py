"""Adaptive stopping on the recorded dates, against a fixed N of the same cost."""

import math

import numpy as np

from benchmarks.common.recorded import recorded
from benchmarks.common.studies import cell, classes_of, evaluator, gap, header, opened, row
from lsc_eval.core.tally import Tally
from lsc_eval.selectors import Pool, votes
from lsc_eval.selectors.meaning_classes import FIT_QUESTIONS, fit_threshold, meaning_classes
from lsc_eval.selectors.stop_rule import stop_point

ORDERS, EMBEDDED = 50, 100


def replay(title, records, pools, select, classes, full_at_first=0):
    """A fixed N of the same cost mixes the two whole numbers around the mean."""
    rng, used, agrees = np.random.default_rng(0), [], []
    for number, (record, pool) in enumerate(zip(records, pools, strict=True)):
        answers = classes_of(record)
        for _ in range(ORDERS):
            order = rng.permutation(len(pool)).tolist()
            chosen = [
                answers[order[select(pool.only(order[:n])).index]] for n in range(1, len(pool) + 1)
            ]
            agrees.append([answer == chosen[-1] for answer in chosen])
            used.append(
                len(pool) if number < full_at_first else stop_point(classes(pool.only(order)))
            )
    used, agrees = np.array(used), np.array(agrees, dtype=float)
    low, part = math.floor(used.mean()), used.mean() % 1
    fixed = (1 - part) * agrees[:, low - 1] + part * agrees[:, min(low, agrees.shape[1] - 1)]
    stopped, repeated = agrees[np.arange(len(used)), used - 1], np.repeat(records, ORDERS)
    cells = cell(stopped, repeated), cell(fixed, repeated), gap(stopped - fixed, repeated)
    row(title, len(records), cell(used, repeated, 1, 2, share=False), *cells)


def pools_of(records):
    return [Pool.of(record.question, record.candidates) for record in records]


def by_embeddings(records, models):
    selector = evaluator(models, ["lsc"]).selectors["lsc"]
    [need] = selector.needs
    pools = need.provide(need.reading.attach(pools_of(records), Tally()))
    threshold = fit_threshold([pool.embeddings for pool in pools[:FIT_QUESTIONS]])
    replay(
        "embeddings (`lsc`)",
        records,
        pools,
        lambda p: selector.method(p)[0],
        lambda p: meaning_classes(p.embeddings, threshold),
        FIT_QUESTIONS,
    )


dates, models = recorded("dates"), opened("135M")
header(
    "Classes from",
    "Questions",
    "Samples used",
    "Agrees with the full run",
    "Fixed N, same cost",
    "Difference",
)
replay("answers (`sc`)", dates, pools_of(dates), votes.sc, lambda pool: pool.classes)
by_embeddings(dates[:EMBEDDED], models)
