"""One object for each answer format: how it reads answers, and what their values are."""

from collections.abc import Callable
from dataclasses import dataclass

from lsc_eval.answers import choice, expression, json_values, label, number, records, text, values
from lsc_eval.answers.values import Value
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
    read: Reader = _nothing  # the answer that a statement opens with
    last: Reader = _nothing  # the last result in prose
    bare: Reader = _nothing  # a line that is an answer and nothing else
    reference: Reader = _as_written  # a reference that marks no answer
    field: Reader = _nothing  # the source of a JSON value, if that differs from a statement
    value: Callable[[str], Value] = values.as_written  # what an answer means
    passage: Callable[[str, Question], Span] = _all_of_it  # the part of prose that `last` reads
    symbolic: bool = False  # whether answers with different cores can be the same too
    listed: bool = False  # whether boxes in a row are one answer
    verbal: bool = False  # whether any words can be an answer
    yes_or_no: bool = False  # whether those two can


FORMATS: dict[AnswerFormat, Format] = {
    "number": Format(
        number.boxed,
        number.read,
        number.last,
        number.bare,
        number.reference,
        value=number.parsed,
        passage=number.last_passage,
    ),
    "choice": Format(
        choice.read,
        choice.read,
        choice.last,
        choice.bare,
        choice.reference,
        passage=choice.last_passage,
        listed=True,
    ),
    "label": Format(
        label.read, label.read, label.read, label.bare, reference=label.read, value=Value
    ),
    "text": Format(
        text.boxed,
        text.read,
        text.last,
        text.bare,
        text.boxed,
        field=text.field,
        value=text.parsed,
        verbal=True,
        yes_or_no=True,
    ),
    "math": Format(
        expression.boxed,
        expression.read,
        expression.last,
        expression.bare,
        expression.reference,
        field=expression.field,
        value=expression.parsed,
        passage=expression.last_passage,
        symbolic=True,
        listed=True,
        yes_or_no=True,
    ),
    "json": Format(records.answer, reference=records.reference, value=json_values.parsed),
    "code": Format(),
    "none": Format(),
}
