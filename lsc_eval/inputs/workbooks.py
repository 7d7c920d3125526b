"""The cells of an Excel workbook, as the text that a CSV file of it would hold."""

import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse
from zipfile import BadZipFile

from lsc_eval.core.errors import InputError
from lsc_eval.core.files import unreadable

MAX_CELL = 32767  # Excel cuts a longer text
# openpyxl passes on whatever a damaged archive or its XML raises.
_DAMAGE = (OSError, EOFError, BadZipFile, zlib.error, LookupError, SyntaxError, ValueError)

Note = Callable[[str], object]
Merges = dict[int, list[tuple[int, int]]]
"""By their first row, the merged cells: each one's column, counted from 0, and its last row."""
Sheet = Callable[[Note], Iterator[tuple[int, list[str]]]]
"""Yields its numbered rows from the top, and notes the cells that may not be what was typed."""


@contextmanager
def worksheets(path: Path) -> Iterator[dict[str, Sheet]]:
    """The visible sheets, by their titles."""
    from openpyxl import load_workbook

    try:
        with ExitStack() as stack:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                values, formulas = (
                    stack.enter_context(closing(load_workbook(path, True, data_only=computed)))
                    for computed in (True, False)
                )
            yield {
                sheet.title: partial(_rows, sheet, formulas[sheet.title], _merged(sheet))
                for sheet in values.worksheets
                if sheet.sheet_state == "visible"
            }
    except InputError:
        raise
    except _DAMAGE as error:
        raise unreadable(path, error) from None


def _merged(sheet: Any) -> Merges:
    """openpyxl lists merged cells only for a sheet that it holds in memory."""
    from openpyxl.utils import range_boundaries

    merges: Merges = defaultdict(list)
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag.endswith("}mergeCell"):
                column, first, _, last = range_boundaries(element.attrib["ref"])
                if column and first and last:
                    merges[first].append((column - 1, last))
            element.clear()
    return merges


def _rows(
    values: Any, formulas: Any, merges: Merges, note: Note
) -> Iterator[tuple[int, list[str]]]:
    """A merged cell's text stands in each of its rows, unless they are just one tall row."""
    spanning, above = dict[int, int](), list[str]()  # by column, the last row of its merged cell
    for number, own in _own_rows(values, formulas, note):
        spanning = {column: last for column, last in spanning.items() if last >= number}
        texts = own + [""] * (len(above) - len(own)) if spanning else own
        for column in spanning:
            if column < len(above):
                texts[column] = above[column]
        yield number, own if texts == above and not any(own) else list(texts)
        spanning.update(merges.get(number, ()))
        above = texts


def _own_rows(values: Any, formulas: Any, note: Note) -> Iterator[tuple[int, list[str]]]:
    values.reset_dimensions()  # some programs write wrong ones, which would hide rows
    formulas.reset_dimensions()
    noted = set[tuple[int, str]]()
    for number, (row, written) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        texts = []
        for cell, formula in zip(row, written, strict=True):
            text, doubt = _text(cell, formula)
            if doubt and (cell.column, doubt) not in noted:
                noted.add((cell.column, doubt))
                note(f"The cell {cell.coordinate}, the first such in its column, {doubt}")
            texts.append(text)
        yield number, texts


def _text(cell: Any, formula: Any) -> tuple[str, str | None]:
    """With the reason to doubt it, if there is one."""
    from openpyxl.utils.escape import unescape

    match value := cell.value:
        case None if formula.data_type == "f" and cell.data_type == "n":
            doubt = "is a formula without a saved result, and was read as text. To compute it, "
            return str(formula.value), doubt + "open the workbook in a spreadsheet and save it."
        case None:
            return "", None
        case str() if len(value) == MAX_CELL:
            return unescape(value), f"has {MAX_CELL:,} characters, where Excel cuts longer texts."
        case str() if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", value):
            return value, f"is the text {value}, whose point was read as a decimal point."
        case str():
            return unescape(value), None
        case bool():
            return str(value).upper(), None
        case int() | float() if "%" in (cell.number_format or ""):
            return f"{100 * value:.15g}%", None
        case float():
            return f"{value:.15g}", None  # a spreadsheet's precision
        case date():
            day = value.date() if isinstance(value, datetime) and value.time() == time() else value
            return str(day), "is a date, and was read as year-month-day, however it is shown."
    return str(value), None
