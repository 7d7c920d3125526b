"""Reading responses through a vLLM engine, for our own runs and for a server's route."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

import numpy as np

from lsc_eval.backends.summary.checkpoint import model_signature
from lsc_eval.backends.summary.reserved import embeds_in_each_layer
from lsc_eval.backends.summary.sources import Reader, authors_tokens
from lsc_eval.backends.vllm.engine import Engine, Loaded, Watch
from lsc_eval.backends.vllm.vocabulary import Vocabulary
from lsc_eval.backends.vllm.weights import stored_weights
from lsc_eval.core.errors import InputError, Unavailable
from lsc_eval.core.requests import Probe
from lsc_eval.core.values import Array, digest
from lsc_eval.store.database import Store
from lsc_eval.store.identity import weights_identity

CHECK_TEXT = "One, two, three and"
CHECK_TOLERANCE = 0.15  # of the distance between two different states; bfloat16 needs some


class Rows:
    """The spare rows of an engine's input embedding, and the vectors that they stand for."""

    def __init__(self, engine: Engine, vocabulary: Vocabulary) -> None:
        self.engine, self.vocabulary = engine, vocabulary
        self.free, self.banned = list(vocabulary.spare), list[int]()
        self.of: dict[str, list[int]] = {}  # by the probe's key
        self.width, self.scale = 0, 1.0

    async def start(self, banned: Sequence[int]) -> None:
        self.banned = list(banned)
        if tables := await self.engine.call("start", self.banned):
            self.width, self.scale = tables[0]
        else:  # a quantised embedding
            self.free.clear()

    async def embeddings(self, ids: Sequence[int]) -> list[list[float]]:
        return [(await self.engine.call("embedding", token))[0] for token in ids]

    async def hold(self, probe: Probe) -> None:
        if probe.vectors is None or probe.key in self.of:
            return
        if (count := len(probe.vectors)) > len(self.free):
            raise Unavailable(
                f"vLLM needs {count} spare embedding rows for these summary tokens, and "
                f"{self.engine.loaded.name} has {len(self.free)} left. Use lsc_phrase, which needs "
                "none, or read with a second copy of the model: encoder=pretrained=NAME."
            )
        self.of[probe.key], self.free = self.free[:count], self.free[count:]
        await self.engine.call("hold", self.of[probe.key], probe.vectors.tolist())


@dataclass(frozen=True)
class Reading:
    """One response's embeddings by probe, its tokens' scores, and the probes' token counts."""

    embeddings: Mapping[str, Array]
    logprobs: list[float]
    certainty: list[list[float]]
    counts: Counter[str]


