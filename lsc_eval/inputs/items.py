"""A task's questions, with their references and prompts."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, TemplateError

from lsc_eval.core.errors import InputError, unknown, validated
from lsc_eval.core.files import shipped
from lsc_eval.core.messages import Message
from lsc_eval.core.values import Conversation, Prompt, Question, Reference, asked_at
from lsc_eval.inputs import evalplus
from lsc_eval.inputs.benchmarks import READERS, Parsed
from lsc_eval.inputs.cells import is_blank, plain_value
from lsc_eval.inputs.columns import Columns, missing_column, plain_name
from lsc_eval.inputs.datasets import load_rows, shuffled
from lsc_eval.inputs.indices import OptionIndices
from lsc_eval.inputs.lines import QuestionLine, UniqueIds, with_json_as_text
from lsc_eval.inputs.option_groups import ColumnOptions, Exemplar, PromptOptions, Source
from lsc_eval.inputs.options import TaskOptions
from lsc_eval.inputs.rows import read_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Item:
    """A task's question with its reference. `position` is its row in the data."""

    question: Question
    reference: Reference
    position: int


@cache
def _template(source: str) -> Template:
    return Environment(undefined=StrictUndefined, trim_blocks=True).from_string(source)


def render(template: str, fields: Mapping[str, Any]) -> str:
    """Fields are inserted as they are: braces in a question stay text."""
    try:
        return _template(template).render(fields).strip()
    except TemplateError as error:
        raise InputError(f"Cannot fill the template {template[:80]!r}: {error}") from None


def load_items(options: TaskOptions) -> list[Item]:
    source = options.questions.source or Source(rows="custom")
    custom = source.rows in ("custom", "demo")
    found = _custom_items(options, source) if custom else _benchmark_items(options, source)
    items = list(islice(found, options.questions.max_questions))
    if items:
        return items
    if source.rows == "msmarco" and not options.questions.plain_answers:
        raise InputError(
            "No MS MARCO row has wellFormedAnswers, which this task scores against. To score "
            "against the plain answers, set the option plain_answers=true."
        )
    raise InputError(f"{options.questions.data or source.local} has no questions.")


def _benchmark_items(options: TaskOptions, source: Source) -> Iterator[Item]:
    if source.rows not in READERS:
        raise unknown("kind of rows", source.rows, READERS)
    if source.rows in evalplus.LOCAL_FILES:
        rows = [row for _, row in read_rows(evalplus.problems_file(source.rows))]
    else:
        rows = load_rows(source)
    try:
        parsed = [
            (at, p)
            for at, row in enumerate(rows)
            if (p := READERS[source.rows](row, options.questions))
        ]
    except KeyError as column:
        raise InputError(f"{source.stems[-1]} lacks the column {column}.") from None
    for index in shuffled(len(parsed)) if source.shuffle else range(len(parsed)):
        yield _item(*parsed[index], options, source)


def _item(position: int, row: Parsed, options: TaskOptions, source: Source) -> Item:
    choices = list(zip(LETTERS, row.choices, strict=False))
    question = Question(
        id=row.id or f"{source.split}/{position}",
        text=render(
            options.prompts.prompt, {**row.fields, "question": row.question, "choices": choices}
        ),
        answer_format=options.answers.answer_format,
        choices=row.choices,
        entry_point=row.entry_point,
        stem=row.question,
    )
    return Item(question, row.reference, position)


