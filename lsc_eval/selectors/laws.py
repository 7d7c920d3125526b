"""The laws of a vote, which `auto` obeys whatever it turns to. docs/methods.md lists them."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache, wraps
from itertools import zip_longest
from typing import Any

import regex

from lsc_eval.answers.extraction import FALLBACK
from lsc_eval.answers.formats import FORMATS
from lsc_eval.core.messages import Message
from lsc_eval.core.results import REFUSAL
from lsc_eval.core.values import Candidate, Selection
from lsc_eval.selectors.pool import Pool, Selector
from lsc_eval.selectors.prose.asides import declines
from lsc_eval.selectors.votes import vote

SHORTEST_LOOP, SHORTEST_LOOP_OF_NUMBERS = 32, 400  # characters
_SAYS_SOMETHING = regex.compile(
    r"[\p{L}\p{N}\p{Sm}\p{Sc}\p{So}^]|^(?:[-*/%&#@]{1,2}|\[\]|\{\}|[:;]-?[()])$"
)


@lru_cache(maxsize=256)  # the curves ask again for each subset
def is_degenerate(text: str) -> bool:
    """Whether a response is empty, only punctuation, or for the most part a loop."""
    text = " ".join(text.split())
    if not _SAYS_SOMETHING.search(text):
        return True
    if len(text) < SHORTEST_LOOP or text.endswith(("]", "}", ">", "```")):  # data may repeat itself
        return False
    stretch = text[len(text) * 4 // 10 : len(text) * 9 // 10]
    period = stretch.find(stretch[: len(stretch) // 2], 1)
    if period < 0 or stretch[period:] != stretch[:-period]:
        return False
    return len(text) >= SHORTEST_LOOP_OF_NUMBERS or not re.fullmatch(r"[\d,. ]+", stretch)


def count(pool: Pool, ballots: Sequence[Hashable], merit: Sequence[float] = ()) -> Selection:
    """A vote that names its classes. The commonest wording of a class stands for it. `merit`
    breaks ties, among wordings and among classes, before the order does."""
    ballots = [REFUSAL if c.refused else b for b, c in zip(ballots, pool.candidates, strict=True)]
    wordings = list(zip(ballots, pool.statements, strict=True))
    copies, merit = Counter(wordings), merit or [0] * len(pool)
    standing: dict[Hashable, int | None] = {None: None}
    for index in sorted(range(len(pool)), key=lambda i: (-copies[wordings[i]], -merit[i])):
        standing.setdefault(ballots[index], index)
    selection, classes = vote(pool, ballots), tuple(standing[ballot] for ballot in ballots)
    pairs = zip(classes, selection.scores, strict=True)
    largest = [own for own, share in pairs if own is not None and share == selection.confidence]
    index = max(largest, key=merit.__getitem__, default=selection.index)
    return replace(pool.choose(index, selection.confidence, selection.scores), classes=classes)


def lawful(selector: Selector) -> Selector:
    """The selector, held to the laws. One that names no classes votes on outputs or answers."""

    @wraps(selector)
    def choose(pool: Pool, **parameters: Any) -> Selection:
        texts, is_closed = pool.statements, FORMATS[pool.question.kind].closed
        void = set(filter(is_degenerate, texts))
        if is_closed:  # "[ ]" is a value, and "?" may be a label
            marked = zip(texts, pool.marks, strict=True)
            void -= {text for text, mark in marked if mark in ("json", "bare")}
        pool = _screened(pool, texts, void, is_closed)
        selection = selector(pool, **parameters)
        if not selection.classes:
            classes = count(pool, pool.outputs or pool.classes).classes
            selection = replace(selection, classes=classes)
        classes, sound = selection.classes, Counter(text for text in texts if text not in void)
        if is_closed and any(own is not None for own in classes):
            # What breaks the schema, or is no label, abstains however often it is said.
            sound = Counter(t for t, own in zip(texts, classes, strict=True) if own is not None)
        if not sound:
            return selection
        [(commonest, copies)] = sound.most_common(1)
        first, chosen = texts.index(commonest), selection.index
        if 2 * copies > len(pool) and (texts[chosen] != commonest or classes[chosen] is None):
            own = first if classes[first] is None else classes[first]
            pairs = zip(texts, classes, strict=True)
            ballots = [own if text == commonest else other for text, other in pairs]
            return replace(count(pool, ballots), warnings=selection.warnings)
        if texts[chosen] in void:  # no response has a class
            return replace(pool.choose(first, 0, selection.scores), classes=classes)
        return selection

    return choose


def _screened(pool: Pool, texts: Sequence[str], void: set[str], is_closed: bool) -> Pool:
    """Degenerate responses lose their answers, and those that decline in words become refusals.
    In a closed format, "I don't know" may be a value."""
    unstated = (
        text
        for text, answer, mark in zip_longest(texts, pool.answers, pool.marks)
        if answer is None or (mark == FALLBACK and not is_closed)
    )
    declining = set(filter(declines, set(unstated)))
    if not (void or declining):
        return pool

    def voting(values: Sequence[Any]) -> list[Any]:
        pairs = zip(texts, values, strict=False)
        return [None if text in void or text in declining else value for text, value in pairs]

    def typed(text: str, candidate: Candidate) -> Candidate:
        refusal = Message("assistant", refusal=text)
        return replace(candidate, message=refusal) if text in declining else candidate

    return replace(
        pool,
        candidates=list(map(typed, texts, pool.candidates)),
        answers=voting(pool.answers),
        classes=voting(pool.classes),
        outputs=voting(pool.outputs),
    )
