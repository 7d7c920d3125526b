"""For each pair of a question's responses, the chance that they give the same answer.

A rule judges every pair from its sentence vectors and its wording. For the pairs that decide the
choice, an entailment model then reads the sentences that matter, and corrects the rule.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
from scipy.special import expit

from lsc_eval.core.protocols import Pair
from lsc_eval.core.values import Array
from lsc_eval.selectors.prose.evidence import Alignment, evidence
from lsc_eval.selectors.prose.forest import Forest
from lsc_eval.selectors.prose.opening_names import by_opening_names
from lsc_eval.selectors.prose.passages import Passages
from lsc_eval.selectors.prose.salience import Salience

WEIGHTS = Path(__file__).with_name("weights.npz")
STATEMENT = 220  # characters of a response that the entailment model reads
QUESTION = 120
CALCULATION = np.log1p(5)  # responses with so many numbers are beyond the entailment model
LEADERS, RIVALS = 3, 9
SETTLED = 3.5  # log-odds beyond which a second look changes nothing
FLAT = 4  # a power, since the entailment model suspects a contradiction in most that is merely new

Infer = Callable[[Sequence[Pair]], Array]
"""For each premise and hypothesis, the chances of entailment and of contradiction."""
Pairs = Sequence[tuple[int, int]]
Correct = Callable[[Pairs], Array]
"""For each pair of responses, what to add to its log-odds."""


@dataclass(frozen=True)
class Weights:
    """All that was trained. `correction` has the log-odds that each finding of a second look adds.
    `digest` names the weights in a run's description."""

    rarity: Mapping[str, float]
    adapter: Mapping[str, Array]
    rule: Forest
    correction: Array
    digest: str = ""

    def save(self, path: Path) -> None:
        parts = {"adapter": self.adapter, "rule": vars(self.rule)}
        parts["correction"] = {"values": self.correction}
        parts["rarity"] = {"terms": list(self.rarity), "values": list(self.rarity.values())}
        arrays = {f"{part}.{k}": v for part, own in parts.items() for k, v in own.items()}
        np.savez_compressed(path, allow_pickle=False, **arrays)


@cache
def shipped_weights() -> Weights:
    parts: dict[str, dict[str, Array]] = {}
    with np.load(WEIGHTS) as arrays:
        for key, array in arrays.items():
            part, name = key.split(".")
            parts.setdefault(part, {})[name] = array
    rarity = dict(zip(*(parts["rarity"][k].tolist() for k in ("terms", "values")), strict=True))
    digest = sha256(WEIGHTS.read_bytes()).hexdigest()[:12]
    rule, correction = Forest(**parts["rule"]), parts["correction"]["values"]
    return Weights(rarity, parts["adapter"], rule, correction, digest)


class Comparison:
    """Of responses that differ from each other."""

    def __init__(self, passages: Passages, adapter: Mapping[str, Array]) -> None:
        salience, self.passages = Salience.of(passages, adapter), passages
        self.salience, self.alignment = salience.overall, Alignment(passages)
        self.evidence = evidence(passages, salience, self.alignment)

    def at_first_sight(self, rule: Forest) -> Array:
        """Log-odds."""
        count = len(self.passages.sizes)
        upper, odds = np.triu_indices(count, 1), np.zeros((count, count))
        features = {name: values[upper] for name, values in self.evidence.items()}
        odds[upper] = rule.log_odds(features)
        return np.where(np.eye(count), np.inf, odds + odds.T + by_opening_names(self.passages))

    def after_a_second_look(self, odds: Array, votes: Array, correct: Correct) -> Array:
        """`votes` says how often each response was given."""
        odds, leaders = odds.copy(), np.zeros(len(odds), bool)
        unread = (np.abs(odds) < SETTLED) & (self.evidence["least numbers"] < CALCULATION)
        unread &= not self.passages.asked.options  # there it was measured to add nothing
        for turn in range(LEADERS):
            chances = expit(odds)
            # The second turn goes to a rival, whose supporters may only seem to differ.
            standing = chances @ votes * (1 - chances[leaders].max(0) if turn == 1 else 1)
            leaders[leader := int(standing.argmax())] = True
            others = np.flatnonzero(unread[leader])
            others = others[np.argsort(np.abs(odds[leader, others]), kind="stable")[:RIVALS]]
            if pairs := [(leader, int(other)) for other in others]:
                odds[leader, others] += correct(pairs)
                odds[others, leader] = odds[leader, others]
                unread[leader, others] = unread[others, leader] = False
        return odds

    def findings(self, pairs: Pairs, infer: Infer) -> Array:
        """For each pair: whether one entails the other, whether each does, and whether they flatly
        contradict each other, in the main and in a detail."""
        read = infer([statement for pair in pairs for statement in self._statements(*pair)])
        entailed, opposed = read.reshape(len(pairs), -1, 2).T
        opposed, main = opposed**FLAT, entailed[:2]
        return np.stack([main.max(0), main.min(0), opposed[:2].min(0), opposed[2]], 1)

    def _statements(self, a: int, b: int) -> list[Pair]:
        """What the two responses say, in both directions if both are short. Then the two sentences
        that are most alike without being the same, where a contradiction would hide."""
        stem = self.passages.asked.stem
        asked = stem if len(stem) <= QUESTION else ""

        def ordered(*texts: str) -> Pair:
            longer, shorter = sorted(texts, key=lambda text: (-len(text), text))
            return f"{asked} {longer}".strip(), f"{asked} {shorter}".strip()

        whole = [" ".join(self.passages.responses[own]) for own in (a, b)]
        if max(map(len, whole)) <= STATEMENT:
            premise, hypothesis = ordered(*whole)
            return [(premise, hypothesis), (hypothesis, premise), (premise, hypothesis)]
        main = ordered(self._main_point(a, b), self._main_point(b, a))
        _, *contested = max(self._contested(a, b), self._contested(b, a))
        return [main, main, ordered(*contested)]

    def _rows(self, response: int) -> Array:
        return np.flatnonzero(self.passages.owner == response)

    def _main_point(self, own: int, other: int) -> str:
        """The most salient sentences, and first those that the other response lacks."""
        rows, texts = self._rows(own), self.passages.texts
        rows = rows[np.argsort(-self.salience[rows] - self.alignment.differs[rows, other])]
        fitting = np.cumsum([len(texts[row]) for row in rows]) <= STATEMENT
        return " ".join(texts[row] for row in sorted(rows[: max(1, fitting[:2].sum())]))

    def _contested(self, own: int, other: int) -> tuple[float, str, str]:
        rows, aligned, texts = self._rows(own), self.alignment, self.passages.texts
        suspicion = aligned.differs[rows, other] * (aligned.likeness[rows, other] + 1)
        suspicion = suspicion + self.salience[rows] / 2
        row = rows[suspicion.argmax()]
        return round(float(suspicion.max()), 4), texts[row], texts[aligned.partner[row, other]]
