"""One pass of each model over a batch, for all the selectors that need it to read."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from lsc_eval.core.protocols import Embedder, Encoder, Generator, Pair
from lsc_eval.core.requests import Probe
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import Prompt, fingerprint
from lsc_eval.needs.need import RunContext
from lsc_eval.needs.probabilities import lacks
from lsc_eval.selectors import Pool
from lsc_eval.store.costs import clock, count_as
from lsc_eval.store.database import Store
from lsc_eval.store.embedding_cache import embedded, read

log = logging.getLogger(__name__)


def pairs_of(pool: Pool, whole: bool) -> list[Pair]:
    texts = [candidate.text for candidate in pool.candidates] if whole else pool.texts
    return [(pool.question.text, text) for text in texts]


@dataclass
class _OfEncoder:
    """The probes by selector, and the selectors that need token probabilities."""

    encoder: Encoder
    probes: dict[str, Probe] = field(default_factory=dict)
    rescoring: list[str] = field(default_factory=list)
    afresh: bool = False  # even for responses that came with their own


@dataclass
class _OfEmbedder:
    """The selectors that need its vectors, and the kinds of question that they choose for."""

    embedder: Embedder
    whole: bool
    labels: set[str] = field(default_factory=set)
    kinds: set[str] = field(default_factory=set)


class EncoderPass:
    """Collects what the selectors want read, and attaches it to the candidates.

    Each selector is charged what its readings cost to make, as if it had run alone. A
    `generator` is given if it samples the responses in this very run.
    """

    def __init__(
        self,
        run: RunContext,
        generator: Generator | None,
        store: Callable[[], Store],
        progress: bool,
    ) -> None:
        self.run, self.generator, self.store, self.progress = run, generator, store, progress
        self.trained_on: set[str] = set()  # fingerprints of the summary tokens' questions
        self._encoders: dict[int, _OfEncoder] = {}
        self._embedders: dict[str, _OfEmbedder] = {}

    def want_probe(self, encoder: Encoder, label: str, probe: Probe) -> None:
        self._encoders.setdefault(id(encoder), _OfEncoder(encoder)).probes[label] = probe

    def want_probabilities(self, encoder: Encoder, label: str, afresh: bool) -> None:
        wanted = self._encoders.setdefault(id(encoder), _OfEncoder(encoder))
        wanted.rescoring.append(label)
        wanted.afresh |= afresh

    def want_vectors(
        self, embedder: Embedder, label: str, kinds: Collection[str], whole: bool
    ) -> None:
        wanted = self._embedders.setdefault(embedder.name, _OfEmbedder(embedder, whole))
        wanted.labels.add(label)
        wanted.kinds.update(kinds)

    @property
    def live(self) -> dict[str, Probe]:
        """By selector, the probes that the generator can answer from its own cache."""
        wanted = self._encoders.get(id(self.generator))
        return wanted.probes if wanted else {}

    def is_live(self, encoder: str, pool: Pool) -> bool:
        """Whether the encoder gets the prompt that was sampled from, exemplars included."""
        return bool(pool.prompts) and encoder == self.run.writer

    def count_trained_on(self, pools: Sequence[Pool], tally: Tally) -> None:
        for question in (pool.question for pool in pools) if self.trained_on else ():
            if fingerprint(question.stem or question.text) in self.trained_on:
                tally.counts["trained_on"] += 1
                log.warning("The summary tokens were trained on question %s.", question.id)

    def attach(self, pools: list[Pool], tally: Tally) -> list[Pool]:
        def charge(labels: Collection[str], seconds: float) -> None:
            for label in filter(None, labels):
                tally.seconds[label] += seconds

        for wanted in self._encoders.values() if pools else ():
            lacking = any(c.logprobs is None and not c.failed for p in pools for c in p.candidates)
            rescoring = wanted.rescoring if lacking or wanted.afresh else []
            if wanted.probes or rescoring:
                probes = list({probe.key: probe for probe in wanted.probes.values()}.values())
                temperature = self.run.temperature if rescoring else None
                pools, seconds = self._read(wanted.encoder, pools, probes, temperature)
                tally.take_counts(wanted.encoder)
                charge(rescoring, seconds.get(None, 0))
                for label, probe in wanted.probes.items():
                    charge([label], seconds[probe.key])
        for own in self._embedders.values():
            started = clock()
            pools = self._embed(own, pools)
            charge(own.labels, clock() - started)
        return pools

    def with_certainty(self, encoder: Encoder, pools: list[Pool]) -> list[Pool]:
        """The sampling model reads only the questions whose samples came without it."""
        sampled = id(encoder) == id(self.generator)
        unread = [n for n, pool in enumerate(pools) if not sampled or lacks(pool, "self_certainty")]
        if not unread:
            return pools
        started = clock()
        found, seconds = self._read(encoder, [pools[n] for n in unread], certainty=True)
        count_as(seconds[None], started)
        by_number = dict(zip(unread, found, strict=True))
        return [by_number.get(number, pool) for number, pool in enumerate(pools)]

    def _read(
        self,
        encoder: Encoder,
        pools: list[Pool],
        probes: Sequence[Probe] = (),
        temperature: float | None = None,
        certainty: bool = False,
    ) -> tuple[list[Pool], dict[str | None, float]]:
        live = self.is_live(encoder.name, pools[0])
        responses = [
            (p.prompts[i] if live else Prompt.user(p.question.text, p.question.history), candidate)
            for p in pools
            for i, candidate in enumerate(p.candidates)
        ]
        as_sampled = all(c.probabilities == "sampled" for _, c in responses if c.tokens)
        own_tokens = live and (id(encoder) == id(self.generator) or as_sampled)
        seconds: dict[str | None, float] = {}
        how = own_tokens, self.progress, certainty, seconds
        found = iter(read(encoder, self.store(), responses, probes, temperature, *how))
        return [replace(p, candidates=list(islice(found, len(p)))) for p in pools], seconds

    def _embed(self, wanted: _OfEmbedder, pools: list[Pool]) -> list[Pool]:
        own = [pool for pool in pools if pool.question.kind in wanted.kinds]
        pairs = [pair for pool in own for pair in pairs_of(pool, wanted.whole)]
        found = iter(embedded(wanted.embedder, self.store(), pairs, self.progress))

        def attached(pool: Pool) -> Pool:
            key = wanted.embedder.name
            read = [
                replace(c, embeddings={**c.embeddings, key: next(found)}) for c in pool.candidates
            ]
            return replace(pool, candidates=read)

        return [attached(pool) if pool.question.kind in wanted.kinds else pool for pool in pools]
