"""Rows of one response each, gathered into one line for each question."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from lsc_eval.core.errors import InputError
from lsc_eval.core.values import digest
from lsc_eval.inputs.cells import is_blank
from lsc_eval.inputs.lines import ResponseLine
from lsc_eval.inputs.rows import LocatedRow
from lsc_eval.inputs.spool import Spool

PLURALS = {
    "response": "responses",
    "correct": "correct",
    "cut": "cut",
    "failed": "failed",
    "error": "errors",
    "token_count": "token_counts",
    "score": "scores",
    "label": "labels",
    "finish_reason": "finish_reasons",
    "token_logprobs": "token_logprobs",
}
"""A sample's keys, and those of the lists that they go into."""
_Checked = tuple[str, dict[str, Any], dict[str, Any]]  # where, its question's values, its own


class Sample(NamedTuple):
    """One response. Those with equal `key` answer one question, whose keys are in `values` too."""

    where: str
    key: object
    values: Mapping[str, Any]


def failure(message: object) -> dict[str, Any]:
    """The values of a request that brought no reply."""
    return {"response": "", "failed": True, "error": str(message or "no reply")}


def gathered(samples: Iterable[Sample]) -> Iterator[LocatedRow]:
    """A question's samples may lie anywhere in the file, so they wait on disk."""
    spool, positions = Spool[_Checked](), defaultdict[str, Any](lambda: array("q"))
    for where, key, values in samples:
        shared = {name: value for name, value in values.items() if name not in PLURALS}
        positions[digest(repr(key))].append(spool.add((where, shared, _checked(where, values))))
    for own in positions.values():
        yield _line([spool[position] for position in own])


def _checked(where: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """The response's own values, by their lists' keys. A fault is named by this row."""
    try:
        line = ResponseLine.model_validate({PLURALS[name]: [values.get(name)] for name in PLURALS})
    except ValidationError as error:
        fault = error.errors()[0]
        name = next(name for name, plural in PLURALS.items() if plural == fault["loc"][0])
        raise InputError(f"{where}: {name}: {fault['msg']}: {fault['input']!r:.60}.") from None
    return {plural: getattr(line, plural)[0] for plural in PLURALS.values()}


def _line(samples: list[_Checked]) -> LocatedRow:
    first, line = samples[0][0], dict[str, Any]()
    for where, shared, _ in samples:
        for name, value in shared.items():
            if is_blank(line.get(name)):
                line[name] = value
            elif not is_blank(value) and _trimmed(value) != _trimmed(line[name]):
                raise InputError(
                    f"{where}: the {name} {value!r:.60} differs from {line[name]!r:.60} of "
                    f"{first}, which is taken for the same question. If it is another, name a "
                    "column that tells them apart, with --id-column."
                )
    for plural in PLURALS.values():
        values = [own[plural] for _, _, own in samples]
        if plural == "responses" or any(value is not None for value in values):
            line[plural] = values
    return first, line


def _trimmed(value: Any) -> str:
    return str(value).strip()
