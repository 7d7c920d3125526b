"""One question's selection, without a file or a report."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lsc_eval.answers import extract
from lsc_eval.answers.formats import RECORDS, reads_records
from lsc_eval.answers.implied_format import implied_format
from lsc_eval.answers.tool_calls import ANY_TOOL
from lsc_eval.api.delivery import selections
from lsc_eval.api.messages import as_dict
from lsc_eval.backends.models import Models
from lsc_eval.core.errors import BackendError, InputError
from lsc_eval.core.messages import Message
from lsc_eval.core.results import Result
from lsc_eval.core.values import (
    AnswerFormat,
    Candidate,
    Question,
    Reference,
    ResponseSet,
    Selection,
)
from lsc_eval.evaluation.checks import check_names
from lsc_eval.evaluation.run import Run
from lsc_eval.harness.open_models import open_models
from lsc_eval.inputs.chat import as_response, calls_a_tool
from lsc_eval.inputs.options import TaskOptions, checked_options
from lsc_eval.needs.need import RunContext
from lsc_eval.selectors.auto import DEFAULT_SELECTOR

log = logging.getLogger(__name__)

Method = str | Mapping[str, Any]
GIVE_A_FORMAT = ": give an answer_format or an answer_pattern."


def select(
    responses: Sequence[Any],
    method: Method = DEFAULT_SELECTOR,
    answer_format: AnswerFormat | None = None,
    *,
    answer_pattern: str | None = None,
    language: str = "en",
    question: str = "",
    schema: Any = None,
    tools: Any = None,
    vote_on: Sequence[str] | None = None,
    choices: Sequence[str] | None = None,
    support: bool = False,
    judge_answers: bool = False,
    judge_model: str | None = None,
    judge_url: str | None = None,
    judge_local: str | None = None,
) -> Selection:
    """Choose among responses, without a model of your own.

    Without a format or a pattern, `auto` votes on answers if most are marked or are bare numbers,
    and otherwise compares whole responses. The other selectors read numbers or, where no response
    holds one, short texts. For the selectors that need your model, use `Consensus.select`.
    A `schema`, `tools` or `vote_on` imply the format `json`, and `choices` imply `label`.
    A response is a text, None, an assistant's message or, under `json`, a parsed value.
    """
    options = checked_options(
        selectors=[method],
        answer_format=answer_format or "none",
        answer_pattern=answer_pattern,
        language=language,
        metrics=[],
        schema=schema,
        tools=tools,
        vote_on=vote_on,
        choices=choices,
        support=support,
        judge_answers=judge_answers,
        judge_model=judge_model,
        judge_url=judge_url,
        judge_local=judge_local,
    )
    given = response_set(options.answers.question("0", question), responses, bool(answer_format))
    asked = given.question
    if not (answer_format or asked.has_short_answer):
        asked = replace(asked, answer_format=_format_for(options, given.candidates))
    options = options.updated(answer_format=asked.answer_format)
    run = run_for(asked, options, open_models(), RunContext(frozenset({asked.kind})))
    [result] = run.evaluate([replace(given, question=asked)])
    return only_selection(result, run)


def _format_for(options: TaskOptions, candidates: Sequence[Candidate]) -> AnswerFormat:
    method = check_names(options)[0]
    if method.delegates:
        return implied_format(candidates, options.answers.language)
    if "records" in method.needs:
        return RECORDS
    numeric = Question("0", "", "number", options.answers.language)
    if any(extract(candidate, numeric) for candidate in candidates):
        return "number"
    if not {"answers", "classes"} & set(method.needs):
        return "none"
    log.warning("No response holds a number, so answers are read as text. Give an answer_format.")
    return "text"


def run_for(
    question: Question, options: TaskOptions, models: Models, context: RunContext, **rest: Any
) -> Run:
    """A run whose one selector can choose for such a question."""
    run = Run("library", options, models, context, without_answers=GIVE_A_FORMAT, **rest)
    label, selector = next(iter(run.selectors.items()))
    if not (selector.serves(question.kind) or selector.serves(question.answer_format)):
        raise InputError(f"{label} does not apply here. Give the answer_format that it needs.")
    return run


def response_set(question: Question, responses: Iterable[Any], has_format: bool) -> ResponseSet:
    """Messages that call tools imply the format `json`, under which a response may be a value."""
    given = [] if isinstance(responses, str | Mapping) else list(map(as_dict, responses))
    if any(map(calls_a_tool, given)):
        question = replace(question, tools=question.tools or ANY_TOOL)
        if not (has_format or question.answer_pattern or question.choices):
            question = replace(question, answer_format=RECORDS)
    said = ["" if one is None else as_response(one, reads_records(question.kind)) for one in given]
    if not said or not all(isinstance(one, str | Message) for one in said):
        raise InputError(
            "Give a list of at least one response, each a text or None. An assistant's message "
            "will do too, and under the format json a dict or a list."
        )
    candidates = [Candidate(one) if isinstance(one, str) else Candidate.of(one) for one in said]
    return ResponseSet(question, Reference(), candidates)


def only_selection(result: Result, run: Run) -> Selection:
    label = result.choices[0].selector
    if (selection := selections(result).get(label)) is None:
        raise InputError(f"{label} could not choose among these responses.")
    if (chosen := result.candidates[selection.index]).failed:
        failed = sum(candidate.failed for candidate in result.candidates)
        reason = chosen.error or "there is no reply."
        message = f"{failed} of {len(result.candidates)} samples failed: {reason}"
        raise BackendError(
            message, chosen.status, reason.removesuffix(f" (status {chosen.status})")
        )
    for warning in selection.warnings:
        log.warning("%s", warning)
    count = len(result.answers)
    unread = result.classes.count(None)
    if 2 * unread > count and run.selectors[label].votes_on(result.question.kind):
        log.warning(
            "%d of %d responses have no answer %s, so %s.%s",
            *(unread, count, _how_read(result.question)),
            "nothing was voted on" if unread == count else "few of them voted",
            f" {selection.failed} of them failed or came back empty." * bool(selection.failed),
        )
    return selection


def _how_read(question: Question) -> str:
    if question.answer_pattern:
        return f"that matches {question.answer_pattern!r}"
    if question.answer_format == "label":
        return "that is exactly one of the choices"
    if question.schema or question.tools:
        return "that fits the " + ("tools" if question.tools else "schema")
    return f"in the format {question.answer_format}"
