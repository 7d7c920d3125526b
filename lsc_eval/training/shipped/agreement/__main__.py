"""Trains all that ships for `agreement`, and prints its figures on the validation groups."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import expit

from lsc_eval.core.values import Array
from lsc_eval.selectors.agreement import sort_into_classes
from lsc_eval.selectors.prose.comparison import WEIGHTS, Comparison, Weights
from lsc_eval.selectors.prose.forest import Forest
from lsc_eval.training.shipped.agreement.adapter import trained_adapter
from lsc_eval.training.shipped.agreement.groups import Group, models, rarity_of
from lsc_eval.training.shipped.agreement.rules import (
    Pairs,
    fitted_correction,
    fitted_rule,
    unseen_by,
)
from lsc_eval.training.shipped.agreement.sets import licensed, unlicensed
from lsc_eval.training.shipped.splits import Line

# A group's weight, if not 1. One from `evouna` is a single pair, and short free text is scarce.
FOR_THE_ADAPTER = {"evouna": 0.3}
FOR_THE_RULE = {"evouna": 0.2, "argkp": 1.5, "open": 3, "advice": 4, "explanations": 4}
FOR_THE_RULE |= dict.fromkeys(("mmlu_pro", "math", "facts", "verdicts", "long"), 2)
# How many groups fit the correction, if not all.
SECOND_LOOKS = {"argkp": 70, "evouna": 400, "mmlu_pro": 0, "math": 0, "templates": 30}


def groups(lines: Sequence[Line], rarity: Mapping[str, float]) -> list[Group]:
    return [group for line in lines if len((group := Group.of(line, rarity)).votes) > 1]


def every_pair(group: Group, comparison: Comparison, weight: float) -> Pairs:
    upper = np.triu_indices(len(group.votes), 1)
    return Pairs({k: v[upper] for k, v in comparison.evidence.items()}, group.same[upper], weight)


def second_looks(
    group: Group, comparison: Comparison, rule: Forest, weight: float
) -> Iterator[tuple[float, Array, bool, float]]:
    """The pairs that would be read, each with its odds, findings, truth and weight."""
    odds, read = comparison.at_first_sight(rule), list[tuple[int, int]]()

    def note(pairs: Sequence[tuple[int, int]]) -> Array:
        read.extend(pairs)
        return np.zeros(len(pairs))

    comparison.after_a_second_look(odds, group.votes, note)
    if read:
        for pair, found in zip(read, comparison.findings(read, models().infer), strict=True):
            yield odds[pair], found, group.same[pair], weight / len(read)


def trained(sets: Mapping[str, Sequence[Line]]) -> Weights:
    rarity = rarity_of([line for lines in sets.values() for line in lines])
    own = [(name, n, g) for name in sets for n, g in enumerate(groups(sets[name], rarity))]
    adapter = trained_adapter(
        [(g.passages, g.labels, FOR_THE_ADAPTER.get(s, 1)) for s, _, g in own]
    )
    cases = [(g, Comparison(g.passages, adapter), FOR_THE_RULE.get(s, 1)) for s, _, g in own]
    examples = [every_pair(*case) for case in cases]
    rules = unseen_by(examples, [group.question for *_, group in own])
    looks: list[tuple[float, Array, bool, float]] = []
    for (name, number, _), (group, comparison, weight), rule in zip(own, cases, rules, strict=True):
        if number < SECOND_LOOKS.get(name, np.inf):
            looks += second_looks(group, comparison, rule, weight)
    correction = fitted_correction(*map(np.array, zip(*looks, strict=True)))
    return Weights(rarity, adapter, fitted_rule(examples), correction)


def outcome(group: Group, weights: Weights) -> tuple[float, float]:
    """Whether the largest class is the majority's, if there is a strict one; its share's error."""
    comparison = Comparison(group.passages, weights.adapter)
    odds = comparison.after_a_second_look(
        comparison.at_first_sight(weights.rule),
        group.votes,
        lambda pairs: comparison.findings(pairs, models().infer) @ weights.correction,
    )
    classes = sort_into_classes(expit(odds))
    alike = np.equal.outer(classes, classes)
    found, true = (same @ group.votes / group.votes.sum() for same in (alike, group.same))
    *others, largest = np.sort(np.bincount(group.labels, group.votes))
    hit = true[chosen := found.argmax()] == true.max()
    return hit if others and largest > others[-1] else np.nan, abs(found - true)[chosen]


def main() -> None:
    sets = licensed()
    weights = trained({name: training for name, (training, _) in sets.items()})
    weights.save(WEIGHTS)
    print(f"The second look adds {weights.correction.round(2)}.")
    left_out = {name: lines for name, (_, lines) in sets.items() if lines} | unlicensed()
    for name, lines in left_out.items():
        found = [outcome(group, weights) for group in groups(lines, weights.rarity)]
        hits, distance = np.nanmean(np.array(found, float), 0)
        print(f"{name}, {len(found)} groups: {hits:.2f} in the majority, off by {distance:.2f}")


if __name__ == "__main__":
    main()
