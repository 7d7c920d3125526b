"""The answer formats: how each is read, compared, scored and shown, and what `auto` turns to.

`FORMATS` is the only list of them. A new one is a file of its readers, and an entry here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from lsc_eval.answers import choice, expression, json_values, label, number, records, text, values
from lsc_eval.answers.values import Value
from lsc_eval.core.messages import Message
from lsc_eval.core.values import AnswerFormat, Question, Span

Reader = Callable[[str, Question], str | None]
RecordReader = Callable[[str, Question, bool, Message | None], records.Record | None]
RECORDS = "json"  # the format that a schema, tools or `vote_on` imply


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
    measured: Callable[[str], tuple[str, str]] | None = None  # parts an answer from its unit
    symbolic: bool = False  # whether answers with different cores can be the same too
    listed: bool = False  # whether boxes in a row are one answer
    verbal: bool = False  # whether any words can be an answer
    yes_or_no: bool = False  # whether those two can
    closed: bool = False  # whether the user has said what an answer must look like
    record: RecordReader | None = None  # the whole reply, in place of marks
    metrics: tuple[str, ...] = ("exact_match",)  # unless the user names others
    delegates: tuple[str, ...] = ("sc",)  # `auto` takes the first of these selectors that can run
    expected: str = "an answer"  # for "nothing reads as ..."
    shown: Literal["prose", "formula", "program", "record"] = "prose"  # on the page


FORMATS: dict[AnswerFormat, Format] = {
    "number": Format(
        number.boxed,
        number.read,
        number.last,
        number.bare,
        number.reference,
        value=number.parsed,
        passage=number.last_passage,
        measured=number.measured,
        expected="a number",
    ),
    "choice": Format(
        choice.read,
        choice.read,
        choice.last,
        choice.bare,
        choice.reference,
        passage=choice.last_passage,
        listed=True,
        expected="one of the options",
    ),
    "label": Format(
        label.read,
        label.read,
        label.read,
        label.bare,
        reference=label.read,
        value=Value,
        closed=True,
        expected="exactly one of the labels",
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
        expected="a short answer",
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
        expected="a mathematical answer",
        shown="formula",
        listed=True,
        yes_or_no=True,
    ),
    RECORDS: Format(
        records.answer,
        reference=records.reference,
        value=json_values.parsed,
        record=records.read,
        closed=True,
        metrics=("exact_match", "field_f1"),
        delegates=("fields",),
        expected="valid JSON",
        shown="record",
    ),
    "code": Format(delegates=("exec", "agreement"), shown="program"),
    "none": Format(delegates=("agreement",)),
}


def reads_records(name: object) -> bool:
    """Whether such a format's answers are JSON values or tool calls. Any cell may be asked."""
    return isinstance(name, str) and name in FORMATS and FORMATS[name].record is not None


def known_format(name: str) -> AnswerFormat:
    if name not in FORMATS:
        raise ValueError(f"should be one of {', '.join(FORMATS)}")
    return name
