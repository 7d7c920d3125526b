"""The format `json`: a response's value or its tool calls, if they are what was asked for."""

from typing import Any, NamedTuple

from lsc_eval.answers import json_values, schemas, tool_calls
from lsc_eval.answers.tool_calls import Call, Calls, Offer
from lsc_eval.core.messages import Message
from lsc_eval.core.values import Question, Span

NO_CALL = "[]"


class Record(NamedTuple):
    """`answer` is the value as JSON. That of tool calls is a list of names and arguments."""

    answer: str
    mark: str
    span: Span | None


def calls_in(response: str, question: Question, message: Message | None = None) -> Calls | None:
    """None if one is broken. A `message` has its own calls, and no others."""
    if len(response) > json_values.MAX_CHARACTERS:
        return None
    if message is None:
        return tool_calls.read(response, tool_calls.offered(question))
    calls = list(map(Call.of, message.calls))
    span = len(message.content) + bool(message.content), len(response)
    return Calls(calls, span, message.content) if all(call.name for call in calls) else None


def written(calls: list[Call]) -> str:
    return json_values.dumps([{"name": call.name, "arguments": call.arguments} for call in calls])


def read(
    response: str, question: Question, cut: bool = False, message: Message | None = None
) -> Record | None:
    """None abstains. Where tools are on offer, a finished reply without a call is an answer."""
    offer = tool_calls.offered(question)
    found = calls_in(response, question, message)
    if found is None and (offer or not json_values.alone(response)):
        return None
    calls = found.calls if found else []
    if offer and not offer.allows(calls):
        return None
    if found and calls:  # if it was cut, more might have followed
        whole = not cut and all(isinstance(call.arguments, dict) for call in calls)
        answer = written(calls)
        asked_for = offer or not question.schema
        fit = whole and asked_for and json_values.alone(answer)
        return Record(answer, "call", found.span) if fit else None
    if offer and not question.schema:
        return Record(NO_CALL, "no_call", None) if response.strip() and not cut else None
    for one in json_values.stated(response):
        if schemas.fits(one.value, question.schema):
            return Record(json_values.dumps(one.value), "json", one.span)
    return None


def answer(text: str, question: Question) -> str | None:
    found = read(text, question)
    return found.answer if found else None


def reference(text: str, question: Question) -> str | None:
    """A reference is held to no schema. Its calls may have any shape that a response's can."""
    if question.tools and (found := tool_calls.read(text, Offer({}, False, False, True))):
        if found.calls:
            return written(found.calls)
    return answer(text, Question("", ""))


def admits(value: Any, question: Question) -> bool:
    """Whether a response with this value would have an answer."""
    offer = tool_calls.offered(question)
    if offer and isinstance(value, list) and all(map(json_values.called, value)):
        if value or not question.schema:
            return offer.allows([Call(**call) for call in value])
    return schemas.fits(value, question.schema)
