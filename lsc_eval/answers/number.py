"""The format `number`: the number that a statement gives, or that prose ends on.

An answer is a plain number and perhaps its unit, as in "3 km", or else stays as it is written.
"""

import re
from functools import lru_cache

from lsc_eval.answers import bounds, echoes, myriads, numerals, terms, units
from lsc_eval.answers.markers import sentence_span
from lsc_eval.answers.numerals import is_plain
from lsc_eval.answers.text import clause, undecorated
from lsc_eval.answers.values import Value, qualified
from lsc_eval.core.values import Question, Span

MAX_SENTENCES = 4  # from the end, in which a result is looked for
_LEAD = re.compile(rf"(?:[\s(\[{{~\"'+]|{numerals.CURRENCY}|US|\\(?:displaystyle|[,;!]))*")
_IN_BRACKETS = re.compile(r"(?<=[\w%]) \([^()=]*$|(?<=\w) ?\[$")  # a breakdown, or a footnote
_CONTRASTED = re.compile(
    r"\b(?:not|compared (?:to|with)|versus|vs\.?|instead of|(?:up|down) from) \$?$"
)
_SOURCE = re.compile(
    r"\W*(?:This|That|It)\b[a-z ]{1,20}(?:calculated|computed|derived|based) [^=]*$"
)
_MINUS = re.compile(r"\s*(?:negative|minus) ")
_PREFIXED = re.compile(r"-?0(?:[xX][\da-fA-F]{1,80}|[bB][01]{1,300}|[oO][0-7]{1,99})\b")
_IN_A_BASE = re.compile(r"(\d[\dA-F]*)_\{?(\d\d?)\b\}?")
_ITEM = r"\$?-?\d+(?:[.,]\d+)*"
_SEVERAL = re.compile(
    rf"(?:between |US)?(?P<first>{_ITEM})(?P<unit>%| [a-z]+|)(?:(?:, |-|,? (?:or|to|and) )"
    rf"(?:US)?(?P<last>{_ITEM})(?P<last_unit>%| [a-z]+|))+$"
)
_BOLD = re.compile(r"(?<=\w )\*\*\\?[$€£]?(-?\d[\d.,]*)(?: ?[^\W\d]+|%)?\*\*")
_WORD = "|".join([*numerals.WORDS, "dozen|hundred|thousand|[mb]illion"])
_IN_WORDS = re.compile(
    rf"\b(?:is|are|was|were|be|has|have|had) (?:only |exactly )?"
    rf"((?:(?:{_WORD})\b[- ]?)++\w*+)(?<! and)(?<! point)"
)


def _are_several(statement: str) -> bool:
    """Whether it is a list or a range: "18 or 20", "5% to 10%". But "0.5 or 50%" is one value."""
    several = _SEVERAL.match(statement)
    if not several or several["first"] == several["last"]:
        return False
    return several["unit"] == several["last_unit"] or not (several["unit"] or " or " in statement)


def read(content: str, question: Question) -> str | None:
    """The number that a statement opens with, or that its calculation ends on.

    An expression such as 6√2, a bound or a range stays one, so that it cannot pass for 6.
    """
    if numerals.PLAIN.fullmatch(content):
        return content
    text = terms.prepared(undecorated(units.with_currency(content)), question)
    if _are_several(text):
        return text
    relation, text = bounds.opening(text, question)
    if relation:
        return (size := read(text, question)) and relation + measured(size)[0]
    text = clause(text).rpartition("=")[2]
    if (sign := _MINUS.match(text)) and (size := read(text[sign.end() :], question)):
        return size[1:] if size.startswith("-") else size if size == "0" else f"-{size}"
    lead = _LEAD.match(text)
    start = lead.end() if lead else 0
    if prefixed := _PREFIXED.match(text, start):
        return str(int(prefixed[0], 0))
    if based := _IN_A_BASE.match(text, start):
        return f"{based[1]}_{based[2]}"
    if not (term := terms.at(text, start, question)):
        return (not text.isascii() and myriads.spelled(text)) or _in_words(text, question)
    if term.value and not is_plain(term.value):
        exact, *rounded = re.split(r"≈|\\approx", text)
        return read(rounded[-1], question) if rounded else exact.strip()
    relation = bounds.after(text[term.end :], question)
    return term.value and (relation + term.value if relation else term.answer)


