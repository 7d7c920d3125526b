"""Sentence encoders: the `sbert` ablation, stock or fine-tuned with the summary tokens' loss."""

import logging
import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lsc_eval.candidates import Array, digest
from lsc_eval.errors import InputError, require
from lsc_eval.sampling.store import Store
from lsc_eval.summary.groups import Group, split

log = logging.getLogger(__name__)

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LEARNING_RATE = 2e-5


class SentenceEncoder:
    def __init__(self, name: str) -> None:
        require("sentence_transformers", "text")
        from sentence_transformers import SentenceTransformer

        self.name = name
        self._identity: tuple[object, ...] = ()
        try:
            self.model: Any = SentenceTransformer(name)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the sentence encoder {name}: {error}") from error

    def embed(self, texts: Sequence[str]) -> Array:
        vectors: Array = self.model.encode(
            list(texts), normalize_embeddings=True, show_progress_bar=False
        )
        return vectors

    def embed_once(self, texts: Sequence[str], store: Store) -> Array:
        """Through the store, so that a rerun or a sweep over N embeds nothing again."""
        from lsc_eval.sampling.identity import weights_identity

        if not self._identity:
            # The repr shows the pooling.
            self._identity = weights_identity(self.name, "main", store), repr(self.model)
        identity = self._identity, self.model.max_seq_length
        keys = {text: digest("sentence", identity, text) for text in texts}
        found = {text: store.reading(key) or b"" for text, key in keys.items()}
        if unread := [text for text, vector in found.items() if not vector]:
            pairs = zip(unread, self.embed(unread).astype(np.float32), strict=True)
            found |= {text: vector.tobytes() for text, vector in pairs}
            store.add_readings({keys[text]: found[text] for text in unread})
        return np.stack([np.frombuffer(found[text], np.float32) for text in texts])

    def count_truncated(self, texts: Sequence[str]) -> int:
        tokens = self.model.tokenizer(list(texts), verbose=False)["input_ids"]
        return sum(len(ids) > self.model.max_seq_length for ids in tokens)


@cache
def sentence_encoder(name: str) -> SentenceEncoder:
    return SentenceEncoder(name)


def fine_tune(
    name: str, groups: Sequence[Group], output: Path, epochs: int, rate: float, seed: int
) -> None:
    """Saves the epoch with the lowest validation loss as a sentence-transformers folder."""
    import torch
    from tqdm import tqdm

    from lsc_eval.summary.validation import contrastive_loss, validate

    torch.manual_seed(seed)
    encoder, (fitted, held_out), lowest = SentenceEncoder(name), split(groups), float("inf")
    model = encoder.model
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.01)
    for epoch in range(epochs):
        model.train()
        order = random.Random(f"{seed}/{epoch}").sample(fitted, len(fitted))
        for group in tqdm(order, desc="Training", unit="group"):
            features = model.tokenizer(
                list(group.responses), padding=True, truncation=True, return_tensors="pt"
            )
            vectors = model(dict(features.to(model.device)))["sentence_embedding"]
            loss = contrastive_loss(torch.nn.functional.normalize(vectors), group.labels)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
        figures = validate(held_out, [encoder.embed(group.responses) for group in held_out])
        log.info("Epoch %d: %s", epoch + 1, ", ".join(f"{k} {v:.3f}" for k, v in figures.items()))
        if figures["loss"] < lowest:
            lowest = figures["loss"]
            model.save(str(output), create_model_card=False)
