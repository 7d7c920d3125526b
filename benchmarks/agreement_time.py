"""The processor time that `auto` and `lsc_blend` take for the same groups, with nothing stored."""

import time

import numpy as np
from agreement_sets import tests

from benchmarks.common import long_sets
from benchmarks.common.studies import header, row
from benchmarks.studies.long_answers import evaluator
from lsc_eval.harness.open_models import open_models
from lsc_eval.training.shipped import splits

GROUPS = 8  # of each set


def seconds(evaluating, groups):
    started = time.process_time()
    list(evaluating.evaluate(groups))
    return (time.process_time() - started) / len(groups)


contenders = [evaluator(open_models(), [name]) for name in ("auto", "lsc_blend")]
for evaluating in contenders:  # loading and compiling are not timed
    seconds(evaluating, long_sets.response_sets(splits.validation("noveltybench")[:1]))

header("Seconds a group", "`auto`", "`lsc_blend`", "Ratio")
times = {}
for title, lines in tests().items():
    groups = long_sets.response_sets(lines[:GROUPS])
    times[title] = [seconds(evaluating, groups) for evaluating in contenders]
for title, (ours, blend) in (times | {"All": np.mean(list(times.values()), 0)}).items():
    row(title, f"{ours:.2f}", f"{blend:.2f}", f"{ours / blend:.2f}")