def _in_words(text: str, question: Question) -> str | None:
    if not (value := numerals.spelled(text)):
        return None
    if re.search("thousand|illion", text):
        value = terms.in_asked_scale(value, question)
    unit = text.split()[-1]
    return f"{value} {unit}" if units.named(unit) and unit not in numerals.WORDS else value


def size(content: str, question: Question) -> str | None:
    """What `read` gives, without its unit."""
    return (answer := read(content, question)) and measured(answer)[0]


def measured(answer: str) -> tuple[str, str]:
    """An answer's number and its unit. What is no plain number has no unit."""
    number, _, unit = answer.partition(" ")
    return (number, unit) if unit and is_plain(number) and units.named(unit) else (answer, "")


def parsed(answer: str) -> Value:
    """Numbers are already written in one way, so only a unit or a base is left to set apart."""
    if "_" in answer and (based := _IN_A_BASE.fullmatch(answer)):
        return qualified(based[1], based[2])
    number, unit = measured(answer)
    return qualified(number, units.named(unit)) if unit else Value(answer)


def reference(text: str, question: Question) -> str | None:
    found = bare(text, question) or last(text, question)
    is_a_number = found and (is_plain(measured(found)[0]) or _IN_A_BASE.fullmatch(found))
    return found if is_a_number else None


def boxed(content: str, question: Question) -> str | None:
    """A box's number. Here "5!" is a factorial, while in a sentence it is an exclamation."""
    if re.fullmatch(r"\d+!", content):
        return content
    return read(content, question) or last(content, question)


def _result(sentence: str, question: Question) -> tuple[int, str | None]:
    """A sentence's result, and the doubt that it is one. One in bold goes before the others."""
    sentence = terms.prepared(sentence, question)
    found = [
        t for t in terms.within(sentence, question) if not _CONTRASTED.search(sentence, 0, t.start)
    ]
    bold = [term for term in found if sentence.count("**", 0, term.start) % 2]
    outside = [term for term in found if not _IN_BRACKETS.search(sentence, 0, term.start)]
    limits = {term: bounds.in_prose(sentence[: term.start], question) for term in found}
    found = bold or outside or found
    if not (found := [term for term in found if not limits[term]] or found):
        return echoes.NAME, None
    doubt, term = echoes.result(found, sentence, question)
    if _SOURCE.match(sentence):  # it says where an earlier result came from
        doubt = max(doubt, echoes.CIRCUMSTANCE)
    return doubt, term.value and (limits[term] + term.value if limits[term] else term.answer)


@lru_cache(maxsize=1)
def _last(text: str, question: Question) -> tuple[Span, str | None]:
    if text.count("**") == 2 and (bold := _BOLD.search(text)) and bold[1] not in question.text:
        if (first := sentence_span(text, bold.start()))[0] == 0:
            return first, _result(text[slice(*first)], question)[1]
    echo: tuple[Span, str | None] = (0, 0), None
    edge, backwards = len(text), text[::-1]
    for _ in range(MAX_SENTENCES):
        if not (digit := re.compile(r"\d").search(backwards, len(text) - edge)):
            break
        span = sentence_span(text, len(text) - digit.end())
        doubt, answer = _result(text[slice(*span)], question)
        if doubt < echoes.CIRCUMSTANCE:
            return span, answer
        if doubt < echoes.NAME and not echo[1]:
            echo = span, answer
        edge = span[0]
    for words in list(_IN_WORDS.finditer(text, max(0, len(text) - 500)))[-1:]:
        if answer := _in_words(words[1], question):
            return sentence_span(text, words.start()), answer
    return echo


def last(text: str, question: Question) -> str | None:
    """The result in the last sentence that has one, unless the first has one in the only bold."""
    return _last(text, question)[1]


def last_passage(text: str, question: Question) -> Span:
    return _last(text, question)[0]


def bare(text: str, question: Question) -> str | None:
    """A number, with at most a unit."""
    is_short = len(text) < 40 and len(re.findall(r"[^\W\d]+", text)) <= 2
    return read(text, question) if is_short and not re.search(r"\d[^\d]+ \d|\d,\d,", text) else None
