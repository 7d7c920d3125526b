"""The rows of a table: CSV, TSV or a workbook as people save them, or Parquet."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from lsc_eval.core.errors import InputError
from lsc_eval.core.files import unreadable
from lsc_eval.inputs.cells import Cells
from lsc_eval.inputs.columns import name_and_number, plain_name
from lsc_eval.inputs.workbooks import Note as Note
from lsc_eval.inputs.workbooks import worksheets

DELIMITERS = ",;\t|"
HEADER_ROWS = 30  # how far down the header may stand
PARQUET_BATCH = 256
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|average|avg|mean|accuracy)( ?\(.*\))?:?", re.I)
_FIGURE = re.compile(r"=.*|[-+−$€£%/.,\d\s]*")

Grid = Iterable[tuple[int, list[str]]]
"""Rows of cells, each with the number of its first line."""


class _Header(NamedTuple):
    """A row that may be the header. The greatest of them is."""

    known_names: int
    has_columns: bool
    height: int  # the higher in the file, the greater
    width: int


def _header(grid: Grid, expected: Collection[str]) -> _Header:
    wanted, best = set(map(plain_name, expected)), _Header(-1, False, 0, 0)
    with suppress(InputError):  # a title may hold a lone quotation mark
        for line, row in grid:
            if names := {plain_name(cell[:200].strip(' "')) for cell in row} - {""}:
                known = sum(name in wanted or name_and_number(name)[0] in wanted for name in names)
                best = max(best, _Header(known, len(names) > 1, -line, len(names)))
    return best


def _csv_grid(lines: Iterable[str], path: Path, line: int = 1, **dialect: Any) -> Grid:
    reader, first = csv.reader(lines, **dialect), line
    try:
        for row in reader:
            yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}.") from None


def text_table(
    stream: IO[str], path: Path, expected: Collection[str], note: Note
) -> Iterator[tuple[str, Cells]]:
    """The header is the row with most of the `expected` names, which also shows the delimiter."""
    top = list(islice(stream, HEADER_ROWS))
    headers = {d: _header(_csv_grid(top, path, delimiter=d), expected) for d in DELIMITERS}
    delimiter = max(headers, key=headers.__getitem__)
    if line := -headers[delimiter].height:
        stream.seek(0)
        grid = _csv_grid(
            islice(stream, line - 1, None), path, line, delimiter=delimiter, strict=True
        )
        for where, cells in _records(grid, f"{path}, line", note):
            cells.delimiter = delimiter
            yield where, cells


def workbook_table(
    path: Path, expected: Collection[str], note: Note
) -> Iterator[tuple[str, Cells]]:
    """From the first of the sheets whose header has most of the `expected` names."""
    with worksheets(path) as sheets:
        headers = {
            title: _header(islice(grid(lambda _: None), HEADER_ROWS), expected)
            for title, grid in sheets.items()
        }
        if not (filled := [title for title in headers if headers[title].width]):
            return
        title = max(filled, key=lambda title: headers[title].known_names)
        if others := ", ".join(repr(other) for other in filled if other != title):
            note(f"Of {path.name}, only the sheet {title!r} was read, and not {others}.")
        grid = islice(sheets[title](note), -headers[title].height - 1, None)
        yield from _records(grid, f"{path}, sheet {title!r}, row", note, padded=True)


def _records(
    grid: Grid, place: str, note: Note, padded: bool = False
) -> Iterator[tuple[str, Cells]]:
    """The grid starts at its header. In a `padded` one, rows end at their last filled cell."""
    rows, labels = iter(grid), set[str]()
    line, first = next(rows)
    names = [name.strip() for name in first]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{place} {line}: there are two columns named {repeated[0]!r}.")
    named = len(list(filter(None, names)))
    for line, row in rows:
        where, filled = f"{place} {line}", list(filter(None, map(str.strip, row)))
        if not filled or (row == first and named > 1):  # files that were joined repeat the header
            continue
        if _TOTAL.fullmatch(label := filled[0]) and label not in labels:
            # A real question, or its id, may be such a word too.
            is_id = len(filled) >= named and plain_name(names[0]) in ("id", "task_id")
            if named > 1 and not is_id and all(map(_FIGURE.fullmatch, filled[1:])):
                note(f"{where}: {label!r} starts a row of totals, which was left out.")
                continue
            labels.add(label)
        if padded:
            row += [""] * (len(names) - len(row))
        elif any(row[len(names) :]) or len(row) < named:
            raise InputError(f"{where}: {len(row)} fields, but the header has {len(names)}.")
        yield where, Cells(zip(names, row, strict=False))


def parquet_table(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as stream:
            batches = ParquetFile(stream).iter_batches(PARQUET_BATCH)
            for number, row in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                yield f"{path}, row {number}", row
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        raise unreadable(path, error) from None
