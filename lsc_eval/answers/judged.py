"""A judge's reading of a response that marks no answer, taken through our own rules."""

from dataclasses import replace

from lsc_eval.answers.extraction import FALLBACK, Answer, find_answer
from lsc_eval.answers.formats import FORMATS, reads_records
from lsc_eval.answers.markers import MAX_ANSWER
from lsc_eval.answers.messages import proper
from lsc_eval.core.values import Candidate, Question

JUDGE = "judge"


def is_readable(question: Question) -> bool:
    """A record that is broken is the model's fault, and no judge mends it."""
    return question.has_short_answer and not reads_records(question.kind)


def is_unmarked(candidate: Candidate, question: Question) -> bool:
    """Whether it has a reply, in which the rules find only a fallback or nothing."""
    if candidate.failed or candidate.refused or not is_readable(question):
        return False
    found = find_answer(candidate, question)
    return found.mark == FALLBACK if found else bool(proper(candidate, question).strip())


def as_answer(reading: str, candidate: Candidate, question: Question) -> str | None:
    if question.reader:
        return question.reader(reading)
    form, text = FORMATS[question.answer_format], reading[:MAX_ANSWER]
    asked = replace(question, language=candidate.language or question.language)
    return form.boxed(text, asked) or form.last(text, asked)


def answer_of(candidate: Candidate, question: Question) -> Answer | None:
    """That of the rules, unless the response is unmarked and a judge has read it."""
    found, reading = find_answer(candidate, question), candidate.judge_answer
    if reading is None or not is_unmarked(candidate, question):
        return found
    if not reading:
        return None
    if (value := as_answer(reading, candidate, question)) is None:
        return found
    measured = FORMATS[question.answer_format].measured
    value, unit = measured(value) if measured else (value, "")
    return Answer(value, JUDGE, found.span if found and found.value == value else None, unit)
