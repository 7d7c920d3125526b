"""A response in its parts: reasoning, tool calls, what the tools returned, and the reply."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lsc_eval.answers import json_values, proper, tool_calls
from lsc_eval.answers.formats import reads_records
from lsc_eval.answers.thinking import BLOCKS, in_whole, reply_spans
from lsc_eval.answers.turn import END_TOKENS, quoted
from lsc_eval.core.messages import CALL, REASONING, REPLY, Message
from lsc_eval.core.values import Candidate, Question

OUTPUT, UNREAD = "output", "unread"
_OPENS = {tool_calls.OPEN: CALL, "<tool_response>": OUTPUT}
_AROUND_TOOLS = r"</?tool_(?:call|response)>"
_AROUND_REPLY = r"<\|(?:(?:begin|end)_of_solution|START_RESPONSE)\|>"
_IN_REPLY = re.compile(f"{_AROUND_TOOLS}|{_AROUND_REPLY}")
_HEADER = (  # of one of gpt-oss's messages
    r"(?=<\|(?:start|channel)\|>)(?:<\|start\|>(?P<writer>[\w.-]*+))?"
    r"(?:[^<\n]|<\|(?:channel|constrain)\|>){0,200}+<\|message\|>"
)
_TAGS = "|".join(map(re.escape, dict.fromkeys([*BLOCKS, *BLOCKS.values(), *END_TOKENS])))
_CONTROL = re.compile(
    rf"(?=[<\[◁])(?:{_HEADER}|{_TAGS}|{_AROUND_TOOLS}"  # the lookahead is for speed
    r"|<\|(?:im_)?start\|>(?:assistant|user|system)?|<\|\w+\|>)|\Aanalysis(?=[A-Z])|assistantfinal"
)
_RECIPIENT = re.compile(r"\bto=([\w.-]+)")


class Part(NamedTuple):
    """`tool` is its name, where a header gives it."""

    kind: str
    start: int
    end: int
    tool: str = ""


def parts(candidate: Candidate, question: Question) -> list[Part]:
    """Only control tokens and blank space lie between them. A plain reply has no parts.

    The reply is what the answer was read from, so a token that the reading kept is text.
    """
    text, message = candidate.text, candidate.message
    if message and (message.reasoning or message.calls) and message.whole_text == text:
        return list(_of_message(message))
    reply = proper(candidate, question)
    is_plain = reply == text and (bool(message) or not ("<" in text and _IN_REPLY.search(text)))
    if is_plain or (reads_records(question.kind) and json_values.alone(text)):
        return []
    turn_end = in_whole(text, (0, len(reply)))[1] if reply.strip() else len(text)
    is_read, found = bytearray(len(text)), []
    for start, end in reply_spans(text):
        is_read[start : min(end, turn_end)] = b"\1" * (min(end, turn_end) - start)
    tokens = (
        token
        for token in _CONTROL.finditer(text)
        if not quoted(text, token) and (_IN_REPLY.match(token[0]) or not is_read[token.end() - 1])
    )
    for before, start, end in _between(tokens, len(text)):
        kind, tool = _tool_part(before)
        for a, b in ((start, min(end, turn_end)), (max(start, turn_end), end)):
            if (own := text[a:b].rstrip()).strip():
                a, b = a + len(own) - len(own.lstrip("\n")), a + len(own)
                plain = UNREAD if a >= turn_end else REPLY if is_read[b - 1] else REASONING
                found.append(Part(kind or plain, a, b, tool))
    return found


def _of_message(message: Message) -> Iterator[Part]:
    at = 0
    for kind, text in message.pieces():
        start, at = at, at + len(text)
        if kind == CALL:
            yield Part(CALL, start + len(tool_calls.OPEN) + 1, at - len(tool_calls.CLOSE) - 1)
        elif kind and text.strip():
            yield Part(kind, start, at)


def _between(
    tokens: Iterator[re.Match[str]], length: int
) -> Iterator[tuple[re.Match[str] | None, int, int]]:
    """Each stretch of text, with the token before it."""
    before, at = None, 0
    for token in tokens:
        yield before, at, token.start()
        before, at = token, token.end()
    yield before, at, length


def _tool_part(token: re.Match[str] | None) -> tuple[str | None, str]:
    """The kind and the tool's name, if the token opens a call or its output."""
    if token is None:
        return None, ""
    if token["writer"] not in (None, "", "assistant", "user", "system", "developer"):
        return OUTPUT, token["writer"]
    if recipient := _RECIPIENT.search(token[0]):
        return CALL, recipient[1]
    return _OPENS.get(token[0]), ""
