"""Questions and responses that come as chat messages, in the shape of OpenAI's API."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from lsc_eval.answers.json_values import dumps
from lsc_eval.core.messages import Message, content_text
from lsc_eval.core.values import Candidate


def last_question(prompt: str | Sequence[Mapping[str, Any]]) -> str:
    """A plain prompt, or the last thing that the user says in a dialogue."""
    if isinstance(prompt, str):
        return prompt
    said = [message["content"] for message in prompt if message.get("role") == "user"]
    return content_text(said[-1]) if said else ""


def as_response(given: Any, is_json: bool = False) -> Any:
    """A `Message` for an assistant's message and, under the format `json`, a text for a parsed
    value. Anything else stays as it is."""
    if isinstance(given, Mapping) and given.get("role") == "assistant":
        with suppress(TypeError, AttributeError):
            return Message.of(given)
    return dumps(given) if is_json and isinstance(given, dict | list | bool) else given


def calls_a_tool(response: Any) -> bool:
    message = as_response(response)
    return isinstance(message, Message) and bool(message.calls)


def with_reasoning(text: str, reasoning: str | None) -> str | Message:
    """A response of a file that keeps the reasoning apart."""
    return Message("assistant", text, reasoning) if reasoning and reasoning not in text else text


def message_columns(candidates: Sequence[Candidate]) -> dict[str, list[Any]]:
    """What a row needs beside its `responses`, so that they are read back as they came."""
    columns: dict[str, list[Any]] = {
        "assistant_messages": list(map(_beside_text, candidates)),
        "finish_reasons": [candidate.finish_reason for candidate in candidates],
    }
    return {name: entries for name, entries in columns.items() if any(entries)}


def _beside_text(candidate: Candidate) -> dict[str, Any] | None:
    """A content that is the whole response is not written twice."""
    if candidate.message is None:
        return None
    fields = {"role": "assistant", "content": None} | candidate.message.as_json()
    if fields["content"] == candidate.text:
        del fields["content"]
    return fields


def recorded_message(text: str, beside: Mapping[str, Any] | None) -> Message | None:
    """From an entry of `responses`, and that of `assistant_messages`."""
    return None if beside is None else Message.of({"role": "assistant", "content": text, **beside})
