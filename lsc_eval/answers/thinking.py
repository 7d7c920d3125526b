"""The reasoning blocks of each family of models, and the text outside them."""

import re

from lsc_eval.answers import json_values
from lsc_eval.answers.formats import reads_records
from lsc_eval.answers.turn import END_TOKENS, in_a_sentence, in_code, own_turn, quoted
from lsc_eval.core.values import Question, Span

OPEN, CLOSE = "<think>", "</think>"
NATIVE = {
    OPEN: CLOSE,  # DeepSeek, Qwen, GLM, Phi and most others
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Magistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel|>analysis": "<|channel|>final",  # gpt-oss
    "<|channel|>commentary": "<|channel|>final",
    "<|channel>thought": "<channel|>",  # Gemma
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
"""The marks that models are trained to reason in."""
PROMPTED = {f"<{n}>": f"</{n}>" for n in ("thinking", "thought", "reasoning", "scratchpad")}
"""Blocks that a prompt asks for. They hold no answer, but they belong to the reply."""
BLOCKS = NATIVE | PROMPTED
_HEADER = "<|start|>assistant"
_NATIVE_TAG = re.compile("|".join(map(re.escape, dict.fromkeys([*NATIVE, *NATIVE.values()]))))
_TAG = re.compile("|".join(map(re.escape, dict.fromkeys([*BLOCKS, *BLOCKS.values()]))))
_CLOSERS = (*END_TOKENS, *BLOCKS.values(), _HEADER, "<|message|>", "assistantfinal")
_CLOSING = re.compile(rf"(?:\s|{'|'.join(map(re.escape, dict.fromkeys(_CLOSERS)))})+$")
_CHANNEL_END = r"(?:[^\n<]{0,9}(?:<\|constrain\|>\w+)?<\|message\|>)?"
_LEAD_IN = re.compile(rf"{_CHANNEL_END}\s*")
_BLANK_LINES = re.compile(rf"{_CHANNEL_END}(?:\s*\n|[ \t]*)")  # indentation stays
# What is left of gpt-oss's channels once a decoder has dropped the special tokens.
_STRIPPED_OPEN, _STRIPPED_CLOSE = re.compile(r"analysis[A-Z]"), "assistantfinal"


def reply_spans(text: str) -> list[tuple[int, int]]:
    """The stretches of text outside reasoning. An unclosed block runs to the end."""
    if _STRIPPED_OPEN.match(text):
        at = text.find(_STRIPPED_CLOSE)
        return [(at + len(_STRIPPED_CLOSE), len(text))] if at >= 0 else []
    spans: list[tuple[int, int]] = []
    start = at = 0
    unclosed: set[str] = set()
    while tag := _TAG.search(text, at):
        at, before = tag.end(), (start, tag.start())
        if quoted(text, tag):
            continue
        if closing := BLOCKS.get(tag[0]):
            end = -1 if closing in unclosed else text.find(closing, at)
            if end < 0 and in_a_sentence(text, tag):
                unclosed.add(closing)
                continue
            if text[slice(*before)].strip() not in ("", _HEADER):
                spans.append(before)
            if end < 0:
                return spans
            at = end + len(closing)
        elif start:  # a lone closing tag ends the block that the chat template opened, once
            spans.append(before)
        lead_in = _LEAD_IN.match(text, at)
        start = at = lead_in.end() if lead_in else at
    return [*spans, (start, len(text))]


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning that opens a text in a model's own marks, and all the rest as written."""
    tag = _NATIVE_TAG.search(text)
    if _STRIPPED_OPEN.match(text) and _STRIPPED_CLOSE in text:
        reasoning, _, reply = text.removeprefix("analysis").partition(_STRIPPED_CLOSE)
    elif tag is None:
        return "", text
    elif tag[0] in NATIVE:
        if text[: tag.start()].strip() not in ("", _HEADER):
            return "", text
        reasoning, _, reply = text[tag.end() :].partition(NATIVE[tag[0]])
    elif quoted(text, tag) or in_a_sentence(text, tag) or in_code(text[: tag.start()]):
        return "", text
    else:  # the chat template opened the block
        reasoning, reply = text[: tag.start()], text[tag.end() :]
    reasoning = without_closing_tokens(_BLANK_LINES.sub("", reasoning, count=1))
    return reasoning, _BLANK_LINES.sub("", reply, count=1)


def _is_one_value(text: str, question: Question | None) -> bool:
    """The strings of a bare JSON value may hold any tag."""
    return bool(question and reads_records(question.kind) and json_values.alone(text))


def outside_reasoning(text: str, question: Question | None = None) -> str:
    has_marks = "<" in text or "[" in text or "◁" in text or text.startswith("analysis")
    if not has_marks or _is_one_value(text, question):
        return text
    return "\n".join(text[start:end] for start, end in reply_spans(text) if start < end)


def visible(text: str, question: Question | None = None) -> str:
    """A bare text without reasoning, end tokens and an invented next question."""
    own = own_turn(outside_reasoning(text), question)
    return text if own != text and _is_one_value(text, question) else own


def without_closing_tokens(text: str) -> str:
    """A response up to its last words, where those stand inside its reasoning."""
    closing = _CLOSING.search(text, max(0, len(text) - 200))
    return text[: closing.start()] if closing else text


def in_whole(text: str, span: Span, question: Question | None = None) -> Span:
    """Where a span of `visible(text)` lies in the text itself."""
    if _is_one_value(text, question):
        return span
    kept = [(start, end) for start, end in reply_spans(text) if start < end]

    def moved(position: int) -> int:
        for start, end in kept:
            if position <= end - start:
                return start + position
            position -= end - start + 1
        return len(text)

    return moved(span[0]), moved(span[1])


def visible_start(text: str) -> int | None:
    """Where the text outside reasoning starts; None while the first block is open."""
    return next((start for start, _ in reply_spans(text)), None)


def opened_by(prompt: str) -> str:
    """The opening tag, if the chat template wrote it, so that the response can carry it."""
    end = prompt.rstrip().removesuffix("<|message|>")
    return next((f"{tag}\n" for tag in BLOCKS if end.endswith(tag)), "")


def stop_position(text: str, stops: tuple[str, ...]) -> int | None:
    """Where the first stop string outside reasoning starts."""
    found = (text.find(stop, start, end) for start, end in reply_spans(text) for stop in stops)
    return min((at for at in found if at >= 0), default=None)
