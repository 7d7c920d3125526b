"""The options of a multiple-choice question, named by letter or text. Several are "BD"."""

import re
from string import ascii_uppercase as LETTERS
from unicodedata import digit

from lsc_eval.answers import number, yes_no
from lsc_eval.answers.markers import sentence_around, sentence_span
from lsc_eval.answers.text import clause, normalise, undecorated, words
from lsc_eval.answers.values import without_zero_decimal
from lsc_eval.core.values import Question, Span

MAX_UNLISTED = 10  # options, where the question does not list them
_LEAD_IN = re.compile(
    r"^(?:(?:the |la |l'|die |a )?(?:both|options?|choices?|letters?|answers?"
    r"|opción|opção|opzione|letra|lettre|alternativa|вариант|选项|選項)"
    r"[\s:]*(?![a-z]{2})|la (?=\(?[A-Z]\b))",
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
_ITEM = r"[(\[（]?[A-Z][)\]）]?"
_AND = (
    r"(?:\s*[,;，、&+]\s*(?:and\s+)?|\s+(?:and|und|et|[yeи])\s+"
    r"|\s*(?:[和与與及と와과및]|以及)\s*| ?)"
)
# The list must end its clause, or be said to be right. In "(A) B and C", A's text has letters.
_SEVERAL = re.compile(
    rf"(?!\(?[A-Z]\) [A-Z](?!\)))\[?{_ITEM}(?:{_AND}{_ITEM})+\]?(?=\s*(?:$|[.;:。，；：（(])"
    r"|,? (?:are(?! (?:both )?(?:not|wrong|incorrect|false))|because|since|as|which|only|both)\b"
    r"|\s*[\u3040-\ud7a3](?<![不错錯])(?!.{0,4}[不错錯]|.{0,4}(?:아니|틀)))"
)
_EITHER = re.compile(
    rf"{_ITEM}(?:, ?{_ITEM})*(?:,?\s+or\s+|/|\s*(?:或者?|또는)\s*){_ITEM}(?![a-z])"
)
_NUMBERED = re.compile(r"([①-⑩])(?:번|입니다|$)|([1-9])번")  # as Korean papers number their options
_TAG = re.compile(r"</?[a-z_]{2,}>")
_MENTION = re.compile(
    r"(?i:option|choice|choose|pick|select|go with)[ *]+\(?([A-Z])\b"
    r"|(?<![\w)])\(([A-Z])\)|\*\*([A-Z])[.)*]|[选選][项項择擇]? ?([A-Z])(?![A-Za-z])|([A-Z]) ?选?项"
)
_ALL_MENTIONED = re.compile(r"(?i:options|choices) |[选選][项項择擇]? ?")
_IN_BOLD = re.compile(r"\b(?:is|are|be|go with|choose) \*\*([^*\n]+)\*\*")
_CONCLUDED = re.compile(
    r"[,;] (?:so|therefore|hence|thus|leaving|which leaves),? (?:it(?: is|'s| must be) )?([^,;]+)$"
)
_RULED_OUT = re.compile(
    r"\(?[A-Z]\)? (?:is(?: not|n't| wrong| incorrect|(?: far| much)? too)|cannot|can't)\b"
)
_FULL_WIDTH = str.maketrans("ＡＢＣＤＥＦＧＨＩＪ", "ABCDEFGHIJ")
_TRAILING = " \n.。*$\\]"
_REJECTED = re.compile(
    r"\b(?:not|incorrect|wrong|false|neither|eliminat\w+|rules? out)\b|n't\b|[不错錯]"
)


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


def _several(text: str, question: Question) -> str | None:
    """The letters of the options that a text opens by listing, each with or without its text."""
    for letter, option in zip(LETTERS, question.choices, strict=False):
        for label in (f"({letter})", f"{letter})", f"{letter}.", f"{letter}:"):
            text = text.replace(f"{label} {option}", letter)
    text = re.sub(r"[\"'*]|(?i:option|choice) |[选選][项項](?=[A-Z])", "", text)
    if re.fullmatch(r"[a-z](?:(?:, ?|,? and )[a-z])+", text):
        text = text.replace(" and ", " ").upper()
    listed = _SEVERAL.match(text)
    letters = re.findall("[A-Z]", listed[0]) if listed else []
    # A repeated or a late letter shows a word in capitals.
    offered = set(LETTERS[: len(question.choices) or MAX_UNLISTED])
    distinct = len(offered.intersection(letters)) == len(letters)
    return "".join(sorted(letters)) if letters and distinct else None


def by_name(content: str, question: Question) -> str | None:
    """The option whose letter a statement opens with, or whose text it is."""
    text = undecorated(_TAG.sub("", content)).translate(_FULL_WIDTH)
    if (alone := _ALONE.fullmatch(text)) and _in_range(alone[1], question):
        return alone[1]
    if letter := by_text(content, question):
        return letter
    text = _LEAD_IN.sub("", text)
    if (concluded := _CONCLUDED.search(text)) and not _SET_OFF.match(text):
        ending = _LEAD_IN.sub("", concluded[1])
        if _ALONE.fullmatch(ending) or by_text(ending, question):
            return by_name(ending, question)
    if _RULED_OUT.match(text):
        return None
    if letters := _several(text, question):
        return letters
    if _EITHER.match(text) or re.match(rf"{_ITEM}(?:, | and ){_ITEM}(?:$|,| and )", text):
        return None  # undecided, or a list with a letter that is no option
    if (numbered := _NUMBERED.match(text)) and not re.search("[①-⑩]", "".join(question.choices)):
        return _in_range(LETTERS[digit(numbered[numbered.lastindex or 0]) - 1], question)
    text = _QUOTED.sub(r"(\1)", text)
    if match := _SET_OFF.match(text) or _BEFORE_WORDS.match(text):
        return _in_range(match[match.lastindex or 1].upper(), question)
    return by_text(clause(text), question) or _by_yes_or_no(
        yes_no.opening(text, question), question
    )


def _by_yes_or_no(word: str | None, question: Question) -> str | None:
    """The option that is this word, or else the "True" or "False" that means it."""
    if not word:
        return None
    return by_text(word, question) or by_text(str(word.lower() == "yes"), question)


def read(content: str, question: Question) -> str | None:
    """The option that a statement names, or the only one whose number it gives without a unit."""
    if letter := by_name(content, question):
        return letter
    if re.search(r"[^\W\d]", undecorated(content)) or not (value := number.size(content, question)):
        return None
    sizes = [number.measured(number.bare(option, question) or "")[0] for option in question.choices]
    return _only([i for i, size in enumerate(sizes) if size == value])


def reference(text: str, question: Question) -> str | None:
    """An index gives None, because one reference cannot tell where counting starts."""
    return by_name(text, question) or by_text(without_zero_decimal(text), question)


def last(text: str, question: Question) -> str | None:
    """The option that a response ends on, alone asserts in bold, or opens with."""
    asserted = _in_bold(text, question)
    if letter := _ending(text, question):
        return letter
    if asserted:
        return next(iter(asserted)) if len(asserted) == 1 else None
    first = sentence_around(text, 0)[1]
    is_a_heading = text.startswith("\n", len(first))
    return None if is_a_heading else _replying(first, question)


def _replying(sentence: str, question: Question) -> str | None:
    """The option that a sentence gives in reply: its yes or no, or the only one that it names."""
    if by_text("yes", question):
        return _by_yes_or_no(yes_no.implied(sentence, question), question)
    held = _held(sentence, question)
    opens = words(clause(sentence)) == words(held)
    if not opens and (_REJECTED.search(sentence) or not yes_no.restates(sentence, question, 0.5)):
        return None
    return by_text(held, question) if re.search(r"[^\W\d]{3}", held) else None


def _held(sentence: str, question: Question) -> str:
    """The text of the one option that stands in a sentence, other than within a longer option."""
    said = words(sentence)
    held = [option for option in question.choices if words(option) in said]
    longest = max(held, key=len, default="")
    return longest if all(words(option) in words(longest) for option in held) else ""


def last_passage(text: str, question: Question) -> Span:
    """The line, sentence or bold words that `last` reads."""
    if not _ending(text, question):
        return next(iter(_in_bold(text, question).values()), sentence_span(text, 0))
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
    for cue in _ALL_MENTIONED.finditer(sentence):
        if letters := _several(sentence[cue.end() :], question):
            return letters
    if named := {"".join(groups) for groups in _MENTION.findall(sentence)}:
        return _in_range(named.pop(), question) if len(named) == 1 else None
    if not (longest := _held(sentence, question)):
        return None
    is_stated = re.search(r"(?:\bis|\bare|\bbe|[:=≈])\s", sentence)
    ends = is_stated and words(sentence).endswith(words(longest))
    signs_agree = _spelling(longest) in (normalise(longest), _tail(sentence, longest))
    return by_text(longest, question) if ends and signs_agree else None


def _tail(sentence: str, option: str) -> str:
    """The sentence's last words, as many as the option has, spelled for comparison."""
    return _spelling(" ".join(sentence.split()[-len(option.split()) :]))


def bare(text: str, question: Question) -> str | None:
    """An option's letter, with or without its text, or its text alone."""
    line = undecorated(text)
    named = yes_no.opening(line, question) or _SET_OFF.match(line) or _SEVERAL.fullmatch(line)
    return by_name(line, question) if named else by_text(line, question)
