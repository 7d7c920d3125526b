"""A user's own rows. Each has a list of responses, a column for each response, or one response."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from lsc_eval.answers.formats import RECORDS, reads_records
from lsc_eval.core.errors import InputError
from lsc_eval.core.values import digest
from lsc_eval.inputs.cells import is_blank, written_list, written_texts
from lsc_eval.inputs.chat import as_response, calls_a_tool
from lsc_eval.inputs.columns import advice, likely_column, missing_column, picked, plain_name
from lsc_eval.inputs.completions import broken_off, was_cut
from lsc_eval.inputs.formats.source import Input
from lsc_eval.inputs.lines import Line, QuestionLine
from lsc_eval.inputs.option_groups import MAX_RESPONSES
from lsc_eval.inputs.response_columns import OWN_KEYS, Layout, layout
from lsc_eval.inputs.rows import LocatedRow
from lsc_eval.inputs.samples import PLURALS, Sample, gathered
from lsc_eval.inputs.spool import Spool

KEYS = {*Line.model_fields, *OWN_KEYS, "task_id", "stem"} - {
    "response",
    "responses",
}


def read(given: Input) -> Iterator[LocatedRow]:
    rows, top = _rows(given), list[LocatedRow]()
    for where, first in rows:
        top.append((where, first))
        if "wide" in first or not is_blank(first["response"]):
            break
    cell, all_rows = first["response"], chain(top, rows)
    if "wide" in first:
        return gathered(_wide_samples(given, all_rows))
    if isinstance(cell, list) or (first["plural"] and str(cell).lstrip().startswith("[")):
        return _lists(all_rows)
    return _long_lines(given, all_rows, first)


def _rows(given: Input) -> Iterator[LocatedRow]:
    """With our keys. `response` is the first response's cell, whatever its column is called, and
    `wide` has each response's values where there are several."""
    for where, row in given.rows():
        own = _layout(given, where, row).responses
        values = given.columns.pick(where, row, KEYS)
        if len(own) > 1:
            values["wide"] = [picked(row, columns) for columns in own]
        values |= picked(row, {"response": own[0]["response"]})
        values["plural"] = plain_name(own[0]["response"]) == "responses"
        if "id" not in values and "task_id" in values:
            values["id"] = values["task_id"]
        if "question" not in values:
            if "id" not in values or likely_column("question", row):
                raise missing_column(where, "question", row)
            given.note(f"Selectors and judges see no question. {advice('question', row)}")
        values["question"] = "" if values.get("question") is None else values["question"]
        yield where, _with_texts(given, values)


def _with_texts(given: Input, values: dict[str, Any]) -> dict[str, Any]:
    """A response may be an assistant's message or, under the format `json`, a record."""
    cell = values["response"]
    if any(map(calls_a_tool, cell if isinstance(cell, list) else [cell])):
        values = {"tools": [], **given.format_unless_given(RECORDS)} | values
    is_json = reads_records(values.get("answer_format") or given.answers.answer_format)
    if isinstance(cell, list):
        return values | {"response": [as_response(one, is_json) for one in cell]}
    return values | {"response": as_response(cell, is_json)}


def _layout(given: Input, where: str, row: Mapping[str, Any]) -> Layout:
    taken = tuple(name for role, name in given.columns.given.items() if role != "response")
    try:
        found = layout(tuple(row), given.columns.responses, taken)
    except InputError as error:
        raise InputError(f"{where}: {str(error).removeprefix(': ')}") from None
    if not found.responses:
        raise missing_column(where, "response", row)
    if found.unused:
        used = ", ".join(repr(own["response"]) for own in found.responses)
        given.note(
            f"The responses are from {used}. Not used: {', '.join(map(repr, found.unused))}. To "
            "choose the responses' columns, give --response-column once for each."
        )
    return found


def _lists(rows: Iterable[LocatedRow]) -> Iterator[LocatedRow]:
    for where, row in rows:
        if (responses := _as_list(row["response"])) is None:
            raise InputError(f"{where}: responses must be a whole list, as in the first row.")
        lists = {
            plural: row[name]
            for name, plural in (*PLURALS.items(), ("reward", "scores"))
            if _as_list(row.get(name)) is not None
        }
        line = lists | row | {"responses": responses}
        if reasons := _as_list(row.get("finish_reason", row.get("finish_reasons"))):
            errors = list(map(broken_off, reasons))
            ended = {"cut": list(map(was_cut, reasons)), "failed": list(map(bool, errors))}
            line = ended | {"errors": errors} | line
        yield where, line


def _as_list(value: Any) -> list[Any] | None:
    entries = written_list(value) if isinstance(value, str) else value
    return entries if isinstance(entries, list) else None


