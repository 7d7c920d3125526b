"""Which of a user's columns is which: by flag, or else by name in any letter case."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from lsc_eval.answers.formats import reads_records
from lsc_eval.core.errors import InputError
from lsc_eval.inputs.cells import (
    Cells,
    plain_value,
    without_point_zero,
    written_list,
    written_texts,
)
from lsc_eval.inputs.option_groups import ColumnOptions

ROLES = ("question", "reference", "id", "response")
# Names that are only ever suggested: a column `answer` may as well hold the model's.
LIKELY = {
    "question": ("prompt", "problem", "input", "query", "instruction", "messages", "text"),
    "reference": (
        *("answer", "answers", "gold", "gold_answer", "target", "ground_truth", "expected"),
        *("expected_answer", "correct_answer", "references", "label", "solution"),
    ),
    "response": (
        *("output", "outputs", "completion", "completions", "generation", "generations"),
        *("prediction", "predictions", "samples", "answer", "answers"),
    ),
}
_GROUPED_DIGITS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_NUMBERED = re.compile(r"(.*?[^\W\d_])(?:[_.#(]*(\d{1,4})\)?|_([a-z]))")
MAX_NAMED = 30
MAX_COLUMNS = 16384  # of a spreadsheet


@lru_cache(MAX_COLUMNS)
def plain_name(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


@lru_cache(MAX_COLUMNS)
def name_and_number(name: str) -> tuple[str, str]:
    """`Response #02` gives "response" and "2". The number may be a letter, or empty."""
    if found := _NUMBERED.fullmatch(plain_name(name)):
        return found[1], found[3] or str(int(found[2]))
    return plain_name(name), ""


def find_column(where: str, names: Collection[str], wanted: str) -> str | None:
    """The column of exactly this name, or else the one that differs only in case or spacing."""
    if wanted in names:
        return wanted
    found = [name for name in names if plain_name(name) == plain_name(wanted)]
    if len(found) > 1:
        raise InputError(f"{where}: both {found[0]!r} and {found[1]!r} could be {wanted!r}.")
    return found[0] if found else None


def likely_column(role: str, names: Iterable[str]) -> str | None:
    by_plain = {plain_name(name): name for name in names}
    if role == "response":  # the flag takes `Output 1`, `Output 2` and so on by their stem
        by_plain = {stem: stem for stem, n in map(name_and_number, by_plain) if n} | by_plain
    return next((by_plain[name] for name in LIKELY.get(role, ()) if name in by_plain), None)


def _found(names: Collection[str]) -> str:
    shown = [repr(str(name)[:40]) for name in list(names)[:MAX_NAMED]]
    return f"The columns are {', '.join(shown)}{' and more' * (len(names) > MAX_NAMED)}."


def advice(role: str, names: Collection[str]) -> str:
    """The columns that were found, and the flag that picks one for this role."""
    guess = f", perhaps {likely!r}" if (likely := likely_column(role, names)) else ""
    return f"{_found(names)} Name the {role}'s with --{role}-column{guess}."


def missing_column(where: str, role: str, names: Collection[str]) -> InputError:
    default = "'responses' or 'response'" if role == "response" else repr(role)
    return InputError(f"{where}: no column {default}. {advice(role, names)}")


class Columns:
    """Gives a user's rows our keys. It keeps the names that it has seen, and its `notes`."""

    def __init__(self, options: ColumnOptions, answer_format: str = "none") -> None:
        named = options.response_column or []
        self.responses = (named,) if isinstance(named, str) else tuple(named)
        given = {
            "question": options.question_column != "question" and options.question_column,
            "reference": options.reference_column,
            "id": options.id_column,
            "response": next(iter(self.responses), None),
        }
        self.given: dict[str, str] = {role: name for role, name in given.items() if name}
        self.answer_format = answer_format
        self.seen: dict[str, None] = {}
        self.notes: dict[str, None] = {}

    @property
    def expected(self) -> list[str]:
        """Names by which a table's header is told from a title above it."""
        return [*self.given.values(), *self.responses, *ROLES, "responses", "task_id"]

    def flagged(
        self, where: str, row: Mapping[str, Any], roles: Collection[str] = ROLES
    ) -> dict[str, Any]:
        """The values of the columns that flags name, by role."""
        self.seen |= dict.fromkeys(filter(None, row))
        if "response" in roles and len(self.responses) > 1:
            raise InputError(f"{where}: this tool's output takes only one --response-column.")
        values = {}
        for role, name in self.given.items():
            if role == "response" and role not in roles:
                continue
            if (column := find_column(where, row, name)) is None:
                raise InputError(f"{where}: no column {name!r}. {advice(role, row)}")
            values[role] = plain_value(row[column])
        return values

    def pick(self, where: str, row: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
        """The row's values for these keys. A column that a flag names has no other meaning."""
        taken = set(map(plain_name, [*self.given.values(), *self.responses])) - {"question", "id"}
        present = {name for name in map(plain_name, row) if name in keys} - taken
        values = picked(row, {key: find_column(where, row, key) or key for key in present})
        if not any(map(reads_records, (values.get("answer_format"), self.answer_format))):
            values = {key: value for key, value in values.items() if key not in ("schema", "tools")}
        flagged = self.flagged(where, row, keys)
        values |= {role: _value(row, role, v) for role, v in flagged.items() if role in keys}
        if isinstance(row, Cells) and isinstance(reference := values.get("reference"), str):
            self._check_number_marks(row, reference)
            values["reference"] = self._whole(reference, values)
        return values

    def why_unscored(self, metrics: list[str] | None, referenced: bool, short: bool) -> str | None:
        """Given whether any question has a reference, and whether any has a short answer."""
        if metrics == []:
            return None
        if not referenced:
            return f"No question has a reference to score against. {advice('reference', self.seen)}"
        if short or metrics not in (None, ["exact_match"]):
            return None
        return (
            f"The references go unused. {_found(self.seen)} Say how answers are found, with "
            "--answer-format or --answer-pattern, or name --metrics for long answers."
        )

    def _whole(self, reference: str, values: Mapping[str, Any]) -> str | list[str]:
        """`1969.0` is 1969. But as a text, such as a version, it may be meant as it stands."""
        whole = without_point_zero(reference)
        if whole == reference or reference in values.get("choices", ""):
            return reference
        kind = values.get("answer_format") or self.answer_format
        is_a_value = kind in ("number", "math", "choice") or reads_records(kind)
        return whole if is_a_value else [whole, reference]

    def _check_number_marks(self, row: Cells, reference: Any) -> None:
        if row.delimiter == ";" and _GROUPED_DIGITS.fullmatch(str(reference)):
            self.notes[
                "The table has semicolons, but its references are read the English way: 1,250 is "
                "1250, and 1.250 is 1.25. If that is wrong, write them so."
            ] = None


def picked(row: Mapping[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
    """For each of our keys, the value in its column."""
    return {key: _value(row, key, plain_value(row[name])) for key, name in columns.items()}


def _value(row: Mapping[str, Any], key: str, cell: Any) -> Any:
    """What a text table's cell stands for."""
    if not isinstance(row, Cells) or key in ("question", "response", "responses", "answer"):
        return cell
    if key in ("id", "task_id", "group", "label"):
        return without_point_zero(cell.strip())
    parse = {"reference": written_texts, "aliases": written_list, "wrong": written_list}.get(key)
    entries = parse(cell) if parse else None
    return cell.strip() if entries is None else entries
