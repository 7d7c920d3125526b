"""The routes that a served vLLM gains. They lie under /v1, where it asks for its API key."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from lsc_eval.backends.local.model import PROBE_ROOM
from lsc_eval.backends.server.reading import FORMAT, ROUTE, TOKENS_VARIABLE
from lsc_eval.backends.summary.sources import find_tokens
from lsc_eval.backends.vllm import internals
from lsc_eval.backends.vllm.engine import Engine
from lsc_eval.backends.vllm.reading import Prober, checked_prober
from lsc_eval.backends.vllm.vocabulary import Vocabulary
from lsc_eval.core.errors import InputError, Unavailable
from lsc_eval.core.requests import Probe, SummaryTokens
from lsc_eval.core.values import Prompt


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Prompt(_Body):
    messages: list[dict[str, Any]] = []
    text: str = ""
    thinking: bool = False
    tools: str | None = None
    json_schema: str | None = Field(None, alias="schema")

    def plain(self) -> Prompt:
        conversation = Prompt.of(self.messages).conversation
        return Prompt(conversation, self.text, self.thinking, self.tools, self.json_schema)


class _Probe(_Body):
    """With `summary`, the server's summary tokens, which its `key` must name."""

    key: str
    summary: bool = False
    eos: int = Field(1, ge=0, le=PROBE_ROOM)
    text: str = ""
    pooled: int = Field(0, ge=0, le=PROBE_ROOM)


class TokensRequest(_Body):
    model: str
    prompt: _Prompt
    responses: list[str]


class EmbeddingsRequest(_Body):
    """Without `probes`, the summary tokens. A `temperature` asks for log-probabilities."""

    model: str
    prompt: _Prompt
    response: str | list[NonNegativeInt]
    probes: list[_Probe] | None = Field(None, max_length=16)
    temperature: float | None = Field(None, ge=0, allow_inf_nan=False)


@dataclass
class Service:
    """Answers the routes. `engines` finds the base model or an adapter by its served name."""

    engines: Callable[[str], Engine | None]
    base: Prober
    tokens: SummaryTokens | None

    @classmethod
    async def start(
        cls,
        base: Engine,
        engines: Callable[[str], Engine | None],
        source: str | None,
        template_args: Mapping[str, Any] | None = None,
    ) -> "Service":
        prober = await checked_prober(base, Vocabulary(base.loaded, template_args), ban=False)
        try:
            # Whether they suit a model is asked for each one, since an adapter has its own.
            tokens, _ = find_tokens(await prober.reader(), source, allow_base=True)
        except Unavailable:
            if source:
                raise
            return cls(engines, prober, None)
        await prober.rows.hold(tokens.probe)
        await prober.rows.start(prober.rows.of[tokens.probe.key])
        return cls(engines, prober, tokens)

    def __post_init__(self) -> None:
        self._probers: dict[str | None, Prober] = {self.base.engine.loaded.adapter: self.base}
        self._described: dict[str, dict[str, Any]] = {}

    def _prober(self, model: str) -> Prober:
        if (engine := self.engines(model)) is None:
            raise HTTPException(404, f"The model {model!r} is not served here.")
        return self._probers.setdefault(engine.loaded.adapter, Prober(engine, self.base.rows))

    async def describe(self, model: str) -> dict[str, Any]:
        prober = self._prober(model)
        if prober.name not in self._described:
            described: dict[str, Any] = {"lsc_eval_format": FORMAT}
            if tokens := self.tokens:
                with suppress(Unavailable):  # an adapter that changes the embedding
                    reader = await prober.reader()
                    held = asdict(tokens) | {"vectors": tokens.vectors.tolist()}
                    described |= {"summary_tokens": held, "key": tokens.probe.key}
                    described |= {"its_own": reader.owns(tokens), "scale": reader.embedding_scale}
            self._described[prober.name] = described
        return self._described[prober.name]

    async def tokenise(self, body: TokensRequest) -> dict[str, Any]:
        vocabulary, prompt = self._prober(body.model).vocabulary, body.prompt.plain()
        return {"tokens": vocabulary.responses(prompt, body.responses)}

    async def embed(self, body: EmbeddingsRequest) -> dict[str, Any]:
        prober, prompt = self._prober(body.model), body.prompt.plain()
        [tokens] = prober.vocabulary.responses(prompt, [body.response])
        size = prober.engine.loaded.vocabulary_size
        if any(token >= size or token in prober.rows.banned for token in tokens):
            raise InputError("The response holds a token id that is unknown or reserved.")
        probes = [self._summary()] if body.probes is None else list(map(self._probe, body.probes))
        context = prober.vocabulary.context(prompt)
        for probe in probes:
            fed = len(context) + len(tokens) + len(prober.ending(probe))
            if not probe.pooled <= fed < prober.engine.loaded.max_length:
                raise InputError(f"The probe {probe.key!r} has too many tokens, or pools too many.")
        found = await prober.read(context, tokens, probes, body.temperature)
        return {
            "tokens": tokens,
            "embeddings": {key: vector.tolist() for key, vector in found.embeddings.items()},
            "logprobs": found.logprobs,
            "certainty": found.certainty,
            "counts": found.counts,
        }

    def _probe(self, given: _Probe) -> Probe:
        if not given.summary:
            return Probe(given.key, given.eos, given.text, pooled=given.pooled)
        if given.key != (probe := self._summary()).key:
            raise InputError("This server holds other summary tokens.")
        return probe

    def _summary(self) -> Probe:
        if self.tokens is None:
            raise InputError(f"This server has no summary tokens. Start it with {TOKENS_VARIABLE}.")
        return self.tokens.probe


async def _answer(reply: Callable[[Service], Any], request: Request) -> JSONResponse:
    try:
        return JSONResponse(await reply(request.app.state.lsc_eval))
    except InputError as error:
        raise HTTPException(400, str(error)) from None


router = APIRouter(prefix=f"/v1{ROUTE}")


@router.get("")
async def describe(model: str, request: Request) -> JSONResponse:
    return await _answer(lambda service: service.describe(model), request)


@router.post("/tokens")
async def tokenise(body: TokensRequest, request: Request) -> JSONResponse:
    return await _answer(lambda service: service.tokenise(body), request)


@router.post("/embeddings")
async def embed(body: EmbeddingsRequest, request: Request) -> JSONResponse:
    return await _answer(lambda service: service.embed(body), request)


class Plugin:
    """The entry point in `vllm.endpoint_plugins`."""

    name, required_tasks = internals.PLUGIN, ("generate",)

    def attach_router(self, app: FastAPI) -> None:
        app.include_router(router)

    async def init_state(self, engine_client: Any, state: Any, args: Any) -> None:
        served = internals.Served(engine_client, state, args)
        source = os.environ.get(TOKENS_VARIABLE) or None
        state.lsc_eval = await Service.start(
            served.base, served.engine, source, served.template_args
        )