def _wide_samples(given: Input, rows: Iterable[LocatedRow]) -> Iterator[Sample]:
    """Empty cells at a row's end are no responses, since questions may differ in their number."""
    short = []
    for position, (where, row) in enumerate(rows):
        if is_blank(row["question"]) and is_blank(row.get("id")):
            raise InputError(f"{where}: the question is empty, so its responses belong nowhere.")
        responses = [_response(where, own) for own in row.get("wide", [row])]
        if is_blank(responses[-1]["response"]) and not responses[-1]["failed"]:
            short.append(where)
        while responses[1:] and is_blank(responses[-1]["response"]) and not responses[-1]["failed"]:
            responses.pop()
        if len(responses) > MAX_RESPONSES:  # before the other rows are read
            raise InputError(f"{where}: over the limit of {MAX_RESPONSES} responses a question.")
        question = _question(row) | ({"id": position} if is_blank(row.get("id")) else {})
        given.numbered += is_blank(row.get("id"))
        yield from (Sample(where, question["id"], question | own) for own in responses)
    if short:
        given.note(
            f"{short[0]}: the row ends in empty cells, so it has fewer responses. "
            f"Rows like it: {len(short)}."
        )


class _Grouping:
    """What rows would be like if they were grouped by one key."""

    def __init__(self) -> None:
        self.labels: dict[str, str | None] = {}  # by group
        self.labels_differ = False

    def add(self, key: object, label: Any) -> None:
        group, own = digest(repr(key)), None if is_blank(label) else str(label)
        known = self.labels[group] = self.labels.get(group) or own
        self.labels_differ |= own not in (None, known)


def _long_lines(
    given: Input, rows: Iterable[LocatedRow], first: Mapping[str, Any]
) -> Iterator[LocatedRow]:
    """How rows belong together shows only at the file's end."""
    spool, ids, questions, count = Spool[LocatedRow](), _Grouping(), _Grouping(), 0
    for where, row in rows:
        count = spool.add((where, row)) + 1
        label = row.get("label", row.get("labels"))
        questions.add(_question_key(row), label)
        if not is_blank(row.get("id")):
            ids.add(str(row["id"]), label)
    # A few equal questions occur in any data set. Several samples of each halve their number.
    by_question = not ids.labels or (
        len(ids.labels) == count >= 2 * len(questions.labels)
        and not is_blank(first["question"])
        and "id" not in given.columns.given
    )
    grouping = questions if by_question else ids
    if written_texts(first["response"]) and 2 * len(grouping.labels) > count:
        yield from _lists(spool)  # otherwise the responses themselves are written as lists
        return
    if ids.labels and by_question:
        given.note("Every row has an id of its own, so responses were grouped by their question.")
    # Such a label is the question's gold one. As a class it would make every selector consistent.
    if is_gold := "label" in first and not grouping.labels_differ:
        given.note("The column `label` never differs within a question, so it gives no classes.")
    for where, line in gathered(_long_samples(spool, by_question)):
        is_empty = is_blank(line["question"]) and not any(line["responses"])
        if is_empty and not is_blank(first["question"]):
            raise InputError(f"{where}: the row has neither a question nor a response.")
        yield where, line | ({"labels": []} if is_gold else {})


def _long_samples(rows: Iterable[LocatedRow], by_question: bool) -> Iterator[Sample]:
    key = "question" if by_question else "id"
    for where, row in rows:
        if is_blank(row.get(key)):
            raise InputError(f"{where}: the {key} is empty, so its response belongs nowhere.")
        if "wide" in row:
            raise InputError(f"{where}: there must be one response, as in the first row.")
        values = _question(row) | _response(where, row)
        if by_question:
            values.pop("id", None)
        yield Sample(where, _question_key(row) if by_question else str(row["id"]), values)


def _question_key(row: Mapping[str, Any]) -> object:
    return str(row["question"]).strip(), row.get("choices")


def _question(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in (*QuestionLine.model_fields, "source") if name in row}


def _response(where: str, row: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(row["response"], list | dict):
        raise InputError(f"{where}: the response must be one text, as in the first row.")
    values = {name: row.get(name, row.get(plural)) for name, plural in PLURALS.items()}
    if is_blank(values["score"]):
        values["score"] = row.get("reward")
    if was_cut(reason := row.get("finish_reason")):
        values["cut"] = True
    if error := broken_off(reason):
        values |= {"failed": True, "error": values["error"] or error}
    elif is_blank(values["failed"]) and is_blank(row["response"]):
        values["failed"] = str(values["error"] or "").lower() not in ("", "false", "0") or None
    return values
