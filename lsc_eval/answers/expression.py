"""Mathematical expressions in prose, and their translation from plain text into LaTeX."""

import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from lsc_eval.answers import bounds, echoes, literals, number, numerals, terms, units, yes_no
from lsc_eval.answers.markers import MAX_ANSWER, sentence_span
from lsc_eval.answers.terms import FUNCTIONS, GREEK
from lsc_eval.answers.text import undecorated
from lsc_eval.answers.values import Value, qualified
from lsc_eval.core.values import Question, Span

_DELIMITED = r"\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|(?<!\\)\$(?!\d[\d,.]* [a-z]{2})([^$\n]+)\$"
# Undelimited maths is a run of LaTeX, digits, operators, functions and letters that are no words.
_PIECE = (
    r"\\begin\{\w+\}.*?\\end\{\w+\}|\\(?:text\w*|math\w+|begin|end)\{[^{}]*\}|\\[A-Za-z]+|\\[^()\[\]]"
    rf"|(?:{FUNCTIONS}|inf(?:inity|ty)?)(?![a-z]{{2}})|(?<=[\d^{{(*+/-])[A-Za-z]{{2}}(?![a-z])"
    r"|[A-Za-z]{2}(?=\^| ?[+=] )|(?<![A-Za-z']{1})[A-Za-z](?![A-Za-z'])"
    rf"|[{numerals.SUPERSCRIPTS}{terms.SIGNS}ₐ-ₜ]|(?<=:\d\d )[AaPp][Mm]\b"
    r"|[\dα-ω+\-−*/^=>≤≥≠±×·√∛∞∪∩∈∅ℝ°%!|&_(){}\[\]]|\.(?=\d)|:(?=\d)"
    r"|<(?!/?[a-z]{2,}>)|;(?=[^\[\]]{1,200}\])"
)
_EXPRESSION = re.compile(
    rf"{_DELIMITED}|((?:{_PIECE})(?:,? ?(?! ?\([A-Za-z]{{2,}}[ )]| ?a [a-z]{{2}}"
    rf"|(?<= )\d+-[a-z]{{3}})(?:{_PIECE}))*)",
    re.DOTALL,
)
_DISPLAY = re.compile(r"(?:\\\[(?:(?!\\\[).)*\\\]|\$\$[^$]+\$\$)$", re.DOTALL)
_AND = re.compile(r"\s*(?:,|,?\s*(?:and|or))\s*")
_BETWEEN_BOXES = re.compile(
    r"(?:[-,，、]|,?(?:and|or|und|oder|et|ou|[yoe](?!=)|и|или|和|或|と))"
    r"(?:[A-Za-z](?:_\{?\w\}?)?=)?|[A-Za-z](?:_\w)?="
)
_SPACING = r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|q?quad)(?![A-Za-z])|(?<!\\)\\[,;:! ]|~"
_COMMANDS = GREEK | dict(
    zip(
        "×·∞≤≥≠±∪∩∈∅",
        ["times", "cdot", "infty", "le", "ge", "ne", "pm", "cup", "cap", "in", "emptyset"],
        strict=True,
    )
)
_SYMBOLS = {"−": "-", "⁄": "/", "⋅": r"\cdot ", "ⅈ": "i", "°": r"^\circ ", "ℝ": r"\mathbb{R}"} | {
    symbol: f"\\{name} " for symbol, name in _COMMANDS.items()
}
_MATRIX = re.compile(r"\[ ?\[([^\[\]]+(?:\] ?, ?\[[^\[\]]+)+)\] ?\]|\[([^\[\];]+(?:;[^\[\];]+)+)\]")
_SET_BUILDER = re.compile(r"^\\?\{ ?[a-z](?: ?\\in ?\\mathbb\{R\})? ?(?:\\mid|[|:])(.+?)\\?\}$")
_OUTSIDE = re.compile(
    r"^ ?([a-z]) ?(<|\\leq?)([^<>,]+?)(?:,|\\text\{ ?(?:or|或) ?\}| or ) ?\1 ?(>|\\geq?)([^<>,]+)$"
)
_NOTHING = re.compile(r"(?:the )?empty set|no (?:real )?solutions?", re.IGNORECASE)
_PUNCTUATION = re.compile(r"(?:\\boxed|[\s!-/:-@\[-`{-~])*")
_MEANINGFUL = re.compile(r"[-+*/=<>]|[<>!]=|\\?[{\[(] ?\\?[}\])]")  # an operator, or an empty set
_AMOUNT = re.compile(
    r"\$?\d[\d.,]*(?:[kKMB]| and \d+/\d+)(?: [a-z]+)*"
)  # or else algebra, or a list
_TRUTH = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_DECIMAL = re.compile(r"-?(?:\d{1,90}(?:\.\d{1,90})?|\.\d{1,90})", re.ASCII)
_FRACTION = re.compile(
    r"(-?)(?:(\d{0,90})\\frac\{(\d{1,90})\}\{(\d{1,90})\}|(\d{1,90})/(\d{1,90}))", re.ASCII
)
_GROUP = r"\(((?:[^()]|\([^()]*\))*)\)"
# In order: a pattern, and the LaTeX for it.
REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\d)(?:\{,\}|,\\! ?|\\,)(?=\d{3}(?!\d))", ""),
        (_SPACING, " "),
        (r"\\[dt]frac", r"\\frac"),
        (r"\*\*", "^"),
        (r"√", "sqrt"),
        (r"<=", r"\\le "),
        (r">=", r"\\ge "),
        (r"\\varnothing|^\\?\{ *\\?\}$", r"\\emptyset"),
        (r"(?<=[)\]]) ?U ?(?=[(\[])", r"\\cup "),
        (r"^ *(?=[<>]|\\[lg](?:eq?|t)(?![a-z]))", "x"),  # a bound on the unknown
        (rf"(?:∛|\\?cbrt) *(?:{_GROUP}|(\w+))", r"\\sqrt[3]{\1\2}"),
        (r"(?<![\\A-Za-z{])inf(?:inity|ty)?\b", r"\\infty"),
        (rf"(?<![\\A-Za-z])({FUNCTIONS})(?![A-Za-z]{{2}})", r"\\\1 "),
        *[(rf"(\\sqrt|\^) *{_GROUP}", r"\1{\2}")] * 2,
        (r"(\\sqrt|\^)(?: +|(?<=\^))(-?\d+(?:\.\d+)?)", r"\1{\2}"),
        (r"(?<![\d.])(\d+) (\d+)/(\d+)", r"\1\\frac{\2}{\3}"),
        (r"\s+", " "),
    )
]


