"""One question as the page's script takes it."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from lsc_eval.answers import json_values, tool_calls
from lsc_eval.answers.extraction import FALLBACK, find_answer
from lsc_eval.answers.fields import leaves, pointer
from lsc_eval.answers.formats import FORMATS, reads_records
from lsc_eval.core.results import OWN_FILTERS, Choice, Classes, Result, RunInfo
from lsc_eval.core.values import Span
from lsc_eval.reports.page import no_answer, traces
from lsc_eval.scoring.scorers import ExactMatch, Response

Json = dict[str, Any]

CHOICE_FIELDS = ("selector", "used", "index", "confidence", "fallback")
_COMPACT = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def in_script(entry: Json) -> str:
    """JSON that cannot end the element that holds it."""
    return str(htmlsafe_json_dumps(entry, _COMPACT.encode))


def disagree(result: Result) -> bool:
    return len({_outcome(result, c) for c in result.choices if c.index is not None}) > 1


def entry(result: Result, info: RunInfo) -> Json:
    question, outcomes = result.question, dict[Any, int]()
    choices = [
        {name: getattr(choice, name) for name in CHOICE_FIELDS}
        | {"outcome": outcomes.setdefault(_outcome(result, choice), len(outcomes))}
        for choice in result.choices
        if choice.index is not None
    ]
    offer, by_filter = tool_calls.offered(question), OWN_FILTERS in info.settings
    tools = question.tools if offer and offer.parameters else None
    asked = {"pattern": question.answer_pattern, "schema": question.schema, "tools": tools}
    return {
        "run": result.run,
        "id": question.id,
        "seed": result.seed,
        "text": question.text,
        "options": question.choices,
        "format": "filter" if by_filter else question.answer_format,
        "shown": "prose" if by_filter else FORMATS[question.answer_format].shown,
        **_given(asked),
        "short": question.has_short_answer or by_filter,
        "references": result.reference.accepted,
        "labelled": bool(result.reference.labels),
        "responses": list(_responses(result, info)),
        "choices": choices,
        "disagree": len(outcomes) > 1,
        "similarities": [[name, vars(found)] for name, found in result.similarities.items()],
    }


def _given(facts: Json) -> Json:
    return {name: fact for name, fact in facts.items() if fact is not None}


def _counted_classes(result: Result) -> Classes:
    """Those of the first selector that sorted the responses, where no answer is read."""
    return next((choice.classes for choice in result.choices if choice.classes), result.classes)


def _outcome(result: Result, choice: Choice) -> Any:
    """Choices differ by their class or, without one, by their text. So do right and wrong."""
    assert choice.index is not None
    is_settled = result.question.has_short_answer or result.reference.classes
    group = (result.classes if is_settled else _counted_classes(result))[choice.index]
    return result.candidates[choice.index].text if group is None else group, choice.correct


def _spans(result: Result) -> Iterator[Span | None]:
    """Folders of earlier releases hold none. There, an answer that is read alike today has one."""
    if any(result.spans) or not any(result.answers):
        yield from result.spans or [None] * len(result.answers)
        return
    for candidate, answer in zip(result.candidates, result.answers, strict=True):
        found = find_answer(candidate, result.question) if answer else None
        yield found.span if found and found.value == answer else None


def _responses(result: Result, info: RunInfo) -> Iterator[Json]:
    question, reference, by_filter = result.question, result.reference, OWN_FILTERS in info.settings
    metric, short = result.deciding_metric(info.deciding), question.has_short_answer or by_filter
    doubts, are_records = _doubts(result), reads_records(question.kind)
    groups = result.classes if short and not are_records else _counted_classes(result)
    differing, disputed = _differing(result) if are_records else {}, _disputed(result, info)
    for index, (candidate, span) in enumerate(zip(result.candidates, _spans(result), strict=True)):
        scores, answer = result.metrics[index], result.answers[index]
        verdict, lacks = scores.get(metric) if metric else None, short and answer is None
        fills_it = are_records and span and candidate.text[slice(*span)] == candidate.text.strip()
        numbers = [pair for pair in scores.items() if isinstance(pair[1], int | float)]
        unsaid = ("consistency", metric if verdict in (0, 1) else None)  # the grade says it
        facts = {
            "text": candidate.text,
            "parts": traces.parts(candidate, question) or None,
            "answer": _as_calls(answer) if answer and are_records else answer,
            "differs": differing.get(answer),
            "disputed": index in disputed or None,
            "cause": no_answer.cause(candidate, question, by_filter) if lacks else None,
            "span": None if fills_it else span,
            "guessed": result.marks[index] == FALLBACK or None,
            "judged": candidate.judge_answer is not None or None,
            "group": groups[index],
            "right": None if verdict is None else verdict >= 0.5,
            "label": reference.classes[index] if reference.classes else None,
            "reward": candidate.reward,
            "tokens": candidate.token_count,
            "path": candidate.path,
            "cut": candidate.cut or None,
            "refused": candidate.refused or None,
            "failed": candidate.failed or None,
            "error": candidate.error,
            "metrics": {name: round(v, 3) for name, v in numbers if name not in unsaid} or None,
        }
        yield _given(facts | doubts[index] if index in doubts else facts)


def _disputed(result: Result, info: RunInfo) -> set[int]:
    """The responses whose grade from the input is not what their answer and the reference give."""
    question, reference = result.question, result.reference
    if not (reference.labels and reference.accepted and question.has_short_answer):
        return set()
    read = list(map(partial(Response, question, reference), result.candidates, result.answers))
    ours = ExactMatch(info.settings.get("tolerance")).score(read)
    given = {i: label for i, label in enumerate(reference.labels) if label is not None}
    return {i for i in given if read[i].answer and ours[i]["exact_match"] == (not given[i])}


def _fields(answer: str) -> dict[str, str]:
    """Each field's value as JSON, by its pointer."""
    found = leaves(json_values.value_of(answer))
    return {pointer(place): json_values.dumps(leaf) for place, leaf in found}


def _differing(result: Result) -> dict[str | None, dict[str, str]]:
    """By answer, its fields that some other answer lacks or has otherwise."""
    records = {answer: _fields(answer) for answer in set(result.answers) if answer}
    holders = Counter(field for fields in records.values() for field in fields.items())
    return {
        answer: {at: value for at, value in fields.items() if holders[at, value] < len(records)}
        for answer, fields in records.items()
    }


@lru_cache(64)  # a question's responses repeat their answers
def _as_calls(answer: str) -> str:
    """Tool calls as `name(key=value)`, which leaves room in a line for what sets them apart."""
    calls = json_values.value_of(answer) if answer.startswith('[{"name"') else None
    if not isinstance(calls, list) or not all(
        json_values.called(call) and isinstance(call["arguments"], dict) for call in calls
    ):
        return answer

    def written(name: str, arguments: Json) -> str:
        return f"{name}({', '.join(f'{k}={json_values.dumps(v)}' for k, v in arguments.items())})"

    return "; ".join(written(**call) for call in calls)


def _doubts(result: Result) -> dict[int, Json]:
    """By chosen response, how far the others bear out its sentences and fields. Selectors that
    chose the same one can count different voters, and then the first selector's figures stand."""
    found: dict[int, Json] = {}
    for choice in result.choices:
        if choice.index is None or choice.index in found or not (choice.claims or choice.fields):
            continue
        values = _fields(result.answers[choice.index] or "")
        found[choice.index] = {
            "claims": [(c.start, c.end, c.support, c.verdict) for c in choice.claims] or None,
            "fields": [(at, values.get(at), share) for at, share in choice.fields.items()] or None,
        }
    return found
