"""`auto` on prose that it was neither trained nor tuned on: majority, confidence and stopping."""

import math

import numpy as np
from agreement_sets import tests, unseen_subjects

from benchmarks.common import long_sets
from benchmarks.common.long_sets import in_majority
from benchmarks.common.studies import cell, gap, header, row
from benchmarks.studies.long_answers import evaluator, measured
from lsc_eval.harness.open_models import open_models
from lsc_eval.needs.grouping import LIKELY
from lsc_eval.selectors.meaning_classes import nearest_classes
from lsc_eval.selectors.rules import share
from lsc_eval.selectors.stop_rule import stop_point
from lsc_eval.store.database import default_path

ORDERS = 20


def stopping(name, results, need):
    """A fixed N of the same cost mixes the two whole numbers around the mean."""
    rng, used, hits = np.random.default_rng(0), [], []
    for result in results:
        texts, places = np.unique([c.text.strip() for c in result.candidates], return_inverse=True)
        first_sight = need.chances(result.question, texts.tolist())[np.ix_(places, places)]
        matrix, good = np.array(result.similarities["auto"].matrix), in_majority(result)
        for _ in range(ORDERS):
            order = rng.permutation(len(places))
            firsts = (order[:n] for n in range(1, 13))
            hits.append([good[own[share(matrix[np.ix_(own, own)])[0]]] for own in firsts])
            used.append(stop_point(nearest_classes(first_sight[np.ix_(order, order)], LIKELY)))
    used, hits = np.array(used), np.array(hits, dtype=float)
    low, part = math.floor(used.mean()), used.mean() % 1
    fixed = (1 - part) * hits[:, low - 1] + part * hits[:, low]
    stopped, repeated = hits[np.arange(len(used)), used - 1], np.repeat(results, ORDERS)
    cells = [cell(hits[:, -1], repeated), cell(stopped, repeated)]
    cells.append(gap(stopped - fixed, repeated))
    row(name, f"{used.mean():.1f} of {np.mean([len(r.candidates) for r in results]):.0f}", *cells)


if __name__ == "__main__":
    models = open_models(store_path=default_path())
    sets = measured(tests(), ["auto", "modex"], models, against=["modex"])
    measured({"Unseen subjects": unseen_subjects()}, ["auto", "modex"], models, against=["modex"])
    [need] = evaluator(models, ["agreement"]).evaluator.runner.selectors["agreement"].needs
    header("Set", "Samples used", "In the majority: all", "Stopped", "Against a fixed N")
    for name in long_sets.TITLES.values():
        stopping(name, sets[name], need)
