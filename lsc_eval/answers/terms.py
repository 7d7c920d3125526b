"""The terms of a sentence, each read whole: a number with its unit, or else a formula as written.

A number is a term only if nothing mathematical is tied to it. So 6√2 cannot pass for 6 or for 2.
"""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

from lsc_eval.answers import numerals, units
from lsc_eval.core.values import Question

GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
# Names that LaTeX writes after a backslash.
FUNCTIONS = "|".join(
    ["sqrt|cbrt|pi|(?:arc)?(?:sin|cos|tan)h?|cot|sec|csc|log|ln|exp"]
    + [f"{name}(?![a-z])" for name in GREEK.values()]
)
# In prose, "sin" and "sec" are words unless an argument follows.
_FUNCTION = (
    r"(?:\\(?:[dt]?frac|binom|infty)|[√∛∞]|\\?log_\{?\d+\}? ?"
    rf"|\\(?:{FUNCTIONS})|(?<![A-Za-z])(?:{FUNCTIONS})(?=[(_^\d]| [(xθ]|(?<=ln|og) \d)"
    r"|(?<![A-Za-z])sqrt)"
)
_CONSTANT = r"(?:[α-ω]|(?<![A-Za-z])pi)(?![^\W\d])"
_LETTER = r"(?<![A-Za-z'’\\])[A-Za-z](?![^\W\d_]|['’]|\.[a-z])"
SIGNS = "∀-∳∶-≇≉-⋿⁄‰ⅈ"  # Unicode's operators, less "therefore" and "about"
_OPERATOR = (
    rf"(?: ?(?:[+/×÷·^±<>{SIGNS}]|(?<!\*)\*(?!\*)|\\(?:times|cdot|div|pm)(?![a-z])) ?"
    r"|[-_]|\*\*| - (?![aAI] )"
    r"|(?:[:x]| (?:x|times|plus|minus|mod|point|divided by|to the power(?: of)?) )(?=\d))"
)
_OPERAND = rf"[({{$-]*(?:\d+(?:[.,]\d+)*|{_FUNCTION}|{_CONSTANT}|{_LETTER})"
# What carries a number on: an operation, brackets, a symbol, a variable, or a word such as "cubed".
_TIED = re.compile(
    rf"(?:[)}}!%]*{_OPERATOR}{_OPERAND}(?!-[a-z]{{2}})|[)}}]*(?=[({{]){_OPERAND}"
    rf"|[)}}]* ?(?:{_FUNCTION}|{_CONSTANT}|[a-z](?=[\^(])|[b-z]$"
    r"|[xz]\b(?! ?\$?\d|-[a-z]{2}))"
    rf"|(?<![\d.,]\d)(?<!\d) ?\d+(?:\.\d+)?|[)}}]*(?:{_LETTER}|[xyz]{{2,3}}\b)"
    r"|\.?\\(?:overline|bar|dot)\{\d+|[‰ⅈ]"
    r"| (?:squared|cubed|factorial|halves|thirds|(?:four|fif|six|seven|eigh|nin|ten)ths)\b)+"
)
# What opens a formula that does not open with a number.
_FORMULA = rf"-?(?:{_FUNCTION}|{_CONSTANT}(?=[/^*])|(?<!/){_LETTER}(?=[\^_/]| ?\+ ?\d))"
_SHORTENED = re.compile(
    rf"({numerals.CURRENCY})?(?<![\w.,])(\d[\d.,]*)(MM|mn|[kKMBmb])\b(?!\$|[-^(])"
)
_SHORT_SCALES = {"k": "thousand", "m": "million", "b": "billion"}
_KELVIN_OR_MOLAR = re.compile(
    r"\b(?:[Tt]emperature|[Kk]elvin|boil|melt|hot|concentration|molar|[kKMB]\b)"
)
_SCALE_ASKED = re.compile(
    rf"(?:\b[Ii]n (?:units of )?(?:{numerals.CURRENCY}|US \$|[A-Z]{{3}})? ?"
    r"|[Hh]ow many |\((?:USD|[$€£]) ?)((?i:thousand|[mb]illion|trillion|lakh|crore))"
)
_RATIO = re.compile(r"\b(?:ratio|probability|fraction|proportion|decimal(?! p))\b", re.I)
_PERCENT = re.compile(r"%|per ?cent", re.I)


