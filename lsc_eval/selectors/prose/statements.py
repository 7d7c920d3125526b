"""What can be said of two responses without a model: that they are the same, or that they differ.

The models read past one changed sign or word, and take a hedge to agree with each side of it.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

import regex

from lsc_eval.answers import units
from lsc_eval.core.values import Question
from lsc_eval.selectors.prose.asides import declines, substance
from lsc_eval.selectors.prose.code_forms import code_form, program_form
from lsc_eval.selectors.prose.wording import Wording, numbers, words

SHORT = 200  # characters of a response in which each symbol or alternative bears on the answer
_MARKUP = re.compile(
    r"^[ \t]*(?:[-*+>#]+|\d\d?[.)])[ \t]+(?=\D)|(?<!\d)\*\*|\*\*(?! ?\d)"
    r"|\A\W*(?:(?:final )?answer|label|category|class|sentiment|verdict|result)\**:",
    re.M | re.I,
)
_COMPARISON = re.compile(r"[<>=!]=|[<>≤≥≠]")
_OPERATOR = re.compile(
    rf"{_COMPARISON.pattern}|[=+×÷±^%&|~]|(?<=\w)#|(?<=\b\w)-(?![\w-])|^[-*/#]+$"
    r"|(?:(?<=\b\w)|(?<=[\d)])) ?[-*/] ?(?=\w\b|[\d(])"
)
# An emoji after a finished sentence or a bold name is decoration, unless it gives a verdict.
_DECORATION = regex.compile(r"(?V1)(?<=\w[.!?*]+)[\s\p{So}\p{Sk}\ufe0f--[✅✔✓❌✖✗👍👎🟢🔴]]+")
_SIGN = regex.compile(r"(?V1)[\p{So}\p{Sc}--°]")
_OR = r"(?:or|oder|ou|или) (?:(?:maybe|perhaps|possibly|in|on|an?|the) )*"
_NAMED_ALTERNATIVES = re.compile(rf"\b([A-Z]\w*|\d+) {_OR}(?:[A-Z]\w* )*([A-Z]\w*|\d+)")
_ALTERNATIVES = re.compile(rf"(\w+),? {_OR}(\w+)")
_UNSURE = re.compile(
    r"\b(?:either|maybe|perhaps|(?:could|might|may) be)\b|^(?:\S+ ){2,5}\S+$", re.I
)
_LIST_MARK = re.compile(r"\s*(?:[,;/\n]|\band\b)+\s*")
_AMOUNT_AND_WORD = re.compile(r"(?<![\w.,])(\d[\d.,]* ?|[a-z-]+ )(?=(?!in\b|[ap]m\b)([a-z]+)\b)")
_LABEL = re.compile(r"\W*[^\W\d][\w-]*(?: [\w-]+)?(?:\W*| [\w-]+)")
_ARTICLES = ("the", "a", "an")
_IN_A_SENTENCE = {"it", "is", "was", "did", "i", "that", "this", "you", "use", "probably"}


@dataclass(frozen=True)
class Statement:
    """Responses with one `key` are the same. `prose` is what the models read, and is empty for
    code and refusals. `symbols` are its numbers and operators, and `signs` its emoji and
    currencies. A short one has its `quantities` and, if it is a hedge or a list, `alternatives`."""

    key: Hashable
    prose: str = ""
    words: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    signs: tuple[str, ...] = ()
    alternatives: frozenset[str] = frozenset()
    quantities: frozenset[tuple[str, str]] = frozenset()
    opener: int = 0
    is_label: bool = False

    @classmethod
    def of_prose(cls, text: str, question: str, labels: Collection[str]) -> "Statement":
        prose = substance(text)
        plain = _MARKUP.sub("", _DECORATION.sub(" ", prose)).strip()
        said = tuple(word.casefold() for word in words(plain) if not numbers(word))
        figures = [re.sub(r"(?<![\d.])0(?=\d)", "", number) for number in numbers(plain)]
        symbols = (*figures, *map(str.strip, _OPERATOR.findall(plain)))
        signs, opener = _SIGN.findall(plain), Wording.of(plain[:SHORT]).opener
        tokens = re.findall(r"\w+", plain.casefold())
        is_label = 0 < len(said) <= 3 and not (figures or opener or _IN_A_SENTENCE & {*said})
        return cls(
            (*tokens, "", *symbols, *signs) if tokens else plain.rstrip(".!"),
            prose,
            said,
            symbols,
            tuple(signs),
            _alternatives(plain, question, labels) if len(plain) <= SHORT else frozenset(),
            _quantities(plain) if len(plain) <= SHORT else frozenset(),
            opener,
            is_label and bool(_LABEL.fullmatch(plain)),
        )

    def differs_from(self, other: "Statement") -> bool:
        """For two with different keys. False leaves it to the models."""
        if not (self.prose and other.prose) or self.opener * other.opener < 0:
            return True
        are_short = max(len(self.prose), len(other.prose)) <= SHORT
        if self.signs and other.signs and self.signs != other.signs:
            if self.words == other.words or (are_short and {*self.signs}.isdisjoint(other.signs)):
                return True
        # The reasons for a yes or a no may name alternatives.
        wavers = "no" in self.alternatives | other.alternatives
        is_verdict = self.opener and other.opener and not wavers
        if not is_verdict and (self._hedges_on(other) or other._hedges_on(self)):
            return True
        if self.words == other.words:
            return self._has_other_symbols_than(other)
        if self.is_label and other.is_label:
            return not (self._shortens(other) or other._shortens(self))
        amounts, others = dict(self.quantities).keys(), dict(other.quantities).keys()
        if amounts and amounts == others and self.quantities.isdisjoint(other.quantities):
            return True
        return are_short and self._has_other_sign_than(other)

    def _has_other_sign_than(self, other: "Statement") -> bool:
        """Whether they have different comparisons, or one's number is the other's negative."""
        own, theirs = set(self.symbols), set(other.symbols)
        if own != theirs and {s.lstrip("-") for s in own} == {s.lstrip("-") for s in theirs}:
            return True
        own, theirs = ({*filter(_COMPARISON.fullmatch, one)} for one in (own, theirs))
        return bool(own and theirs) and own != theirs

    def _has_other_symbols_than(self, other: "Statement") -> bool:
        """One may add a calculation or a detail, but "A+" is not "A"."""
        fewer, more = sorted((Counter(self.symbols), Counter(other.symbols)), key=Counter.total)
        if fewer < more:
            return len(self.prose) <= SHORT and not any(map(numbers, more - fewer))
        return self.symbols != other.symbols

    def _hedges_on(self, other: "Statement") -> bool:
        """Whether the other names only some of this one's alternatives."""
        named = self.alternatives.intersection((*other.words, *other.symbols))
        return bool(named) and named != self.alternatives

    def _shortens(self, label: "Statement") -> bool:
        """Whether this is the label without its article or plural, or a part of its name."""
        own, whole = (
            {word.removesuffix("s") for word in one.words if word not in _ARTICLES}
            for one in (self, label)
        )
        is_a_name = all(word[0].isupper() for word in words(label.prose)[-1:])
        return bool(own) and (whole == own or (own < whole and is_a_name))


