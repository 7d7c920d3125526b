"""Sampling from an OpenAI-compatible server. A bad reply costs its own samples and no more."""

import json
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from copy import copy
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

from lsc_eval.backends.server.dialect import Dialect, named_in
from lsc_eval.backends.server.endpoint import Endpoint
from lsc_eval.backends.server.failures import Failure, about_prompt
from lsc_eval.backends.server.replies import read_reply
from lsc_eval.core.background import start, wait_for
from lsc_eval.core.requests import Embedded, Job, Probe, Queue, Sampled, Settings, take
from lsc_eval.core.values import LIKELIEST, Candidate, Prompt, digest

SUSPICIOUS = 12  # failed requests in a row, after which the server itself is tried
LEARNING_TOKENS = 16  # the least that some servers allow
# OpenAI's answer when hidden reasoning has used up the limit.
LIMIT_REACHED = re.compile(r"max_tokens or model output limit was reached")


def _content(prompt: Prompt) -> dict[str, Any]:
    if not prompt.turns:
        return {"prompt": prompt.text}
    return {"messages": prompt.messages, **json.loads(prompt.tools or "{}")}


def _neutral(like: Prompt) -> Prompt:
    return replace(Prompt.user("Hi") if like.turns else Prompt(text="Hi"), thinking=like.thinking)