class Term(NamedTuple):
    """`value` is None for a number that has none, such as 1/0. `end` lies before the unit."""

    start: int
    end: int
    value: str | None
    unit: str = ""

    @property
    def answer(self) -> str | None:
        return self.value and f"{self.value} {self.unit}".rstrip()


@lru_cache(maxsize=64)
def _asked_for(question: str) -> tuple[int, bool]:
    """The scale that a question wants its answer in, and whether it wants a plain ratio."""
    word = [*_SCALE_ASKED.findall(question)][-1:]
    scales = (
        n for n, names in numerals.SCALES.items() if word and re.fullmatch(names, word[0], re.I)
    )
    return next(scales, 1), bool(_RATIO.search(question) and not _PERCENT.search(question))


def prepared(text: str, question: Question) -> str:
    """The text in ASCII, with "1.5k" as "1.5 thousand".

    Without a currency, 5m is a length, and the question may give a letter another meaning.
    """

    def in_full(short: re.Match[str]) -> str:
        may_be_a_unit = short[3] in "mb" or (short[3] == "K" and not question.text)
        if not short[1] and (may_be_a_unit or _KELVIN_OR_MOLAR.search(question.text)):
            return short[0]
        return f"{short[1] or ''}{short[2]} {_SHORT_SCALES[short[3][0].lower()]}"

    if _asked_for(question.stem or question.text)[1]:
        text = re.sub(r"(?<=\d)x(?!\w| ?[-+^$\d])", " times", text)
    return _SHORTENED.sub(in_full, numerals.in_ascii(text))


@cache
def _opening(mark: str) -> re.Pattern[str]:
    return re.compile(f"{numerals.token(mark).pattern}|(?P<formula>{_FORMULA})")


def _formula(text: str, start: int, end: int) -> Term:
    """A formula as it is written, with the brackets that it has opened."""
    written = text[start:end]
    for _ in range(len(re.findall("[({]", written)) - len(re.findall("[)}]", written))):
        end += text.startswith((")", "}"), end)
    return Term(start, end, text[start:end])


def in_asked_scale(value: str, question: Question) -> str:
    """A number that was given with a scale word, in the scale that the question asks for."""
    return numerals.plain(Fraction(value) / _asked_for(question.stem or question.text)[0])


def _term(text: str, match: re.Match[str], question: Question) -> Term:
    start, end = match.span()
    unit, past_unit = ("", end) if match["formula"] else units.beside(text, start, end)
    tied = _TIED.match(text, past_unit)
    if tied and (past_unit == end or re.match(r" ?[+*×·±] ?\d| - \d", tied[0])):
        return _formula(text, start, tied.end())
    if match["formula"]:
        return _formula(text, start, end)
    if unit and (parts := units.further_parts(text, past_unit, unit)):
        return Term(start, parts, text[start:parts])
    value = numerals.value_of(match, numerals.decimal_mark(question.language))
    if value and match["scale"]:
        value = in_asked_scale(value, question)
    elif value and unit == "%" and _asked_for(question.stem or question.text)[1]:
        value, unit = numerals.plain(Fraction(value) / 100), ""
    return Term(start, end, value, unit)


def at(text: str, start: int, question: Question) -> Term | None:
    """The term that starts at a place in a prepared text."""
    mark = numerals.decimal_mark(question.language)
    match = _opening(mark).match(text, start)
    if match and not match["formula"] and numerals.is_a_list(match, mark):
        return _formula(text, *match.span())
    return match and _term(text, match, question)


def within(text: str, question: Question) -> Iterator[Term]:
    """The terms of a prepared text that hold a number. Of "1,2,3" the last counts."""
    pattern, start = _opening(numerals.decimal_mark(question.language)), 0
    while match := pattern.search(text, start):
        term = _term(text, match, question)
        start = term.end
        if term.unit:
            start = units.beside(text, term.start, term.end)[1]
        is_an_index = re.search(r"[A-Za-z}][\^_]\{?$", text[max(0, term.start - 3) : term.start])
        if not is_an_index and re.search(r"\d", text[term.start : term.end]):
            yield term
