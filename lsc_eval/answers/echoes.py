"""Which of a sentence's numbers is its result, and which only repeat the question or date it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from lsc_eval.answers import numerals, terms
from lsc_eval.answers.terms import Term
from lsc_eval.core.values import Question

# How much a number looks like something else than a result.
NEW, GIVEN, QUOTED, CIRCUMSTANCE, NAME = range(5)

_PREPOSITION = re.compile(
    r"\b(?:for|in|after|over|during|per|on|at|with|(?<!total )of|from|all|each|every|the|than|and"
    r"|by|within|among|across|when|if|first|last|next|[a-z]{3,}ing)\s+\$?$",
    re.IGNORECASE,
)
_PREDICATE = re.compile(r"(?:[=≈:]|\b(?:is|are|was|were|be))(?: [a-z]+ly| about)?[\s$*\\(\[]*$")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_DATED = re.compile(
    rf"\b(?:[Ii]n|[Yy]ear|[Ff]iscal|FY|Q\d|since|(?:end|as) of|{_MONTH}(?: \d+,)?) ?$"
)
_LABELLED = re.compile(rf"(?:\b[A-Z]{{1,5}}-?(?<!USD)|\b(?:{_MONTH}|Note|Table|Figure|[Pp]age) )$")
_ASKS_FOR_A_DATE = re.compile(
    r"(?:wh(?:at|ich) (?:\w+ )?(?:year|date|day)|(?:^|[.?,] )when)\b", re.I
)


def _next_word(text: str, end: int) -> str:
    word = re.match(r"[ -]?([^\W\d]*)", text[end : end + 20])
    return word[1].lower().rstrip("s") if word else ""


@lru_cache(maxsize=64)
def _given(text: str, language: str) -> dict[str | None, set[str]]:
    """The numbers of a question, each with the words that follow it there."""
    question = Question("", text, language=language)
    said, given = terms.prepared(text, question), defaultdict(set)
    mark = numerals.decimal_mark(language)
    for number in numerals.token(mark).finditer(said):
        given[numerals.value_of(number, mark)].add(_next_word(said, number.end()))
    for time in re.findall(r"\d+:\d+", said):
        given[time].add("")
    for word in re.finditer(r"[a-z]+", said.lower()):
        if word[0] in numerals.WORDS:
            given[str(numerals.WORDS[word[0]])].add(_next_word(said, word.end()))
    return dict(given)


def _doubt(term: Term, sentence: str, question: Question) -> int:
    """How little a term looks like the sentence's result, from NEW to NAME."""
    before, value = sentence[max(0, term.start - 30) : term.start], term.value or ""
    asked = (question.stem or question.text)[-2000:]
    given = _given(asked, question.language).get(value)
    is_a_year = re.fullmatch(r"(?:19|20)\d\d", sentence[term.start : term.end]) and not term.unit
    if (
        _LABELLED.search(before)
        or re.match(r"\d+-[A-Z]\b", sentence[term.start : term.start + 9])  # the form 10-K
        or (is_a_year and (_DATED.search(before) or given) and not _PREDICATE.search(before))
    ) and not _ASKS_FOR_A_DATE.search(asked):
        return NAME
    if re.match(r"\d+-[a-z]{3}", sentence[term.start : term.start + 9]):  # a 30-minute episode
        return GIVEN if given is None else CIRCUMSTANCE
    if _PREDICATE.search(before):
        return NEW
    if given is None:
        return GIVEN if re.search(r"\b(?:the|out of|all) \$?$", before) else NEW
    if _PREPOSITION.search(before):
        return CIRCUMSTANCE
    return QUOTED if _next_word(sentence, term.end) in given - {""} else GIVEN


def result(found: Sequence[Term], sentence: str, question: Question) -> tuple[int, Term]:
    """The last of the terms that are least in doubt, with that doubt."""
    least = NAME, found[-1]
    for term in reversed(found):
        doubt = _doubt(term, sentence, question)
        if doubt == NEW:
            return doubt, term
        if doubt < least[0]:
            least = doubt, term
    return least