def latex(answer: str) -> str:
    """An answer in LaTeX, whether it was written in that or in plain text."""
    answer = re.sub(r"(?<![.\\])(?<!\\right)\.$", "", answer.strip()).strip("$ \n")
    if re.fullmatch(r"-?[\d]+(?:\.\d+)?[eE][+-]?\d{1,3}", answer):
        return format(Decimal(answer), "f")
    if not answer.isascii():
        answer = numerals.raised(answer).translate(str.maketrans(_SYMBOLS))
    for pattern, replacement in REWRITES:
        answer = pattern.sub(replacement, answer)
    answer = _SET_BUILDER.sub(r"\1", answer.strip())
    return _OUTSIDE.sub(_rays, _MATRIX.sub(_matrix, answer)).strip()


def _rays(outside: re.Match[str]) -> str:
    """The union for "x < 1 or x > 2", which math-verify would take for a list."""
    closing, opening = ")" if outside[2] == "<" else "]", "(" if outside[4] == ">" else "["
    return rf"(-\infty, {outside[3]}{closing} \cup {opening}{outside[5]}, \infty)"


def _matrix(lists: re.Match[str]) -> str:
    """A matrix for [[1, 2], [3, 4]] or [1 2; 3 4]. But [1; 2] is an interval in Europe."""
    rows = [row.strip() for row in re.split(r"\] ?, ?\[|;", lists[1] or lists[2])]
    cells = [row.split("," if "," in row or lists[1] else None) for row in rows]
    if lists[2] and list(map(len, cells)) == [1, 1]:
        return f"[{', '.join(rows)}]"
    return r"\begin{pmatrix}" + r" \\ ".join(map(" & ".join, cells)) + r"\end{pmatrix}"


@lru_cache(maxsize=4096)
def _quantity(answer: str) -> tuple[str, str | None]:
    said = undecorated(answer).rstrip(".")
    if word := _TRUTH.get(re.sub(r", (?!yes|no\b|true|false).*", "", said.lower())):
        return rf"\text{{{word}}}", None
    return (r"\emptyset", None) if _NOTHING.fullmatch(said) else units.split(latex(answer))


def magnitude(answer: str) -> str:
    """An answer in LaTeX, without its unit or base."""
    return _quantity(answer)[0]


