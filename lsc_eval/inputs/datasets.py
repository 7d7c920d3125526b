"""A benchmark's rows, from the hub or from `LSC_EVAL_DATA`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lsc_eval.core.errors import InputError
from lsc_eval.core.files import local_file
from lsc_eval.inputs.option_groups import Source
from lsc_eval.inputs.rows import read_rows

SHUFFLE_SEED = 42


def load_rows(source: Source) -> Any:
    """A sequence of dictionaries."""
    if path := _local_copy(source.stems):
        rows = [row for _, row in read_rows(path)]
        if source.size and len(rows) > source.size:
            raise InputError(
                f"{path} has {len(rows)} rows, and {source.hub} has {source.size}. Put that data "
                f"set's rows into {source.stems[0]}.jsonl under LSC_EVAL_DATA."
            )
        return rows
    import datasets

    try:
        return datasets.concatenate_datasets(
            [_split(source.hub, config, source.split) for config in source.configs]
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load {source.hub} from the hub ({error}). To work from local files, set "
            "LSC_EVAL_DATA."
        ) from error


def _split(hub: str | None, config: str, split: str) -> Any:
    """`load_dataset` downloads every split, whichever it is asked for. One alone gets a cache of
    its own, since other programs would take it for the whole data set."""
    import datasets

    cache = Path(datasets.config.HF_DATASETS_CACHE, f"lsc_eval-{split}")
    try:
        builder = datasets.load_dataset_builder(hub, config, cache_dir=str(cache))
    except (OSError, ValueError):  # offline, the whole may still be in the usual cache
        return datasets.load_dataset(hub, config, split=split)
    if split in (files := builder.config.data_files or {}):  # the cache lists none
        builder.config.data_files = datasets.data_files.DataFilesDict({split: files[split]})
    builder.download_and_prepare(verification_mode="no_checks")  # which would miss the others
    return builder.as_dataset(split)


def _local_copy(stems: Sequence[str]) -> Path | None:
    for stem in stems[:-1]:
        with suppress(InputError):
            return local_file(stem)
    return local_file(stems[-1])


def shuffled(count: int) -> list[int]:
    """The order of `Dataset.shuffle(seed=42)`."""
    return list(np.random.default_rng(SHUFFLE_SEED).permutation(count).tolist())
