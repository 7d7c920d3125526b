"""A transformers model as a back end that samples, and as a reader of given responses."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import torch

from lsc_eval.backends.local.engine import BaseEngine, Engine, Suffix, memory_held
from lsc_eval.backends.local.network import Network, Unsupported
from lsc_eval.backends.local.plain import PlainEngine
from lsc_eval.backends.local.quantizing import widen
from lsc_eval.backends.local.rows import BatchRow
from lsc_eval.backends.local.text import Codec
from lsc_eval.backends.summary.checkpoint import model_signature
from lsc_eval.backends.summary.reserved import summary_token_names
from lsc_eval.backends.summary.sources import Reader, authors_tokens, find_tokens
from lsc_eval.core.errors import InputError
from lsc_eval.core.requests import (
    Embedded,
    Job,
    Passage,
    Probe,
    Queue,
    Sampled,
    Settings,
    SummaryTokens,
)
from lsc_eval.core.values import Candidate, Prompt, digest

log = logging.getLogger(__name__)

PROBE_ROOM = 16  # positions kept free after a response for EOS and the summary tokens


@dataclass
class LocalModel:
    """A `Generator` and `Encoder` on our engine. `identity` names the weights and precision."""

    model: Any
    tokenizer: Any
    name: str
    identity: str
    max_length: int
    template_args: Mapping[str, Any] | None = None
    max_rows: int | None = None
    cache_gb: float | None = None
    quantize: str | None = None

    def __post_init__(self) -> None:
        if self.quantize:
            widen(self.model)
        self.network = Network(self.model)
        self.dtype = self.quantize or str(self.network.dtype).removeprefix("torch.")
        vocabulary = self.tokenizer.get_added_vocab()
        reserved = summary_token_names(self.network.core.config.to_dict(), vocabulary)
        self.codec = Codec(self.tokenizer, self.template_args, reserved)
        self.banned = [vocabulary[name] for name in reserved]
        ids: list[int] = []
        for source in (self.tokenizer, self.model.generation_config, self.network.config):
            value = getattr(source, "eos_token_id", None)
            ids += [] if value is None else [value] if isinstance(value, int) else value
        if not ids:
            raise InputError(f"{self.name} has no EOS token.")
        self.eos, self.all_eos = ids[0], frozenset(ids)
        self.probe_seconds: dict[str, float] = defaultdict(float)
        self._found: dict[tuple[str | None, bool], tuple[SummaryTokens, bool]] = {}

    memory_held = staticmethod(memory_held)

    def probe_memory(self, key: str) -> float:
        return self.engine.probe_memory.get(key, 0)

    @cached_property
    def engine(self) -> BaseEngine:
        parts = (self.network, self.codec, self.all_eos, self.banned, self.probe_seconds)
        try:
            cache_bytes = self.cache_gb and self.cache_gb * 2**30
            return Engine(*parts).prepare(self.max_rows, cache_bytes, int8=bool(self.quantize))
        except Unsupported as feature:
            if self.quantize:
                raise InputError(f"{self.name} has {feature}, so it cannot run in int8.") from None
            advice = "For speed, add engine=vllm to the model's arguments."
            log.warning(
                "%s has %s, so it takes the plain, slower path. %s", self.name, feature, advice
            )
            return PlainEngine(*parts)

    def key(self, prompt: Prompt) -> str:
        return digest(self.identity, sorted(self.all_eos), self.codec.encode_prompt(prompt))

    def too_long(self, job: Job) -> str | None:
        length = len(self.codec.encode_prompt(job.prompt))
        if length + job.settings.max_tokens + PROBE_ROOM <= self.max_length:
            return None
        return (
            f"The prompt of {job.name} has {length} tokens. With {job.settings.max_tokens} new "
            f"ones and {PROBE_ROOM} for the summary, that exceeds the {self.max_length} of "
            f"{self.name}. Lower max_gen_toks (--gen_kwargs) or shorten the prompt."
        )

    def generate(
        self, waiting: Queue, probes: Sequence[Probe] = ()
    ) -> Iterator[Sampled | Embedded]:
        return self.engine.run(self._families(waiting), list(map(self.suffix, probes)))

    def steps(
        self, waiting: Queue, probes: Sequence[Probe], wanted: Container[int]
    ) -> Iterator[Sampled | Embedded | None]:
        suffixes = list(map(self.suffix, probes))
        for event in self.engine.steps(self._families(waiting), suffixes, wanted=wanted):
            yield event
            suffixes += map(self.suffix, probes[len(suffixes) :])

    def _families(self, waiting: Queue) -> Iterator[list[BatchRow]]:
        def family(index: int, job: Job) -> list[BatchRow]:
            prompt, asked = self._context(job.prompt), self.codec.asked(job.prompt)
            return [BatchRow(index, n, prompt, job.settings, job.seed, asked) for n in job.numbers]

        return (family(*waiting.popleft()) if waiting else [] for _ in repeat(None))

    def tokens(
        self, prompt: Prompt, candidates: Sequence[Candidate], own: bool = False
    ) -> list[tuple[int, ...]]:
        given = [c.tokens if own and c.tokens is not None else c.text for c in candidates]
        return self.codec.encode_responses(prompt, given, self.max_length - PROBE_ROOM, self.name)

    def with_messages(self, prompt: Prompt, samples: Sequence[Candidate]) -> list[Candidate]:
        return self.codec.with_messages(prompt, samples)

    def rows(self, passage: Passage, job: int = 0, temperature: float = 0) -> list[BatchRow]:
        """Finished responses as the engine's rows."""
        context, settings = self._context(passage.prompt), Settings(temperature)
        return [
            BatchRow(job, number, context, settings, tokens=list(tokens), result=Candidate(""))
            for number, tokens in enumerate(passage.responses)
        ]

    def read(
        self, passages: Sequence[Passage], probes: Sequence[Probe], temperature: float | None
    ) -> Iterator[Embedded]:
        families = (self.rows(p, job, temperature or 0) for job, p in enumerate(passages))
        events = self.engine.run(families, list(map(self.suffix, probes)), temperature is not None)
        return (event for event in events if isinstance(event, Embedded))

    @cached_property
    def signature(self) -> str:
        parameters = dict(self.network.core.named_parameters())
        return model_signature(parameters, parameters.__getitem__)

    def summary_tokens(self, source: str | None, allow_base: bool) -> tuple[SummaryTokens, bool]:
        if (source, allow_base) not in self._found:
            table, inside = self.network.table, None
            if self.banned:
                rows = self.network.embed(self.banned).float().cpu().numpy()
                config = self.network.core.config.to_dict()
                inside = authors_tokens(rows, config, self.name, self.signature)
            scale = float(getattr(table, "embed_scale", 1))
            reader = Reader(self.name, self.signature, table.weight.shape[1], scale, inside)
            self._found[source, allow_base] = find_tokens(reader, source, allow_base)
        return self._found[source, allow_base]

    def _context(self, prompt: Prompt) -> list[int]:
        return self.codec.encode_prompt(prompt) or [self.eos]

    def suffix(self, probe: Probe) -> Suffix:
        tokens = [self.eos] * probe.eos + self.codec.encode(probe.text)
        inputs = self.network.embed(tokens)
        if probe.vectors is not None:
            inputs = torch.cat([inputs, torch.tensor(probe.vectors).to(inputs)])
            tokens += [self.eos] * len(probe.vectors)
        return Suffix(probe.key, inputs, probe.pooled or len(inputs) - probe.eos, tokens)
