"""Short free-text answers, compared as TriviaQA does."""

import re
import unicodedata

from lsc_eval.answers.markers import undecorated

MAX_BARE_WORDS = 12  # a longer response without a marker is an explanation, not an answer


def normalise(answer: str) -> str:
    """Without case, punctuation, symbols and English articles, unless nothing else is left."""
    folded = unicodedata.normalize("NFKC", answer).casefold()
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split()
    content = [word for word in words if word not in ("a", "an", "the")] or words
    return " ".join(content) or folded.strip()


def from_marked(content: str) -> str | None:
    return re.sub(r"\\([&%#_$])", r"\1", undecorated(content)).strip('"“” ') or None


def from_unmarked(text: str) -> str | None:
    short = len(text) <= 20 * MAX_BARE_WORDS and len(text.split()) <= MAX_BARE_WORDS
    return from_marked(text.strip().rstrip(".")) if short else None
