"""The formulas in a text, as MathML for the page. What cannot be typeset stays as it is written."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from math_core import LatexError, LatexToMathML

from lsc_eval.answers.markers import box_at
from lsc_eval.core.values import Span

MAX_FORMULA = 2000  # characters
MAX_UNCLOSED = 100  # openings in one text, after which its model is taken to be in a loop

_BODY = rf"(?:[^\\]|\\.){{1,{MAX_FORMULA}}}?"
_ENVIRONMENT = r"(?:align(?:ed)?|equation|eqnarray|gather|multline|array|cases|\w?matrix)\*?"
_OPENING = re.compile(r"```|`|\\[\\$(\[]|\$\$?|\\begin\{|\\(?:boxed|fbox)\{")
CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_FORMULA = re.compile(
    rf"\\\[(?P<block>{_BODY})\\\]|\$\$(?P<dollars>{_BODY})\$\$|\\\((?P<inline>{_BODY})\\\)"
    rf"|(?P<environment>\\begin\{{(?P<name>{_ENVIRONMENT})\}}{_BODY}\\end\{{(?P=name)\}})"
    rf"|(?<!\d)\$(?P<dollar>(?:[^\\$\n]|\\.){{1,{MAX_FORMULA}}})\$(?!\d)",
    re.DOTALL,
)
_TEXT = re.compile(r"\\(?:text\w*|emph|mbox|mathrm)\s*\{[^{}]*\}")
_WORD = r"(?!sin|cos|tan|log|mod)[^\W\d_A-Z]{2,}[.,:;?]?"
_WORDS = re.compile(rf"(?<!\S){_WORD}(?: {_WORD})+(?!\S)")
_PRICE = re.compile(rf"^[\d.].*[\s(*/+=-]$|^[^\\^_]*\s{_WORD}\s[^\\^_]*$")
_LATEX = re.compile(r"\\[a-zA-Z]|\^")
# With these a formula could hide its own text, imitate the answer's mark, or grow without end.
_REFUSED = re.compile(r"\\(?:[a-z]*(?:color|phantom|command|def)|[a-z]*[lrc]lap|let|label|Declare)")
_COLOURED, _MARKED = r"{\color[RGB]{1,2,3}%s}", '<mrow style="color:#010203;">'
_MACROS = dict.fromkeys(("mbox", "textnormal"), r"\text") | {"dotsb": r"\cdots", "dotsm": r"\cdots"}
_CONVERTER = LatexToMathML(fancy_error=False, macros=_MACROS)


class Formula(NamedTuple):
    """`whole` has the delimiters, and `body` does not."""

    whole: Span
    body: Span
    block: bool = False


def may_hold_latex(text: str) -> bool:
    """A quick test, which every text with LaTeX passes."""
    return "$" in text or "\\" in text or "^" in text or "{,}" in text


def formulas(text: str) -> Iterator[Formula]:
    """Outside code. Two prices in one line are no formula."""
    at = unclosed = 0
    while unclosed < MAX_UNCLOSED and (opening := _OPENING.search(text, at)):
        start, at = opening.span()
        if code := CODE.match(text, start):
            at = code.end()
        elif found := _formula_at(text, start):
            yield found
            at = found.whole[1]
        else:
            unclosed += opening[0] not in ("$", "\\$", "\\\\", "`")


def _formula_at(text: str, start: int) -> Formula | None:
    if (box := box_at(text, start)) and not text.endswith("{}", start, box.end):
        return Formula((start, box.end), (start, box.end))
    if not (match := _FORMULA.match(text, start)) or not (kind := match.lastgroup):
        return None
    if kind == "dollar" and (_PRICE.search(match[kind]) or _is_prose(match[kind])):
        return None
    return Formula(match.span(), match.span(kind), kind not in ("inline", "dollar"))


@lru_cache(1024)
def _is_prose(latex: str) -> bool:
    return bool(_WORDS.search(_TEXT.sub("x", latex)))


def bare(text: str) -> list[Formula]:
    """An answer or a reference, which may be LaTeX without delimiters."""
    whole = 0, len(text)
    if _LATEX.search(text) and not re.search(r"(?<!\\)\$|\\[(\[]", text):
        return [] if _is_prose(text) else [Formula(whole, whole)]
    return list(formulas(text))


def mathml(text: str, formula: Formula, answer: Span | None = None) -> str | None:
    """If the `answer` is a part of the formula that can stand alone, it has the class "answer"."""
    start, end = formula.body
    if end - start > MAX_FORMULA or _REFUSED.search(text, start, end):
        return None
    if answer and start <= answer[0] < answer[1] <= end:
        part = text[slice(*answer)]
        latex = text[start : answer[0]] + _COLOURED % part + text[answer[1] : end]
        marked = _converted(part, False) and _converted(latex, formula.block)
        if marked and marked.count(_MARKED) == 1:
            return marked.replace(_MARKED, '<mrow class="answer">')
    return _converted(text[start:end], formula.block)


@lru_cache(1024)  # a question's responses repeat each other's formulas
def _converted(latex: str, block: bool) -> str | None:
    latex = re.sub(r"(?<!\\)%", r"\\%", latex)  # a model means percent, not a comment
    latex = re.sub(r"(?<=\d),\\!\s*(?=\d)", "{,}", latex)  # the page drops negative spaces
    try:
        return _CONVERTER.convert_with_local_state(latex, displaystyle=block)
    except LatexError:
        return None
