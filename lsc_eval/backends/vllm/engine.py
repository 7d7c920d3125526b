"""What we ask of a vLLM engine. `internals` implements it, and tests have a fake."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from lsc_eval.core.requests import Settings


@dataclass(frozen=True)
class Loaded:
    """What an engine has loaded.

    `numerics` is whatever changes its numbers, apart from the weights and `dtype`. Each of the
    `replicas` has a cache of its own and runs `slots` requests at once.
    """

    name: str
    tokenizer: Any
    config: Mapping[str, Any]
    eos: Sequence[int]
    vocabulary_size: int
    max_length: int
    dtype: str
    numerics: Mapping[str, str] = field(default_factory=dict)
    revision: str = "main"
    download_dir: str | None = None
    adapter: str | None = None
    replicas: int = 1
    slots: int = 256
    probabilities: str = "sampled"


@dataclass(frozen=True)
class Watch:
    """What the workers keep of a request: the positions from `first` on.

    With a `temperature`, that is each following token's log-probability and `Certainty`. Without,
    it is the mean of the last `pooled` final states. It `brings` vectors for spare ids, which hold
    in its own steps alone: a server's front ends share the workers, and each checks them.
    """

    name: str
    first: int
    pooled: int = 0
    temperature: float | None = None
    brings: Sequence[tuple[int, list[float]]] = ()


class Engine(Protocol):
    loaded: Loaded

    def sample(
        self, prompt: list[int], settings: Settings, seed: int, replica: int | None
    ) -> AsyncGenerator[tuple[int, float], None]:
        """Each token with its log-probability, EOS included. Closing it ends the request."""

    async def feed(self, tokens: list[int], watch: Watch, cached: bool, replica: int | None) -> int:
        """Run the tokens through the model. Returns how many of them the cache served."""

    async def call(self, method: str, *arguments: Any) -> list[Any]:
        """What a method of `internals.Tap` returns in each worker, leaving out None."""
