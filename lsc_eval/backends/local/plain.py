"""The plain path, for any architecture: its own attention and cache, one prompt at a time."""

import inspect
import time
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import takewhile

import torch

from lsc_eval.backends.local.engine import BaseEngine, Suffix, memory_held
from lsc_eval.backends.local.network import pool_states
from lsc_eval.backends.local.next_token import certainty, score_tokens
from lsc_eval.backends.local.rows import BatchRow
from lsc_eval.core.memory import watched
from lsc_eval.core.requests import Embedded, Sampled

MAX_ROWS = 16
CACHE_NAMES = ("cache", "past_key_values", "cache_params")


class PlainEngine(BaseEngine):
    @torch.no_grad()
    def steps(
        self,
        families: Iterable[list[BatchRow]],
        suffixes: Sequence[Suffix],
        rescore: bool = False,
        wanted: Container[int] | None = None,
    ) -> Iterator[Sampled | Embedded | None]:
        for family in takewhile(bool, families):
            for event in self._finish(family, suffixes, rescore):
                yield event
                if wanted is not None and family[0].job not in wanted:
                    break

    def _finish(
        self, family: list[BatchRow], suffixes: Sequence[Suffix], rescore: bool
    ) -> Iterator[Sampled | Embedded | None]:
        unfinished = [row for row in family if row.result is None]
        for start in range(0, len(unfinished), MAX_ROWS):
            yield from self._write(unfinished[start : start + MAX_ROWS])
        if suffixes or rescore:
            yield from (self._read(row, suffixes, rescore) for row in family)

    def _write(self, rows: list[BatchRow]) -> Iterator[Sampled | None]:
        network = self.network
        tokens = [rows[0].prompt] * len(rows)
        parameters = inspect.signature(network.core.forward).parameters
        accepted = [name for name in CACHE_NAMES if name in parameters]
        memory: dict[str, object] = {}
        while live := [index for index, row in enumerate(rows) if row.result is None]:
            inputs = torch.stack(list(map(network.embed, tokens)))
            _, output = network.plain(inputs, tokens, use_cache=True, logits_to_keep=1, **memory)
            self.advance([rows[index] for index in live], output.logits[live, -1])
            for row in (rows[index] for index in live):
                if row.result:
                    yield Sampled(row.job, row.number, row.result)
            held = [name for name in CACHE_NAMES if name in output and accepted]
            memory = {accepted[0]: output[held[0]]} if held else {}
            pairs = zip(tokens, rows, strict=True)
            tokens = [[*(() if memory else earlier), row.last_token] for earlier, row in pairs]
            yield None

    def _read(self, row: BatchRow, suffixes: Sequence[Suffix], rescore: bool) -> Embedded:
        inputs = self.network.embed(tokens := row.prompt + row.tokens)
        if rescore:
            logits = self.network.plain(inputs[None], [tokens], use_cache=False)[1].logits[0]
            logits = logits[len(row.prompt) - 1 : -1]
            row.logprobs = score_tokens(logits, row.tokens, row.settings.temperature)
            row.certainty = certainty(logits)
        vectors = {}
        for suffix in suffixes:
            started = time.perf_counter()
            whole = torch.cat([inputs, suffix.inputs])[None]
            with watched(memory_held, self.probe_memory, suffix.key):
                states = self.network.states(whole, [tokens + suffix.tokens])
            vectors[suffix.key] = pool_states(states[0, -suffix.pooled :]).cpu().numpy()
            self.probe_seconds[suffix.key] += time.perf_counter() - started
        return Embedded(row.job, row.number, vectors, row.logprobs, certainty=row.certainty)