class Prober:
    """Feeds finished responses to an engine. What its cache has lost is computed again."""

    def __init__(self, engine: Engine, rows: Rows) -> None:
        self.engine, self.rows, self.vocabulary = engine, rows, rows.vocabulary
        self.name = "+".join(filter(None, [engine.loaded.name, engine.loaded.adapter]))
        self._wanted: dict[str, asyncio.Future[bytes | None]] = {}
        self._collecting: asyncio.Task[None] | None = None

    def identity(self, store: Store) -> str:
        """Names the numbers that the engine computes, however it is spread over devices."""
        loaded: Loaded = self.engine.loaded
        weights = [weights_identity(loaded.name, loaded.revision, store)]
        weights += [weights_identity(loaded.adapter, "main", store)] if loaded.adapter else []
        return digest("vllm", weights, loaded.dtype, loaded.numerics, self.rows.banned)

    @cached_property
    def _weights(self) -> dict[str, Any]:
        return stored_weights(self.engine.loaded)

    @cached_property
    def _adapts_head(self) -> bool:
        return bool(self.engine.loaded.adapter) and any("lm_head.lora" in n for n in self._weights)

    async def reader(self) -> Reader:
        """The model, as the search for summary tokens sees it."""
        if embeds_in_each_layer(self.engine.loaded.config):
            raise Unavailable(
                f"{self.name} has an embedding in each layer, so vLLM cannot feed it summary "
                "tokens. Use lsc_phrase, or run without engine=vllm."
            )
        rows, inside = self.rows, None
        if not rows.width or any("lora_embedding" in name for name in self._weights):
            raise Unavailable(
                f"The input embedding of {self.name} is quantised or adapted, so vLLM cannot feed "
                "summary tokens through it. Use lsc_phrase, or encoder=pretrained=NAME."
            )
        signature = model_signature(self._weights, lambda name: self._weights[name]())
        if self.vocabulary.authors:
            vectors = np.array(await rows.embeddings(self.vocabulary.authors), np.float32)
            inside = authors_tokens(vectors, self.engine.loaded.config, self.name, signature)
        return Reader(self.name, signature, rows.width, rows.scale, inside)

    async def read(
        self,
        context: Sequence[int],
        response: Sequence[int],
        probes: Sequence[Probe],
        temperature: float | None = None,
        replica: int | None = None,
    ) -> Reading:
        tokens, counts, scores = [*context, *response], Counter[str](), np.empty((0, 3))
        if temperature is not None and response:  # first, since it fills the cache for the probes
            if self._adapts_head:
                raise InputError(
                    f"The adapter of {self.name} changes lm_head, so vLLM cannot give us the "
                    "probabilities of given responses. Read with encoder=pretrained=M,peft=ADAPTER."
                )
            watch = Watch(uuid4().hex, len(context) - 1, temperature=temperature)
            scores = (await self._watched(tokens, watch, replica, Counter())).reshape(-1, 3)
        vectors = await asyncio.gather(*(self._embed(tokens, p, replica, counts) for p in probes))
        embeddings = {p.key: v for p, v in zip(probes, vectors, strict=True)}
        return Reading(embeddings, scores[:, 0].tolist(), scores[:, 1:].tolist(), counts)

    def ending(self, probe: Probe) -> list[int]:
        """The ids that follow a response."""
        lent = [] if probe.vectors is None else self.rows.of[probe.key]
        return [self.vocabulary.eos] * probe.eos + self.vocabulary.codec.encode(probe.text) + lent

    async def _embed(
        self, tokens: list[int], probe: Probe, replica: int | None, counts: Counter[str]
    ) -> Array:
        ending, lent = self.ending(probe), 0 if probe.vectors is None else len(probe.vectors)
        tokens, pooled = [*tokens, *ending], probe.pooled or len(ending) - probe.eos or 1
        # The cache knows lent rows by id and not by content, so it must not serve any of them.
        watch = Watch(uuid4().hex, len(tokens) - max(pooled, lent), pooled)
        mean = await self._watched(tokens, watch, replica, counts)
        return mean / np.linalg.norm(mean)

    async def _watched(
        self, tokens: list[int], watch: Watch, replica: int | None, counts: Counter[str]
    ) -> Array:
        """The cache may hold the watched positions too. They are then computed without it."""
        for cached in (True, False):
            served = await self.engine.feed(tokens, watch, cached, replica)
            if (data := await self._collect(watch.name)) is not None:
                if not np.isfinite(values := np.frombuffer(data, np.float32)).all():
                    raise InputError(f"{self.name} gave NaN. Try dtype=bfloat16 or float32.")
                counts.update(probe_tokens=len(tokens), probe_tokens_cached=served)
                return values
        raise InputError("vLLM ran a response, and its workers returned no states for it.")

    async def _collect(self, name: str) -> bytes | None:
        """A call interrupts the workers, so one call serves all the requests that have ended."""
        wanted = self._wanted[name] = asyncio.get_running_loop().create_future()
        if self._collecting is None or self._collecting.done():
            self._collecting = asyncio.create_task(self._collect_all())
        return await asyncio.shield(wanted)

    async def _collect_all(self) -> None:
        while self._wanted:
            wanted, self._wanted = self._wanted, {}
            try:
                workers = await self.engine.call("collect", list(wanted))
            except Exception as error:
                for future in wanted.values():
                    future.set_exception(error)
            else:
                for name, future in wanted.items():
                    future.set_result(next((w[name] for w in workers if name in w), None))

    async def check(self) -> None:
        """Whether states belong to their positions, and a lent row acts as the token it copies."""
        tokens, rows = self.vocabulary.codec.encode(CHECK_TEXT), self.rows

        def mean(fed: list[int], pooled: int, *brings: tuple[int, list[float]]) -> Any:
            watch = Watch(uuid4().hex, len(fed) - pooled, pooled, brings=brings)
            return self._watched(fed, watch, None, Counter())

        before, last, both = await asyncio.gather(
            mean(tokens[:-1], 1), mean(tokens, 1), mean(tokens, 2)
        )
        limit = CHECK_TOLERANCE * np.linalg.norm(before - last)
        if not np.linalg.norm(both - (before + last) / 2) < limit:
            raise InputError("The captured states are not those of the watched positions.")
        if rows.free:
            spare, [vector] = rows.free[-1], await rows.embeddings(tokens[-1:])
            copied = await mean([*tokens[:-1], spare], 1, (spare, vector))
            if not np.linalg.norm(copied - last) < limit:
                raise InputError("A vector in a spare embedding row does not reach the model.")


async def checked_prober(engine: Engine, vocabulary: Vocabulary, ban: bool) -> Prober:
    """With `ban`, no request to the engine samples a spare id from now on."""
    prober = Prober(engine, Rows(engine, vocabulary))
    try:
        await prober.rows.start(vocabulary.spare if ban else ())
        await prober.check()
    except Exception as error:
        raise InputError(
            f"lsc_eval's self-check failed on this vLLM with {prober.name}: {error} It is tested "
            "with vLLM 0.32. Install that, or serve the model and give base_url and an encoder."
        ) from error
    return prober
