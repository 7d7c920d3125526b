"""One question's selection, without a file or a report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lsc_eval.answers import visible
from lsc_eval.core.errors import InputError
from lsc_eval.core.results import Result
from lsc_eval.core.values import (
    AnswerFormat,
    Candidate,
    Question,
    Reference,
    ResponseSet,
    Selection,
)
from lsc_eval.evaluation.evaluator import Evaluator
from lsc_eval.harness.loading import open_models
from lsc_eval.inputs.options import checked_options

Method = str | Mapping[str, Any]


def select(
    responses: Sequence[str | None],
    method: Method = "sc",
    answer_format: AnswerFormat | None = None,
    *,
    answer_pattern: str | None = None,
    language: str = "en",
    question: str = "",
) -> Selection:
    """Choose among responses, without a model of your own.

    Answers are numbers unless a format or a pattern is given; `auto` then compares whole
    responses. For the selectors that need your model, use `Consensus.select`.
    """
    options = checked_options(
        selectors=[method],
        answer_format=answer_format or ("none" if answer_pattern or method == "auto" else "number"),
        answer_pattern=answer_pattern,
        language=language,
        metrics=[],
    )
    asked = options.question("0", question)
    evaluator = Evaluator("select", options, open_models(), kinds=[asked.kind])
    [result] = evaluator.evaluate([given_responses(asked, responses)])
    return only_selection(result)


def given_responses(question: Question, responses: Iterable[str | None]) -> ResponseSet:
    texts = [] if isinstance(responses, str) else ["" if r is None else r for r in responses]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError("Give a list of at least one response, each a text or None.")
    return ResponseSet(question, Reference(), list(map(Candidate, texts)))


def selections(result: Result) -> dict[str, Selection]:
    """By selector, for those that apply to the question."""
    texts = [candidate.text for candidate in result.candidates]
    return {
        c.selector: Selection(
            c.index,
            texts[c.index],
            c.answer,
            c.confidence,
            c.scores,
            c.fallback,
            reply=visible(texts[c.index], result.question).strip(),
            responses=texts,
            votes=result.votes,
            used=c.used,
        )
        for c in result.choices
        if c.index is not None
    }


def only_selection(result: Result) -> Selection:
    label = result.choices[0].selector
    if (selection := selections(result).get(label)) is None:
        raise InputError(f"{label} does not apply here. If it votes, give an answer_format.")
    if (chosen := result.candidates[selection.index]).failed:
        failed = sum(candidate.failed for candidate in result.candidates)
        reason = chosen.error or "there is no reply."
        raise InputError(f"{failed} of {len(result.candidates)} samples failed: {reason}")
    return selection
