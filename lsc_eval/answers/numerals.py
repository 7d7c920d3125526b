"""Numbers in any script and with any language's marks, in one plain form: -1250.5."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from functools import cache

from babel import UnknownLocaleError
from babel.numbers import get_decimal_symbol

from lsc_eval.answers import myriads
from lsc_eval.core.errors import InputError

MAX_DIGITS = 100
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_ORDINALS = (
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
    "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {word: n for words in (_SMALL, _ORDINALS) for n, word in enumerate(words.split())} | {
    form: 20 + 10 * n for n, word in enumerate(_TENS.split()) for form in (word, f"{word[:-1]}ieth")
}
SCALES = {
    12: "dozen",
    10**2: "hundred",
    10**3: "thousand|tausend|mil(?! m|h)|тысяч[аи]?|тыс",
    10**5: "lakhs?",
    10**6: "millions?|millionen|mill[oó]n(?:es)?|milh(?:ão|ões)|milion[ei]|миллион(?:а|ов)?|млн"
    "|ล้าน",
    10**7: "crores?",
    10**9: "billion|bn|mil millones|milliarden?|milliards?|миллиард(?:а|ов)?|млрд",
    10**12: "trillion",
}
SUPERSCRIPTS = "⁰¹²³⁴-⁻ⁿⁱˣʸᵃᵇᵏᵐᵗ"
PLAIN = re.compile(r"0|-?[1-9]\d{0,20}", re.ASCII)
CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹]|USD|EUR|GBP|INR|Rs\.?) ?"
_THIN_SPACE = "\u00a0\u202f\u2009'’"
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:_\d{3})+|[1-9]\d?(?:_\d\d)+_\d{3}")
_FRACTION = re.compile(r"\\[dt]?frac\s*(?:\{\s*(-?[\d.]+)\s*\}|(\d))\s*(?:\{\s*([\d.]+)\s*\}|(\d))")
_COUNT = "|".join(_SMALL.split())
_MIXED = re.compile(
    rf"(?<![\w.-])(\d+|{_COUNT}) and (a|{_COUNT})[ -]"
    rf"(half|quarter|{'|'.join(_ORDINALS.split()[3:])})s?\b"
)
_SCALE = "|".join(f"(?P<x{n}>{words})" for n, words in SCALES.items())
# Two stars with a space on one side only are bold type.
_EXPONENT = (
    r"(?:\s?\^\s?|\*\*| \*\* )[{(]?(?P<NAME>[+-]?\d{1,3})(?![\d.]\d|\d|\s?[-+/^]\d|[a-z]\b)[})]?"
)


@cache
def decimal_mark(language: str) -> str:
    """The language's decimal point or comma."""
    if language == "en":  # Babel takes longer to load a language than a small file does to read
        return "."
    try:
        return get_decimal_symbol(language.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise InputError(f"Unknown language {language!r}. Use a code such as en or de.") from None


@cache
def token(mark: str) -> re.Pattern[str]:
    """The pattern of one number, with its sign, fraction, power and scale word."""
    # Languages with a decimal comma group by plain spaces too; in English "3 100" is two numbers,
    # but no number is written "000", and "3 750,00" has a decimal comma.
    spaces = _THIN_SPACE + (" " if mark == "," else "")
    spaced = r"\d{1,3}(?: \d{3}){0,3} 0\d\d(?: \d{3})*(?!\d)|\d{1,3}(?: \d{3})+(?=,\d\d?(?!,?\d))"
    digits = rf"(?:{spaced}|\d{{1,3}}(?:[{spaces}]\d{{3}}(?!\d))+|\d+)(?:[.,]\d+)*|(?<![\w.])\.\d+"
    return re.compile(
        rf"(?P<minus>(?<![0-9A-Za-z)%-])-(?:{CURRENCY})?)?"
        r"(?:(?P<whole>\d{1,3})(?: and)? (?=\d\d?/\d))?"
        rf"(?P<digits>{digits})(?:/(?P<below>\d+)(?![\d/])|[eE](?P<e>[+-]?\d{{1,3}})\b"
        rf"|\s?(?:[×x*·]|\\times|\\cdot)\s?10{_EXPONENT.replace('NAME', 'tens')}"
        rf"|{_EXPONENT.replace('NAME', 'power')})?"
        rf"(?P<scale>\s{{0,2}}(?i:{_SCALE})(?![a-zа-я]))?"
    )


def raised(text: str) -> str:
    """The text with powers and indices as LaTeX writes them: 2^{n} for 2ⁿ, and a_{n} for aₙ."""

    def in_latex(small: re.Match[str]) -> str:
        letters = unicodedata.normalize("NFKC", small[0]).replace("−", "-")
        return f"{'^' if small[1] else '_'}{{{letters}}}"

    return re.sub(f"([{SUPERSCRIPTS}]+)|(?<=[A-Za-z])[₀-₉ₐ-ₜ]+", in_latex, text)


def _in_figures(mixed: re.Match[str]) -> str:
    """2 3/4 for "two and three quarters"."""
    whole, above = (WORDS.get(word, 1 if word == "a" else word) for word in mixed.group(1, 2))
    below = {"half": 2, "quarter": 4}.get(mixed[3]) or WORDS[mixed[3]]
    return f"{whole} {above}/{below}"


def in_ascii(text: str) -> str:
    """The text with its numbers in ASCII and out of LaTeX."""
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text)
        text = re.sub(r"(?<=\d)．(?=\d)", ".", re.sub("[−–－]", "-", text))
        text = raised(text)
        text = re.sub("[¼-¾⅐-⅞]", lambda m: f" {unicodedata.normalize('NFKC', m[0])}", text)
        text = myriads.in_figures(text.replace("⁄", "/"))
    if "\\" in text or "{" in text:
        text = re.sub(r",\\!\s*|\{,\}", ",", text).replace("\\,", "\u202f").replace("\\!", "")
        text = re.sub(r"(?<=\d)(?=\\[dt]?frac)", " ", text)  # a mixed number
        text = _FRACTION.sub(lambda m: f"{m[1] or m[2]}/{m[3] or m[4]}", text)
        text = re.sub(r"\^\{?\\circ\}?", "°", text.replace("\\$", "$").replace("\\%", "%"))
    return _MIXED.sub(_in_figures, text.replace("half a ", "1/2 ")) if " a" in text else text


