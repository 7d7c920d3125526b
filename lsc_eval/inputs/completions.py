"""The one parser of OpenAI's replies, whether a server sends them or a batch's file holds them."""

import json
import math
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

from lsc_eval.core.exact_json import encodable
from lsc_eval.core.messages import Message, ToolCall, content_text
from lsc_eval.core.values import LIKELIEST, Candidate

Json = Mapping[str, Any]

_TOTALS = ("prompt_tokens", "completion_tokens", "total_tokens", "input_tokens", "output_tokens")
_CUT = re.compile(r"length|max_(output_)?tokens|context_window", re.I)
_FILTERED = re.compile(r"filter|safety|recitation|prohibited|blocklist", re.I)
_BROKEN_OFF = re.compile(rf"abort|error|fail|cancel|insufficient|{_FILTERED.pattern}", re.I)


def was_cut(reason: object) -> bool:
    """Whether a finish reason, in any provider's or tool's words, is the token limit."""
    return bool(_CUT.search(str(reason)))


def broken_off(reason: object) -> str | None:
    """The error, if a finish reason says that a filter or a fault ended the reply."""
    if _BROKEN_OFF.search(str(reason)):
        return f'The reply ended with the finish_reason "{reason}".'
    return None


def completions(reply: Json, limit: int | None = None) -> list[Candidate]:
    """From a chat completion, a text completion or the Responses API.

    Anything else raises KeyError, TypeError, AttributeError, ValueError or OverflowError.
    """
    if "choices" not in reply and "output" in reply:
        choices = [_as_choice(reply)]
    else:
        choices = sorted(reply["choices"], key=lambda choice: choice.get("index") or 0)
    return _with_usage(list(map(_candidate, choices[:limit])), reply.get("usage") or {})


def _as_choice(reply: Json) -> Json:
    """The Responses API's reply, in the shape of a chat completion's choice."""
    said = [item["content"] for item in reply["output"] if item["type"] == "message"]
    refusals = [Message.of({"content": parts}).refusal for parts in said]
    calls = [ToolCall.of(item) for item in reply["output"] if item["type"] == "function_call"]
    content = "\n".join(content_text(parts, "") for parts in said)
    message = Message("assistant", content, "", tuple(calls), " ".join(filter(None, refusals)))
    reason = (reply.get("incomplete_details") or {}).get("reason") or reply.get("status")
    return {
        "message": message.as_json() if said or calls else {"content": None},
        "finish_reason": None if reason == "completed" else reason,
        "error": reply.get("error"),
    }


def _candidate(choice: Json) -> Candidate:
    reason, given = choice.get("finish_reason"), choice.get("message")
    if error := words(choice["error"]) if choice.get("error") else broken_off(reason):
        # To ask again is of no use after a filter, and clients do not retry a 400.
        return Candidate.failure(encodable(error), 400 if _FILTERED.search(str(reason)) else 200)
    fields = given or {"content": choice.get("text")}
    says_more = any(value for name, value in fields.items() if name != "role")
    if fields.get("content") is None and not (says_more or was_cut(reason) or reason == "refusal"):
        return Candidate.failure("The reply has no content.", 200)
    message = Message.of(fields)
    found = Candidate(
        message.whole_text,
        was_cut(reason),
        message=message if given else None,
        finish_reason=reason if isinstance(reason, str) else None,
    )
    if not (logprobs := _logprobs(choice.get("logprobs") or {})):
        return found
    return replace(
        found,
        # Servers give tokens as text. Token overlap only needs to tell them apart.
        tokens=tuple(zlib.crc32(token.encode(errors="replace")) for token, _ in logprobs),
        logprobs=tuple(logprob for _, logprob in logprobs),
        probabilities="raw",
        token_count=len(logprobs),
        confidences=_confidences(choice["logprobs"]),
    )


def _logprobs(given: Json) -> tuple[tuple[str, float], ...]:
    items = given.get("content") or given.get("refusal") or ()
    pairs = [(item["token"], item["logprob"]) for item in items]
    pairs += zip(given.get("tokens") or (), given.get("token_logprobs") or (), strict=False)
    kept = tuple((token, float(value)) for token, value in pairs if token and value is not None)
    return () if any(math.isnan(logprob) for _, logprob in kept) else kept


def _confidences(given: Json) -> tuple[float, ...] | None:
    """A few places may list fewer tokens, where two have one text. -9999 stands for no chance."""
    items = given.get("content") or given.get("refusal") or ()
    places = [[top.get("logprob") for top in item.get("top_logprobs") or ()] for item in items]
    places += [list(tops.values()) for tops in given.get("top_logprobs") or () if tops]
    if max(map(len, places), default=0) < LIKELIEST:
        return None
    if not all(isinstance(value, int | float) for own in places for value in own):
        return None
    likeliest = [sorted(own)[-LIKELIEST:] for own in places if own]
    if not all(value > -9999 for own in likeliest for value in own):
        return None
    return tuple(round(-sum(own) / len(own), 3) for own in likeliest)


def _with_usage(found: list[Candidate], usage: Json) -> list[Candidate]:
    """A reply has one count for all its choices."""
    if prompt := usage.get("prompt_tokens", usage.get("input_tokens")):
        found = [replace(own, prompt_tokens=0 if n else int(prompt)) for n, own in enumerate(found)]
    further = {name: value for name, value in usage.items() if name not in _TOTALS}
    if further and found:
        found[0] = replace(found[0], usage_details=json.dumps(further))
    reported = usage.get("completion_tokens", usage.get("output_tokens"))
    # Gemini and xAI count reasoning in the total alone.
    beyond_prompt = (usage.get("total_tokens") or 0) - (usage.get("prompt_tokens") or 0)
    total = max(int(reported or 0), int(beyond_prompt) if usage.get("prompt_tokens") else 0)
    if not (total and found):
        return found
    details = usage.get("completion_tokens_details") or usage.get("output_tokens_details") or {}
    hidden = int(details.get("reasoning_tokens") or (0 if reported is None else total - reported))
    lengths = [own.token_count or len(own.text) for own in found]
    return [
        replace(own, token_count=count, hidden_tokens=unseen)
        for own, count, unseen in zip(
            found, shares(total, lengths), shares(hidden, lengths), strict=True
        )
    ]


def shares(total: int, lengths: Sequence[int]) -> list[int]:
    """A request's tokens, spread over its responses by their lengths."""
    ends = [0, *accumulate(length or 1 for length in lengths)]
    return [total * end // ends[-1] - total * start // ends[-1] for start, end in pairwise(ends)]


def words(body: Any) -> str:
    """The message in an error's body, in the shapes that servers give it."""
    match body:
        case list():  # Gemini's errors, and FastAPI's details
            return "\n".join(map(words, body))
        case {"loc": list(place), "msg": message}:  # its "input" would name every setting
            return f"{'.'.join(map(str, place))}: {message}"
        case {"error": dict(error) | list(error)} if error:
            return words(error)
        case {"message": str(message)}:
            tags = [body.get("code") or body.get("type"), body.get("param")]
            new = [tag for tag in tags if isinstance(tag, str) and tag not in message]
            return f"{message} [{', '.join(new)}]" if new else message
        case {"error": inner} | {"detail": inner} if inner:
            return words(inner)
        case str() if body.lstrip().startswith("<"):
            text = re.sub(r"<(script|style)\b.*?</\1>|<[^<>]*>", " ", body[:20000], flags=re.S)
            return f"The server sent an HTML page: {text}"
    return str(body or "The server gave no reason.")
