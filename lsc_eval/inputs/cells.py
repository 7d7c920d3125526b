"""Values as tables and DataFrames hold them: lists written as text, and missing values."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from lsc_eval.core.exact_json import encodable

_QUOTED = re.compile(r"""'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\"""")
_POINT_ZERO = re.compile(r"-?\d+\.0")
_WORDS = {"true": True, "false": False, "none": None, "null": None, "nan": None}
_ENTRY = re.compile(
    rf"\s*(?:({_QUOTED.pattern})|([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)|({'|'.join(_WORDS)}))"
    r"(?:\s*,|\s|\Z)\s*",
    re.IGNORECASE,
)


class Cells(dict[str, Any]):
    """A row of a text table, in which a list or a number can only stand as text."""

    delimiter = ","


def written_list(text: str) -> list[Any] | None:
    """The list that JSON, Python or NumPy wrote as this text; None if it is no list."""
    text = text.strip()
    if not (text.startswith("[") and text.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(text, strict=False))
    # Not `literal_eval` on the whole: NumPy writes no commas, so it would join the texts.
    inner, at, entries = text[1:-1].strip(), 0, list[Any]()
    while at < len(inner):
        if not (entry := _ENTRY.match(inner, at)):
            return None
        try:
            entries.append(
                _WORDS[entry[3].lower()]
                if entry[3]
                else ast.literal_eval(entry[0].strip().rstrip(","))
            )
        except (SyntaxError, ValueError):
            return None
        at = entry.end()
    return entries


def written_texts(value: Any) -> list[Any] | None:
    """As `written_list`, but only for quoted texts, since `[1, 2]` may be one answer."""
    entries = written_list(value) if isinstance(value, str) else None
    texts = [entry for entry in entries or () if entry is not None]
    return entries if all(isinstance(entry, str) for entry in texts) else None


def plain_value(value: Any) -> Any:
    """With Python's types for NumPy's, None for NaN, and "?" for a lone surrogate."""
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, list | tuple):
        return list(map(plain_value, value))
    if isinstance(value, dict):
        return {key: plain_value(entry) for key, entry in value.items()}
    if hasattr(value, "tolist"):
        return plain_value(value.tolist())
    return None if isinstance(value, float) and value != value else value


def without_point_zero(cell: str) -> str:
    """pandas writes 1969 as 1969.0 in a column that has an empty cell."""
    return cell[:-2] if _POINT_ZERO.fullmatch(cell) else cell


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
