"""One sample while it is being written or read. No tensors."""

from dataclasses import dataclass, field, replace

import numpy as np

from lsc_eval.answers.thinking import stop_position
from lsc_eval.backends.local.pages import Context
from lsc_eval.backends.local.replies import Asked
from lsc_eval.backends.local.text import Codec, without_ending
from lsc_eval.core.requests import Settings
from lsc_eval.core.values import Array, Candidate, digest


@dataclass(eq=False)
class BatchRow:
    job: int
    number: int
    prompt: list[int]
    settings: Settings
    seed: int = 0
    asked: Asked = field(default_factory=Asked)
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    certainty: list[list[float]] = field(default_factory=list)  # empty under vLLM
    result: Candidate | None = None
    context: Context = field(default_factory=Context)
    _uniforms: Array | None = None

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.tokens)

    @property
    def last_token(self) -> int:
        return (self.tokens or self.prompt)[-1]

    @property
    def uniform(self) -> float:
        """The random number for the next token. It depends on no other row."""
        if self._uniforms is None:
            stream = np.random.PCG64(int(digest(self.seed, self.prompt, self.number), 16))
            self._uniforms = np.random.Generator(stream).random(self.settings.max_tokens)
        return float(self._uniforms[len(self.tokens)])

    def accept(self, token: int, logprob: float, codec: Codec, eos: frozenset[int]) -> None:
        """Add a drawn token, and set `result` if that ends the response."""
        if token in eos:
            return self._finish(codec.response(self.tokens, self.asked))
        self.tokens.append(token)
        self.logprobs.append(logprob)
        if stopped := self._stopped(codec):
            self._finish(stopped)
        elif len(self.tokens) == self.settings.max_tokens:
            self._finish(codec.response(self.tokens, self.asked, cut=True))

    def _stopped(self, codec: Codec) -> Candidate | None:
        """The response up to a stop string outside reasoning and calls. Later tokens go."""
        stops = self.settings.stop
        if not stops:
            return None
        # A token holds at least a byte, so a stop string that just ended lies in this tail.
        tail = self.tokens[-1 - max(len(stop.encode()) for stop in stops) :]
        now, before = codec.decode(tail), codec.decode(tail[:-1])
        if not any(now.rfind(stop) > before.rfind(stop) for stop in stops):
            return None
        response = codec.response(self.tokens, self.asked)
        said = response.message.content if response.message else response.text
        if (position := stop_position(said, stops)) is None:
            return None
        surplus, spell = said[position:], codec.tokenizer.decode
        kept = spell(self.tokens).removesuffix(surplus)
        while self.tokens and spell(self.tokens[:-1]).startswith(kept):
            del self.tokens[-1], self.logprobs[-1]
        return without_ending(response, surplus)

    def _finish(self, response: Candidate) -> None:
        del self.certainty[len(self.tokens) :]  # that of EOS, or of a stop string
        self.result = replace(
            response.with_certainty(self.certainty),
            tokens=tuple(self.tokens),
            logprobs=tuple(self.logprobs),
            probabilities="sampled",
            token_count=len(self.tokens),
        )


def find_twins(rows: list[BatchRow]) -> tuple[list[BatchRow], dict[BatchRow, int]]:
    """The first row with each text, and for every other row the place of its equal among those."""
    leaders: list[BatchRow] = []
    twins, places = {}, dict[tuple[int, ...], int]()
    for row in rows:
        place = places.setdefault((row.job, *row.tokens), len(leaders))
        if place == len(leaders):
            leaders.append(row)
        else:
            twins[row] = place
    return leaders, twins
