"""A served vLLM with our plugin, which reads responses as well as sampling them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

import numpy as np

from lsc_eval.backends.server.dialect import Dialect
from lsc_eval.backends.server.endpoint import Endpoint
from lsc_eval.backends.server.failures import Failure
from lsc_eval.backends.server.generator import Server
from lsc_eval.core.background import start, wait_for
from lsc_eval.core.errors import InputError, Unavailable
from lsc_eval.core.requests import Embedded, Passage, Probe, Queue, Sampled, SummaryTokens
from lsc_eval.core.values import Candidate, Prompt

ROUTE, FORMAT = "/lsc", 1
TOKENS_VARIABLE = "LSC_EVAL_SUMMARY_TOKENS"  # on the server

_Response = tuple[int, int, Prompt, str | tuple[int, ...]]  # job, number, prompt, text or tokens


def connect(endpoint: Endpoint, revision: str = "", dialect: Dialect | None = None) -> Server:
    """The server, as an `Encoder` too if it has our route."""
    try:
        reply = endpoint.look_up(ROUTE, model=endpoint.model)
    except Failure:
        reply = {}
    if "lsc_eval_format" not in reply:
        return Server(endpoint, revision, dialect)
    if reply["lsc_eval_format"] != FORMAT:
        raise InputError(f"{endpoint.url} runs another version of lsc_eval. Install the same one.")
    return ReadingServer(endpoint, revision, dialect, reply)


class ReadingServer(Server):
    """A `Generator` and, through the routes of `backends.vllm.route`, an `Encoder`."""

    def __init__(
        self,
        endpoint: Endpoint,
        revision: str,
        dialect: Dialect | None,
        described: Mapping[str, Any],
    ) -> None:
        super().__init__(endpoint, revision, dialect)
        self.described = described

    def generate(
        self, waiting: Queue, probes: Sequence[Probe] = ()
    ) -> Iterator[Sampled | Embedded]:
        """Each response is probed as it ends, while the server's cache still holds it."""
        done: SimpleQueue[Future[Any]] = SimpleQueue()
        sent = 0

        def embedded(count: int) -> Iterator[Embedded]:
            for future in (done.get() for _ in range(count)):
                if future.exception() is None:  # or else it is read after sampling, which reports
                    yield self._event(*future.result())

        for job, event in self._samples(waiting):
            yield event
            if probes and not event.candidate.failed:
                response = event.job, event.number, job.prompt, event.candidate.text
                start(self._embed(response, probes, None)).add_done_callback(done.put)
                ready = done.qsize()
                sent += 1 - ready
                yield from embedded(ready)
        yield from embedded(sent)

    def tokens(
        self, prompt: Prompt, candidates: Sequence[Candidate], own: bool = False
    ) -> list[tuple[int, ...]]:
        """Always from the text: the OpenAI API gives no token ids."""
        reply = wait_for(self._post("tokens", prompt, responses=[c.text for c in candidates]))
        return list(map(tuple, reply["tokens"]))

    def read(
        self, passages: Sequence[Passage], probes: Sequence[Probe], temperature: float | None
    ) -> Iterator[Embedded]:
        done: SimpleQueue[Future[Any]] = SimpleQueue()
        waiting: deque[_Response] = deque(
            (job, number, passage.prompt, tokens)
            for job, passage in enumerate(passages)
            for number, tokens in enumerate(passage.responses)
        )
        total = len(waiting)
        for received in range(total):
            while waiting and total - len(waiting) - received < self.endpoint.concurrency:
                start(self._embed(waiting.popleft(), probes, temperature)).add_done_callback(
                    done.put
                )
            yield self._event(*done.get().result())

    def summary_tokens(self, source: str | None, allow_base: bool) -> tuple[SummaryTokens, bool]:
        if not (held := self.described.get("summary_tokens")):
            raise Unavailable(
                f"{self.endpoint.url} holds no summary tokens. Start it with {TOKENS_VARIABLE}."
            )
        tokens = SummaryTokens(**held | {"vectors": np.array(held["vectors"], np.float32)})
        if source:
            from lsc_eval.backends.summary.sources import Reader, find_tokens

            model = Reader(self.name, "", tokens.vectors.shape[1], self.described["scale"])
            if find_tokens(model, source, allow_base=True)[0].probe.key != tokens.probe.key:
                raise InputError(
                    f"{self.endpoint.url} holds other summary tokens than {source}. Start it with "
                    f"{TOKENS_VARIABLE}={source}, or name an encoder."
                )
        if not (self.described["its_own"] or allow_base):
            raise (InputError if source else Unavailable)(
                f"The server's summary tokens were made for {tokens.base_model}. If {self.name} is "
                "a fine-tune of that, set allow_base_tokens=true."
            )
        return tokens, self.described["its_own"]

    async def _embed(
        self, response: _Response, probes: Sequence[Probe], temperature: float | None
    ) -> tuple[int, int, Any]:
        job, number, prompt, given = response
        named = [
            {"key": p.key, "summary": p.vectors is not None}
            | {"eos": p.eos, "text": p.text, "pooled": p.pooled}
            for p in probes
        ]
        fields = {"response": given, "probes": named, "temperature": temperature}
        return job, number, await self._post("embeddings", prompt, **fields)

    def _event(self, job: int, number: int, reply: Mapping[str, Any]) -> Embedded:
        self.counts.update(reply["counts"])
        vectors = {key: np.array(vector, np.float32) for key, vector in reply["embeddings"].items()}
        tokens, certainty = tuple(reply["tokens"]), reply.get("certainty", ())
        return Embedded(job, number, vectors, reply["logprobs"], tokens, certainty)

    async def _post(self, route: str, prompt: Prompt, **fields: Any) -> Any:
        plain = {"messages": prompt.messages, "text": prompt.text, "thinking": prompt.thinking}
        plain |= {"tools": prompt.tools, "schema": prompt.schema}
        try:
            return await self.endpoint.post(f"{ROUTE}/{route}", {"prompt": plain, **fields})
        except Failure as failure:
            raise self.endpoint.explain(failure) from None
