"""The processor time that `auto` takes for a group of each set, with nothing stored."""

import time

from benchmarks.common.long_sets import response_sets
from benchmarks.common.studies import header, row
from benchmarks.prose.sets import tests
from benchmarks.studies.long_answers import evaluator
from lsc_eval.harness.open_models import open_models

GROUPS = 8  # of each set


def seconds(evaluating, lines):
    started = time.process_time()
    list(evaluating.evaluate(response_sets(lines)))
    return (time.process_time() - started) / len(lines)


if __name__ == "__main__":
    evaluating, sets = evaluator(open_models(), ["auto"]), tests()
    seconds(evaluating, sets["Picks"][-1:])  # loading is not timed
    header("Set", "Seconds a group")
    for title, lines in sets.items():
        row(title, f"{seconds(evaluating, lines[:GROUPS]):.2f}")
