"""Where an answer stands within the passage that it was read from.

Readers normalise what they read, so a value need not stand in the text as it is. Where it is not
certain which characters gave it, the span is the whole passage.
"""

import re

from lsc_eval.core.values import Span

_NUMBER = re.compile(r"(?:(?<![\w)%-])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_DECORATION = " \t\n$€£*_`\"'([{\\"


def _occurrences(passage: str, value: str) -> list[Span]:
    if _NUMBER.fullmatch(value):
        return [m.span() for m in _NUMBER.finditer(passage) if _plain(m[0]) == _plain(value)]
    found, at = [], -1
    while (at := passage.find(value, at + 1)) >= 0:
        end = at + len(value)
        if not (passage[at - 1 : at].isalnum() or passage[end : end + 1].isalnum()):
            found.append((at, end))
    return found


def _plain(number: str) -> str:
    number = number.replace(",", "")
    return number.rstrip("0").rstrip(".") if "." in number else number


def in_statement(text: str, passage: Span, value: str) -> Span:
    """A statement's value opens it, or ends its calculation."""
    words = text[slice(*passage)]
    if words == value:
        return passage
    found = _occurrences(words, value)
    read = [at for at in found if words[: at[0]].rstrip(_DECORATION)[-1:] in ("", "=")]
    return _only(read, words, passage[0])


def in_prose(text: str, passage: Span, value: str) -> Span:
    """The value's one occurrence. A single letter may be a word that is there by chance."""
    words = text[slice(*passage)]
    found = _occurrences(words, value)
    if len(value) == 1 and value.isalpha():
        found = [at for at in found if not re.match(r" [a-z]", words[at[1] : at[1] + 2])]
    return _only(found, words, passage[0])


def _only(found: list[Span], words: str, offset: int) -> Span:
    trimmed = len(words) - len(words.lstrip()), len(words.rstrip())
    start, end = found[0] if len(found) == 1 else trimmed
    return offset + start, offset + end
