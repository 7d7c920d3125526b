"""Folders of shards, and what must be equal in two runs of one. The rows are model-written."""

import json
import random

import pyarrow
import pyarrow.parquet
from support import write_lines


def rows(count, start=0, ids=True):
    for number in range(start, start + count):
        rng = random.Random(number)
        responses = [f"The answer is {number + rng.choice((0, 0, 1, 2))}." for _ in range(5)]
        row = {"question": f"What is {number}?", "responses": responses, "reference": str(number)}
        yield row | ({"id": f"q{number}"} if ids else {})


def write_shards(folder, shards, size, ids=True):
    """Every third is Parquet."""
    for number in range(shards):
        own = list(rows(size, number * size, ids))
        if number % 3 == 1:
            table = pyarrow.Table.from_pylist(own)
            pyarrow.parquet.write_table(table, folder / f"part-{number}.parquet")
        else:
            write_lines(folder / f"part-{number}.jsonl", own)
    return folder


def outcome(folder, names=("selections.jsonl", "candidates.jsonl")):
    [run] = json.loads((folder / "run.json").read_text())["parts"]
    lines = {name: (folder / name).read_text().splitlines() for name in names}
    return lines | run | {"seconds": 0, "command": run["command"].split()[:3]}