def _values(digits: str, mark: str) -> list[str]:
    """One number with a decimal point, or several if the marks make it a list."""
    bare = re.sub(f"[ {_THIN_SPACE}]", "", digits)
    marks = re.findall("[.,]", bare)
    if not marks:
        return [bare]
    last = marks[-1]
    head, _, tail = bare.rpartition(last)
    if len(marks) == 1:
        groups = last == "," if mark == "." else last == "." and mark == ","
        if groups and bare == digits and _GROUPED.fullmatch(f"{head}_{tail}"):
            return [head + tail]
        is_a_list = last == "," and mark == "." and bare == digits
        return [head, tail] if is_a_list else [f"{head}.{tail}"]
    if len(set(marks)) == 1 and _GROUPED.fullmatch(bare.replace(last, "_")):
        return [bare.replace(last, "")]
    if marks.count(last) == 1 and _GROUPED.fullmatch(head.replace(marks[0], "_")):
        return [f"{head.replace(marks[0], '')}.{tail}"]
    return [part for item in bare.split(",") for part in _dotted(item)]


def _dotted(item: str) -> list[str]:
    return item.split(".") if item.count(".") > 1 else [item]


def plain(value: Fraction) -> str:
    """The one way in which a value is written."""
    places = value.denominator.bit_length()
    scaled = value * 10**places
    if scaled.denominator != 1:
        return str(value)  # 1/3 has no plain decimal form
    text = format(Decimal(f"{scaled.numerator}e-{places}"), "f")
    return text.rstrip("0").rstrip(".")


def value_of(match: re.Match[str], mark: str) -> str | None:
    """The value of a matched number; of a list such as "1,2,3", the last."""
    if PLAIN.fullmatch(match[0]):
        return match[0]
    if len(match[0]) > MAX_DIGITS:
        return None
    values = _values(match["digits"], mark)
    try:
        value = Fraction(values[-1]) ** int(match["power"] or 1)
        if match["below"]:
            value = value / int(match["below"]) + int(match["whole"] or 0)
    except ZeroDivisionError:
        return None
    scale = next((n for n in SCALES if match[f"x{n}"]), 1)
    value *= scale * Fraction(10) ** int(match["e"] or match["tens"] or 0)
    if max(value.numerator, value.denominator).bit_length() > 11 * MAX_DIGITS:
        return None
    return plain(-value if match["minus"] and values[-1] == values[0] else value)


def spelled(text: str) -> str | None:
    """An English number in words, such as "twenty-first" or "two hundred and five apples"."""
    text = re.sub("^a (?=dozen|hundred|thousand|[mb]illion)", "one ", text.lower())
    words = [word for word in re.findall(r"\w+", text) if word not in ("the", "and")]
    total = group = used = 0
    for word in words:
        scale = next((n for n, names in SCALES.items() if re.fullmatch(names, word)), 0)
        if word in WORDS and (not used or group % (10 if WORDS[word] < 10 else 100) == 0):
            group += WORDS[word]
        elif scale and group:
            total, group = (total, group * scale) if scale <= 100 else (total + group * scale, 0)
        else:
            break
        used += 1
    rest = " ".join(words[used:])  # a unit may follow, but not the rest of a fraction or phrase
    is_whole = not re.search(r" |^(?:of|half|halves|quarters?|thirds?|\w+[^n]ths?)$", rest)
    return str(total + group) if used and is_whole and rest not in WORDS else None


def is_plain(answer: str) -> bool:
    """Whether an answer is a decimal or a fraction, and not an expression."""
    return bool(re.fullmatch(r"-?(?:\d*\.?\d+|\d+/[1-9]\d*)", answer))


def is_a_list(match: re.Match[str], mark: str) -> bool:
    return len(_values(match["digits"], mark)) > 1
