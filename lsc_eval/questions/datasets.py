"""A benchmark's rows, from the hub or from `LSC_EVAL_DATA`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from lsc_eval.errors import InputError
from lsc_eval.files import read_records
from lsc_eval.questions.options import Source

SHUFFLE_SEED = 42


def local_file(stem: str) -> Path | None:
    """The file for `stem` under `LSC_EVAL_DATA`; None if that is not set."""
    if not (folder := os.environ.get("LSC_EVAL_DATA")):
        return None
    base = Path(folder).expanduser().absolute() / stem
    for path in (base.with_name(base.name + suffix) for suffix in (".jsonl", ".jsonl.gz")):
        if path.is_file():
            return path
    raise InputError(f"LSC_EVAL_DATA is set, but {base}.jsonl (or .jsonl.gz) is missing.")


def load_rows(source: Source) -> Any:
    """A sequence of dictionaries."""
    if path := local_file(f"{source.local}/{source.split}"):
        return [row for _, row in read_records(path)]
    import datasets

    try:
        return datasets.concatenate_datasets(
            [datasets.load_dataset(source.hub, c, split=source.split) for c in source.configs]
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load {source.hub} from the hub ({error}). To work from local files, set "
            "LSC_EVAL_DATA."
        ) from error


def shuffled(count: int) -> list[int]:
    """The order of `Dataset.shuffle(seed=42)`."""
    return list(np.random.default_rng(SHUFFLE_SEED).permutation(count).tolist())