def _quantities(text: str) -> frozenset[tuple[str, str]]:
    """Each number that has a unit, with that unit."""
    found = set()
    for written, word in _AMOUNT_AND_WORD.findall(text):
        if (amount := numbers(written)) and (unit := units.split(f"1 {word}")[1]):
            found.add((amount[-1], unit))
    return frozenset(found)


def _alternatives(text: str, question: str, labels: Collection[str]) -> frozenset[str]:
    """A word for each side of an "or" that is left open, or for each item of a list of labels."""
    items = _LIST_MARK.split(text.rstrip(".").casefold())
    if len(items) > 1 and all(item in labels for item in items):
        return frozenset(word for item in items for word in re.findall(r"[^\W_]+", item)[-1:])
    for between, *both in re.findall(r"([Bb]etween )?(\w+) and (\w+)", text):
        is_range = between and all(side.isdigit() and side not in question for side in both)
        if is_range or (both[0].istitle() and all(side.casefold() in labels for side in both)):
            return frozenset(map(str.casefold, both))
    found = _NAMED_ALTERNATIVES.search(text) or (
        _UNSURE.search(text) and _ALTERNATIVES.search(text)
    )
    if not found or any(len(re.findall(rf"\b{side}\b", text)) > 1 for side in found.groups()):
        return frozenset()
    return frozenset((numbers(side) or [side.casefold()])[0] for side in found.groups())


def _presented(text: str, known: Collection[Hashable]) -> Hashable | None:
    """The known code that follows a few plain words, as in "Use xs[::-1]." """
    lead = re.match(r"[A-Za-z ,':\n]{,80}", text)
    if not (known and lead) or len(text) > 10 * SHORT or Wording.of(lead[0]).negated:
        return None
    rests = (text[gap.end() :].removesuffix(".") for gap in re.finditer(r"^|\s+", lead[0]))
    forms = (code_form(f"```\n{rest}\n```") for rest in rests)
    return next((form for form in forms if form in known), None)


def statements(question: Question, texts: Sequence[str]) -> list[Statement]:
    """Whatever the question names, or a response gives alone, may be a label."""
    labels = {_MARKUP.sub("", t).strip(" .").casefold() for t in texts if len(t) <= SHORT}
    labels.update(re.findall(r"\b[a-z][\w-]*", question.text), ["yes", "no"])
    is_program = question.kind == "code"
    forms = {
        t: program_form(t, question.entry_point) if is_program else code_form(t) for t in texts
    }
    known = set(forms.values()) - {None}

    def statement(text: str) -> Statement:
        if declines(text):
            return Statement("refusal")
        form = forms[text] or _presented(text, known)
        return Statement.of_prose(text, question.text, labels) if form is None else Statement(form)

    return list(map(statement, texts))
