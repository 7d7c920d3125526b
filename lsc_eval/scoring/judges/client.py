"""Asking a judge: within a cap, and never twice for the same verdict."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tqdm import tqdm

from lsc_eval.answers import proper
from lsc_eval.backends.server.dialect import Dialect, added_fields
from lsc_eval.backends.server.endpoint import Endpoint
from lsc_eval.backends.server.failures import about_prompt
from lsc_eval.backends.server.generator import Server
from lsc_eval.core.errors import InputError
from lsc_eval.core.protocols import Generator
from lsc_eval.core.requests import Job, Queue, Sampled, Settings
from lsc_eval.core.secrets import OPENAI_URL
from lsc_eval.core.values import Candidate, Prompt, Question, digest
from lsc_eval.inputs.option_groups import JudgeOptions
from lsc_eval.scoring.judges.rubric import NoVerdict, Rubric
from lsc_eval.store.costs import Laps, clock, count_as
from lsc_eval.store.database import Store
from lsc_eval.store.spending import Spending

log = logging.getLogger(__name__)

DEFAULT_JUDGES = ("gpt-5.4", "gpt-4.1")  # today's, and then those of earlier releases
IF_GONE = (
    "Name another judge with --judge-model, which judges everything anew, or use only the stored "
    "verdicts with --judge-max-calls 0."
)
KEPT = "The judge of %s stays %s, which gave its earlier verdicts. --judge-model %s judges anew."
ATTEMPTS = 3
MAX_TOKENS = 8192  # a hosted judge may think first
LOCAL_TOKENS = 512
GROWTH = 4  # of the limit, after a reply that was cut
CONCURRENCY = 16

Case = tuple[Rubric, Mapping[str, Any]]


@dataclass
class _Request:
    """A verdict that is being asked for."""

    key: str
    rubric: Rubric
    count: int
    job: Job
    attempts: int = 0


class Judge:
    """A model on a server or on this machine. The cap covers all of a command's judges."""

    def __init__(
        self,
        options: JudgeOptions,
        store: Store,
        spending: Spending,
        open_local: Callable[[str], object],
        progress: bool,
        own: Generator | None = None,
    ) -> None:
        self.options, self.store, self.spending = options, store, spending
        self.usage, self.progress = self.spending.judge, progress
        self.url = options.judge_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
        self.added = added_fields(options.judge_reasoning_effort, options.judge_extra_body)
        self.local = own  # a model that is open already, and needs no check of its access
        self._servers: dict[str, Server] = {}
        self._reasons: dict[str, str] = {}  # why a key has no verdict
        if options.judge_local:
            if options.judge_url or self.added:
                raise InputError("Give either judge_local, or the options of a judge on a server.")
            if options.judge_model:  # a preset names one
                log.warning("judge_local judges in place of %s.", options.judge_model)
            if not isinstance(model := open_local(options.judge_local), Generator):
                raise InputError(f"{options.judge_local} cannot write, so it cannot judge.")
            self.local = model

    @property
    def capped(self) -> bool:
        cap = self.options.judge_max_calls
        return cap is not None and self.usage["calls"] >= cap

    @property
    def _answered(self) -> int:
        return self.usage["calls"] - self.usage["errors"]

    def model_for(self, rubric: Rubric) -> str:
        default = self.spending.default_judges.get(rubric.metric, DEFAULT_JUDGES[0])
        return self._named(rubric) or default

    def _named(self, rubric: Rubric) -> str | None:
        return self.local.name if self.local else self.options.judge_model or rubric.model

    def keep_defaults(self, earlier: Mapping[str, str | None]) -> None:
        """A metric that a default judge has scored stays with it, unless another is named."""
        kept = {metric: model for metric, model in earlier.items() if model in DEFAULT_JUDGES}
        self.spending.default_judges |= kept

    def settle_default(self, cases: Sequence[Case]) -> None:
        """The default judge of one rubric's cases is the one with stored verdicts on most of them,
        or else today's. That is settled once for a command, so that all seeds have one judge."""
        if not cases or self._named(rubric := cases[0][0]):
            return
        chosen, current = self.spending.default_judges, DEFAULT_JUDGES[0]
        if rubric.metric not in chosen:
            begun = (model for model in DEFAULT_JUDGES if self._has_judged_most(model, cases))
            chosen[rubric.metric] = next(begun, current)
        if (model := chosen[rubric.metric]) != current:
            log.warning(KEPT, rubric.metric, model, current)

    def _has_judged_most(self, model: str, cases: Sequence[Case]) -> bool:
        keyed = {self._key(*case, model): case for case in cases}
        return 2 * len(self._unstored(keyed)) < len(keyed)

    def _server(self, model: str) -> Server:
        if model not in self._servers:
            key = self.options.judge_key_env
            endpoint = Endpoint(model, self.url, key, CONCURRENCY, 4, 600, IF_GONE)
            self._servers[model] = Server(endpoint, dialect=Dialect(self.added, judging=True))
        return self._servers[model]

    def check_access(self, rubric: Rubric) -> None:
        """A one-token request: a list of models is public on some servers, whatever the key."""
        if self.local:
            return
        server = self._server(self.model_for(rubric))
        if self.spending.dry_run:
            server.endpoint.check_without_cost()
            return
        failure = server.trial(Job(Prompt.user(""), Settings(max_tokens=1)))
        if failure and (failure.fatal or not failure.refusal):
            raise server.endpoint.explain(failure)

    def _key(self, rubric: Rubric, material: Mapping[str, Any], model: str | None = None) -> str:
        model = model or self.model_for(rubric)
        where = self.local.key(Prompt.user("")) if self.local else self._server(model).endpoint.url
        asked = rubric.verdict, rubric.scores, rubric.messages(material)
        return digest(where, model, *asked, *([self.added] if self.added else []))

    def _stored(self, key: str, rubric: Rubric) -> Any:
        return rubric.scaled(self.store.verdict(key))

    def missing(self, cases: Sequence[Case]) -> dict[str, Case]:
        return self._unstored({self._key(*case): case for case in cases})

    def _unstored(self, keyed: Mapping[str, Case]) -> dict[str, Case]:
        return {key: case for key, case in keyed.items() if self._stored(key, case[0]) is None}

    def verdicts(self, cases: Sequence[Case], may_all_fail: bool = False) -> list[Any]:
        """None where the judge failed or the cap was reached. A dry run asks for none."""
        keys, started = [self._key(*case) for case in cases], clock()
        if self.spending.dry_run:
            return [self._stored(key, case[0]) for key, case in zip(keys, cases, strict=True)]
        missing = self._unstored(dict(zip(keys, cases, strict=True)))
        cap = self.options.judge_max_calls
        log.info(
            "Judge calls to make: %d%s. Verdicts already stored: %d.",
            len(missing),
            "" if cap is None else f", capped at {cap} with retries",
            len(set(keys)) - len(missing),
        )
        answered = self._answered
        for model in dict.fromkeys(self.model_for(rubric) for rubric, _ in missing.values()):
            own = [
                self._request(k, *c) for k, c in missing.items() if self.model_for(c[0]) == model
            ]
            self._ask(self.local or self._server(model), own)
        used = (f"{name.replace('_', ' ')} {count:,}" for name, count in (+self.usage).items())
        log.info("Judge usage: %s.", ", ".join(used) or "none")
        found = [self._stored(key, rubric) for key, (rubric, _) in zip(keys, cases, strict=True)]
        count_as(self.store.seconds(keys, "verdicts"), started)
        if not may_all_fail and self._answered == answered and found.count(None) == len(found):
            for reason in (r for r in self.reasons(cases) if not (self.local or about_prompt(r))):
                raise InputError(f"Every request to the judge failed: {reason}")
        return found

    def reasons(self, cases: Sequence[Case]) -> Counter[str]:
        """Why the judge gave no verdict, for the cases that it was asked about."""
        keys = {self._key(*case) for case in cases} if self._reasons else ()
        return Counter(self._reasons[key] for key in sorted(keys) if key in self._reasons)

    def _request(self, key: str, rubric: Rubric, material: Mapping[str, Any]) -> _Request:
        count = len(material.get("responses", ()))
        prompt = Prompt.of(rubric.messages(material))
        on_this_machine = self.local and not isinstance(self.local, Server)
        settings = Settings(0, 1, max_tokens=LOCAL_TOKENS if on_this_machine else MAX_TOKENS)
        schema = json.dumps(rubric.schema_for(count))
        return _Request(key, rubric, count, Job(prompt, settings, name="a verdict", schema=schema))

    def _ask(self, generator: Generator, requests: Sequence[_Request]) -> None:
        waiting, lap = Queue(), Laps()

        def submit(index: int) -> bool:
            request = requests[index]
            if too_long := generator.too_long(request.job):
                self._reasons.setdefault(request.key, too_long)
            elif request.attempts < ATTEMPTS and not self.capped:
                self.usage["calls"] += 1
                request.attempts += 1
                waiting.append((index, request.job))
                return True
            return False

        if not (started := sum(map(submit, range(len(requests))))):
            return
        with tqdm(desc="Judging", total=started, unit="verdict", disable=not self.progress) as bar:
            for event in generator.generate(waiting):
                if isinstance(event, Sampled):
                    decided = self._read(requests[event.job], event.candidate, lap)
                    bar.update(decided or not submit(event.job))
        if isinstance(generator, Server):
            self.usage["prompt_tokens"] += generator.counts.pop("prompt_tokens", 0)

    def _read(self, request: _Request, reply: Candidate, lap: Laps) -> bool:
        """Store the verdict, or else prepare the next attempt."""
        self.usage.update(errors=int(reply.failed), completion_tokens=reply.token_count or 0)
        try:
            verdict = request.rubric.read(proper(reply, Question("", "")), request.count)
        except NoVerdict as fault:
            cut = "The reply was cut at the token limit." if reply.cut else None
            self._reasons[request.key] = reply.error or cut or str(fault)
            limit = request.job.settings.max_tokens
            more = reply.cut and request.attempts == 1 and not self.local
            # A greedy retry would fail the same way.
            settings = Settings(0.7, 1, max_tokens=limit * GROWTH if more else limit)
            request.job = replace(request.job, settings=settings, seed=request.attempts)
            return False
        self._reasons.pop(request.key, None)
        self.store.add_verdict(request.key, verdict, self.model_for(request.rubric), lap())
        return True
