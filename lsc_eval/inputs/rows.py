"""The rows of a JSON Lines file, a JSON array or a table."""

import csv
import json
import logging
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import ijson

from lsc_eval.core import exact_json
from lsc_eval.core.errors import InputError
from lsc_eval.core.files import opened
from lsc_eval.inputs.tables import Note, parquet_table, text_table, workbook_table

log = logging.getLogger(__name__)

MAX_RECORD = 256 * 2**20  # characters in one line, or in one element of an array
BLOCK = 2**20
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_NOT_SPACE = re.compile(r"\S")
_PIECE = re.compile(r'(?:[^",\n]++|"(?:[^"\\]++|\\.)*+")*+[,\n]')
_NOT_FINITE = re.compile("NaN|-?Infinity")  # Python writes these, and ijson rejects them

LocatedRow = tuple[str, dict[str, Any]]
"""Where a record stands, as in "data.jsonl, line 3", and the record."""


def read_rows(
    path: Path, expected: Collection[str] = ("question",), note: Note = log.warning
) -> Iterator[LocatedRow]:
    """The records of a file, streamed. A table's header is found by the `expected` names, and
    `note` is told what of the table is left out."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in OTHER_SPREADSHEETS:
        raise InputError(f"Cannot read {path}. Save it as .xlsx, or as CSV in UTF-8.")
    if suffix in WORKBOOKS:
        return workbook_table(path, expected, note)
    if suffix in (".parquet", ".pq"):
        return parquet_table(path)
    return _text_rows(path, suffix, expected, note)


def _text_rows(
    path: Path, suffix: str, expected: Collection[str], note: Note
) -> Iterator[LocatedRow]:
    with opened(path) as stream:
        start = stream.read(BLOCK).lstrip()
        stream.seek(0)
        if suffix in (".csv", ".tsv", ".tab") or (suffix == ".txt" and start[:1] not in "[{"):
            csv.field_size_limit(MAX_RECORD)
            yield from text_table(stream, path, expected, note)
            return
        if start.startswith("["):
            records = _array_elements(stream, path)
        elif re.match(r"\{ *\n", start):
            records = _indented_objects(stream, path)
        else:
            records = _json_lines(stream, path)
        for line, record in records:
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {line}: expected a JSON object.")
            yield f"{path}, line {line}", record


def _too_long(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: over the limit of {MAX_RECORD // BLOCK} MB a record.")


def _json_lines(stream: IO[str], path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(iter(lambda: stream.readline(MAX_RECORD + 1), ""), 1):
        if len(line) > MAX_RECORD:
            raise _too_long(path, number)
        try:
            if line.strip():
                yield number, exact_json.DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"{path}, line {number}: not valid JSON ({cause}).") from None


def _indented_objects(stream: IO[str], path: Path) -> Iterator[tuple[int, Any]]:
    """Objects that span lines, as in an Inspect log or from `jq`. They are read at once."""
    text, line, counted, at = stream.read(), 1, 0, 0
    while start := _NOT_SPACE.search(text, at):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            record, at = exact_json.DECODER.raw_decode(text, counted)
        except (ValueError, RecursionError) as error:
            line, cause = getattr(error, "lineno", line), getattr(error, "msg", error)
            raise InputError(f"{path}, line {line}: not valid JSON ({cause}).") from None
        yield line, record


def _pieces(stream: IO[str]) -> Iterator[str]:
    """JSON text, cut after each comma or line end outside a string: at most one value a piece."""
    text = ""
    while len(text) <= MAX_RECORD and (more := stream.read(max(BLOCK, len(text)))):
        text, at = text + more, 0
        while match := _PIECE.match(text, at):
            yield match[0]
            at = match.end()
        text = text[at:]
    yield text + " "


def _array_elements(stream: IO[str], path: Path) -> Iterator[tuple[int, Any]]:
    events, array = ijson.sendable_list(), ijson.ObjectBuilder()
    # The C backend fails on lone surrogates and big integers.
    parser = ijson.get_backend("python").basic_parse_coro(events)
    line, start, size, depth = 1, 1, 0, 0
    try:
        for piece in _pieces(stream):
            if (size := size + len(piece)) > MAX_RECORD:
                raise _too_long(path, start if depth > 1 else line)
            if odd := _NOT_FINITE.search(piece, piece.rfind('"') + 1):
                piece = f"{piece[: odd.start()]} 0.0 {piece[odd.end() :]}"
            parser.send(piece.encode())
            for event, value in events:
                if isinstance(value, Decimal):
                    value = float(odd[0]) if odd else exact_json.number(str(value))
                array.event(event, value)
                start = line if depth == 1 else start
                depth += event.startswith("start") - event.startswith("end")
                if depth == 1 and array.value:
                    size = 0
                    yield start, array.value.pop()
            events.clear()
            line += piece.endswith("\n")
        parser.close()
    except (ijson.JSONError, json.JSONDecodeError) as error:
        cause = re.sub(r" at( \d+)?$", "", getattr(error, "msg", str(error)))
        raise InputError(f"{path}, line {line}: not valid JSON ({cause:.80}).") from None
    finally:
        with suppress(ijson.JSONError):  # or an unfinished parser complains when it is collected
            parser.close()
