"""Does `max_error` hold? Half the recorded questions choose a threshold, and the others test it."""

import numpy as np

import lsc_eval
from benchmarks.common.recorded import prepared
from lsc_eval.analysis.abstention import Graded
from lsc_eval.analysis.runs import gather_runs
from lsc_eval.analysis.thresholds import Evidence

SPLITS = 200
MAX_ERRORS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


def graded(name, selector="sc"):
    results = lsc_eval.evaluate(prepared(name), selectors=[selector], curves=False)
    [run] = gather_runs(results.runs, results.questions)
    return Graded.of(run, selector)


def split(rows, max_error, seed):
    """Whether there is a threshold, whether it fails on the other half, and its coverage there."""
    count = rows.clusters.max() + 1
    chooses = np.random.default_rng(seed).permutation(count)[rows.clusters] < count // 2
    level, other = Evidence.of(*rows.only(chooses)).level(max_error), rows.only(~chooses)
    if level is None:
        return False, False, 0
    answered = other.confidence >= level.threshold
    return True, other.wrong[answered].sum() > max_error * answered.sum(), answered.mean()


def main():
    stories = graded("dates")
    sets = {
        "Dates": stories._replace(clusters=np.arange(len(stories.wrong))),
        "Dates, grouped by story": stories,
        "TriviaQA": graded("triviaqa"),
        "Natural Questions, `ucs`": graded("nq", "ucs"),
        "HumanEval, `ucs`": graded("humaneval", "ucs"),
    }
    print("| Set | `max_error` | Splits with a threshold | Splits over `max_error` | Coverage |")
    print("| :-- | --: | --: | --: | --: |")
    for name, rows in sets.items():
        for max_error in MAX_ERRORS:
            means = np.mean([split(rows, max_error, seed) for seed in range(SPLITS)], 0)
            print(f"| {name} | {max_error} |", " | ".join(f"{m:.1%}" for m in means), "|")


if __name__ == "__main__":
    main()
