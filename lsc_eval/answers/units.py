"""The unit or the base that follows a quantity. Babel knows the units' names."""

import re
from functools import cache, lru_cache

from babel import Locale
from babel.units import format_unit

_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
_BASE = re.compile(r"(\d[\dA-F.]*) ?(?:_\{?\(?(\d+)\)?\}?|([₀-₉]+)|\(?(?:in )?base[ -](\d+)\)?)")
_TEXT = r"\\(?:text(?:rm|normal)?|mathrm|mbox) ?\{"
_POWER = r"\^\{?-?\d\}?"
_UNIT = re.compile(
    rf"(?:(?<=[\d}})])|(?<=\\pi))(?: *(?={_TEXT})| +|(?=[kcm]m|kg|m[lL]))"
    rf"((?:{_TEXT}|[^\W\d]|[ /}}°]|{_POWER})+)$"
)
_FOLLOWING = re.compile(
    r" ?\(?(?:in )?base[ -]\d+\)?|[₀-₉]+"
    r"| ?(?:(?:square|cubic) )?[^\W\d²³]+(?:(?:/| per )[^\W\d²³]+)?(?:[²³]|\^\d)?"
)
_DEGREES = re.compile(rf" ?\^\{{?\\circ ?\}}? ?(?:{_TEXT} ?)?([CF])\}}?$")
_VARIABLE = re.compile(r"(?<![\\A-Za-z])[A-Za-z]")
# Other single letters are far more often variables.
_LETTERS = ("m", "g", "s", "h", "L", "%")
_AFTER = re.compile(
    r"(?:[ \u202f~$*]|\\[ ;]|" + _TEXT + r"){0,5}"
    r"([%€£¥₹¢](?!\d)|°?[^\W\d]+(?:\^\{?-?\d\}?)?(?:/[a-z]+(?:\^\{?\d\}?)?| [A-Za-z]+\b){0,3})"
)
_COMPOUND = re.compile(rf"(?:}}?{_POWER}|[·⋅*/][A-Za-z]+|/\([^()]*\))+")
_NO_UNIT = re.compile(r"in \w|point \d|(?<=\d)(?:st|rd)\b")
# Babel has no everyday names for money. A pound is one word, whether it is weighed or spent.
_MONEY = {
    name: unit
    for unit, names in {
        "money-dollar": "$ dollar usd",
        "money-cent": "¢ cent",
        "money-euro": "€ euro eur",
        "money-yen": "¥ yen yuan",
        "money-rupee": "₹ rupee",
        "mass-pound": "£",
    }.items()
    for name in names.split()
}


@cache
def _names() -> dict[str, str]:
    """The unit for each English name and symbol."""
    names: dict[str, str] = {}
    for length in ("long", "short", "narrow"):
        for locale in ("en_US", "en_GB"):
            for unit in map(str, Locale.parse(locale).unit_display_names):
                for count in (1, 2):
                    written = format_unit(count, unit, length, locale=locale)
                    names.setdefault(_spelling(written.replace(str(count), "", 1)), unit)
    return names


def _spelling(unit: str) -> str:
    return re.sub(rf"{_TEXT}|[\s{{}}^]", "", unit).replace("²", "2").replace("³", "3")


def _named(written: str) -> str | None:
    """The unit that is written. None for other words, such as the things that were counted."""
    name = _spelling(written)
    if len(name) == 1 and name not in _LETTERS and "\\" not in written:
        return None
    unit = _names().get(name) or _names().get(name.lower() if len(name) > 3 else name)
    if unit or len(parts := re.split(" per |/", written)) == 1:
        return unit
    ending = "-" + "-per-".join((_named(part) or "").partition("-")[2] for part in parts)
    return next((unit for unit in _names().values() if unit.endswith(ending)), None)


def split(quantity: str) -> tuple[str, str | None]:
    """A quantity in LaTeX, as its magnitude and its unit or base."""
    if base := _BASE.fullmatch(quantity):
        return base[1], f"base {base[base.lastindex or 0].translate(_SUBSCRIPTS)}"
    if found := _UNIT.search(_DEGREES.sub(r" °\1", quantity)):
        size = found.string[: found.start()]
        # After a variable, plain letters are more variables, as in b^2 - 4 ac.
        is_algebra = "\\" not in found[1] and _VARIABLE.search(size.rpartition("=")[2])
        if not is_algebra and (unit := _named(found[1])):
            return size, unit
    return quantity, None


def following(text: str) -> str:
    """The unit or base that a text opens with, as it is written."""
    found = _FOLLOWING.match(text)
    if not found or re.match(r" in\b(?! base)", found[0]):  # the preposition, not inches
        return ""
    return found[0] if split(f"1{found[0]}")[1] else ""


@lru_cache(maxsize=4096)
def named(written: str) -> str | None:
    """The unit that these words name after a number. "km/h" and "kilometres per hour" are one."""
    if written.lower().rstrip("s") in _MONEY:
        return _MONEY[written.lower().rstrip("s")]
    unit = _named(written) or (written.isupper() and _names().get(written)) or None
    return None if unit == "angle-degree" else unit  # it may stand for °C


def with_currency(statement: str) -> str:
    """The statement with a lone "$" that opens it kept from being taken for a maths delimiter."""
    return statement.replace("$", "US$") if re.fullmatch(r"[* ]*\$[^$]*", statement) else statement


def _end_of_unit(text: str, end: int) -> int:
    rest = _COMPOUND.match(text, end)
    return rest.end() if rest else end


def beside(text: str, start: int, end: int) -> tuple[str, int]:
    """The unit or currency of the number that stands there, if any, and where the two end."""
    if after := _AFTER.match(text, end):
        words = after[1].split(" ")
        for count in range(len(words), 0, -1):
            written = " ".join(words[:count])
            for unit in (written, written.partition("/")[0]):
                if named(unit) and not _NO_UNIT.match(text, after.start(1)):
                    return unit, _end_of_unit(text, after.start(1) + len(written))
    sign = re.search("[$€£¥₹]", text[max(0, start - 1) : end])
    return sign[0] if sign and not text.startswith("$", end) else "", end


def further_parts(text: str, end: int, unit: str) -> int | None:
    """Where a quantity in several units ends, such as "2 hours and 30 minutes"."""
    if not (number := re.compile(r"(?: and)? (\d+)").match(text, end)):
        return None
    other, end = beside(text, *number.span(1))
    first, second = named(unit) or "", named(other) or ""
    is_a_part = first != second and first.partition("-")[0] == second.partition("-")[0]
    return further_parts(text, end, other) or end if is_a_part else None
