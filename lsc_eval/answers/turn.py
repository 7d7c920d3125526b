"""Where the model's turn ends: at an end token, or at a next question that it invents."""

import re
from itertools import islice

from lsc_eval.answers.markers import marks
from lsc_eval.core.values import Question

END_TOKENS = (
    *("<|im_end|>", "<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>"),
    *("<|end|>", "<|return|>", "</s>", "<eos>", "<end_of_turn>", "<turn|>", "<|user|>"),
    *("<｜end▁of▁sentence｜>", "<｜User｜>", "<|im_start|>user", "<|END_RESPONSE|>"),
)
QUESTION_LABELS = (
    *("Question", "Q", "Problem", "Human", "User", "Instruction", "Frage", "Pregunta", "Swali"),
    *("Задача", "Вопрос", "问题", "問題", "প্রশ্ন", "ప్రశ్న", "โจทย์"),
)
MAX_LABELS = 50
STRING_REACH = 5000  # characters from a token back to the start of its string

_END = re.compile("|".join(map(re.escape, END_TOKENS)))
_NAMES = "|".join(QUESTION_LABELS)
_LABEL = re.compile(
    rf"\n[#* ]{{0,8}}(?:(?:New |Next )?(?:{_NAMES})(?: ?\d+)?\**[ ]?[:：]|\[Question\])[*\s]{{0,9}}"
)
_REPLY = re.compile(r"\n[#* ]{0,8}(?:A|Answer|Assistant|Solution|Response)\**:")
_WANTS_QUESTIONS = re.compile(
    r"\b(?:questions|problems|exercises|quiz|faq|q&a|dialog|conversation|interview|exam\b|riddle"
    r"|flashcard|transcript|(?:write|create|generate|make)\b.{0,40}\b(?:question|problem))",
    re.IGNORECASE,
)
_STRING_CLOSES = re.compile(r'(?:[^"\\\n]{1,500}+|\\.){0,50}+"\s*[,:}\]]')
_WORD = re.compile(r"\d+|[\u0e00-\u9fff]{2}|(?<=\w )[A-Z]\w+|\w{5,}")


def quoted(text: str, token: re.Match[str]) -> bool:
    """Whether a control token stands in quotation marks or in a string of JSON."""
    before = text[token.start() - 1 : token.start()]
    if before in ('"', "'", "`") and text.startswith(before, token.end()):
        return True
    opening, earliest = token.start(), max(0, token.start() - STRING_REACH)
    for _ in range(MAX_LABELS):  # back to a quotation mark that is not escaped
        opening = text.rfind('"', earliest, opening)
        if opening < 1 or text[opening - 1] != "\\":
            break
    if opening < 1 or text.find("\n", opening, token.start()) >= 0:
        return False
    opens = text[max(0, opening - 200) : opening].rstrip().endswith(("{", "[", ",", ":"))
    return opens and bool(_STRING_CLOSES.match(text, token.end()))


def in_a_sentence(text: str, token: re.Match[str]) -> bool:
    """Whether a control token follows a word, as in a sentence that names it."""
    return bool(re.fullmatch(r"\w ", text[max(0, token.start() - 2) : token.start()]))


def without_end_token(text: str) -> str:
    """A decoder may have left one at the very end."""
    token = _END.search(text, max(0, len(text.rstrip()) - 20))
    if token is None or text[token.end() :].strip() or in_a_sentence(text, token):
        return text
    return text if token[0] == "</s>" and "<s>" in text else text[: token.start()]


def in_code(before: str) -> bool:
    return before.count("```") % 2 == 1 or before.count('"""') % 2 == 1


def _is_new(asked: str, known: str) -> bool:
    """Whether a question brings a new name or number, or mostly new words."""
    words, known = _WORD.findall(asked), known.lower()
    numbers = set(re.findall(r"\d+", known))
    new = [word for word in words if word.lower() not in (numbers if word.isdigit() else known)]
    return any(word[0].isupper() or word.isdigit() for word in new) or 2 * len(new) > len(words)


def _states_an_answer(text: str) -> bool:
    return any(not mark.remark for mark in marks(text[-2000:]))


def _run_on(text: str, question: Question | None) -> int | None:
    """Where an invented question starts."""
    short = question is not None and question.has_short_answer
    if question and not short:
        if question.answer_format == "code" or _WANTS_QUESTIONS.search(question.text):
            return None
    restated = False
    for index, label in enumerate(islice(_LABEL.finditer(f"\n{text}"), MAX_LABELS)):
        before, after = text[: label.start()].strip(), text[label.end() - 1 : label.end() + 2000]
        if not index and _states_an_answer(before) and (short or not in_code(before)):
            return label.start() - 1
        if question is None:
            return None
        if in_code(before):
            continue
        if not _is_new(after.partition("\n")[0], f"{question.text} {before[-5000:]}"):
            restated = True  # the model repeats its question, or asks itself a part of it
            continue
        line = before.rpartition("\n")[2]
        introduced = not line or line.endswith((":", "**")) or line.startswith("#")
        follows_a_reply = restated or not (index or introduced)
        if follows_a_reply and (short or _REPLY.search(after)):
            return label.start() - 1
    return None


def own_turn(text: str, question: Question | None = None) -> str:
    """The text up to the end of the model's turn.

    Without the question, only a question that follows a marked answer counts as invented.
    """
    if "<" in text:
        for token in islice(_END.finditer(text), MAX_LABELS):
            before = text[: token.start()]
            in_block = in_code(before) and text.find("```", token.end()) >= 0
            if not (quoted(text, token) or in_block or (token[0] == "</s>" and "<s>" in before)):
                text = before
                break
    if "\n" in text and _LABEL.search(text) and (end := _run_on(text, question)) is not None:
        return text[:end].rstrip()
    return text
