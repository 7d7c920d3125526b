"""Whether an answer is right. Nothing else in this package compares with a reference."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from lsc_eval.answers import math, number
from lsc_eval.answers.expression import rational
from lsc_eval.answers.extraction import extract, pattern_group, reference_answer, worked_answer
from lsc_eval.answers.formats import FORMATS, Format
from lsc_eval.answers.markers import MAX_ANSWER, sentence_around, unwrap_boxes
from lsc_eval.answers.messages import proper
from lsc_eval.answers.text import MAX_UNMARKED_WORDS, words
from lsc_eval.answers.thinking import visible
from lsc_eval.core.values import AnswerFormat, Candidate, Question


@dataclass(frozen=True)
class Grade:
    """The verdict on an answer. One that could not be compared in time is wrong."""

    correct: bool
    timed_out: bool = False


def grade(
    answer: str | None,
    golds: Sequence[str],
    answer_format: AnswerFormat,
    tolerance: float | None = None,
) -> Grade:
    """Whether the answer matches one of the references' answers. No answer is wrong.

    With a `tolerance`, a number may be off by that share of the reference.
    """
    if answer is None:
        return Grade(False)
    form, timed_out = FORMATS[answer_format], False
    given = form.value(answer)
    admitting = [gold for gold in golds if form.value(gold).admits(given)]
    if any(form.value(gold).core == given.core for gold in admitting):
        return Grade(True)
    for gold in admitting if form.symbolic else ():
        if verdict := math.matches(gold, answer):
            return Grade(True)
        timed_out |= verdict is None
    for gold in admitting if tolerance else ():
        share, pairs = Fraction(str(tolerance)), _paired_numbers(answer, gold, answer_format)
        if pairs and all(abs(ours - theirs) <= share * abs(theirs) for ours, theirs in pairs):
            return Grade(True)
    return Grade(False, timed_out)


def _paired_numbers(answer: str, gold: str, kind: AnswerFormat) -> list[tuple[Fraction, Fraction]]:
    """The numbers of an answer beside those of a reference, if both are numbers or like lists."""
    form = FORMATS[kind]
    if not _has_numbers(form):
        return []
    if "," in gold and re.findall(r"[][]", answer) != re.findall(r"[][]", gold):
        return []  # an open interval is no closed one, however near their ends are
    sizes = (form.measured(one)[0] if form.measured else one for one in (answer, gold))
    ours, theirs = (math.numbers(size, calculate=not form.verbal) for size in sizes)
    return list(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else []


def rounds_to(answer: str, golds: Sequence[str], answer_format: AnswerFormat) -> bool:
    """Whether a number, rounded to as many places as a reference has, is that reference."""
    form = FORMATS[answer_format]
    ours, *theirs = (form.measured(one)[0] if form.measured else one for one in (answer, *golds))
    if not _has_numbers(form) or (value := rational(ours)) is None:
        return False
    for gold in theirs:
        wanted, places = rational(gold), len(gold.partition(".")[2].rstrip("0"))
        if wanted and wanted != value and not re.search("/|frac", gold):
            if 2 * abs(value - wanted) * 10**places <= 1:
                return True
    return False


def _has_numbers(form: Format) -> bool:
    return bool(form.measured or form.symbolic or form.verbal)


def contains(
    response_text: str, references: Sequence[str], question: Question | None = None
) -> bool:
    """Whether a normalised reference stands as whole words in the response proper."""
    # A reference to look for makes this a short answer, whatever the format says.
    asked = replace(question or Question("", ""), answer_format="text")
    said = words(visible(response_text, asked))
    return any(words(reference) in said for reference in references if reference.strip())


def ends_on(candidate: Candidate, question: Question, golds: Sequence[str]) -> bool:
    """Whether the response proper ends on a reference: a sign that a wrong one was misread."""
    tail = unwrap_boxes(proper(candidate, question)[-MAX_ANSWER:])
    tail = re.sub(r"(?:</\w+>|\\[)\]]|[\s.`*\"'])+$", "", tail[-300:])
    sentence = sentence_around(tail, len(tail))[0]
    kind, form = question.answer_format, FORMATS[question.answer_format]
    if kind in ("number", "math"):
        asked = replace(question, text="", language=candidate.language or question.language)
        value = form.last(sentence, asked)
        if value is None:
            return False
        said = form.value(value)
        return any(gold.core == said.core and gold.admits(said) for gold in map(form.value, golds))
    if form.record:
        return False  # words cannot tell a wrong value from a misread one
    if kind == "choice":
        letters = set(re.findall(r"(?<![\w'])(?![AI] [a-z])[A-Z](?![\w'])", sentence))
        named = letters.pop() if len(letters) == 1 else form.last(sentence, question)
        return named in golds and not re.search(r"\bnot\b", sentence)
    return any(words(gold) in words(sentence) for gold in golds)


def can_be_answered(reference: str, question: Question, candidates: Sequence[Candidate]) -> bool:
    """Whether the question's format or pattern can give an answer that is this reference."""
    text, kind = reference.strip(), question.answer_format
    if question.reader:
        return True
    if (gold := reference_answer(text, question)) is None:
        return False
    if question.answer_pattern is not None:
        return _passes_the_pattern(gold, question, candidates)
    if kind in ("choice", "label") or FORMATS[kind].record or worked_answer(text, question):
        return True
    if kind == "number":
        return number.bare(text, replace(question, language="en")) == gold
    limit = MAX_UNMARKED_WORDS if FORMATS[kind].verbal else 3
    return len(re.findall(r"(?<!\S)[^\W\d]{3,}", gold)) <= limit


def _passes_the_pattern(gold: str, question: Question, candidates: Sequence[Candidate]) -> bool:
    """A pattern may match words around its group, so the reference is tried in a response's."""
    pattern, trials = question.answer_pattern or "", [gold]
    for candidate in candidates:
        if match := re.search(pattern, text := proper(candidate, question)):
            start, end = match.span(pattern_group(match))
            trials.append(text[:start] + gold + text[end : match.end()])
            break
    else:
        if re.compile(pattern).groups:
            return True  # nothing shows what the words are
    found = (extract(Candidate(trial), replace(question, language="en")) for trial in trials)
    return any(grade(answer, [gold], question.answer_format).correct for answer in found)
