"""How often each kind of 95% interval holds the true value, in a seeded simulation.

The truth is the same figure on a very large sample. A dash means that no interval is given.
"""

import sys

import numpy as np

from lsc_eval.analysis import calibration, statistics

TRIALS, TARGET, LARGE = 300, 0.92, 100_000
SIZES = (2, 3, 5, 10, 20, 50)


def groups(rng, count, grouped):
    return np.repeat(np.arange(count), rng.integers(2, 30, count) if grouped else 1)


def accuracy(a, b, grouped):
    def draw(rng, count):
        clusters = groups(rng, count, grouped)
        right = rng.random(len(clusters)) < rng.beta(a, b, count)[clusters]
        return statistics.mean(right * 1.0, clusters)

    return draw


def overlap(rng, count):
    return statistics.mean(rng.beta(1, 6, count), np.arange(count))


def difference(rng, count):
    clusters = groups(rng, count, True)
    gains = rng.random(len(clusters)) < rng.beta(0.3, 3, count)[clusters]
    return statistics.mean(gains * 1.0 - (rng.random(len(clusters)) < 0.03), clusters, (-1, 1))


def tokens(rng, count):
    return statistics.mean(rng.lognormal(6, 1, count).round(-1), np.arange(count), None)


def bleu(rng, count):
    lengths = rng.integers(5, 30, count)
    totals = lengths[:, None] - np.arange(4)
    matched = rng.binomial(totals, rng.beta(2, 2, (count, 1)) ** np.arange(1, 5))
    counts = np.c_[lengths, rng.integers(5, 30, count), matched, totals] * 1.0
    return statistics.bleu(counts, np.arange(count), 4)


def confidence(measure, overconfidence):
    def draw(rng, count):
        stated = rng.integers(3, 11, count) / 10
        right = rng.random(count) < stated - overconfidence
        return measure(stated, right * 1.0, np.arange(count))

    return draw


KINDS = {
    "Accuracy of 50%": accuracy(1, 1, False),
    "Accuracy of 90%": accuracy(9, 1, False),
    "Accuracy, in unequal groups": accuracy(3, 2, True),
    "Accuracy, in groups of which a few fail": accuracy(0.9, 0.1, True),
    "A skewed score": overlap,
    "A difference, in groups": difference,
    "Tokens": tokens,
    "BLEU": bleu,
    "ECE of a calibrated selector": confidence(calibration.ece, 0),
    "ECE of an overconfident one": confidence(calibration.ece, 0.2),
    "Brier score": confidence(calibration.brier, 0.1),
    "AUROC": confidence(calibration.auroc, 0),
}


def truth(name, draw, rng):
    if name.startswith("ECE"):  # noise would bias it
        return 0.2 if "over" in name else 0
    resamples, statistics.RESAMPLES = statistics.RESAMPLES, 1
    value = draw(rng, LARGE).value
    statistics.RESAMPLES = resamples
    return value


if __name__ == "__main__":
    lowest = 1
    print(
        f"| Questions or groups | {' | '.join(map(str, SIZES))} |\n| :-- |{' --: |' * len(SIZES)}"
    )
    for name, draw in KINDS.items():
        rng, cells = np.random.default_rng(0), []
        true = truth(name, draw, rng)
        for size in SIZES:
            found = (draw(rng, size) for _ in range(TRIALS))
            held = [e.low <= true <= e.high for e in found if e and e.low is not None]
            lowest = min(lowest, np.mean(held) if held else 1)
            cells.append(f"{np.mean(held):.0%}" if held else "–")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"The lowest coverage is {lowest:.1%} (target: {TARGET:.0%}).")
    sys.exit(bool(lowest < TARGET))
