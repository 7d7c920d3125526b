"""Tool calls with their arguments parsed, and the calls in a bare text, such as one from a file.

A back end's own calls are never looked for in text: they come with its message.
"""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from lsc_eval.answers import json_values, schemas
from lsc_eval.answers.call_bodies import Parameters, calls_at
from lsc_eval.answers.turn import in_a_sentence, in_code, quoted
from lsc_eval.core.messages import ToolCall
from lsc_eval.core.values import Question, Span

OPEN, CLOSE = "<tool_call>", "</tool_call>"
ANY_TOOL = '{"tools": []}'
"""`Question.tools` where it is known that there were tools, but not which."""

_TAGGED = re.compile(rf"{OPEN}\s*+(?:(?=[{{\[<])|\Z)")
_NAMED = re.compile(r'\s*+(?:```\w*+\s*+)?\[?\s*+\{\s*+"name"\s*+:\s*+"([^"]*+)"')
_BETWEEN = re.compile(r"(?:[\s,;]|```\w*+|\[TOOL_CALLS\]|<\|python_tag\|>)*+")


class Call(NamedTuple):
    """Arguments that are no JSON stay a text."""

    name: str
    arguments: Any
    id: str | None = None

    @classmethod
    def of(cls, call: ToolCall) -> "Call":
        found = json_values.alone(call.arguments.strip() or "{}")
        arguments = call.arguments if found is None else found.value
        return cls(call.name, {} if arguments is None else arguments, call.id)

    @property
    def written(self) -> ToolCall:
        is_text = isinstance(self.arguments, str)
        arguments = self.arguments if is_text else json_values.dumps(self.arguments)
        return ToolCall(self.name, arguments, self.id)


class Calls(NamedTuple):
    """A response's calls, where they stand, and what it says beside them."""

    calls: list[Call]
    span: Span | None
    prose: str


def read(text: str, offer: "Offer | None") -> Calls | None:
    """None if a call is broken. Without tags, only a reply that is nothing but calls has any."""
    calls, prose, at, start = list[Call](), list[str](), 0, None
    for tag in _TAGGED.finditer(text):
        if tag.start() < at or (start is None and _is_talked_about(text, tag)):
            continue
        try:
            inside, end = calls_at(text, tag.start(), offer.parameters if offer else {})
        except (ValueError, RecursionError):
            return None
        calls += map(Call.of, inside)
        prose.append(text[at : tag.start()])
        at, start = end, tag.start() if start is None else start
    if start is None:
        return _untagged(text, offer) if offer else Calls([], None, text)
    said = "".join([*prose, text[at:]])
    return Calls(calls, (start, at), said) if all(call.name for call in calls) else None


def _is_talked_about(text: str, tag: re.Match[str]) -> bool:
    """Whether the tag is quoted, stands in a sentence, or is an example in a block of code."""
    before = text[: tag.start()]
    if _BETWEEN.fullmatch(before):
        return False
    line = before.rpartition("\n")[2]
    if quoted(text, tag) or in_a_sentence(text, tag) or in_code(before) or line.count("`") % 2:
        return True
    rest_of_line = text[tag.end() :].partition(CLOSE)[2].partition("\n")[0].strip()
    return bool(line.strip() and rest_of_line) and not rest_of_line.startswith(OPEN)


def _untagged(text: str, offer: "Offer") -> Calls | None:
    """As Llama and Mistral write calls, or any model whose tags the decoder drops."""
    values, at = list[Any](), 0
    for found in json_values.in_prose(text):
        if not _BETWEEN.fullmatch(text, at, found.span[0]):
            break
        values += found.value if isinstance(found.value, list) else [found.value]
        at = found.span[1]
    calls = [Call.of(ToolCall.of(value)) for value in values]
    are_calls = all(
        call.name
        and (call.name in offer.parameters or {"arguments", "parameters", "function"} & {*value})
        for call, value in zip(calls, values, strict=True)
    )
    if calls and are_calls and _BETWEEN.fullmatch(text, at):
        return Calls(calls, (0, at), "")
    named = _NAMED.match(text)
    return None if named and named[1] in offer.parameters else Calls([], None, text)


@dataclass(frozen=True)
class Offer:
    """What a request allows. `parameters` has each tool's schema by name, and is empty if the
    tools are not known."""

    parameters: Parameters
    required: bool
    forbidden: bool
    parallel: bool

    def allows(self, calls: list[Call]) -> bool:
        if (self.required and not calls) or (len(calls) > 1 and not self.parallel):
            return False
        return all(
            (call.name in self.parameters or not self.parameters)
            and schemas.fits(call.arguments, self.parameters.get(call.name))
            for call in calls
        )


def offered(question: Question) -> Offer | None:
    """None if no tool may be called."""
    offer = offer_of(question.tools) if question.tools else None
    return None if offer is None or offer.forbidden else offer


@lru_cache(maxsize=256)
def offer_of(tools: str) -> Offer:
    """From `Question.tools`. Parameters that are no usable JSON Schema are not checked."""
    request = json.loads(tools)
    choice, parameters = request.get("tool_choice"), dict[str, str | None]()
    for tool in request["tools"]:
        schema = json.dumps(tool["function"].get("parameters") or {})
        parameters[tool["function"]["name"]] = schema if schemas.usable(schema) else None
    if isinstance(choice, dict):
        parameters = {choice["function"]["name"]: parameters[choice["function"]["name"]]}
    required = choice == "required" or isinstance(choice, dict)
    return Offer(parameters, required, choice == "none", request.get("parallel_tool_calls", True))
