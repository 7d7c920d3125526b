"""The need `embeddings`: a vector for each response, from a probe or a sentence encoder."""

from dataclasses import replace

import numpy as np

from lsc_eval.backends.sentences import DEFAULT_ENCODER, sentence_encoder
from lsc_eval.backends.summary.reader import BundledReader
from lsc_eval.core.errors import Unavailable
from lsc_eval.core.protocols import Encoder
from lsc_eval.core.requests import Probe
from lsc_eval.core.values import Array
from lsc_eval.features.need import Need
from lsc_eval.features.readings import NAME_A_MODEL, Readings
from lsc_eval.selectors import Pool

VOTES_ARE_QUICKER = (
    "every question has an answer to vote on, which is far quicker than reading the responses. "
    "To have the bundled reader read them, name the selector in --selectors."
)
PHRASE = "\nThe final answer is "
FIXED_PROBES = {
    "phrase": Probe(f"phrase:{PHRASE}", text=PHRASE),
    "eos": Probe("eos", pooled=1),
    "eos_predicted": Probe("eos_predicted", eos=0, pooled=1),
    "eos_repeated": Probe("eos_repeated", eos=6, pooled=6),
}


class Embeddings(Need):
    def check(self) -> None:
        method = self.method
        self.readings, self.sentences = self.setup.shared(Readings), None
        if method.similarity == "sbert":
            self.description["encoder"] = method.spec.encoder or DEFAULT_ENCODER
            self.sentences = sentence_encoder(self.description["encoder"])
            return
        if probe := FIXED_PROBES.get(method.embedding or ""):
            self.encoder, self.probe = self._named_encoder(), probe
        else:
            self.encoder = self._encoder_with_tokens()
            self.probe = self._summary_probe()
        self.description["encoder"] = self.encoder.name
        self.readings.of(self.encoder).probes[method.label] = self.probe

    def _named_encoder(self) -> Encoder:
        name = self.method.spec.encoder or self.setup.options.encoder
        if (encoder := self.setup.models.encoder(name)) is None:
            raise Unavailable(f"no local model reads the responses. {NAME_A_MODEL}")
        return encoder

    @property
    def _source(self) -> str | None:
        return self.method.spec.summary_tokens or self.setup.options.summary_tokens

    def _encoder_with_tokens(self) -> Encoder:
        """The user's model if it can read with summary tokens, and otherwise the bundled reader."""
        setup, spec = self.setup, self.method.spec
        named = self._source or spec.encoder or setup.options.encoder
        may_bundle = spec.bundled_reader and not named
        # The blend's settings were chosen for the bundled reader.
        if not (may_bundle and self.method.similarity == "blend"):
            try:
                encoder = self._named_encoder()
                encoder.summary_tokens(self._source, setup.options.allow_base_tokens)
                return encoder
            except Unavailable:
                if not may_bundle:
                    raise
        if spec.optional and not (setup.sampled or setup.long_answers):
            raise Unavailable(VOTES_ARE_QUICKER)
        return setup.models.reader

    def _summary_probe(self) -> Probe:
        source, options = self._source, self.setup.options
        tokens, its_own = self.encoder.summary_tokens(source, options.allow_base_tokens)
        self.method = self.method.with_default("share_temperature", tokens.sharp_temperature)
        if self.method.is_rule:
            self.method = self.method.with_default("temperature", tokens.temperature)
        self.readings.trained_on.update(tokens.questions)
        probe = tokens.probe
        self.description |= {
            "checkpoint": source or "built-in",
            "checkpoint_digest": probe.key[:12],
        }
        if not its_own:
            self.description["tokens_of_base_model"] = tokens.base_model
        return probe

    def provide(self, pools: list[Pool]) -> list[Pool]:
        return [replace(pool, embeddings=self._vectors(pool)) for pool in pools]

    def _vectors(self, pool: Pool) -> Array:
        counts, label = self.setup.counts, self.method.label
        if self.sentences:
            texts = pool.texts
            counts[f"truncated_by_{label}"] += self.sentences.count_truncated(texts)
            return self.sentences.embed_once(texts, self.setup.models.store)
        if label and isinstance(self.encoder, BundledReader):
            texts = [candidate.text for candidate in pool.candidates]
            counts[f"truncated_by_{label}"] += self.encoder.count_truncated(texts)
        live = self.readings.is_live(self.encoder, pool)
        self.description["context"] = "live" if live else "question"
        return np.stack([candidate.embeddings[self.probe.key] for candidate in pool.candidates])
