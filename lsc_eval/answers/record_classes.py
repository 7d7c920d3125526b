"""What JSON responses are sorted into classes by, and what the user must be told of that."""

from collections.abc import Iterator, Sequence

from lsc_eval.answers import json_values, records, schemas, tool_calls
from lsc_eval.answers.deciding_fields import deciding_parts, has_field
from lsc_eval.answers.messages import proper
from lsc_eval.core.values import Candidate, Question


def voted_on(
    answers: Sequence[str | None], candidates: Sequence[Candidate], question: Question
) -> list[str | None]:
    """Each answer, cut down to the fields of any `vote_on`. A response past a limit has no
    answer, but its text still equals its copies, so the limit cannot make another one win."""
    if question.vote_on:
        distinct = list(dict.fromkeys(filter(None, answers)))
        parts = deciding_parts(list(map(json_values.value_of, distinct)), question)
        narrowed = dict(zip(distinct, map(json_values.dumps, parts), strict=True))
        answers = [answer and narrowed[answer] for answer in answers]
    return [
        answer or (limit_reached(candidate, question) and proper(candidate, question).strip())
        for answer, candidate in zip(answers, candidates, strict=True)
    ]


def warnings_on(
    answers: Sequence[str | None], candidates: Sequence[Candidate], question: Question
) -> Iterator[str]:
    for answer, candidate in zip(answers, candidates, strict=True):
        if answer is None and (limit := limit_reached(candidate, question)):
            yield f"A response is {limit}, so it has no value and agrees only with its copies."
    if question.vote_on and (distinct := set(filter(None, answers)) - {records.NO_CALL}):
        values = list(map(json_values.value_of, distinct))
        for named in question.vote_on:
            if not any(has_field(value, [named]) for value in values):
                yield f"No response has the field {named!r}, so vote_on passed over it."


def limit_reached(candidate: Candidate, question: Question) -> str | None:
    """The limit that kept a finished response from having an answer, if one did."""
    if candidate.failed or candidate.cut or candidate.refused:
        return None
    reply, offer = proper(candidate, question), tool_calls.offered(question)
    try:
        values = json_values.outermost(reply)
        found = records.calls_in(reply, question, candidate.message)
        if found and found.calls:
            json_values.loads(records.written(found.calls))
            for call in found.calls:
                schemas.is_valid(call.arguments, offer.parameters.get(call.name) if offer else None)
        else:
            for value in values:
                schemas.is_valid(value, question.schema)
    except json_values.PastLimit as limit:
        return str(limit)
    return None
