"""A response that picks one thing names it at once, and then goes on in its own way.

The trained rule weighs all that follows too, so the name gets a say of its own. These settings
were chosen on validation groups.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from lsc_eval.core.values import Array
from lsc_eval.selectors.prose.passages import RARE, Passages
from lsc_eval.selectors.prose.wording import terms

SAME, DIFFERENT = 1.5, -1.0  # log-odds
OPENING = 220  # characters
MOST, LITTLE = 0.8, 0.7  # shares of a name, by the rarity of its terms
_SET_APART = re.compile(r'\*\*.{1,60}?\*\*|["“].{1,60}?["”]')
_NAME = re.compile(r"(?:[A-Z]\w*[ .-]{0,2})+|\d[\d,./]*")
_REASONS = re.compile(r"=|\b(?:[Tt]herefore|[Tt]hus|[Hh]ence|[Ss]tep|answer is)\b|\. So\b|\bA: ")


def by_opening_names(passages: Passages) -> Array:
    """Log-odds to add: for two responses that each have the other's name, and for two that each
    lack it. Reasoning gives its answer last, so its first name says nothing."""
    texts = [" ".join(own) for own in passages.responses]
    openings, asked = [terms(text[:OPENING]) for text in texts], terms(passages.asked.stem)
    held = np.full((len(texts),) * 2, np.nan)
    for row, (text, own) in enumerate(zip(texts, passages.responses, strict=True)):
        if passages.asked.options or _REASONS.search(text):
            continue
        rare = ({t for t in name - asked if passages.rare(t) > RARE} for name in _names(own[:3]))
        if name := next(filter(None, rare), None):
            held[row] = [sum(map(passages.rare, sorted(name & other))) for other in openings]
            held[row] /= sum(map(passages.rare, sorted(name)))
    lower, higher = np.minimum(held, held.T), np.maximum(held, held.T)
    return np.asarray(SAME * (lower > MOST) + DIFFERENT * (higher < LITTLE))


def _names(sentences: Sequence[str]) -> Iterator[set[str]]:
    """In each sentence, first what is bold or quoted, and then capitalised words and numbers."""
    for sentence in sentences:
        yield from map(terms, _SET_APART.findall(sentence) + _NAME.findall(sentence))
