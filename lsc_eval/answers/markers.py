"""Where a response marks its answer: a box, `####`, or "the answer is" in its language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

MAX_ANSWER = 1000  # characters; it also keeps every search linear in the response's length
MAX_MARKERS = 200

PHRASES = {
    "en": r"answer(?:\*\*)?\s{0,3}(?:(?:is|would be|will be|should be)\b|:)",
    "bn": r"উত্তর(?:টি)?\s{0,3}(?:হলো|হল|হচ্ছে|:)",
    "de": r"Antwort\s{0,3}(?:lautet\b|ist\b|:)",
    "es": r"respuesta(?: final| correcta)?\s{0,3}(?:es\b|:)",
    "fr": r"réponse(?: finale| correcte)?\s{0,3}(?:est\b|:)",
    "ja": r"答え(?:は|[:：])",
    "ru": r"ответ\s{0,3}[—–:]|ответ\s(?:-\s|равен\b)",
    "sw": r"jibu\s{0,3}(?:ni\b|:)",
    "te": r"సమాధానం",
    "th": r"คำตอบ\s{0,3}(?:คือ|:)|คําตอบคือ",
    "zh": r"答案\s{0,3}(?:是|为|為|[:：])",
}
# "Step-by-Step Answer:" opens a solution. It does not mark the result.
_SOLUTION_LABEL = re.compile(r"(?:step|schritt|пошаговый)[- ]$", re.IGNORECASE)
_BOX = re.compile(r"\\(?:boxed|fbox)\s{0,3}(?:\{|(?<=\s)(?=[^\s{]))")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_HEADING = re.compile(r"\d+[.)]\s+\S|(?:step|part|case)\s+\d|.*:\**$", re.IGNORECASE)
_SENTENCE_END = re.compile(r"\n|[。।]|(?<!\b[A-Z])(?<!\b(?:St|Mr|Dr|Mt|Jr|Rs))[.!?](?=\s|$)")
_WRAPPER = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox)\s*\{([^{}]*)\}")


@dataclass(frozen=True)
class Marked:
    start: int
    end: int
    content: str
    boxed: bool = False


@cache
def _unboxed_marker(language: str) -> re.Pattern[str]:
    own = PHRASES.get(language.replace("_", "-").split("-")[0], PHRASES["en"])
    return re.compile(rf"(?<!#)####(?!#)|{own}|{PHRASES['en']}", re.IGNORECASE)


def _box(text: str, match: re.Match[str]) -> Marked | None:
    window = text[match.end() : match.end() + MAX_ANSWER]
    if not match[0].endswith("{"):
        word = re.split(r"[\s$]", window)[0]
        return Marked(match.start(), match.end() + len(word), word.rstrip("."), boxed=True)
    depth = 1
    for brace in _BRACE.finditer(window):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            content = window[: brace.start()].strip()
            return Marked(match.start(), match.end() + brace.end(), content, boxed=True)
    return None


def _sentence(text: str, match: re.Match[str], cut: bool) -> Marked | None:
    if _SOLUTION_LABEL.search(text[max(0, match.start() - 12) : match.start()]):
        return None
    window = text[match.end() : match.end() + MAX_ANSWER]
    rest = re.sub(r"^(?:[\s:：*]|\\\[|\$\$)+", "", window)
    if match[0] == "####" and _HEADING.match(rest.partition("\n")[0]):
        return None
    end = _SENTENCE_END.search(rest)
    if cut and (end is None or (end[0] == "." and re.search(r"\d\.$", rest[: end.end() + 1]))):
        return None  # the cut may have fallen inside the answer
    content = rest[: end.start()] if end else rest
    return Marked(match.start(), match.end() + len(window) - len(rest) + len(content), content)


def boxes(text: str) -> Iterator[Marked]:
    """Closed boxes, the last first."""
    matches = list(_BOX.finditer(text))[-MAX_MARKERS:]
    return filter(None, (_box(text, match) for match in reversed(matches)))


def marked(text: str, language: str = "en", cut: bool = False) -> Iterator[Marked]:
    """Marked answers, the last first."""
    matches = [*_BOX.finditer(text), *_unboxed_marker(language).finditer(text)]
    for match in sorted(matches, key=re.Match.start, reverse=True)[:MAX_MARKERS]:
        found = _box(text, match) if match.re is _BOX else _sentence(text, match, cut)
        if found and (found.boxed or not _BOX.search(found.content)):
            yield found


def unwrap_boxes(text: str) -> str:
    edge = len(text)
    for box in list(boxes(text)):
        if box.end <= edge:
            text, edge = text[: box.start] + box.content + text[box.end :], box.start
    return text


def undecorated(content: str) -> str:
    """Without LaTeX text commands, maths delimiters and markdown emphasis."""
    content = _WRAPPER.sub(r"\1", _WRAPPER.sub(r"\1", content))
    return re.sub(r"\\[()\[\]]|\*\*|`", "", content).replace("\\ ", " ").strip(" \t\n$*_")
