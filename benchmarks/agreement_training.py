"""Trains all that ships for `agreement`, and prints its figures on the validation groups."""

import numpy as np
from agreement_adapter import trained_adapter
from agreement_groups import Group, models, rarity_of
from agreement_rules import Pairs, fitted_correction, fitted_rule, unseen_by
from agreement_sets import licensed, unlicensed
from scipy.special import expit

from benchmarks.common.studies import header, row
from lsc_eval.selectors.prose.comparison import WEIGHTS, Comparison, Weights

# A group's weight, if not 1. One from `evouna` is a single pair, and short free text is scarce.
FOR_THE_ADAPTER = {"evouna": 0.3}
FOR_THE_RULE = {"evouna": 0.2, "argkp": 1.5, "open": 3, "advice": 4, "explanations": 4}
FOR_THE_RULE |= dict.fromkeys(("mmlu_pro", "math", "facts", "verdicts", "long"), 2)
SECOND_LOOKS = {
    "argkp": 70,
    "evouna": 400,
    "mmlu_pro": 0,
    "math": 0,
    "templates": 30,
}  # groups, if not all


def groups(lines, rarity):
    return [group for line in lines if len((group := Group.of(line, rarity)).votes) > 1]


def every_pair(group, comparison, weight):
    upper = np.triu_indices(len(group.votes), 1)
    return Pairs({k: v[upper] for k, v in comparison.evidence.items()}, group.same[upper], weight)


def second_looks(group, comparison, rule, weight):
    """The pairs that would be read, each with its odds, findings, truth and weight."""
    odds, read = comparison.at_first_sight(rule), []
    comparison.after_a_second_look(odds, group.votes, lambda pairs: read.extend(pairs) or 0)
    findings = comparison.findings(read, models().infer) if read else []
    pairs = zip(read, findings, strict=True)
    return [(odds[pair], found, group.same[pair], weight / len(read)) for pair, found in pairs]


def trained(sets):
    rarity = rarity_of([line for lines in sets.values() for line in lines])
    own = [(name, n, g) for name in sets for n, g in enumerate(groups(sets[name], rarity))]
    adapter = trained_adapter(
        [(g.passages, g.labels, FOR_THE_ADAPTER.get(s, 1)) for s, _, g in own]
    )
    cases = [(g, Comparison(g.passages, adapter), FOR_THE_RULE.get(s, 1)) for s, _, g in own]
    examples = [every_pair(*case) for case in cases]
    rules, looks = unseen_by(examples, [group.question for *_, group in own]), []
    for (name, number, _), (group, comparison, weight), rule in zip(own, cases, rules, strict=True):
        if number < SECOND_LOOKS.get(name, np.inf):
            looks += second_looks(group, comparison, rule, weight)
    correction = fitted_correction(*map(np.array, zip(*looks, strict=True)))
    return Weights(rarity, adapter, fitted_rule(examples), correction)


def outcome(group, weights):
    """Whether the choice is in the majority, if there is a strict one; its confidence's error."""
    comparison = Comparison(group.passages, weights.adapter)
    odds = comparison.after_a_second_look(
        comparison.at_first_sight(weights.rule),
        group.votes,
        lambda pairs: comparison.findings(pairs, models().infer) @ weights.correction,
    )
    expected, true = (same @ group.votes / group.votes.sum() for same in (expit(odds), group.same))
    *others, largest = np.sort(np.bincount(group.labels, group.votes))
    hit = true[chosen := expected.argmax()] == true.max()
    return hit if others and largest > others[-1] else np.nan, abs(expected - true)[chosen]


if __name__ == "__main__":
    sets = licensed()
    weights = trained({name: training for name, (training, _) in sets.items()})
    weights.save(WEIGHTS)
    print(f"The second look adds {weights.correction.round(2)}.")
    header("Validation", "Groups", "In the majority", "Distance")
    left_out = {name: lines for name, (_, lines) in sets.items() if lines} | unlicensed()
    for name, lines in left_out.items():
        found = [outcome(group, weights) for group in groups(lines, weights.rarity)]
        row(name, len(found), *(f"{mean:.2f}" for mean in np.nanmean(np.array(found, float), 0)))
