"""The need `generator`: the model's reply to USC's prompt."""

from dataclasses import replace
from pathlib import Path

from lsc_eval.backends.server.failures import TOO_LONG
from lsc_eval.core.errors import InputError
from lsc_eval.core.protocols import reasons
from lsc_eval.core.requests import Job, Settings
from lsc_eval.core.values import Candidate, Prompt
from lsc_eval.inputs.items import render
from lsc_eval.inputs.json_inputs import from_file
from lsc_eval.inputs.option_groups import THINKING_TOKENS
from lsc_eval.needs.need import Need, RunContext
from lsc_eval.selectors import Pool, usc
from lsc_eval.selectors.registry import Method
from lsc_eval.store.costs import clock, count_as
from lsc_eval.store.sampler import Sampler

GREEDY = Settings(temperature=0, top_p=1, max_tokens=usc.MAX_TOKENS)


class UscReply(Need):
    pays_for_calls = True
    holds_for_subsets = False

    def __init__(self, method: Method, run: RunContext, sampler: Sampler) -> None:
        super().__init__(method, run)
        self.sampler, self.description["generator"] = sampler, sampler.generator.name
        if file := run.options.usc_prompt:
            self.method = method.with_default("template", from_file(Path(file)))
        self.template = self.method.parameters.get("template")
        trial = {"question": "", "responses": ["a trial"]}
        if self.template is not None and "a trial" not in render(self.template, trial):
            raise InputError("USC's prompt must show the `responses`, as in a {% for %} loop.")

    def provide(self, pools: list[Pool]) -> list[Pool]:
        jobs = [self._job(pool) for pool in pools if len(pool) > 1]
        started = clock()
        replies = [reply for [reply] in self.sampler.sample(jobs, label="USC")]
        count_as(sum(reply.seconds or 0 for reply in replies), started)
        self.tally.counts["untimed"] += sum(r.seconds is None and not r.failed for r in replies)
        self.tally.count_errors(f"replies for {self.method.label}", replies)
        self.tally.take_counts(self.sampler.generator)
        texts = map(self._text, jobs, replies)
        return [replace(pool, reply=next(texts)) if len(pool) > 1 else pool for pool in pools]

    def _text(self, job: Job, reply: Candidate) -> str | None:
        """An over-long prompt is USC's own failing, and falls back. A server's fault is not."""
        generator = self.sampler.generator
        lost = reply.error and not (generator.too_long(job) or TOO_LONG.search(reply.error))
        return None if lost else reply.text

    def delivered(self, pool: Pool) -> bool:
        return len(pool) < 2 or pool.reply is not None

    def _job(self, pool: Pool) -> Job:
        """A hosted reasoning model cannot be kept from thinking, so it gets room for that."""
        thinks = reasons(self.sampler.generator) or any(c.hidden_tokens for c in pool.candidates)
        settings = replace(GREEDY, max_tokens=THINKING_TOKENS) if thinks else GREEDY
        fields = {"question": pool.question.text, "responses": pool.texts}
        text = render(self.template, fields) if self.template else usc.prompt(pool)
        return Job(Prompt.user(text), settings, may_overflow=True)
