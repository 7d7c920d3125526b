"""The second pass: a shard's part of the result folder, and putting the parts together."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from lsc_eval.core.files import read_json
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import ResponseSet
from lsc_eval.evaluation.recorded_run import Unpacker
from lsc_eval.evaluation.result_folder import CANDIDATES, SELECTIONS, write_folder, written_by_us
from lsc_eval.evaluation.run import Run
from lsc_eval.evaluation.sharded.survey import Surveyor, changed, content_of

RECORD = "part.json"


class Part(NamedTuple):
    """`first` is the number of the shard's first question, if questions go by their number."""

    shard: Path
    content: str
    first: int | None
    key: str


@dataclass
class _Record:
    """`run` is the key in the part's lines."""

    run: str
    tally: Tally


_RECORD = TypeAdapter(_Record)


def make(part: Part, run: Run, surveyor: Surveyor, size: int | None) -> None:
    if surveyor.checkpoints.has(part.key):
        return
    run.forget()
    found = surveyor.read(part.shard)
    sets: Iterator[ResponseSet] = chain.from_iterable(
        map(Unpacker(found.indices, size, None, {}, {}), found.chunks)
    )
    if part.first is not None:
        sets = map(_numbered, sets, count(part.first))
    with surveyor.checkpoints.making(part.key) as draft:
        write_folder(draft, run.evaluate(sets))
        if content_of(part.shard) != part.content:
            raise changed(part.shard)
        record = _Record(run.key, run.recorder.tally)
        (draft / RECORD).write_text(json.dumps(_RECORD.dump_python(record), default=list))


def assemble(folders: Sequence[Path], run: Run, draft: Path) -> None:
    """Appends the lines to the draft, and the counts to the run."""
    for folder in folders:
        with written_by_us(folder / RECORD):
            record = _RECORD.validate_python(read_json(folder / RECORD))
        run.recorder.add(record.tally, None)
        # A run's key covers all shards, so a part that outlived another shard has an old one.
        old, new = (f'"{key}"'.encode() for key in (record.run, run.key))
        for name in (CANDIDATES, SELECTIONS):
            with (folder / name).open("rb") as lines, (draft / name).open("ab") as whole:
                whole.writelines(line.replace(old, new, 1) for line in lines)


def _numbered(found: ResponseSet, number: int) -> ResponseSet:
    return replace(found, question=replace(found.question, id=str(number)))