def parsed(answer: str) -> Value:
    size, unit = _quantity(answer)
    return qualified(canonical(size), unit)


def canonical(answer: str) -> str:
    """One spelling for answers that differ only in spacing and notation."""
    return re.sub(r"(?<!\d) | (?!\d)", "", latex(answer))


@lru_cache(maxsize=4096)
def rational(answer: str) -> Fraction | None:
    """The value of a plain number or fraction."""
    text = canonical(answer)
    if _DECIMAL.fullmatch(text):
        return Fraction(text)
    if (match := _FRACTION.fullmatch(text)) and (below := int(match[4] or match[6])):
        size = int(match[2] or 0) + Fraction(int(match[3] or match[5]), below)
        return -size if match[1] else size
    return None


def _says_nothing(value: str) -> bool:
    return bool(_PUNCTUATION.fullmatch(value)) and not _MEANINGFUL.fullmatch(value.strip("$ "))


def _runs(text: str) -> Iterator[re.Match[str]]:
    """Runs of maths. A bracket that was opened among words, as in "(see step 3) 5", ends one."""
    for run in _EXPRESSION.finditer(text):
        start, depth = run.start(), 0
        for at, character in enumerate(run[5] or "", start):
            if character == ")" and not depth:
                yield from _EXPRESSION.finditer(text, start, at)
                start = at + 1
            depth = max(0, depth + (character in "([") - (character in ")]"))
        yield from [run] if start == run.start() else _EXPRESSION.finditer(text, start, run.end())


def _expressions(text: str) -> list[tuple[int, int, str]]:
    """Each expression's start, end and text. "2, 3 and 5" is one expression."""
    found: list[tuple[int, int, str]] = []
    for match in _runs(text):
        start, value = match.start(), match[match.lastindex or 0].strip(" \n.,*")
        if match[5] and not (re.search(r"[\d\\+^=√α-ω∞∅ℝ]|\w/\w", value) or value == text.strip()):
            continue
        if _says_nothing(value):
            continue
        if found and _AND.fullmatch(text, found[-1][1], start):
            start, _, earlier = found.pop()
            value = listed([earlier, value])
        found.append((start, match.end(), value))
    return found


def _rounds(decimal: str, exact: str) -> bool:
    """Whether a decimal restates a value. Beside a root or π it is taken to."""
    if not (match := re.fullmatch(r"-?\d{1,90}\.(\d{2,90})", decimal, re.ASCII)) or "." in exact:
        return False
    if (value := rational(exact)) is None:
        return bool(re.search("sqrt|pi|[√π]", exact))
    return abs(value - Fraction(decimal)) < Fraction(1, 10 ** len(match[1]))


def listed(values: list[str]) -> str:
    """Several values as one answer. The same number in two forms is one value."""
    distinct: dict[object, str] = {}
    for value in values:
        if not any(_rounds(value, other) for other in values):
            distinct.setdefault(rational(value) or canonical(value), value)
    return ", ".join(distinct.values())


def joins(gap: str) -> bool:
    """Whether the text between two boxes makes them parts of one answer."""
    words = re.sub(rf"{_SPACING}|[$\s]", "", undecorated(gap))
    return bool(_BETWEEN_BOXES.fullmatch(words))


def _outcome(value: str) -> str:
    """What a calculation ends on. An equation, or a list of solutions, stays whole."""
    *earlier, final = re.split(r", (?=[^,=]*=)", value)
    left, _, right = final.rpartition("=")
    if earlier:
        unknowns = {part.partition("=")[0].strip() for part in (*earlier, final)}
        if len(unknowns) == 1:
            return ", ".join(map(_outcome, (*earlier, final)))
        return right.strip() if "=" in left else value
    has_variable = re.search(r"(?<![\\a-z])[a-zA-Z]", re.sub(r"\\text\{[^{}]*\}", "", left))
    return (
        right.strip() if left and "," not in left and ("=" in left or not has_variable) else value
    )


def _result(text: str, start: int, end: int, value: str, question: Question) -> str:
    """An expression without the calculation that leads to it, and with its scale word."""
    value = _outcome(value)
    if re.fullmatch(r"-?\d+(?:[.,]\d+)*", value):
        for term in terms.within(text, question):
            if term.start <= start < term.end and re.search(" [a-z]{2,} ", term.value or ""):
                return term.value or ""  # words tie it to another number: 2 hours 30 minutes
        scaled = number.size(value + text[end : end + 12], question)
        plain = number.size(value, question)
        if scaled and (scaled != plain or numerals.decimal_mark(question.language) == ","):
            value = scaled.lstrip("<>≤≥")
    if not re.search(r"[\d})]$|pi$|π$", value):
        return value
    sign = bounds.in_prose(text[:start], question) or bounds.after(text[end:], question)
    return sign + value + units.following(text[end:])


