"""The bundled reader: a small model with our tokens, for responses from any other model.

It reads the start and the end of a response, where answers are stated. So the time for a response
has a bound, and no trace is too long for its context.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsc_eval.answers import visible
from lsc_eval.core.requests import Embedded, Passage, Probe, SummaryTokens
from lsc_eval.core.values import Candidate, Prompt

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ARGUMENTS = f"pretrained={MODEL},cache_gb=1"  # it may share a GPU with the model that samples
TOKENS = Path(__file__).with_name("reader.safetensors")
QUESTION, RESPONSE = (24, 24), (24, 56)  # the tokens kept from the start and from the end
GAP = " ..."


def excerpt(codec: Any, text: str, first: int, last: int) -> str:
    """The text itself if it is short enough, and otherwise its first and last tokens."""
    tokens = codec.encode(text)
    if len(tokens) <= first + last + len(codec.encode(GAP)):
        return text
    return f"{codec.decode(tokens[:first])}{GAP}{codec.decode(tokens[-last:])}"


class BundledReader:
    """An `Encoder` that hands excerpts to a local model."""

    name = f"{MODEL} (bundled reader)"

    def __init__(self, model: Any) -> None:
        self.model = model

    def question(self, text: str) -> str:
        return excerpt(self.model.codec, text.strip(), *QUESTION)

    def response(self, text: str) -> str:
        return excerpt(self.model.codec, _proper(text), *RESPONSE)

    def count_truncated(self, texts: Sequence[str]) -> int:
        return sum(self.response(text) != _proper(text) for text in texts)

    def _prompt(self, prompt: Prompt) -> Prompt:
        return Prompt.user(self.question(prompt.turns[-1][1] if prompt.turns else prompt.text))

    def key(self, prompt: Prompt) -> str:
        return str(self.model.key(self._prompt(prompt)))

    def tokens(
        self, prompt: Prompt, candidates: Sequence[Candidate], own: bool = False
    ) -> list[tuple[int, ...]]:
        read = [Candidate(self.response(candidate.text)) for candidate in candidates]
        return list(self.model.tokens(self._prompt(prompt), read))

    def read(
        self, passages: Sequence[Passage], probes: Sequence[Probe], temperature: float | None
    ) -> Iterator[Embedded]:
        shortened = [replace(passage, prompt=self._prompt(passage.prompt)) for passage in passages]
        yield from self.model.read(shortened, probes, temperature)

    def summary_tokens(self, source: str | None, allow_base: bool) -> tuple[SummaryTokens, bool]:
        tokens, its_own = self.model.summary_tokens(source or str(TOKENS), allow_base)
        return tokens, its_own


def _proper(text: str) -> str:
    """What follows the reasoning, or the reasoning itself where nothing does."""
    return visible(text).strip() or text.strip()
