"""How often the 95% interval of a paired difference misses the true one, in a seeded simulation.

Each cell has the share of runs with an interval that misses, and in brackets the share with too few
questions for one. Where the true difference is zero, a miss is a false "real". --rivals adds the
methods that a reader might use instead, which always give an interval.
"""

import argparse
import sys

import numpy as np
from scipy import stats

from lsc_eval.analysis.paired import Paired, outcomes

SIZES, LARGE, SAMPLES, MOST_MISSED = (6, 10, 30, 100, 500), 400_000, 16, 0.1


def over_one_sample(chances, pick):
    def draw(rng, count):
        mean = rng.binomial(SAMPLES, chances(rng, count)) / SAMPLES
        return (
            pick(rng, mean) - mean,
            np.arange(count),
            (mean * (mean < 1), (1 - mean) * (mean > 0)),
        )

    return draw


def mixed(rng, count):
    return rng.beta(0.45, 0.3, count)


def easy(rng, count):
    return rng.beta(2, 0.1, count)


def alike(rng, count):
    return np.full(count, 0.9)


def vote(rng, mean):
    """Wrong answers scatter, so less than half is enough."""
    return 1.0 * (mean > rng.uniform(0.2, 0.5, len(mean)))


def blind(rng, mean):
    return 1.0 * (rng.random(len(mean)) < mean)


def right_or_wrong(rng, count):
    return rng.choice([1.0, -1, 0], count, p=[0.15, 0.05, 0.8]), np.arange(count), None


def graded(rng, count):
    return rng.beta(1, 6, count) - rng.beta(1, 8, count), np.arange(count), None


def grouped(rng, count):
    clusters = np.repeat(np.arange(count), rng.integers(2, 12, count))
    won = rng.random(len(clusters)) < rng.beta(0.6, 3, count)[clusters]
    return won - 1.0 * (rng.random(len(clusters)) < 0.08), clusters, None


KINDS = {
    "A vote's gain, on mixed questions": over_one_sample(mixed, vote),
    "A vote's gain, on easy questions": over_one_sample(easy, vote),
    "A useless selector, on mixed questions": over_one_sample(mixed, blind),
    "A useless selector, on easy questions": over_one_sample(easy, blind),
    "A useless selector, where 90% of every question's samples are right": over_one_sample(
        alike, blind
    ),
    "Two selectors, right or wrong": right_or_wrong,
    "Two selectors, on a skewed score": graded,
    "Two selectors, in unequal groups": grouped,
}


def ours(rng, differences, clusters, reach):
    [found] = outcomes([Paired(differences, clusters, reach)])
    if found.too_few:
        return None
    return (found.value, found.value) if found.low is None else (found.low, found.high)


def flips_alone(rng, differences, clusters, reach):
    return Paired(differences, clusters).interval(0.05)


def paired_t(rng, differences, clusters, reach):
    mean, count = differences.mean(), clusters[-1] + 1
    rest = np.bincount(clusters, differences - mean)
    margin = stats.t.ppf(0.975, count - 1) * rest.std(ddof=1) * count**0.5 / len(differences)
    return mean - margin, mean + margin


def bootstrap(rng, differences, clusters, reach):
    sums, sizes = np.bincount(clusters, differences), np.bincount(clusters)
    drawn = rng.integers(len(sums), size=(1000, len(sums)))
    return np.quantile(sums[drawn].sum(1) / sizes[drawn].sum(1), [0.025, 0.975])


RIVALS = {"Sign flips, however few": flips_alone, "Paired t": paired_t, "Bootstrap": bootstrap}


def table(title, method, trials):
    print(f"\n| {title} | {' | '.join(map(str, SIZES))} |\n| :-- |{' --: |' * len(SIZES)}")
    worst = 0
    for name, draw in KINDS.items():
        rng, resampling, cells = np.random.default_rng(0), np.random.default_rng(1), []
        true = 0 if "useless" in name else draw(rng, LARGE)[0].mean()
        for size in SIZES:
            found = [method(resampling, *draw(rng, size)) for _ in range(trials)]
            given = [ends for ends in found if ends is not None]
            missed = sum(not low <= true <= high for low, high in given) / trials
            worst = max(worst, missed)
            withheld = f" ({1 - len(given) / trials:.0%})" * (len(given) < trials)
            cells.append(f"{missed:.1%}{withheld}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return worst


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rivals", action="store_true")
    given = parser.parse_args()
    worst = table("Questions or groups", ours, given.trials)
    for title, method in RIVALS.items() if given.rivals else ():
        table(title, method, given.trials)
    sys.exit(worst > MOST_MISSED)
