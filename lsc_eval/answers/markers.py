"""The marks by which a response states its answer, each with a rank for how surely it does."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lsc_eval.answers import literals
from lsc_eval.core.values import Span

MAX_ANSWER = 1000  # characters; it also keeps every search linear in the response's length
MAX_MARKS = 200

# A field is there to hold the answer. A statement gives it outright. An aside hedges or supposes.
FIELD, STATEMENT, ASIDE = 3, 2, 1

_COLON = r"[*_ }]{0,4}[:：】]"
_IS = (
    r"[*_]{0,2}\s{1,3}(?:(?:also|then|therefore|thus|clearly|probably) )?"
    r"(?:is|are|(?:would|will|should|must|might|could|seems to|appears to|has to) be)\b"
)
_TO = r"(?: (?:to|for|here|among|from|that|which|in)\b[^.:\n]{0,80}?)?"
# For each word that means "answer", what must follow it. All are in lower case.
PHRASES = {
    "answer": rf"s?(?:{_COLON}|(?= [-–—→] )|(?: choice| option)?{_TO}{_IS}|[*_ }}]{{0,4}}(?=\n))",
    "উত্তর": r"(?:টি)?\s{0,3}(?:হলো|হল|হচ্ছে|:)",
    "antwort": rf"(?:\s{{1,3}}(?:lautet|ist)\b|{_COLON})",
    "respuesta": rf"(?: final| correcta)?(?: es\b|{_COLON})",
    "resposta": rf"(?: final| correta)?(?: é\b|{_COLON})",
    "risposta": rf"(?: finale| corretta)?(?: è\b|{_COLON})",
    "réponse": rf"(?: finale| correcte)?(?: est\b|\s?{_COLON})",
    "答え": r"(?:は|[:：])",
    "답": rf"(?:은|\]|{_COLON})",
    "答": _COLON,
    "ответ": rf"(?:\s{{0,3}}[—–]|\s(?:-\s|равен\b)|{_COLON})",
    "jibu": rf"(?:\s{{1,3}}ni\b|{_COLON})",
    "సమాధానం": r"",
    "คำตอบ": r"\s{0,3}(?:คือ|:)",
    "คําตอบ": r"\s{0,3}(?:คือ|:)",
    "答案": rf"(?:\s{{0,3}}(?:应该|应)?(?:是|为|為|选|選)|\]|{_COLON})",
    "正确": rf"(?:的?选项(?:是|为|有|{_COLON})|的是(?=[a-j]))",
    **dict.fromkeys(("故选", "故選"), r""),
    **dict.fromkeys(("因此选", "所以选", "应选", "本题选"), r"择?(?=[\s*(（]{0,4}[a-j])"),
    "正解": r"(?:は|[:：])",
    "endergebnis": rf"(?: ist\b|{_COLON})",
    "antwoord": rf"(?: is\b|{_COLON})",
    "odpowiedź": rf"(?: to\b|{_COLON})",
    "jawaban": rf"(?:nya)?(?: adalah\b|{_COLON})",
    "cevap": _COLON,
    "đáp án": rf"(?: là\b|{_COLON})",
    "उत्तर": rf"(?: है|{_COLON})",
    "الإجابة": rf"(?: هي|{_COLON})",
}
# These name the answer only after a word such as "correct": "the best option is".
NOUNS = ("option", "choice", "one", "statement", "result", "match")
_QUALIFIERS = (
    r"\b(?:correct|right|best|closest|final|most (?:\w+ ){0,2}?(?:likely|probable|plausible"
    r"|appropriate|accurate|suitable|fitting|reasonable|relevant|logical|precise|comprehensive))"
)

# Words before a phrase, in its sentence.
_DENIED = re.compile(
    r"(?:\b(?:wrong|incorrect|previous|earlier|initial|original|naive|tempting|your|their|his|her"
    r"|each|no)|\b(?:if|whether|unless|suppose|assume"
    r"|(?:not|n't) (?:think|believe|mean|say))"
    r"(?: that)?(?: the| our| my| this)?(?: correct| final)?) $"
    r"|\b(?:check|verify|confirm|test)(?:ing)? (?:the|our|my|this) $"
    r"|(?:step|schritt|пошаговый|ধাপে|దశలవారీగా)[- ]$|ごとの$"
)
_SUPPOSED = re.compile(r"^\W*(?:(?:but|however|and),? )?(?:note|if|had|otherwise|unless|in case)\b")
# Words after it.
_MODAL = re.compile(r"(?:would|might|could) be$")
# These may judge or describe an answer and not give it: "is correct", "is based on".
_REMARK = re.compile(
    r"(?:(?:also|indeed) )?(?:(?:in)?correct|wrong|right|valid|reasonable|consistent|useful|helpful"
    r"|clear|unknown|verified|confirmed|required|(?:[a-z]{3,}ed|given) (?:on|in|to|by|as|with))\b"
)
_NEGATION = re.compile(
    r"(?:\w+ly )?(?:not|neither)\b(?:.*?(?:\bbut|[,;] (?:so )?it(?: is|'s)) (.*))?"
)
_HEDGE = re.compile(
    r"(?:(?:about|approx(?:imately|\.)|around|roughly|(?:most )?likely|probably|closest to|≈"
    r"|\\approx|(?P<filler>then|therefore|thus|indeed|simply|just|exactly|actually|equal to|=))"
    r"[,:* ]+)+"
)
_GAP = re.compile(
    r"(?:\n>|[\s:：→⇒➡✅✔👉\ufe0f]|\*\*+|\*(?=\s|[\d$(])|[-=]+> |\\\[|\$\$|\\q?quad|\\ |[-—–] "
    r"|```(?:[a-z]+)?\n)*"
)
_IN_TEXT_COMMAND = re.compile(r"\\[a-z]+\{[^{}]*$")
_SENTENCE_END = re.compile(
    r"[\n。।.!?](?:(?<=[\n。।])|(?<=[.?!])(?=[*\"”]{0,2}(?:\s|$))(?<!\d!)"
    r"(?:(?<!\b[A-Z]\.)|(?= (?:Let|The|This|Now|So|But|Wait|We|It|To)\b))"  # or else an initial
    r"(?<!\b(?:St|Mr|Ms|Dr|Mt|Ft|Jr|Sr|Rs|vs)\.)(?<!\b(?:Mrs|Gen|Rev|Sgt)\.)(?<!\b(?:Prof|Capt)\.)"
    r"(?<!approx\.)(?<! v\.)"
    # These abbreviate only before a number, or before the rest of a sentence.
    r"(?!(?:(?<=\b(?:No|no|Op|Ch|Pt|pp|ca)\.)|(?<=\b(?:Nos|Vol|Fig|Art|Sec|Jan|Feb|Aug|Oct|Nov|Dec)\.)"
    r"|(?<= [pc]\.)|(?<=Sept\.)) (?:\d|[IVX]{2,}\b))"
    r"(?!(?:(?<=\b(?:Inc|Ltd|etc)\.)|(?<=\b(?:Bros|Corp)\.)|(?<=\bCo\.)) [a-z&\d]))"
)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_PLACEHOLDER = re.compile(
    r"|(?=.*(?:[a-z…?]|\.\.|__))(?:\\[lc]?dots|\\text|your|final|answer|here"
    r"|[\s.…_?<>{}\[\]$*`])*",
    re.IGNORECASE | re.DOTALL,
)
_FIRST_ITEM = re.compile(r"\(?([aA1])[.)] +\S")
_JSON_VALUE = re.compile(
    r"""(?:\{\s*"value":)?\s*("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|-?\d[\d.eE+-]*|(?i:true|false)|[\[{(])"""
)
_JSON_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|(["\\/]))')


class Mark(NamedTuple):
    """A mark and the text that it points to.

    `enclosed` content is the answer and nothing else; other content is the rest of a sentence.
    A `label` is followed by more text, so it may open the working. A `heading` may be a title.
    A `final` mark calls itself the final answer. A `remark` may speak of an answer without giving
    one. `source` is a JSON value as it is written.
    """

    kind: str
    start: int
    end: int
    content: str
    rank: int = STATEMENT
    enclosed: bool = False
    label: bool = False
    heading: bool = False
    final: bool = False
    remark: bool = False
    source: str = ""


def sentence_around(text: str, position: int) -> tuple[str, str]:
    """The parts of a sentence before and after a position."""
    # With a digit that follows, or the point in "2.5" would seem to end the text.
    digit = text[position] if text[position : position + 1].isdigit() else ""
    before = _SENTENCE_END.split(text[max(0, position - 300) : position] + digit)[-1]
    before = before.removesuffix(digit)
    return before, _SENTENCE_END.split(text[position : position + 300], 1)[0]


def sentence_span(text: str, position: int) -> Span:
    before, after = sentence_around(text, position)
    return position - len(before), position + len(after)


def opens_a_list(text: str) -> bool:
    """Whether the text starts with the first of several steps, parts or options."""
    if not (first := _FIRST_ITEM.match(text)):
        return False
    second = chr(ord(first[1]) + 1)
    if first[1] == "A":  # options in a row are a list; one further down may be an explanation
        return bool(re.match(r".*\n\s*\(?B[.)]\s", text))
    following = re.search(rf"(?:\n *\(?| \()([{first[1]}{second}])[.)]\s", text)
    return following is not None and following[1] == second


def _box(text: str, match: re.Match[str], cut: bool) -> Mark | None:
    """A box with balanced braces, or without any: `\\boxed 7`."""
    window = text[match.end() : match.end() + MAX_ANSWER]
    if not match[0].endswith("{"):
        word = re.split(r"[\s$]", window)[0]
        return Mark("box", match.start(), match.end() + len(word), word.rstrip("."), enclosed=True)
    depth = 1
    for brace in _BRACE.finditer(window):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            content = window[: brace.start()].strip()
            return Mark("box", match.start(), match.end() + brace.end(), content, enclosed=True)
    return None


def _tag(text: str, match: re.Match[str], cut: bool) -> Mark | None:
    """The content of an answer tag."""
    window = text[match.end() : match.end() + MAX_ANSWER]
    closing = re.search(r"</\w*answer>|<\|end_of_box\|>|\[/answer\]", window, re.IGNORECASE)
    # A stop string may have taken the closing tag.
    if not closing and (cut or len(window) == MAX_ANSWER or "\n" in window.strip()):
        return None
    content = window[: closing.start() if closing else None]
    rank = FIELD if closing else ASIDE
    return Mark("tag", match.start(), match.end() + len(content), content.strip(), rank, True)


def _json(text: str, match: re.Match[str], cut: bool) -> Mark | None:
    """A JSON `answer` or `choice` field, read by pattern because models' JSON is often broken."""
    before = text[max(0, match.start() - 12) : match.start()]
    key = re.search(r"""["'](?:final|correct)?[_ ]?$""", before, re.IGNORECASE)
    value = _JSON_VALUE.match(text, match.end(), match.end() + MAX_ANSWER)
    if not key or not value:
        return None
    start, end = value.span(1)
    if value[1] in "[{(":
        end = start + literals.extent(text[start : start + MAX_ANSWER])
    source = text[start:end]
    if not source or (cut and source[-1].isdigit() and end == len(text)):
        return None
    content = source[1:-1] if source[0] in "\"'" else re.sub("[\"']", "", source)
    content = _JSON_ESCAPE.sub(lambda m: m[2] or chr(int(m[1], 16)), content)
    content = content.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    rank = FIELD if match[0].startswith("answer") else STATEMENT
    return Mark("json", match.start(), end, content.strip(), rank, True, source=source)


def _rest(kind: str, text: str, match: re.Match[str], cut: bool) -> Mark | None:
    """The rest of the sentence after a cue, or the next line if the cue ends its own."""
    window = text[match.end() : match.end() + MAX_ANSWER]
    rest = _GAP.sub("", window, 1)
    if _IN_TEXT_COMMAND.search(text[max(0, match.start() - 60) : match.end()]):
        rest = _GAP.sub("", rest.removeprefix("}"), 1)  # \text{The answer is } 5
    end = _SENTENCE_END.search(rest, literals.extent(rest))
    if cut and (end is None or (end[0] == "." and re.search(r"\d\.\Z", rest[: end.end() + 1]))):
        return None  # the cut may have fallen inside the answer
    content, rank = rest[: end.start()] if end else rest, STATEMENT
    if opens_a_list(rest):
        return None
    negation = _NEGATION.match(content)
    content = (negation and negation[1]) or content
    remark = bool(_REMARK.match(content) or (negation and not negation[1]))
    if hedge := _HEDGE.match(content):
        content, rank = content[hedge.end() :], STATEMENT if hedge["filler"] else ASIDE
    stop = match.end() + len(window) - len(rest) + (end.start() if end else len(rest))
    return Mark(kind, match.start(), stop, content, rank, remark=remark)


def _hashes(text: str, match: re.Match[str], cut: bool) -> Mark | None:
    """GSM8K's `#### 18`, which is also how Markdown writes a heading."""
    mark = _rest("hashes", text, match, cut)
    if mark is None or re.match(r"\s*\d+[.)]\s+\S", text[match.end() : match.end() + 20]):
        return None
    below = text[mark.end : mark.end + MAX_ANSWER].strip(" \n.")
    return mark._replace(heading=bool(below))


def _assignment(text: str, match: re.Match[str], cut: bool) -> Mark | None:
    """`ans = 18`, except in a program, where it may be a counter's first value."""
    if text[match.start() - 1 : match.start()].isalpha() or text.count("```", 0, match.start()) % 2:
        return None
    return _rest("assignment", text, match, cut)


def _phrase(text: str, match: re.Match[str], cut: bool) -> Mark | None:
    """A phrase such as "the answer is", ranked by the words around it."""
    before = _SENTENCE_END.split(text[max(0, match.start() - 150) : match.start()])[-1].lower()
    is_label = match[0].endswith((":", "：")) or text.startswith((" -", " –", " —"), match.end())
    is_title = text.startswith("\n", match.end()) and not re.search(r"\s\w+$|[:：]", match[0])
    if is_title and match[0].startswith("answer"):
        if not re.fullmatch(r"[\W\d]*(?:\\text\w*\{)?(?:the )?(?:final |correct )?", before):
            return None
        is_label = True
    if _DENIED.search(before[-40:]) or not (mark := _rest("phrase", text, match, cut)):
        return None
    if _MODAL.search(match[0]) or _SUPPOSED.match(before) or " if " in mark.content:
        return mark._replace(rank=ASIDE)
    if before.endswith("final "):
        return mark._replace(final=True)
    if is_label and re.search(r"\w", text[mark.end : mark.end + MAX_ANSWER]):
        return mark._replace(label=True)
    return mark


def _qualified(text: str, match: re.Match[str], cut: bool) -> Mark | None:
    """A phrase such as "the best option is". A "result" may be that of one step only."""
    mark = _phrase(text, match, cut)
    return mark._replace(rank=ASIDE) if mark and "result" in match[0] else mark


def _reversed(text: str, match: re.Match[str], cut: bool) -> Mark | None:
    """A phrase whose value comes first: "so 12 is the answer", "option C is correct"."""
    before, after = sentence_around(text, match.start())
    value = re.search(r"(?:^|[\s,])[*$]*(\(?[A-Z]\)?|-?\d[\d.,/]*)[*$]*$", before)
    if not value or "?" in after or re.search(r"\b(?:if|whether)\b", before, re.IGNORECASE):
        return None
    an_option = re.search(r"(?i:option|choice|answer)[ *]+\(?[A-Z]|^\W*[A-Z]\W*$", before)
    if "the" not in match[0] and not an_option:
        return None
    start = match.start() - len(before) + value.start(1)
    return Mark("phrase", start, start + len(value[1]), value[1], ASIDE)


_BOX = re.compile(r"\\(?:boxed|fbox)\s{0,3}(?:\{|(?<=\s)(?=[^\s{]))")
_NAMED = rf"{_QUALIFIERS} (?:{'|'.join(NOUNS)})s?(?:{_COLON}|{_TO}{_IS})"
_SO = r" is (?:the (?:\w+ ){0,2}?(?:answer|(?<=t )(?:option|choice))\b|correct\b)"
Finder = Callable[[str, re.Match[str], bool], Mark | None]
# A piece of text that is quick to look for, the mark's pattern in lower case, and its reader.
CUES: list[tuple[str, re.Pattern[str], Finder]] = [
    (cue, re.compile(pattern), finder)
    for cue, pattern, finder in (
        ("box", _BOX.pattern, _box),
        ("answer>", r"<(?:final_?)?answer>", _tag),
        ("[/answer]", r"\[answer\]", _tag),
        ("<|begin_of_box|>", r"<\|begin_of_box\|>", _tag),  # GLM
        ('answer"', r'answer"\s{0,3}:\s{0,9}', _json),
        ('choice"', r'choice"\s{0,3}:\s{0,9}', _json),
        ("answer'", r"answer'\s{0,3}:\s{0,9}", _json),
        ("####", r"####(?<!#####)(?!#)", _hashes),
        ("=", r"ans(?:wer)? {0,3}=(?!=)", _assignment),
        *((word, word + rest, _phrase) for word, rest in PHRASES.items()),
        *((f"t {noun}", _NAMED, _qualified) for noun in NOUNS),
        *((cue, _NAMED, _qualified) for cue in ("most ", "final ")),
        *((cue, _SO, _reversed) for cue in (" is the ", " is correct")),
    )
]
_ASCII_CUES = [row for row in CUES if row[0].isascii()]


def marks(text: str, cut: bool = False) -> Iterator[Mark]:
    """The marks in a text, the last first. One that holds a box leaves the answer to the box."""
    lowered = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    cues = _ASCII_CUES if text.isascii() else CUES
    rows = {pattern: finder for cue, pattern, finder in cues if cue in lowered}
    found = [match for pattern in rows for match in deque(pattern.finditer(lowered), MAX_MARKS)]
    for match in sorted(found, key=re.Match.start, reverse=True):
        mark = rows[match.re](text, match, cut)
        if mark and not _BOX.search(mark.content):
            if not _PLACEHOLDER.fullmatch(mark.content) or (mark.source and not mark.content):
                yield mark


def boxes(text: str) -> Iterator[Mark]:
    """Closed boxes, the last first."""
    matches = reversed(deque(_BOX.finditer(text), MAX_MARKS))
    return filter(None, (_box(text, match, False) for match in matches))


def box_at(text: str, start: int) -> Mark | None:
    match = _BOX.match(text, start)
    return match and _box(text, match, False)


def unwrap_boxes(text: str) -> str:
    """The text with each box replaced by its content."""
    edge = len(text)
    for box in list(boxes(text)):
        if box.end <= edge:
            text, edge = text[: box.start] + box.content + text[box.end :], box.start
    return text
