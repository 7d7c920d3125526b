"""One question in a user's file, and its responses."""

import ast
import re
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, WrapValidator

from lsc_eval.answers import reference_answer
from lsc_eval.answers.formats import reads_records
from lsc_eval.core.errors import InputError, validated
from lsc_eval.core.messages import Message
from lsc_eval.core.values import Candidate, Question, Reference
from lsc_eval.inputs.cells import is_blank, without_point_zero, written_list
from lsc_eval.inputs.chat import as_response, last_question, recorded_message
from lsc_eval.inputs.indices import option_index
from lsc_eval.inputs.json_inputs import row_tools, schema_text
from lsc_eval.inputs.option_groups import (
    MAX_RESPONSES,
    AnswerOptions,
    FormatName,
    Language,
    Pattern,
    Pointers,
    answerable,
)

MAX_CHARACTERS = 2 * 2**20  # in one response
_DECIMAL_COMMA = re.compile(r"\s*[-+−]?(?:\d+|\d{1,3}(?:[.\s]\d{3})+),\d+(?:[eE][-+]?\d+)?\s*")
_SPACED = re.compile(r"[-+−]?[1-9]\d{0,2}(?:\s\d{3})+(?:\.\d+)?")
_ACCOUNTING = re.compile(r"\s*(?:\(\$?\d[\d.,]*\)|\d[\d.,]*-)\s*")  # a negative number, perhaps
_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2},\d{3}\s*")
SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)")


def _scalar(value: Any) -> Any:
    """An empty cell is no value, and pandas writes 2 as 2.0 in a column that has one."""
    if is_blank(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return str(value).lower() if isinstance(value, bool) else value


def _listed(value: Any) -> Any:
    entries = value if isinstance(value, list) else [value]
    return [_scalar(entry) for entry in entries if not is_blank(entry)]


def _entries(value: Any) -> Any:
    """A list, which a table holds as text."""
    if is_blank(value):
        return []
    entries = written_list(value) if isinstance(value, str) else None
    return value if entries is None else entries


def _options(value: Any) -> Any:
    """The options' texts. Other things go by the name `choices` too, and are passed over."""
    value = _entries(value)
    if isinstance(value, str) and value.startswith("{"):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(value)
    if isinstance(value, dict):  # ARC's {"text": [...], "label": [...]}, or by letter
        value = value["text"] if "text" in value else list(value.values())
    if not isinstance(value, list):
        return []
    texts = [entry.get("text") if isinstance(entry, dict) else entry for entry in value]
    if any(isinstance(text, list | dict) for text in texts) or texts.count(None) == len(texts):
        return []
    return ["" if text is None else str(text) for text in texts]


def _asked(value: Any) -> Any:
    """Data sets for chat models hold the question as a list of messages."""
    with suppress(KeyError, TypeError, AttributeError):
        return last_question(value) or value
    return value


def _with_a_point(value: Any) -> Any:
    """A number as a spreadsheet in another language writes it."""
    value = value.replace("\N{MINUS SIGN}", "-") if isinstance(value, str) else value
    if isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value):
        return re.sub(r"[.\s]", "", value).replace(",", ".")
    return None if isinstance(value, str) and value.lower() in ("", "nan") else value


def _grade(value: Any) -> Any:
    return _scalar(
        without_point_zero(_with_a_point(value) or "") if isinstance(value, str) else value
    )


def _logprobs(value: Any) -> Any:
    """Servers write null for a first token that has none."""
    entries = _entries(value)
    if not isinstance(entries, list):
        return entries
    return [entry for entry in entries if entry is not None] or None


Blank = BeforeValidator(_scalar)
Texts = Annotated[list[str], BeforeValidator(_listed)]
Entries = BeforeValidator(_entries)
Flags = Annotated[list[Annotated[bool | None, BeforeValidator(_grade)]], Entries]
Names = Annotated[list[Annotated[str | None, Blank]], Entries]
OrMessage = WrapValidator(lambda value, text: value if type(value) is Message else text(value))
Reward = Annotated[FiniteFloat | None, BeforeValidator(_with_a_point)]
Logprob = Annotated[FiniteFloat, Field(le=1e-3)]  # rounding can lift a certain token above 0
Logprobs = Annotated[tuple[Logprob, ...] | None, BeforeValidator(_logprobs)]


