"""`auto` on labelled prose: how often it is in the majority, its confidence, and stopping early."""

import math

import numpy as np

from benchmarks.common.long_sets import in_majority
from benchmarks.common.studies import cell, gap, header, row
from benchmarks.prose.sets import tests
from benchmarks.studies.long_answers import evaluator, measured
from lsc_eval.harness.open_models import open_models
from lsc_eval.needs.grouping import LIKELY
from lsc_eval.selectors import Pool
from lsc_eval.selectors.agreement import agreement
from lsc_eval.selectors.meaning_classes import nearest_classes
from lsc_eval.selectors.stop_rule import stop_point
from lsc_eval.store.database import default_path

ORDERS = 10


def stopping(name, results, need):
    """A fixed N of the same cost mixes the two whole numbers around the mean."""
    rng, draws, used = np.random.default_rng(0), [], []
    for result in results:
        [pool] = need.provide([Pool.of(result.question, result.candidates)])
        texts, places = np.unique(pool.statements, return_inverse=True)
        first_sight = need.chances(result.question, texts.tolist())[np.ix_(places, places)]
        for _ in range(ORDERS):
            order = rng.permutation(len(pool))
            draws.append((pool, order, in_majority(result)))
            used.append(stop_point(nearest_classes(first_sight[np.ix_(order, order)], LIKELY)))

    def hits(counts):
        own = zip(draws, np.broadcast_to(counts, len(draws)), strict=True)
        return np.array([good[o[agreement(pool.only(o[:n])).index]] for (pool, o, good), n in own])

    low, part = math.floor(np.mean(used)), np.mean(used) % 1
    size = max(len(result.candidates) for result in results)
    stopped, fixed = hits(used), (1 - part) * hits(low) + part * hits(low + 1)
    repeated = np.repeat(results, ORDERS)
    cells = cell(hits(size), repeated), cell(stopped, repeated), gap(stopped - fixed, repeated)
    row(name, f"{np.mean(used):.1f} of {size}", *cells)


if __name__ == "__main__":
    models = open_models(store_path=default_path())
    sets = measured(tests(), ["auto", "modex"], models, against=["modex"])
    [need] = evaluator(models, ["agreement"]).selectors["agreement"].needs
    header("Set", "Samples used", "In the majority: all", "Stopped", "Against a fixed N")
    for name in ("Picks", "Facts"):
        stopping(name, sets[name], need)
