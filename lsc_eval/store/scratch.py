"""The store of one call, whose entries nobody wants afterwards."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lsc_eval.core.values import Array, Candidate
from lsc_eval.store.database import Store
from lsc_eval.store.decoding import SAMPLE_FIELDS


class ScratchStore(Store):
    """It holds in dicts what a file would, and opens no database."""

    def __init__(self) -> None:
        self.path, self.counts = None, Counter[str]()
        self._samples = defaultdict[str, dict[int, Candidate]](dict)
        self._readings, self._verdicts = dict[str, bytes](), dict[str, Any]()

    def samples(self, key: str) -> dict[int, Candidate]:
        return dict(self._samples[key])

    def add_sample(
        self, key: str, number: int, candidate: Candidate, model: str | None = None
    ) -> None:
        kept = Candidate(**{name: getattr(candidate, name) for name in (*SAMPLE_FIELDS, "message")})
        self._samples[key].setdefault(number, kept)

    def name_samples(self, keys: Iterable[str], model: str) -> None:
        """Nothing lists them."""

    def reading(self, key: str) -> bytes | None:
        return self._readings.get(key)

    def vector(self, key: str, logprobs: int | None = None) -> Array | None:
        return np.frombuffer(self._readings[key], np.float32) if key in self._readings else None

    def add_readings(self, readings: Mapping[str, bytes], model: str | None = None) -> None:
        for key, value in readings.items():
            self._readings.setdefault(key, value)

    def verdict(self, key: str) -> Any:
        return self._verdicts.get(key)

    def add_verdict(self, key: str, verdict: object, model: str | None = None) -> None:
        self._verdicts[key] = verdict
