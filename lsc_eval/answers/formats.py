"""One object for each answer format: how it reads, normalises and compares answers."""

from collections.abc import Callable
from dataclasses import dataclass

from lsc_eval.answers import choice, expression, number, text
from lsc_eval.core.values import AnswerFormat, Question, Span

Reader = Callable[[str, Question], str | None]


def _nothing(content: str, question: Question) -> None:
    return None


def _as_written(content: str, question: Question) -> str | None:
    return content.strip() or None


def _all_of_it(text: str, question: Question) -> Span:
    return 0, len(text)


@dataclass(frozen=True)
class Format:
    """The rules of an answer format. The defaults take an `answer_pattern`'s match as it is."""

    boxed: Reader = _as_written  # a box's content
    read: Reader = _nothing  # the value that a statement opens with
    last: Reader = _nothing  # the last result in prose
    bare: Reader = _nothing  # a line that is a value and nothing else
    key: Callable[[str], str] = str  # answers with one key are the same
    symbolic: bool = False  # whether answers with different keys can be the same too
    passage: Callable[[str, Question], Span] = _all_of_it  # the part of prose that `last` reads


FORMATS: dict[AnswerFormat, Format] = {
    "number": Format(
        number.boxed, number.read, number.last, number.bare, passage=number.last_passage
    ),
    "choice": Format(
        choice.read, choice.read, choice.last, choice.bare, passage=choice.last_passage
    ),
    "text": Format(text.boxed, text.read, text.last, text.bare, text.normalise),
    "math": Format(
        _as_written,
        expression.read,
        expression.last,
        expression.bare,
        expression.canonical,
        True,
        expression.last_passage,
    ),
    "code": Format(),
    "none": Format(),
}
