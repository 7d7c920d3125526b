"""The letter of a multiple-choice option."""

import re
from string import ascii_uppercase as LETTERS

from lsc_eval.answers.markers import undecorated
from lsc_eval.answers.text import normalise

_LEAD_IN = re.compile(r"^(?:option|choice|letter)\s+", re.IGNORECASE)
_SET_OFF = re.compile(r"[(\[]?([A-Za-z])(?:[)\]]|[.:,](?:\s|$)|$)")
# "A" and "I" are words too: before another word they count only if it starts a reason.
_BEFORE_WORDS = re.compile(r"([B-HJ-Z])\s|([AI])\s+(?:[^a-z\s]|(?:because|since|as|which|is)\b)")
_SEVERAL = re.compile(r"\(?[A-Z]\)?(?:,\s*|\s+(?:or|and)\s+|/)\(?[A-Z]\)?(?:$|[,.]|\s+(?:or|and))")


def from_marked(content: str, choices: tuple[str, ...] = ()) -> str | None:
    text = _LEAD_IN.sub("", undecorated(content))
    spelled = [i for i, choice in enumerate(choices) if normalise(choice) == normalise(text)]
    if len(spelled) == 1 and not re.fullmatch(r"\(?[A-Z]\)?", text):
        return LETTERS[spelled[0]]
    match = None if _SEVERAL.match(text) else _SET_OFF.match(text) or _BEFORE_WORDS.match(text)
    if not match:
        return None
    letter = match[match.lastindex or 1].upper()
    return letter if letter in LETTERS[: len(choices) or None] else None


def from_unmarked(text: str, choices: tuple[str, ...] = ()) -> str | None:
    """A one-line response that is just an option."""
    line = undecorated(text[:1000])
    return from_marked(line, choices) if "\n" not in line and _SET_OFF.match(line) else None
