"""A conversation in a form that a chat template writes whole.

Templates silently leave out what they have no place for. So each shape of conversation is first
written with sentinels for its texts, and rearranged until all of them come through.
"""

import re
from collections.abc import Callable, Sequence
from itertools import chain, combinations
from typing import Any

from jinja2 import TemplateError

from lsc_eval.core.errors import InputError
from lsc_eval.core.exact_json import DECODER
from lsc_eval.core.messages import Json, Message, ToolCall
from lsc_eval.core.values import digest

Messages = list[Json]
Rewrite = Callable[[Messages], Messages]
REASONING_FIELDS = ("reasoning_content", "thinking")
TEMPLATE_ERRORS = (TemplateError, TypeError)


def for_template(message: Message) -> Json:
    """Templates know no developer, take a call's arguments parsed, and name reasoning variously."""
    given = {name: value for name, value in message.as_json().items() if value}
    parts = given["content"] if isinstance(given.get("content"), list) else ()
    if any(part.get("type") not in ("text", "refusal", "thinking") for part in parts):
        raise InputError("A local model takes only text. Send images and sound to a server.")
    if message.reasoning:
        given |= dict.fromkeys(REASONING_FIELDS, message.reasoning)
    if message.calls:
        given["tool_calls"] = [
            call.as_json() | {"function": {"name": call.name, "arguments": _arguments(call)}}
            for call in message.calls
        ]
    role = "system" if message.role == "developer" else message.role
    return given | {"role": role, "content": message.content or message.refusal}


def _arguments(call: ToolCall) -> Any:
    try:
        return DECODER.decode(call.arguments or "{}")
    except (ValueError, RecursionError):
        return call.arguments


def with_sentinels(messages: Messages) -> Messages:
    """The conversation's shape. Reasoning gets none, since templates drop it by design."""
    shape = []
    for number, message in enumerate(messages, 1):
        one: Json = {key: "reasoning" for key in REASONING_FIELDS if key in message}
        one |= {key: message[key] for key in ("role", "tool_call_id") if key in message}
        for at, call in enumerate(message.get("tool_calls", ()), 1):
            where = f"tool_call_{at}_of_message_{number}_"
            function = {"name": f"SENTINEL_{where}", "arguments": {"a": f"SENTINEL_all_of_{where}"}}
            one.setdefault("tool_calls", []).append(call | {"function": function})
        shape.append(one | {"content": message["content"] and f"SENTINEL_message_{number}_"})
    return shape


def rewrites_for(
    shape: Messages, write: Callable[[Messages], str], knows_tags: bool
) -> Sequence[Rewrite]:
    """The fewest rewrites after which `write` loses nothing."""
    known = [short_ids, later_system_as_user, system_as_user, prose_apart, one_call]
    known += [calls_as_text] if knows_tags else []
    sentinels, problems = re.findall(r"SENTINEL_(\w+)", str(shape)), []
    # Instructions may move, and results may take the order of their calls.
    said = [one for one in shape[:-1] if one["role"] in ("user", "assistant")] + shape[-1:]
    said = [one for one in said if one["content"] and one["role"] != "system"]
    for rewrites in chain.from_iterable(combinations(known, n) for n in range(len(known) + 1)):
        try:
            text = write(rewritten(shape, rewrites))
        except TEMPLATE_ERRORS as error:
            problems.append(f"refuses this conversation ({error})")
            continue
        places = [text.find(one["content"]) for one in said]
        if lost := [one for one in sentinels if f"SENTINEL_{one}" not in text]:
            problems.append(f"has no place for {lost[0].replace('_', ' ').strip()}")
        elif places != sorted(places):
            problems.append("would change the order of the messages")
        else:
            return rewrites
    raise InputError(
        f"The model's chat template {problems[0]}. Change the conversation, or use another model."
    )


def rewritten(messages: Messages, rewrites: Sequence[Rewrite]) -> Messages:
    for rewrite in rewrites:
        messages = rewrite(messages)
    return messages


def short_ids(messages: Messages) -> Messages:
    """Mistral's templates demand nine letters and digits."""
    changed = [dict(message) for message in messages]
    for message in changed:
        if message["role"] == "tool":
            message["tool_call_id"] = digest(message.get("tool_call_id"))[:9]
        if calls := message.get("tool_calls"):
            message["tool_calls"] = [call | {"id": digest(call["id"])[:9]} for call in calls]
    return changed


def system_as_user(messages: Messages) -> Messages:
    """Each instruction becomes part of the user's turn beside it, or else such a turn."""
    merged, follows_system = Messages(), False
    for message in messages:
        is_system = message["role"] == "system"
        joins = is_system or (follows_system and message["role"] == "user")
        if joins and merged and merged[-1]["role"] == "user":
            message = message | {"content": f"{merged.pop()['content']}\n\n{message['content']}"}
        merged.append(message | {"role": "user"} if is_system else message)
        follows_system = is_system
    return merged


def later_system_as_user(messages: Messages) -> Messages:
    first = int(messages[0]["role"] == "system")
    return messages[:first] + system_as_user(messages[first:])


def prose_apart(messages: Messages) -> Messages:
    """What the model said beside its calls becomes a message of its own."""
    parted = []
    for message in messages:
        if message["content"] and "tool_calls" in message:
            parted.append({"role": "assistant", "content": message["content"]})
            message = message | {"content": ""}
        parted.append(message)
    return parted


def one_call(messages: Messages) -> Messages:
    """Parallel calls follow one another, each with its result."""
    ordered, waiting = Messages(), list(messages)
    while waiting:
        message = waiting.pop(0)
        if "tool_calls" not in message:
            ordered.append(message)
        for call in message.get("tool_calls", ()):
            ordered.append(message | {"tool_calls": [call]})
            message = {"role": "assistant", "content": ""}
            results = [
                i for i, one in enumerate(waiting) if one.get("tool_call_id", 0) == call["id"]
            ]
            ordered += [waiting.pop(i) for i in results[:1]]
    return ordered


def calls_as_text(messages: Messages) -> Messages:
    """For a template that asks for calls in `<tool_call>` tags, but writes none, as SmolLM3's."""
    changed = [dict(message) for message in messages]
    for message in changed:
        calls = [ToolCall.of(call).text for call in message.pop("tool_calls", ())]
        message["content"] = "\n".join(filter(None, [message["content"], *calls]))
    return changed
