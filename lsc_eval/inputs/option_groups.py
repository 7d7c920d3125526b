"""The options, in the groups that the parts of a run are given.

An option with a description is also a flag, and the description is its help.
"""

import json
import os
import re
import warnings
from dataclasses import replace
from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from lsc_eval.answers.formats import FORMATS, RECORDS, known_format, reads_records
from lsc_eval.answers.label import spelled
from lsc_eval.answers.numerals import decimal_mark
from lsc_eval.core.errors import InputError
from lsc_eval.core.secrets import KEY_VARIABLE
from lsc_eval.core.values import Question
from lsc_eval.inputs.json_inputs import from_file, schema_text, tool_request, tools_text

MAX_RESPONSES = 4096
MAX_POINTERS, MAX_CHOICES = 100, 1000
THINKING_TOKENS = 16384
MGSM_LANGUAGES = ("en", "bn", "de", "es", "fr", "ja", "ru", "sw", "te", "th", "zh")


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _one_or_several(value: Any) -> Any:
    """A list of one name is that name, as in the keys of released runs."""
    return next(iter(value), None) if isinstance(value, list | tuple) and len(value) < 2 else value


def _from_json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return pattern


def _known_language(language: str) -> str:
    decimal_mark(language)
    return language


def checked_max_error(max_error: Any) -> float | None:
    if max_error is not None and not (isinstance(max_error, Real) and 0 < float(max_error) < 1):
        raise InputError(f"max_error is a share above 0 and below 1, as in 0.1, not {max_error!r}.")
    return None if max_error is None else float(max_error)


def _pointers(given: Any) -> Any:
    """A text may hold several, separated by commas."""
    listed = [given] if isinstance(given, str) else given
    if not isinstance(listed, list | tuple) or not all(isinstance(one, str) for one in listed):
        return given
    pointers = [part for one in listed for part in re.split(r",\s*(?=/)", one)]
    for pointer in pointers:
        if pointer and not pointer.startswith("/"):
            raise ValueError(f"a JSON Pointer starts with a slash, as in '/{pointer:.60}'")
    return sorted(set(pointers)) or None


def _distinct(labels: list[str]) -> list[str]:
    spellings = list(map(spelled, labels))
    if not all(spellings):
        raise ValueError("a label is blank")
    for label, spelling in zip(labels, spellings, strict=True):
        if (first := labels[spellings.index(spelling)]) != label:
            raise ValueError(f"{first!r} and {label!r} would be read as the same label")
    return labels


def _flag(default: Any, help: str, **limits: Any) -> Any:
    return Field(default, description=help, **limits)


Names = Annotated[list[str], BeforeValidator(_split)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(_from_json)]
FormatName = Annotated[str, AfterValidator(known_format)]
Pattern = Annotated[str, AfterValidator(_compiles)]
Language = Annotated[str, AfterValidator(_known_language)]
Pointers = Annotated[
    Annotated[list[str], Field(max_length=MAX_POINTERS)] | None, BeforeValidator(_pointers)
]
Labels = Annotated[
    list[Annotated[str, Field(max_length=1000)]],
    BeforeValidator(_split),
    Field(min_length=1, max_length=MAX_CHOICES),
    AfterValidator(_distinct),
]
Schema = Annotated[str | None, BeforeValidator(lambda given: schema_text(from_file(given)))]
Tools = Annotated[str | None, BeforeValidator(lambda given: tools_text(from_file(given)))]

# pydantic's models have a deprecated method of this name.
warnings.filterwarnings("ignore", 'Field name "schema" in "(AnswerOptions|QuestionLine|Line)"')


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Exemplar(Strict):
    question: str
    answer: str
    rewrite: str | None = None


class Source(Strict):
    """Where the rows are. `local` is a path under `LSC_EVAL_DATA`, and `rows` names their kind.

    Where a file is not `local/split`, `files` are the paths to try. `size` is the benchmark's.
    """

    rows: str
    hub: str | None = None
    configs: list[str] = []
    split: str = "test"
    local: str | None = None
    files: list[str] | None = None
    size: int | None = None
    shuffle: bool = True

    @property
    def stems(self) -> list[str]:
        return self.files or [f"{self.local}/{self.split}"]


class Rewriting(Strict):
    """CPC's instructions and labels."""

    rewrite: str
    rewrite_and_solve: str
    label: str
    exemplars: list[str] = []


