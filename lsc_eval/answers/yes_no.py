"""Yes and no, as the answer to a question that asks for one of them."""

import re

from lsc_eval.core.values import Question

_ALONE = re.compile(r"[\s*_]*(yes|no)[*_]*(?:\s*$|[.!;:](?!\s?\d)|,| [-–—] |—|\n)", re.IGNORECASE)
_WORD = re.compile(r"[\s*_]*(yes|no)\b", re.IGNORECASE)
_POLAR = re.compile(
    r"(?:^|[.,:;?$)]\s+|\n)(?:is|are|was|were|does|do|did|has|have|can|could|will|would|must|should)"
    r" (?!you)(?:(?!\b(?:what|which|how)\b|\. )[^?])*\?(?![^?]*\b(?:if so|find)\b)[^?]*$"
    r"|\b(?:whether|yes or no)\b(?![^?]*\b(?:if so|find)\b)",
    re.IGNORECASE,
)
_OPEN = re.compile(
    r"\b(?:what|which|who|whe(?:n|re)|how|find|compute|calculate|evaluate|solve|simplify|give|you)\b"
    r"|\bdetermine the\b",
    re.IGNORECASE,
)
_OPENS_A_CLAUSE = re.compile(r"(?:^|[,:] )\W*(yes|no)[*_]*(?:[,.!]|$)", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:not|no|never)\b|n't\b", re.IGNORECASE)
_UNDECIDED = re.compile(
    r"\b(?:whether|to (?:determine|find|answer|solve)|let's|we need|cannot|can't"
    r"|unable|sorry)\b|\?",
    re.IGNORECASE,
)
_FILLERS = frozenset(
    [
        "the",
        "that",
        "this",
        "there",
        "are",
        "was",
        "were",
        "does",
        "did",
        "has",
        "have",
        "can",
        "what",
        "which",
        "who",
        "how",
    ]
)


def is_asked(question: Question) -> bool:
    return bool(_POLAR.search((question.stem or question.text)[-500:]))


def wants_a_value(question: Question) -> bool:
    """Whether a "Yes," that opens an unmarked response may be no more than a way of starting."""
    return not is_asked(question) and bool(_OPEN.search((question.stem or question.text)[-500:]))


def opening(statement: str, question: Question) -> str | None:
    """The yes or no that a statement opens with, as in "Yes, it converges to 0".

    "No such number exists" is one only after a question that asks for yes or no.
    """
    word = _WORD.match(statement)
    return word[1] if word and (_ALONE.match(statement) or is_asked(question)) else None


def _stems(text: str) -> set[str]:
    return {
        word[:4].rstrip("s") for word in re.findall(r"\w{3,}", text.lower()) if word not in _FILLERS
    }


def restates(sentence: str, question: Question, share: float) -> bool:
    """Whether a sentence asserts something in that share of the words that ask the question."""
    text = question.stem or question.text
    asking = re.split(r"[.?!]\s|\n", text.rpartition("?")[0] or text.strip())[-1]
    asked = _stems(asking)
    is_shared = len(asked & _stems(sentence)) >= share * len(asked) > 0
    return is_shared and not _UNDECIDED.search(sentence)


def implied(sentence: str, question: Question) -> str | None:
    """The yes or no of a sentence that says it, or that affirms or denies the whole question."""
    if said := _OPENS_A_CLAUSE.search(sentence):
        return said[1]
    if not restates(sentence, question, share=1):
        return None
    is_asked_negated = _NEGATION.search((question.stem or question.text).rpartition("?")[0][-100:])
    return None if is_asked_negated else "no" if _NEGATION.search(sentence) else "yes"
