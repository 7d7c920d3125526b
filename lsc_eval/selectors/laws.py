"""The laws of a vote, which `auto` obeys whatever it turns to. docs/methods.md lists them."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import wraps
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

REFUSING = -1  # a class that no answer has
SHORTEST_LOOP, SHORTEST_LOOP_OF_NUMBERS = 32, 400  # characters
_SAYS_SOMETHING = regex.compile(
    r"[\p{L}\p{N}\p{Sm}\p{Sc}\p{So}^]|^(?:[-*/%&#@]{1,2}|\[\]|\{\}|[:;]-?[()])$"
)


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
        texts = pool.statements
        void = {text for text in set(texts) if is_degenerate(text)}
        if _is_closed(pool):  # "[ ]" is a value, and "?" may be a label
            void -= {
                t for t, mark in zip(texts, pool.marks, strict=True) if mark in ("json", "bare")
            }
        pool = _screened(pool, texts, void)
        selection = selector(pool, **parameters)
        classes = selection.classes or count(pool, pool.outputs or pool.classes).classes
        sound = Counter(text for text in texts if text not in void)
        if _is_closed(pool) and any(own is not None for own in classes):
            # What breaks the schema, or is no label, abstains however often it is said.
            sound = Counter(t for t, own in zip(texts, classes, strict=True) if own is not None)
        if not sound:
            return replace(selection, classes=classes)
        [(commonest, copies)] = sound.most_common(1)
        first, chosen = texts.index(commonest), selection.index
        if 2 * copies > len(pool) and (texts[chosen] != commonest or classes[chosen] is None):
            own = first if classes[first] is None else classes[first]
            pairs = zip(texts, classes, strict=True)
            ballots = [own if text == commonest else other for text, other in pairs]
            return replace(count(pool, ballots), warnings=selection.warnings)
        if texts[chosen] in void:  # no response has a class
            selection = pool.choose(first, 0, selection.scores)
        return replace(selection, classes=classes)

    return choose


def _is_closed(pool: Pool) -> bool:
    return FORMATS[pool.question.kind].closed


def _screened(pool: Pool, texts: Sequence[str], void: set[str]) -> Pool:
    """Degenerate responses lose their answers, and those that decline in words become refusals."""
    is_closed = _is_closed(pool)  # "I don't know" may be a value
    unstated = (
        text
        for text, answer, mark in zip_longest(texts, pool.answers, pool.marks)
        if answer is None or (mark == FALLBACK and not is_closed)
    )
    declining = set(filter(declines, set(unstated)))
    if not (void or declining or any(candidate.refused for candidate in pool.candidates)):
        return pool

    def voting(values: Sequence[Any]) -> list[Any]:
        pairs = zip(texts, values, strict=False)
        return [None if text in void or text in declining else value for text, value in pairs]

    def typed(text: str, candidate: Candidate) -> Candidate:
        refusal = Message("assistant", refusal=text)
        return replace(candidate, message=refusal) if text in declining else candidate

    candidates = list(map(typed, texts, pool.candidates))
    classes = zip(candidates, voting(pool.classes), strict=True)
    return replace(
        pool,
        candidates=candidates,
        answers=voting(pool.answers),
        classes=[REFUSING if candidate.refused else own for candidate, own in classes],
        outputs=voting(pool.outputs),
    )