def with_json_as_text(row: dict[str, Any], defaults: AnswerOptions) -> dict[str, Any]:
    """Under the format `json`, a reference or a response may be a value. Under any other,
    `schema`, `tools` and `vote_on` are columns like any of the user's own."""
    own = row.get("answer_format")
    implied = reads_records(defaults.answer_format) and (defaults.schema or defaults.tools)
    name = defaults.answer_format if implied or is_blank(own) else own
    if not reads_records(name):
        return row | {"schema": None, "tools": None, "vote_on": None}

    texts = {"answer_format": name, "reference": _json_text(row.get("reference"))}
    if isinstance(row.get("aliases"), list):
        texts["aliases"] = list(map(_json_text, row["aliases"]))
    if isinstance(row.get("responses"), list):
        texts["responses"] = [as_response(one, is_json=True) for one in row["responses"]]
    return row | texts


def _json_text(reference: Any) -> Any:
    found = as_response(reference, is_json=True)
    return replace(found, reasoning="").whole_text if isinstance(found, Message) else found


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, where: str, row: dict[str, Any]) -> Self:
        return validated(cls, row, where)


class QuestionLine(_Line):
    """The keys that a row may have about its question."""

    question: Annotated[str, BeforeValidator(_asked)]
    id: Annotated[str | None, Blank] = None
    reference: Texts = Field(default_factory=list)
    aliases: Texts = Field(default_factory=list)
    wrong: Texts = Field(default_factory=list)
    choices: Annotated[list[str], BeforeValidator(_options)] = Field(default_factory=list)
    answer_format: Annotated[FormatName | None, Blank] = None
    answer_pattern: Annotated[Pattern | None, Blank] = None
    language: Annotated[Language | None, Blank] = None
    group: Annotated[str | None, Blank] = None
    entry_point: Annotated[str | None, Blank] = None
    schema: Annotated[str | None, BeforeValidator(schema_text), Blank] = None  # type: ignore[assignment]
    tools: Annotated[str | None, BeforeValidator(row_tools), Blank] = None
    vote_on: Annotated[Pointers, Blank] = None

    def as_question(self, id: str, defaults: AnswerOptions, text: str | None = None) -> Question:
        question = Question(
            id=id,
            text=self.question if text is None else text,
            answer_format=self.answer_format or defaults.answer_format,
            language=self.language or defaults.language,
            answer_pattern=self.answer_pattern or defaults.answer_pattern,
            group=self.group,
            choices=tuple(self.choices or defaults.choices or ()),
            entry_point=self.entry_point,
            stem=self.question,
            schema=defaults.schema or self.schema,
            tools=defaults.tool_request or self.tools,
            vote_on=tuple(defaults.vote_on or self.vote_on or ()),
        )
        return answerable(question)

    def as_reference(self, where: str, question: Question, check: bool = True) -> Reference:
        texts = self.reference
        if question.answer_format == "number":
            texts = [number for text in texts for number in _numbers(text)]
            if unclear := next(filter(_ACCOUNTING.fullmatch, texts), None):
                raise InputError(
                    f"{where}: the reference {unclear!r} may be negative. Write it as a plain "
                    "number, with any minus sign in front."
                )
        first = texts[0] if texts else None
        if SPREADSHEET_ERROR.fullmatch((first or "").strip()):  # "#DIV/0!" would read as 0
            raise InputError(f"{where}: the reference is the spreadsheet error {first}.")
        reference = Reference(first, (*texts[1:], *self.aliases), wrong=tuple(self.wrong))
        if check and question.has_short_answer and reference.accepted:
            readers = (option_index, reference_answer)
            if all(read(text, question) is None for text in reference.accepted for read in readers):
                raise InputError(
                    f"{where}: the reference {reference.accepted[0][:60]!r} holds no answer in "
                    f"the format {question.answer_format!r}."
                )
        return reference


def _numbers(reference: str) -> list[str]:
    """Where the answer is one number, `[1, 2]` gives two accepted ones, and `2,5` is 2.5."""
    if (entries := written_list(reference)) is not None:
        return list(map(str, _listed(entries)))
    if _SPACED.fullmatch(reference):
        return ["".join(reference.split())]
    is_decimal = _DECIMAL_COMMA.fullmatch(reference) and not _THOUSANDS.fullmatch(reference)
    return [_with_a_point(reference) if is_decimal else reference]