def _custom_items(options: TaskOptions, source: Source) -> Iterator[Item]:
    if source.rows == "demo":
        path = shipped("tasks") / "data" / "demo.jsonl"
    elif options.questions.data:
        path = Path(options.questions.data).expanduser()
    else:
        raise InputError("""Name the file of questions: --metadata '{"data": "questions.csv"}'.""")
    columns = Columns(options.columns, options.answers.answer_format)
    ids, indices = UniqueIds(), OptionIndices(options.columns.index_base)
    rows, lines = read_rows(path, columns.expected), []
    for position, (where, row) in enumerate(islice(rows, options.questions.max_questions)):
        values = columns.pick(where, row, QuestionLine.model_fields)
        if "question" not in values:
            raise missing_column(where, "question", row)
        if is_blank(values["question"]):
            raise InputError(f"{where}: the question is empty.")
        line = QuestionLine.parse(where, with_json_as_text(values, options.answers))
        text = render(options.prompts.prompt, _fields(row, line))
        question = line.as_question(ids.take(where, line.id, position), options.answers, text)
        lines.append((question, line.as_reference(where, question), position))
        indices.observe(where, question, lines[-1][1])
    referenced = any(reference.accepted for _, reference, _ in lines)
    short = any(question.has_short_answer for question, _, _ in lines)
    unscored = None
    if lines and not options.judging.judges:
        unscored = columns.why_unscored(options.scoring.metrics, referenced, short)
    for note in filter(None, [*columns.notes, unscored]):
        log.warning("%s: %s", path.name, note)
    for question, reference, position in lines:
        yield Item(question, indices.resolved(question, reference), position)


def _fields(row: Mapping[str, Any], line: QuestionLine) -> dict[str, Any]:
    """For the template: each column by its own name, and in lower case with underscores."""
    own = plain_value(row)
    fields = {plain_name(name): value for name, value in own.items()} | own
    if line.choices and isinstance(fields.get("choices"), str):
        fields["choices"] = line.choices
    return fields | {"question": line.question}


def load_exemplars(options: PromptOptions) -> list[Exemplar]:
    if not isinstance(options.exemplars, str):
        return options.exemplars
    columns, keys = Columns(ColumnOptions()), Exemplar.model_fields
    return [
        validated(Exemplar, columns.pick(where, row, keys), where)
        for where, row in read_rows(Path(options.exemplars).expanduser(), keys)
    ]


@dataclass(frozen=True)
class PromptFormat:
    """How exemplars and a question become a prompt: as dialogue turns, or as labelled text.

    A user's `conversation` is kept as written. Exemplars go in after its system message, and the
    question takes the place of its last user's text.
    """

    exemplars: Sequence[Exemplar]
    system: str | None
    chat: bool
    thinking: bool
    question_label: str
    answer_label: str
    conversation: Conversation = (Message("user"),)

    @classmethod
    def of(cls, options: PromptOptions) -> "PromptFormat":
        labels = options.question_label, options.answer_label
        exemplars = load_exemplars(options)
        return cls(exemplars, options.system, options.chat, options.enable_thinking, *labels)

    @property
    def stop(self) -> tuple[str, ...]:
        """In plain completion the model goes on to ask the next question."""
        return () if self.chat else (self.question_label.strip(),)

    def prompt(self, question: str) -> Prompt:
        system = [self.system.strip()] if self.system else []
        pairs = [(e.question.strip(), e.answer.strip()) for e in self.exemplars]
        if self.chat:
            return Prompt(self._conversation(system, pairs, question), thinking=self.thinking)
        blocks = [
            f"{self.question_label}{q}\n{self.answer_label} {a}".rstrip()
            for q, a in (*pairs, (question, ""))
        ]
        return Prompt(text="\n\n".join(system + blocks))

    def _conversation(
        self, system: list[str], exemplars: list[tuple[str, str]], question: str
    ) -> Conversation:
        own, at = list(self.conversation), asked_at(self.conversation)
        own[at] = own[at].saying(question)
        opening = [Message("system", text) for text in system]
        if own[0].role == "system":
            first = own.pop(0)
            # Stored samples' keys have it stripped. What is sent is the message's original.
            opening = [replace(first, content=first.content.strip())]
            if system and system != [opening[0].content]:  # a variation has its own instructions
                opening = [first.saying(system[0])]
        for asked, answer in exemplars:
            opening += [Message("user", asked), Message("assistant", answer)]
        return (*opening, *own)
