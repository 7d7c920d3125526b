"""A model of natural language inference, for the selector `nli`."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from lsc_eval.core.errors import InputError
from lsc_eval.core.values import digest, encodable
from lsc_eval.store.database import Store

DEFAULT_MODEL = "facebook/bart-large-mnli"
BATCH = 8
MAX_TOKENS = 1024

Pair = tuple[str, str]
"""A premise and a hypothesis."""


class EntailmentModel:
    def __init__(self, name: str) -> None:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        self.name, self._lock = name, threading.Lock()  # a tokenizer serves one thread at a time
        self._identity: object = None
        try:
            # A text that is too long loses its start, since conclusions come last.
            self.tokenizer: Any = AutoTokenizer.from_pretrained(
                name, truncation_side="left", split_special_tokens=True
            )
            self.model: Any = AutoModelForSequenceClassification.from_pretrained(name).eval()
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the NLI model {name}: {error}") from error
        self.model.requires_grad_(False).to("cuda" if torch.cuda.is_available() else "cpu")
        labels = {label.lower(): int(i) for i, label in self.model.config.id2label.items()}
        if "entailment" not in labels:
            raise InputError(f"{name} is no NLI model: none of its labels is `entailment`.")
        self.label = labels["entailment"]
        self.limit = min(self.tokenizer.model_max_length, MAX_TOKENS)

    def _encoded(self, pairs: Sequence[Pair], **options: Any) -> Any:
        sides = ([encodable(text) for text in side] for side in zip(*pairs, strict=True))
        with self._lock:
            return self.tokenizer(*sides, verbose=False, **options)

    def count_truncated(self, pairs: Sequence[Pair]) -> int:
        return sum(len(ids) > self.limit for ids in self._encoded(pairs)["input_ids"])

    def entailment(self, pairs: Sequence[Pair], store: Store) -> dict[Pair, float]:
        """The probability that each premise entails its hypothesis, computed once and stored."""
        from lsc_eval.store.identity import weights_identity

        self._identity = self._identity or weights_identity(self.name, "main", store)
        keys = {pair: digest("entailment", self._identity, self.limit, pair) for pair in pairs}
        stored = {pair: store.vector(key, 1) for pair, key in keys.items()}
        found = {pair: value for pair, value in stored.items() if value is not None}
        unread = sorted(
            (pair for pair in keys if pair not in found), key=lambda p: sum(map(len, p))
        )
        for start in range(0, len(unread), BATCH):
            batch = unread[start : start + BATCH]
            inputs = self._encoded(
                batch, padding=True, truncation=True, max_length=self.limit, return_tensors="pt"
            )
            logits = self.model(**inputs.to(self.model.device)).logits.float()
            chances = logits.softmax(-1)[:, [self.label]].cpu().numpy().astype(np.float32)
            found |= dict(zip(batch, chances, strict=True))
            store.add_readings({keys[pair]: found[pair].tobytes() for pair in batch}, self.name)
        return {pair: float(value[0]) for pair, value in found.items()}


@cache
def entailment_model(name: str) -> EntailmentModel:
    return EntailmentModel(name)
