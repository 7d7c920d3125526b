"""Inspect's logs, as `.eval` archives or as JSON. A sample's epochs are its responses."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from pathlib import Path
from typing import Any

from lsc_eval.answers.formats import RECORDS
from lsc_eval.core import exact_json
from lsc_eval.core.errors import InputError
from lsc_eval.core.files import unreadable
from lsc_eval.core.messages import Message, ToolCall, content_text
from lsc_eval.inputs.chat import last_question
from lsc_eval.inputs.completions import broken_off, shares, was_cut
from lsc_eval.inputs.formats.source import Input, shaped_as
from lsc_eval.inputs.rows import LocatedRow
from lsc_eval.inputs.samples import Sample, failure, gathered
from lsc_eval.inputs.shards import by_numbers

ZSTANDARD = 93  # zip's number for it
GRADES = {"C": True, "I": False, "P": False, "N": False}  # P is partly right, and N no answer
ATTACHMENT = "attachment://"


def recognises(row: Mapping[str, Any]) -> bool:
    return isinstance(row.get("eval"), dict) and "status" in row


def read(given: Input) -> Iterator[LocatedRow]:
    log = next(given.rows())[1]
    with shaped_as(given.name, "an Inspect log"):
        records = sorted(
            log.get("samples") or (), key=lambda s: by_numbers(f"{s['id']}_epoch_{s['epoch']}")
        )
    return gathered(_samples(given, log, records))


def read_archive(given: Input, path: Path) -> Iterator[LocatedRow]:
    given.files[path] = None
    try:
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())  # a sample that was retried stands twice
            # A run that has not ended has only its journal.
            first = "header.json" if "header.json" in names else "_journal/start.json"
            if first not in names:
                raise InputError(f"{path} is no Inspect log: it has no header.json.")
            own = sorted((n for n in names if re.fullmatch(r"samples/.+\.json", n)), key=by_numbers)
            records = (_member(archive, name) for name in own)
            yield from gathered(_samples(given, _member(archive, first), records))
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise unreadable(path, error) from None


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    member = archive.getinfo(name)
    if member.compress_type == ZSTANDARD:  # Inspect's choice, which zipfile lacks before 3.14
        import pyarrow

        raw = copy(member)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
        del raw.CRC  # it is that of the unpacked bytes
        packed = pyarrow.BufferReader(archive.read(raw))
        content = pyarrow.CompressedInputStream(packed, "zstd").read()
    else:
        content = archive.read(member)
    with shaped_as(f"{archive.filename}, {name}", "valid JSON"):
        return json.loads(content, parse_float=exact_json.number)


def _samples(given: Input, header: Any, records: Iterable[Any]) -> Iterator[Sample]:
    given.grader = "the Inspect log's first scorer"
    with shaped_as(given.name, "an Inspect log"):
        given.writers.add(str(header["eval"]["model"]))
        if (status := header.get("status", "started")) != "success":
            given.note(f"The Inspect log's status is {status!r}, so samples may be missing.")
        number = 0
        for number, record in enumerate(records, 1):  # noqa: B007
            where = f"{given.name}, sample {record['id']} of epoch {record['epoch']}"
            with shaped_as(where, "a sample of Inspect"):
                record = _resolved(record, record.get("attachments") or {})
                question = {"id": record["id"], "question": last_question(record["input"])}
                question["reference"] = record.get("target")
                if record.get("choices"):
                    question |= {
                        "choices": record["choices"],
                        **given.format_unless_given("choice"),
                    }
                choices = (record["output"] or {}).get("choices") or ()
                if any(choice["message"].get("tool_calls") for choice in choices):
                    question["tools"] = []
                    if _expects_calls(record.get("target")):
                        question |= given.format_unless_given(RECORDS)
                columns = {"input": question["question"], "target": record.get("target")}
                columns |= record.get("metadata") or {}
                for response in _responses(record):
                    yield given.sample(where, record["id"], question | response, columns)
    if not number:
        raise InputError(f"{given.name} has no samples. Run Inspect without --no-log-samples.")


def _expects_calls(target: Any) -> bool:
    """With a plain target, a last message that calls a tool is an agent that ran out of turns."""
    return not target or any(sign in str(target) for sign in ("{", "[]"))


def _resolved(record: Mapping[str, Any], attachments: Mapping[str, str]) -> dict[str, Any]:
    """With the long texts that the log keeps apart."""

    def resolved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: resolved(entry) for key, entry in value.items()}
        if isinstance(value, str) and value.startswith(ATTACHMENT):
            return attachments.get(value.removeprefix(ATTACHMENT), value)
        return list(map(resolved, value)) if isinstance(value, list) else value

    return {**record, "input": resolved(record["input"]), "output": resolved(record.get("output"))}


def _responses(record: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    output = record["output"] or {}
    error, choices = record.get("error") or output.get("error"), output.get("choices")
    if error or not choices:
        yield failure(error.get("message") if isinstance(error, dict) else error)
        return
    messages = [_message(choice["message"]) for choice in choices]
    total = (output.get("usage") or {}).get("output_tokens")
    counts = shares(int(total or 0), [len(message.whole_text) for message in messages])
    for choice, message, count in zip(choices, messages, counts, strict=True):
        if error := broken_off(choice.get("stop_reason")):
            yield failure(error)
            continue
        yield {
            "response": message,
            "cut": was_cut(choice.get("stop_reason")),
            "token_count": None if total is None else count,
            "correct": _grade(record) if len(choices) == 1 else None,  # it grades only the first
        }


def _message(message: Mapping[str, Any]) -> Message:
    content, calls = message["content"], message.get("tool_calls") or ()
    parts = content if isinstance(content, list) else ()
    thoughts = (part.get("summary" if part.get("redacted") else "reasoning") for part in parts)
    reasoning = "\n".join(filter(None, thoughts))
    return Message("assistant", content_text(content), reasoning, tuple(map(ToolCall.of, calls)))


def _grade(record: Mapping[str, Any]) -> bool | None:
    """The first scorer's verdict, if it is one of right or wrong and not a number."""
    value = next((score.get("value") for score in (record.get("scores") or {}).values()), None)
    return value if isinstance(value, bool) else GRADES.get(str(value))