def _wants_an_amount(question: Question) -> bool:
    """If so, "3 and 3/4" is no list, and the other numbers of a sentence are circumstances."""
    return bool(re.search(r"\b[Hh]ow (?:m|long|far|old)", (question.stem or question.text)[-300:]))


def _is_plain_prose(sentence: str) -> bool:
    return not re.search(r"[\\=]|\$(?!\d)", sentence)


def boxed(content: str, question: Question) -> str | None:
    return None if _says_nothing(content) else content.strip()


def read(content: str, question: Question) -> str | None:
    """The expression that a statement opens with."""
    text = re.sub(r"(?<![\w)])\*\*|\*\*(?![\w(])|`", "", content).strip()
    text = re.sub(r"^(-?)[A-Z]{1,3}\\?\$", r"\1$", text)
    if _AMOUNT.fullmatch(text) and (_wants_an_amount(question) or text.startswith("$")):
        return number.size(text, question)
    if text.count("$") == 1 or text.endswith("$$") and text.count("$") == 2:
        text = text.replace("\\$", "").replace("$", "")
    if word := yes_no.opening(undecorated(text), question):
        return word
    if nothing := _NOTHING.match(text):
        return nothing[0]
    sign, text = bounds.opening(text, question)
    found = _expressions(text)
    if found and found[0][0] == 0:
        return sign + _result(text, *found[0], question) or None
    if size := number.size(text, question):
        return sign + size
    return text if text.isalpha() and text.isascii() and not sign else None


def field(source: str, question: Question) -> str | None:
    """A JSON object such as {"a": 1, "b": 4} lists the parts of one answer."""
    parts = literals.parsed(source)
    return ", ".join(map(str, parts.values())) if isinstance(parts, dict) else None


def reference(text: str, question: Question) -> str | None:
    """A reference is one expression, perhaps in pieces between delimiters, or in a sentence."""
    if word := yes_no.opening(text, question):
        return word
    outside = re.sub(_DELIMITED, " ", text, flags=re.DOTALL)
    if outside == text:
        return text or None
    if re.search(r"\b(?!and\b)[A-Za-z]{3}", outside):
        return read(text, question) or last(text, question)
    pieces = re.sub(_DELIMITED, lambda m: m[m.lastindex or 0].strip(), text, flags=re.DOTALL)
    return re.sub(r",? (?:and|or) ", ", ", pieces).rstrip(". ") or None


def last_passage(text: str, question: Question) -> Span:
    """The last displayed formula or sentence that has maths."""
    if not (end := re.search(r"\d|\$|[)\]]\\", text[::-1])):
        return 0, 0
    at = len(text) - end.start()
    display = _DISPLAY.search(text, max(0, at - MAX_ANSWER), at)
    span = display.span() if display else sentence_span(text, at)
    return number.last_passage(text, question) if _is_plain_prose(text[slice(*span)]) else span


def last(text: str, question: Question) -> str | None:
    """The last expression that is more than a variable's name or a part of the question."""
    sentence = text[slice(*last_passage(text, question))]
    if _wants_an_amount(question) and _is_plain_prose(sentence):
        size, unit = number.measured(number.last(text, question) or "")
        if numerals.is_plain(size):
            is_kept = unit == "%" or units.split(f"{size} {unit}")[1]
            return f"{size} {unit}".replace(" %", "%") if is_kept else size
    sentence = sentence if _DISPLAY.fullmatch(sentence) else sentence.replace("**", "")
    found = [x for x in _expressions(sentence) if not sentence.endswith("not ", 0, x[0])]
    found = [x for x in found if not re.fullmatch(r"[A-Za-z](?:_\w)?", x[2])] or found
    if not found:
        return None
    _, term = echoes.result([terms.Term(*x) for x in found], sentence, question)
    return _result(sentence, term.start, term.end, term.value or "", question) or None


def bare(text: str, question: Question) -> str | None:
    """One expression and no words."""
    found = _expressions(text)
    return read(text, question) if len(found) == 1 and found[0][:2] == (0, len(text)) else None
