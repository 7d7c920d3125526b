"""The need `generator`: the model's reply to USC's prompt."""

from dataclasses import replace
from typing import Any

from lsc_eval.backends.server.failures import TOO_LONG
from lsc_eval.core.errors import Unavailable
from lsc_eval.core.requests import Job, Settings
from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.features.need import Need
from lsc_eval.features.remarks import Remarks
from lsc_eval.inputs.options import THINKING_TOKENS
from lsc_eval.selectors import Pool, usc

GREEDY = Settings(temperature=0, top_p=1, max_tokens=usc.MAX_TOKENS)


class Reply(Need):
    holds_for_subsets = False

    def check(self) -> None:
        if (generator := self.setup.models.generator) is None:
            raise Unavailable("there is no model to ask. Name one with --model.")
        self.description["generator"] = generator.name

    def provide(self, pools: list[Pool]) -> list[Pool]:
        sampler = self.setup.models.sampler
        jobs = [self._job(pool) for pool in pools if len(pool) > 1]
        replies = [reply for [reply] in sampler.sample(jobs, label="USC")]
        self.setup.shared(Remarks).count_errors(f"replies for {self.method.label}", replies)
        self.setup.take_counts(sampler.generator)
        texts = map(self._text, jobs, replies)
        return [replace(pool, reply=next(texts)) if len(pool) > 1 else pool for pool in pools]

    def _text(self, job: Job, reply: Candidate) -> Any:
        """An over-long prompt is USC's own failing, and falls back. A server's fault is not."""
        generator = self.setup.models.sampler.generator
        lost = reply.error and not (generator.too_long(job) or TOO_LONG.search(reply.error))
        return None if lost else reply.text

    def delivered(self, pool: Pool) -> bool:
        return len(pool) < 2 or pool.reply is not None

    def _job(self, pool: Pool) -> Job:
        """A hosted reasoning model cannot be kept from thinking, so it gets room for that."""
        reasons = getattr(self.setup.models.generator, "reasons", False)
        reasons = reasons or any(candidate.hidden_tokens for candidate in pool.candidates)
        settings = replace(GREEDY, max_tokens=THINKING_TOKENS) if reasons else GREEDY
        return Job(Prompt.user(usc.prompt(pool)), settings, may_overflow=True)