class Server:
    """A `Generator` behind an OpenAI-compatible API.

    Unless the dialect asks for several `choices` at once, each sample is a request with a seed
    of its own, so it does not depend on what else was missing.
    """

    def __init__(
        self, endpoint: Endpoint, revision: str = "", dialect: Dialect | None = None
    ) -> None:
        self.endpoint, self.name, self.dialect = endpoint, endpoint.model, dialect or Dialect()
        added = [self.dialect.added] if self.dialect.added else []
        self.identity = digest(endpoint.url, endpoint.model, revision, *added)
        self.counts = Counter[str]()
        self._shared: Server | None = None
        self._learning = threading.Lock()
        self._confides: dict[bool, bool] = {}  # by `chat`, and shared by its copies

    def for_call(self) -> "Server":
        """What the server refuses this call may be down to its prompt or its settings."""
        own = copy(self)
        own.dialect, own.counts, own._shared = copy(self.dialect), Counter(), self
        return own

    def _learn(self, like: Job) -> None:
        """Once, for all later calls: what the server refuses in a request that no call shaped."""
        if self._learning.acquire(blocking=False):
            dialect, numbers = copy(self.dialect), tuple(range(self.dialect.choices))
            job = Job(_neutral(like.prompt), Settings(max_tokens=LEARNING_TOKENS), 0, numbers)
            try:
                wait_for(self._ask(job, dialect))
                self.dialect = dialect
            except (Failure, CancelledError):
                self._learning.release()

    @property
    def reasons(self) -> bool:
        return self.dialect.reasons

    def with_fields(self, extra_body: str | None) -> Dialect:
        return self.dialect.with_fields(extra_body)

    def ask_for_confidences(self, chat: bool) -> bool:
        """They make a reply ten times as long. One short request shows whether they come."""
        if chat not in self._confides:
            prompt = Prompt.user("Hi") if chat else Prompt(text="Hi")
            job = Job(prompt, Settings(max_tokens=LEARNING_TOKENS))
            try:
                [found] = wait_for(self._ask(job, replace(self.dialect, top_logprobs=LIKELIEST)))
                self._confides[chat] = found.confidences is not None
            except Failure as failure:
                if failure.refusal and not failure.fatal:
                    self._confides[chat] = False
        # A server that is down may not be needed: the samples may all be stored.
        if confides := self._confides.get(chat, True):
            self.dialect.top_logprobs = LIKELIEST
        return confides

    def key(self, prompt: Prompt) -> str:
        added = filter(None, [prompt.additions])
        return digest(self.identity, prompt.turns, prompt.text, prompt.thinking, *added)

    def too_long(self, job: Job) -> str | None:
        return None

    def generate(
        self, waiting: Queue, probes: Sequence[Probe] = ()
    ) -> Iterator[Sampled | Embedded]:
        return (event for _, event in self._samples(waiting))

    def trial(self, like: Job) -> Failure | None:
        """How such a request fails when its prompt cannot be at fault; None if it does not."""
        job = Job(_neutral(like.prompt), like.settings)
        try:
            [candidate] = wait_for(self._ask(job, copy(self.dialect)))
        except Failure as failure:
            return failure
        return Failure(candidate.error, 200) if candidate.error else None

    def _samples(self, waiting: Queue) -> Iterator[tuple[Job, Sampled]]:
        done: SimpleQueue[Future[list[Candidate]]] = SimpleQueue()
        sent: dict[Future[list[Candidate]], tuple[int, Job]] = {}
        fatal: Failure | None = None
        answered: Job | None = None
        in_a_row, cleared = 0, set[str]()  # failures that a trial has shown to be a prompt's own
        try:
            # After a fatal failure, what is under way is still collected: it has been paid for.
            while sent or (waiting and not fatal):
                while waiting and not fatal and len(sent) < self.endpoint.concurrency:
                    index, job = take(waiting, self.dialect.choices)
                    sent[future := start(self._ask(job, self.dialect))] = index, job
                    future.add_done_callback(done.put)
                index, job = sent.pop(future := done.get())
                try:
                    candidates = future.result()
                except Failure as failure:
                    candidates = [Candidate.failure(str(failure), failure.status)] * len(
                        job.numbers
                    )
                    fatal = fatal or (failure if failure.fatal else None)
                    in_a_row += SUSPICIOUS * (failure.suspicious and str(failure) not in cleared)
                for number, candidate in zip(job.numbers, candidates, strict=False):
                    yield job, Sampled(index, number, candidate)
                if rest := job.numbers[len(candidates) :]:
                    waiting.appendleft((index, replace(job, numbers=rest)))
                if not all(candidate.failed for candidate in candidates):
                    in_a_row, answered = 0, job
                elif not about_prompt(candidates[0].error or ""):
                    in_a_row += 1
                if in_a_row >= SUSPICIOUS and not fatal:
                    fatal, in_a_row = self.trial(job), 0
                    cleared.add(candidates[0].error or "")
        finally:
            for future in reversed(sent):
                future.cancel()
        if fatal:
            raise self.endpoint.explain(fatal)
        if self._shared and answered and self.dialect.for_any_call != self._shared.dialect:
            self._shared._learn(answered)

    async def _ask(self, job: Job, dialect: Dialect) -> list[Candidate]:
        prompt = job.prompt
        seed = int(digest(job.seed, self.key(prompt), job.numbers[0]), 16) % 2**31
        route = "/chat/completions" if prompt.turns else "/completions"
        asked = len(job.numbers)
        while True:
            settings, omitted = dialect.settings(job, seed), tuple(sorted(dialect.refused))
            content = _content(
                prompt if "response_format" in settings else prompt.with_schema_in_words()
            )
            try:
                reply = await self.endpoint.post(route, {**settings, **content})
            except Failure as failure:
                if LIMIT_REACHED.search(failure.said):
                    limit = job.settings.max_tokens
                    cut = Candidate("", True, token_count=limit, hidden_tokens=limit)
                    return [replace(cut, omitted=omitted)]
                if failure.fatal or not failure.refusal:
                    raise
                if dialect.settings(job, seed) == settings:  # no other request has adapted it
                    dialect.adapt(job, settings, failure.said)
                if dialect.settings(job, seed) != settings:
                    continue
                named = named_in(failure.said, settings)
                if "n" in settings and named <= {"n"} and not about_prompt(failure.said):
                    job = replace(job, numbers=job.numbers[: settings["n"] // 2])
                    continue
                failure.names_setting = bool(named)
                raise
            if len(job.numbers) < asked:  # so the refusal was indeed about their number
                dialect.choices = min(dialect.choices, len(job.numbers))
            if isinstance(usage := reply.get("usage"), dict) and usage.get("prompt_tokens"):
                self.counts["prompt_tokens"] += usage["prompt_tokens"]
            return [
                replace(c, error=c.error and self.endpoint.without_key(c.error), omitted=omitted)
                for c in read_reply(reply, job)
            ]
