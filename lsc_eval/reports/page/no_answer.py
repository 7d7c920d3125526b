"""Why a response has no answer, in words. It follows the steps of `answers/extraction.py`."""

import re

from lsc_eval.answers import json_values, proper, records, schemas, tool_calls
from lsc_eval.answers.formats import FORMATS, reads_records
from lsc_eval.answers.record_classes import limit_reached
from lsc_eval.core.messages import Message
from lsc_eval.core.values import Candidate, Question


def cause(candidate: Candidate, question: Question, by_filter: bool) -> str:
    """`by_filter` says that an lm-eval task's own filter looked for the answer."""
    if candidate.failed:
        return "the request failed" if candidate.lost else "the question could not be rewritten"
    if candidate.refused:
        return "the model refused"
    if candidate.judge_answer == "":
        return "the judge found none"
    reply = proper(candidate, question).strip()
    if candidate.cut:
        return "it was cut at the token limit" + ("" if reply else ", before its reply began")
    if not candidate.text.strip():
        return "it is empty"
    if not reply:
        return "it has no reply, and does not end on a stated answer"
    if by_filter:
        return "the task's filter found none"
    expected = FORMATS[question.answer_format].expected
    if question.answer_pattern is not None:
        if re.search(question.answer_pattern, reply):
            return f"the pattern's last match is not {expected}"
        return "the pattern does not match its reply"
    if reads_records(question.kind):
        limit = limit_reached(candidate, question)
        return f"it is {limit}" if limit else _of_record(reply, question, candidate.message)
    if reply.endswith(tool_calls.CLOSE):
        return "it ends by calling a tool"
    return f"nothing in its reply reads as {expected}"


def _of_record(reply: str, question: Question, message: Message | None) -> str:
    found = records.calls_in(reply, question, message)
    if found is None:
        return "a tool call is broken"
    offer = tool_calls.offered(question)
    if offer and not offer.allows(found.calls):
        return _of_calls(found.calls, offer)
    if found.calls:
        whole = all(isinstance(call.arguments, dict) for call in found.calls)
        return "it calls a tool in place of a record" if whole else "a tool call is broken"
    if json_values.stated(reply):
        return "its JSON does not fit the schema"
    return "it holds no JSON that is valid"


def _of_calls(calls: list[tool_calls.Call], offer: tool_calls.Offer) -> str:
    for name, arguments, _ in calls:
        if offer.parameters and name not in offer.parameters:
            return f"it calls {name:.60}, which is not on offer"
        if not schemas.fits(arguments, offer.parameters.get(name)):
            return f"its arguments do not fit the parameters of {name:.60}"
    return "it makes several calls, but only one is allowed" if calls else "it must call a tool"
