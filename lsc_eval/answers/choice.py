"""The option of a multiple-choice question, named by its letter or its text."""

import re
from string import ascii_uppercase as LETTERS

from lsc_eval.answers import number
from lsc_eval.answers.markers import sentence_around, sentence_span
from lsc_eval.answers.text import clause, normalise, undecorated, words
from lsc_eval.core.values import Question, Span

_LEAD_IN = re.compile(
    r"^(?:(?:the |la |l'|die |a )?(?:option|choice|letter|answer|opción|opção|opzione|letra|lettre"
    r"|alternativa|вариант|选项)[\s:]*(?![a-z]{2})|la (?=\(?[A-Z]\b))",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""^["'“‘<\[]{1,2}([A-Z])["'”’>\]]{1,2}(?!\w)""")
_ALONE = re.compile(r"[(\[]?([A-Z])[)\]]?\.?")
_SET_OFF = re.compile(r"[(\[（]?([A-Za-z])(?:[)\]）}]|[.:,;](?:\s|$)|$|[\u3000-\uffef])")
# "A" and "I" are words too: before another word they count only if it starts a reason.
# A letter before an operator is a variable.
_BEFORE_WORDS = re.compile(
    r"(?!. ?(?:[=<>≈+*/^]|\\(?:approx|times|cdot)))"
    r"(?:([B-HJ-Z])\s|([AI])\s+(?:[^a-z\s]|(?:because|since|as|which|is)\b))"
)
_SEVERAL = re.compile(r"\(?[A-Z]\)?(?:,\s*|\s+(?:or|and)\s+|/)\(?[A-Z]\)?(?:$|[,.]|\s+(?:or|and))")
_MENTION = re.compile(
    r"(?i:option|choice|choose|pick|select|go with)[ *]+\(?([A-Z])\b"
    r"|(?<![\w)])\(([A-Z])\)|\*\*([A-Z])[.)*]"
)
_IN_BOLD = re.compile(r"\b(?:is|are|be|go with|choose) \*\*([^*\n]+)\*\*")
_FULL_WIDTH = str.maketrans("ＡＢＣＤＥＦＧＨＩＪ", "ABCDEFGHIJ")
_TRAILING = " \n.*$\\]"
_REJECTED = re.compile(r"\b(?:not|incorrect|wrong|false|neither|eliminat\w+|rules? out)\b|n't\b")


def _spelling(text: str) -> str:
    """Signs and decimal points tell options apart, so only words are normalised fully."""
    text = undecorated(text).rstrip(".")
    return re.sub(r"[\s$\\]", "", text) if re.search(r"[\d+<>=]", text) else normalise(text)


def _only(indices: list[int]) -> str | None:
    return LETTERS[indices[0]] if len(indices) == 1 and indices[0] < len(LETTERS) else None


def _in_range(letter: str, question: Question) -> str | None:
    return letter if letter in LETTERS[: len(question.choices) or None] else None


def by_text(text: str, question: Question) -> str | None:
    """The only option with this text, exactly or else in another spelling."""
    for key in (str.strip, _spelling):
        wanted = key(text)
        if letter := _only([i for i, c in enumerate(question.choices) if key(c) == wanted]):
            return letter
    return None


def by_name(content: str, question: Question) -> str | None:
    """The option whose letter a statement opens with, or whose text it is."""
    text = undecorated(content).translate(_FULL_WIDTH)
    if (alone := _ALONE.fullmatch(text)) and _in_range(alone[1], question):
        return alone[1]
    if letter := by_text(content, question):
        return letter
    text = _QUOTED.sub(r"(\1)", _LEAD_IN.sub("", text))
    if _SEVERAL.match(text):
        return None
    if match := _SET_OFF.match(text) or _BEFORE_WORDS.match(text):
        return _in_range(match[match.lastindex or 1].upper(), question)
    return by_text(clause(text), question)


def read(content: str, question: Question) -> str | None:
    """The option that a statement names, or the only one whose number it gives without a unit."""
    if letter := by_name(content, question):
        return letter
    if re.search(r"[^\W\d]", undecorated(content)) or not (value := number.read(content, question)):
        return None
    return _only([i for i, c in enumerate(question.choices) if number.bare(c, question) == value])


def last(text: str, question: Question) -> str | None:
    """The option that a response ends on, or else the only one that it asserts in bold."""
    asserted = _in_bold(text, question)
    return _ending(text, question) or (next(iter(asserted)) if len(asserted) == 1 else None)


def last_passage(text: str, question: Question) -> Span:
    """The line, sentence or bold words that `last` reads."""
    if not _ending(text, question):
        return next(iter(_in_bold(text, question).values()), (0, 0))
    text = text.rstrip(_TRAILING)
    line = text[-2000:].rpartition("\n")[2]
    if _is_an_option(undecorated(line)):
        return len(text) - len(line), len(text)
    return sentence_span(text, len(text))


def _in_bold(text: str, question: Question) -> dict[str, Span]:
    return {
        letter: bold.span(1)
        for bold in list(_IN_BOLD.finditer(text))[-20:]
        if not _REJECTED.search("".join(sentence_around(text, bold.start())))
        and (letter := by_name(bold[1], question))
    }


def _is_an_option(line: str) -> bool:
    return bool(_SET_OFF.match(line)) and line.lstrip("(")[0].isupper()


def _ending(text: str, question: Question) -> str | None:
    """The one option that the last sentence names or ends on, unless it rejects it."""
    text = text.rstrip(_TRAILING)
    earlier, _, line = text[-2000:].rpartition("\n")
    if _is_an_option(line := undecorated(line)):
        others = re.search(r"^\W*[A-Z][.):]", earlier, re.MULTILINE)
        return None if others else by_name(line, question)
    sentence = sentence_around(text, len(text))[0]
    if _REJECTED.search(sentence):
        return None
    if named := {"".join(groups) for groups in _MENTION.findall(sentence)}:
        return _in_range(named.pop(), question) if len(named) == 1 else None
    said = words(sentence)
    held = [c for c in question.choices if words(c) in said]
    longest = max(held, key=len, default="")
    if not held or any(words(c) not in words(longest) for c in held):
        return None
    ends = said.endswith(words(longest)) and re.search(r"(?:\bis|\bare|\bbe|[:=≈])\s", sentence)
    signs_agree = _spelling(longest) in (normalise(longest), _tail(sentence, longest))
    return by_text(longest, question) if ends and signs_agree else None


def _tail(sentence: str, option: str) -> str:
    """The sentence's last words, as many as the option has, spelled for comparison."""
    return _spelling(" ".join(sentence.split()[-len(option.split()) :]))


def bare(text: str, question: Question) -> str | None:
    """An option's letter, with or without its text, or its text alone."""
    line = undecorated(text)
    return by_name(line, question) if _SET_OFF.match(line) else by_text(line, question)