class QuestionOptions(Strict):
    """Where a task's questions come from."""

    source: Source | None = None
    data: str | None = _flag(None, "Your own questions: a table or JSON Lines.")
    dataset: Literal["gsm8k", "mgsm"] | None = None
    max_questions: int | None = _flag(None, "At most this many questions a task.", ge=1)
    keep_choice_order: bool = False
    plain_answers: bool = _flag(False, "lsc_msmarco: score against the plain answers.")

    @property
    def kind_of_rows(self) -> str:
        return self.source.rows if self.source else "custom"


class ColumnOptions(Strict):
    """How a user's file is laid out."""

    question_column: str = _flag("question", "In place of question.")
    response_column: Annotated[str | list[str] | None, BeforeValidator(_one_or_several)] = _flag(
        None, "In place of responses or response. Repeat it for a wide sheet."
    )
    reference_column: str | None = _flag(None, "In place of reference.")
    id_column: str | None = _flag(None, "In place of id. Equal ids are one question.")
    batch_input: str | None = _flag(None, "The requests of a batch's output.")
    index_base: Literal[0, 1] | None = _flag(
        None, "0 or 1: where references that are options' indices start."
    )


class PromptOptions(Strict):
    """How a question is put to the model."""

    chat: bool = True
    enable_thinking: bool = _flag(False, "Let a reasoning model think.")
    system: str | None = _flag(None, "For your own questions: the system message.")
    prompt: str = _flag("{{ question }}", "For your own questions: a Jinja template over columns.")
    exemplars: list[Exemplar] | str = _flag([], "For your own questions: a file of solved ones.")
    question_label: str = "Question: "
    answer_label: str = "Answer:"

    def max_tokens(self, model_reasons: bool) -> int:
        """The token limit where the user names none."""
        return THINKING_TOKENS if self.enable_thinking or model_reasons else 2048


class PathOptions(Strict):
    """MRC's paths."""

    variations: Names = _flag([], "For your own questions: coc, cpc or a dotted name.")
    orders: Annotated[list[int], BeforeValidator(_split)] = list(range(1, 9))
    languages: Names = list(MGSM_LANGUAGES)
    vote_languages: Names = _flag(
        ["en", "de", "es", "fr", "ja", "ru", "th", "zh"], "Those that vote in clc and mrc."
    )
    rewriting: Rewriting | None = None


class SamplingOptions(Strict):
    """How many samples are drawn."""

    num_samples: int = _flag(10, "N, the responses per question.", ge=1, le=MAX_RESPONSES)
    samples_per_path: int = Field(1, ge=1, le=MAX_RESPONSES)
    num_paths: int | None = Field(None, ge=1)  # of MRC's responses, only so many
    seed: int | None = None
    token_budget: int | None = _flag(None, "Stop, resumably, after so many new tokens.", ge=0)

    def count(self, has_paths: bool) -> int:
        return self.samples_per_path if has_paths else self.num_samples


class AnswerOptions(Strict):
    """How an answer is read from a response."""

    answer_format: FormatName = _flag("none", f"One of {', '.join(FORMATS)}.")
    answer_pattern: Pattern | None = _flag(None, "A regular expression; its last match counts.")
    language: Language = _flag("en", "The responses' language, for their numbers.")
    schema: Schema = _flag(None, "A JSON Schema's file, which answers must fit.")  # type: ignore[assignment]
    tools: Tools = _flag(None, "A JSON file of the tools that may be called.")
    tool_choice: str | dict[str, Any] | None = _flag(None, "auto, none, required or a tool.")
    parallel_tool_calls: bool | None = None
    vote_on: Pointers = _flag(None, "The JSON fields that decide, as in /label,/lines/*/sku.")
    choices: Labels | None = None

    @model_validator(mode="after")
    def _implied_format(self) -> Self:
        is_described = (self.tool_request and self.tool_choice != "none") or self.schema
        if (is_described or self.vote_on) and not reads_records(self.answer_format):
            if self.answer_format != "none":
                what = "a schema or tools go" if is_described else "vote_on goes"
                raise ValueError(f"{what} only with the answer_format {RECORDS}")
            self.answer_format = RECORDS
        if self.choices and self.answer_format != "choice":
            if reads_records(self.answer_format):
                raise ValueError("choices do not go with JSON. Give the schema's field an enum")
            if self.answer_format not in ("none", "text", "label"):
                raise ValueError(f"choices do not go with the answer_format {self.answer_format}")
            self.answer_format = "label"
        return self

    @property
    def tool_request(self) -> str | None:
        return tool_request(self.tools, self.tool_choice, self.parallel_tool_calls)

    @property
    def told(self) -> bool:
        """Whether the user said how to find answers."""
        return bool(self.model_fields_set & {"answer_format", "answer_pattern"})

    def question(self, id: str, text: str) -> Question:
        asked = Question(id, text, self.answer_format, self.language, self.answer_pattern)
        choices, vote_on = tuple(self.choices or ()), tuple(self.vote_on or ())
        tools = self.tool_request
        return answerable(
            replace(asked, choices=choices, schema=self.schema, tools=tools, vote_on=vote_on)
        )


