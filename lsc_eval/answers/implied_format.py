"""Whether responses state their answers so plainly that a vote needs no format from the user."""

import re
from collections import Counter
from collections.abc import Sequence

from lsc_eval.answers import json_values
from lsc_eval.answers.extraction import Answer, find_answer
from lsc_eval.answers.formats import RECORDS
from lsc_eval.answers.messages import proper
from lsc_eval.core.values import AnswerFormat, Candidate, Question

MARKS = ("tag", "hashes", "phrase")
MOST_WORDS = 3  # a longer statement is seldom worded alike twice
_NUMBER = re.compile(r"[-+−]?(?:\d{1,3}(?:[,.]\d{3})+|\d+)(?:[.,/]\d+)?")
_QUANTITY = re.compile(rf"\$?{_NUMBER.pattern}(?:%| [^\W\d]+)?")  # no date, and no time of day


def implied_format(candidates: Sequence[Candidate], language: str) -> AnswerFormat:
    """It is `none` unless most responses are plain, and the others could not outvote them."""
    said = [one for one in candidates if one.text.strip() and not one.refused]
    if 2 * sum(map(_is_a_record, said)) > len(said):
        return RECORDS
    question = Question("0", "", "text", language)
    found = [find_answer(one, question) for one in candidates if one.text.strip()]
    plain = [answer for answer in found if answer and _is_plain(answer)]
    others = len(found) - len(plain)
    votes = Counter(answer.value for answer in plain)
    if len(plain) <= others or max(votes.values()) < others:
        return "none"
    if all(_NUMBER.fullmatch(value) for value in votes):
        return "number"
    is_boxed = any(answer.mark == "box" for answer in plain)
    return "math" if is_boxed or all(map(_QUANTITY.fullmatch, votes)) else "text"


def _is_a_record(candidate: Candidate) -> bool:
    """Whether its reply is nothing but a JSON object, or a list of those."""
    reply = proper(candidate, Question("0", "", RECORDS)).strip()
    found = json_values.alone(re.sub(r"\A```(?:json)?|```\Z", "", reply))
    items = found.value if found and isinstance(found.value, list) else [found and found.value]
    return bool(items) and all(isinstance(item, dict) for item in items)


def _is_plain(answer: Answer) -> bool:
    """A box, a short marked answer, or a number that is the whole response."""
    if answer.mark == "bare":
        return bool(_NUMBER.fullmatch(answer.value))
    return answer.mark == "box" or (
        answer.mark in MARKS and len(answer.value.split()) <= MOST_WORDS
    )
