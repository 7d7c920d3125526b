"""The format `label`: one of a question's `choices`, in the spelling that the user gave."""

import re
from functools import lru_cache

from lsc_eval.core.values import Question

_JOINER = re.compile(r"(?<=[^\W_])[ _-]+(?=[^\W_])")
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"  # of a script with spaces
_DENIAL = re.compile(
    r"(?:(?:\b(?:not|no|non|never|neither|nor|than|instead of)|n['’]t)[\s-]+"
    r"(?:(?:an?|the|be|as|about|really|very|quite|considered|(?:look|seem|sound)s?(?: like| to)?"
    r"|(?:think|believe|say) (?:it|this|that)(?: is|['’]s))\s+)*[\"'“*`]*|不是|不|非)$",
    re.IGNORECASE,
)
_BREAK = re.compile(
    r"[.!?](?!\d)|[\n;:()\"“”*`<>。：]| [-–—] |,? (?:because|since|but|as)\b"
    r"|, (?=(?:it|this|that|there|the|I)\b)"
)
_CLOSING = re.compile(r":[\s\"'*`]*([^:\n]*?)[\s\"'*`.!}]*$")
_CONCLUSION = re.compile(r"\b(?:so|therefore|thus|hence|overall|classif\w+|conclusion)\b", re.I)
MAX_LINE = 300  # characters at the end that may hold a conclusion


def spelled(label: str) -> str:
    """Without what a model changes freely: the case, and how words are joined."""
    lowered = label.replace("İ", "I").lower()  # the one letter whose lower case is longer
    return _JOINER.sub(" ", lowered.strip()).replace("\ufe0f", "")


def read(text: str, question: Question) -> str | None:
    """The one label that a text gives. A hedge or a list gives none.

    Where several are named, it is the one that closes the text after a colon, or else that stands
    by itself, or else that the last sentence concludes with.
    """
    labels, end = _by_spelling(question.choices), text.strip()[-MAX_LINE:]
    closing = _CLOSING.search(end)
    for whole in (end, closing[1] if closing else ""):
        if spelled(whole) in labels:
            return labels[spelled(whole)]
    named = _named(text, question.choices)
    if len(named) > 1:
        pieces = (spelled(piece.strip(" ,'-_#")) for piece in _BREAK.split(text))
        last = re.split(r"(?<=[.!?])\s+|\n", end)[-1]
        concluded = _named(last, question.choices) if _CONCLUSION.search(last) else set()
        named = ({labels[piece] for piece in pieces if piece in labels} & named) or concluded
    return named.pop() if len(named) == 1 else None


def bare(line: str, question: Question) -> str | None:
    """A line that is a label and nothing else."""
    return _by_spelling(question.choices).get(spelled(line.strip("*`\"'.")))


def _named(text: str, choices: tuple[str, ...]) -> set[str]:
    """The labels that a text names and does not deny."""
    labels, text = _by_spelling(choices), text.replace("\ufe0f", "")
    return {
        labels[spelled(found[0])]
        for found in _pattern(choices).finditer(text)
        if spelled(found[0]) in labels
        and not _DENIAL.search(text[max(0, found.start() - 60) : found.start()])
    }


@lru_cache(maxsize=256)
def _by_spelling(choices: tuple[str, ...]) -> dict[str, str]:
    return {spelled(label): label for label in choices if spelled(label)}


@lru_cache(maxsize=256)
def _pattern(choices: tuple[str, ...]) -> re.Pattern[str]:
    """The longest comes first, so that "very good" is not "good". No label is a piece of a word,
    of C++ or of -3.5, or the scale in "4 out of 5". The article "a" is not the label A."""
    options = []
    for spelling, label in sorted(_by_spelling(choices).items(), key=lambda pair: -len(pair[0])):
        if len(label) == 1 and label.isalpha():
            options.append(rf"(?-i:(?![AI] (?!is\b|or\b|and\b)[a-z]|I['’]){label})")
        elif label[0].isdigit():
            options.append(rf"(?<![-/.,])(?<!out of ){re.escape(spelling)}(?![.,]\d)")
        else:
            options.append(re.escape(spelling))
    either = "|".join(options).replace(r"\ ", "[ _-]+") or "(?!)"
    starts, ends = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))", rf"(?:(?<!{_LETTER})|(?!{_LETTER}|[+#]))"
    return re.compile(f"{starts}(?:{either}){ends}", re.IGNORECASE)