CandidateFields = dict[str, list[Any]]
"""The fields of `Candidate` that a row gives, each with a value for every response."""

_FIELDS = {  # for each key of a `ResponseLine`, if a candidate has one
    "responses": "text",
    "assistant_messages": "message",
    "finish_reasons": "finish_reason",
    "correct": None,
    "cut": "cut",
    "failed": "failed",
    "errors": "error",
    "token_counts": "token_count",
    "scores": "reward",
    "labels": None,
    "paths": "path",
    "languages": "language",
    "judge_answers": "judge_answer",
    "token_logprobs": "recorded_logprobs",
}


class ResponseLine(_Line):
    """The keys that have one entry for each response."""

    responses: Annotated[list[Annotated[str | None, OrMessage]], Entries]
    assistant_messages: list[dict[str, Any] | None] = Field(default_factory=list)
    finish_reasons: Names = Field(default_factory=list)
    correct: Flags = Field(default_factory=list)
    cut: Flags = Field(default_factory=list)
    failed: Flags = Field(default_factory=list)
    errors: Names = Field(default_factory=list)
    token_counts: Annotated[list[Annotated[int | None, Blank]], Entries] = Field(
        default_factory=list
    )
    scores: Annotated[list[Reward], Entries] = Field(default_factory=list)
    labels: Names = Field(default_factory=list)
    paths: Names = Field(default_factory=list)
    languages: Annotated[list[Language | None], Entries] = Field(default_factory=list)
    judge_answers: list[str | None] = Field(default_factory=list)
    token_logprobs: Annotated[list[Logprobs], Entries] = Field(default_factory=list)

    def candidate_fields(self, where: str) -> CandidateFields:
        count = len(self.responses)
        if not count:
            raise InputError(f"{where}: there are no responses.")
        if count > MAX_RESPONSES:
            raise InputError(f"{where}: over the limit of {MAX_RESPONSES} responses a question.")
        said: list[Any] = self.responses
        texts = [one.whole_text if type(one) is Message else one or "" for one in said]
        if any(len(text) > MAX_CHARACTERS for text in texts):
            limit = MAX_CHARACTERS // 2**20
            raise InputError(f"{where}: a response is over the limit of {limit} MB.")
        given = {name: entries for name in _FIELDS if (entries := getattr(self, name))}
        for name, entries in given.items():
            if len(entries) != count:
                raise InputError(
                    f"{where}: {name} must have one entry for each of {count} responses."
                )
        fields = {field: given[name] for name, field in _FIELDS.items() if field and name in given}
        fields["text"] = texts
        if Message in map(type, said):
            fields["message"] = [one if type(one) is Message else None for one in said]
        elif self.assistant_messages:
            try:
                fields["message"] = list(map(recorded_message, texts, self.assistant_messages))
            except (TypeError, AttributeError):
                raise InputError(
                    f"{where}: assistant_messages are not in OpenAI's shape."
                ) from None
        fields |= {
            flag: list(map(bool, fields[flag])) for flag in ("cut", "failed") if flag in given
        }
        if self.errors:
            pairs = zip(self.errors, self.failed or [False] * count, strict=True)
            fields["error"] = [error if failed else None for error, failed in pairs]
        return fields


def candidates_of(fields: CandidateFields) -> list[Candidate]:
    if len(fields) == 1:
        return list(map(Candidate, fields["text"]))
    each = zip(*fields.values(), strict=True)
    return [Candidate(**dict(zip(fields, values, strict=True))) for values in each]


class Line(QuestionLine, ResponseLine):
    """A question with its responses. `run` and `seed` are in our own result files, and `source`
    and `stem` in training groups."""

    run: Any = None
    seed: Any = None
    source: Any = None
    stem: Any = None
    as_sampled: Any = None


class UniqueIds:
    def __init__(self) -> None:
        self._seen: dict[tuple[object, str], str] = {}

    def take(self, where: str, id: str | None, position: int, scope: object = None) -> str:
        id = str(position) if id is None else id
        if (scope, id) in self._seen:
            first = self._seen[scope, id].removeprefix(f"{where.rpartition(', ')[0]}, ")
            raise InputError(f"{where}: the id {id!r} is already used on {first}.")
        self._seen[scope, id] = where
        return id
