"""The formulas in a text, as MathML for the page. What cannot be typeset stays as it is written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from math_core import LatexError, LatexToMathML

from lsc_eval.answers.markers import boxes
from lsc_eval.core.values import Span

MAX_FORMULA = 2000  # characters; it also keeps the search linear in the text's length

_BODY = rf"(?:[^\\]|\\.){{1,{MAX_FORMULA}}}?"
_OPENING = re.compile(r"```|`|\\[\\$(\[]|\$\$?|\\begin\{|\\(?:boxed|fbox)\{")
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_FORMULA = re.compile(
    rf"\\\[(?P<block>{_BODY})\\\]|\$\$(?P<dollars>{_BODY})\$\$|\\\((?P<inline>{_BODY})\\\)"
    rf"|(?P<environment>\\begin\{{(?P<name>\w+\*?)\}}{_BODY}\\end\{{(?P=name)\}})"
    rf"|(?<!\d)\$(?P<dollar>(?:[^\\$\n]|\\.){{1,{MAX_FORMULA}}})\$(?!\d)",
    re.DOTALL,
)
_TEXT = re.compile(r"\\(?:text\w*|mbox|mathrm)\s*\{[^{}]*\}")
_PROSE = re.compile(r"(?<!\S)(?!sin|cos|tan|log|mod)[^\W\d_]{3,}[.,:]?(?!\S)|^\d.*[\s(*/+=-]$")
_LATEX = re.compile(r"\\[a-zA-Z]|\^")
# With these a formula could hide its own text, imitate the answer's mark, or grow without end.
_REFUSED = re.compile(r"\\[a-zA-Z]*(?:color|phantom|command|def|let|lap|label|Declare)")
_COLOURED, _MARKED = r"{\color[RGB]{1,2,3}%s}", '<mrow style="color:#010203;">'
_CONVERTER = LatexToMathML(fancy_error=False, macros={"mbox": r"\text"})


class Formula(NamedTuple):
    """`whole` has the delimiters, and `body` does not."""

    whole: Span
    body: Span
    block: bool = False


def formulas(text: str) -> Iterator[Formula]:
    """Outside code. Two prices in one line are no formula."""
    at = 0
    while opening := _OPENING.search(text, at):
        start, at = opening.span()
        if code := _CODE.match(text, start):
            at = code.end()
        elif found := _formula_at(text, start):
            yield found
            at = found.whole[1]


def _formula_at(text: str, start: int) -> Formula | None:
    if text.startswith(("\\boxed", "\\fbox"), start):
        box = next((box for box in boxes(text[start : start + MAX_FORMULA]) if not box.start), None)
        return box and Formula((start, start + box.end), (start, start + box.end))
    if not (match := _FORMULA.match(text, start)) or not (kind := match.lastgroup):
        return None
    if kind == "dollar" and _PROSE.search(_TEXT.sub("x", match[kind])):
        return None
    return Formula(match.span(), match.span(kind), kind not in ("inline", "dollar"))


def bare(text: str) -> list[Formula]:
    """An answer or a reference, which may be LaTeX without delimiters."""
    whole = 0, len(text)
    if _LATEX.search(text) and not re.search(r"(?<!\\)\$|\\[(\[]", text):
        return [] if _PROSE.search(_TEXT.sub("x", text)) else [Formula(whole, whole)]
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


def _converted(latex: str, block: bool) -> str | None:
    latex = re.sub(r"(?<!\\)%", r"\\%", latex)  # a model means percent, not a comment
    try:
        return _CONVERTER.convert_with_local_state(latex, displaystyle=block)
    except LatexError:
        return None