def answerable(question: Question) -> Question:
    if question.answer_format == "label" and not question.choices:
        raise InputError("The answer_format label needs choices, the labels to choose from.")
    return question


class SelectionOptions(Strict):
    """Which selectors choose, and what reads for them."""

    selectors: Annotated[list[str | dict[str, Any]], BeforeValidator(_split)] = _flag(
        ["default"], "Names or YAML selector sets, separated by commas."
    )
    stop_rule: Literal["beta", "beta_lsc"] | None = _flag(
        None, "beta, or beta_lsc to go by embeddings alone."
    )
    curves: bool = _flag(True, "Scores at 1, 2, 4, ... samples. Default: on.")
    support: bool = _flag(False, "Say how far the other samples bear out each chosen sentence.")
    usc_prompt: str | None = _flag(None, "A file with USC's prompt, as a Jinja template.")
    encoder: str | None = _flag(None, "The local model that reads the responses.")
    summary_tokens: str | None = _flag(None, "A file, folder or hub repository.")
    allow_base_tokens: bool = _flag(False, "Use a base model's tokens on its fine-tune.")


class ScoringOptions(Strict):
    """Which metrics score the responses."""

    metrics: Names | None = _flag(
        None,
        "exact_match, field_f1, contains, rouge, rouge_l, bleu, bertscore, semantic_similarity.",
    )
    tolerance: float | None = _flag(
        None, "A number within this share of its reference is right, as in 0.02.", ge=0, lt=1
    )
    score_all: bool | None = None
    require_sandbox: bool | None = _flag(None, "Never run model-written code outside the sandbox.")


class ReportOptions(Strict):
    """What is promised of the choices. It changes none of them, so it is in no run's key."""

    max_error: Annotated[float | None, BeforeValidator(checked_max_error)] = _flag(
        None, "Abstain so that at most this share of the answers is wrong, as in 0.1."
    )


class JudgeOptions(Strict):
    """Which rubrics are judged, and by whom."""

    judges: Names = _flag([], "Rubrics, shipped or as files, separated by commas.")
    truth_rubric: str | None = _flag(None, "In place of the rubric truth, as in truth_paper.")
    judge_model: str | None = _flag(None, "In place of the rubric's model.")
    judge_url: str | None = _flag(None, "An OpenAI-compatible server, in place of OpenAI.")
    judge_key_env: str = _flag(KEY_VARIABLE, "The variable with the judge's key.")
    judge_local: str | None = _flag(None, "A model on this machine, in place of an API.")
    judge_reasoning_effort: str | None = _flag(None, "How long the judge thinks.")
    judge_extra_body: JsonObject | None = _flag(None, "JSON to add to the judge's requests.")
    judge_max_calls: int | None = _flag(None, "Make no more calls than this.", ge=0)
    judge_all: bool = _flag(False, "Judge every response, for random and oracle.")
    judge_answers: bool = _flag(False, "The judge reads the responses that mark no answer.")

    @model_validator(mode="after")
    def _other_truth(self) -> Self:
        if self.truth_rubric and self.judges:
            self.judges = self.rubrics(self.judges)
        return self

    def rubrics(self, usual: list[str]) -> list[str]:
        names = self.judges or usual
        return [self.truth_rubric or name if name == "truth" else name for name in names]

    @property
    def has_judge(self) -> bool:
        return bool(self.judge_local or self.judge_url or os.environ.get(self.judge_key_env))
