"""A dry run: what a run would still ask for, beyond the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from lsc_eval.answers.judged import is_readable
from lsc_eval.core.protocols import PromptCodec
from lsc_eval.core.requests import Job, Probe, Sampled
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import Candidate, Prompt, ResponseSet
from lsc_eval.evaluation.question_sampler import PromptedItem, QuestionSampler
from lsc_eval.evaluation.run import Run
from lsc_eval.needs.usc_reply import UscReply
from lsc_eval.store.missing import Demand, MissingSamples
from lsc_eval.store.sampler import Sampler
from lsc_eval.store.spending import CHARACTERS_PER_TOKEN

PENDING = Candidate.failure("Not sampled in a dry run.")


class _DrySampler(Sampler):
    """Gives what the store holds, and notes the rest."""

    def __init__(self, real: Sampler) -> None:
        super().__init__(real.generator, real.store, False, real.spending)
        self.jobs: list[Job] = []

    def sample(
        self,
        jobs: Sequence[Job],
        probes: Sequence[Probe] = (),
        label: str = "",
        demand: Demand | None = None,
    ) -> list[list[Candidate]]:
        order = MissingSamples(self.generator, self.store, jobs, demand)
        while order.waiting:
            index, job = order.waiting.popleft()
            named = {(order.keys[index], number) for number in job.numbers}
            if new := named - self.spending.planned:
                self.jobs.append(replace(job, numbers=tuple(number for _, number in new)))
            self.spending.planned |= named
            for number in job.numbers:
                order.receive(Sampled(index, number, PENDING))
        return [order.candidates(index) for index in range(len(jobs))]


@dataclass
class Forecast:
    """One task's needs. Where they depend on samples that are still missing, they are the most."""

    task: str
    questions: int
    codec: PromptCodec | None
    samples_a_request: int
    stored: list[Candidate] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    selector_calls: int = 0
    judge_calls: int = 0

    def lines(self) -> Iterator[str]:
        samples = sum(len(job.numbers) for job in self.jobs)
        limit = sum(len(job.numbers) * job.settings.max_tokens for job in self.jobs)
        requests = list(map(self._requests, self.jobs))
        read = sum(n * self._length(job.prompt) for n, job in zip(requests, self.jobs, strict=True))
        generated = f"at most {limit:,}"
        if samples and (counts := [c.token_count for c in self.stored if c.token_count]):
            generated += f", and about {samples * sum(counts) // len(counts):,} going by the store"
        yield f"{self.task}: {self.questions:,} questions, {len(self.stored):,} samples stored"
        yield f"  Samples still needed: {samples:,}"
        yield f"  Requests: {sum(requests):,}"
        yield f"  Prompt tokens: {'' if self.codec or not read else 'about '}{read:,}"
        yield f"  Generated tokens: {generated}"
        if self.selector_calls:
            yield f"  Further requests for USC: {self.selector_calls:,}"
        yield f"  Judge calls: {self.judge_calls:,}"

    def _requests(self, job: Job) -> int:
        return -(-len(job.numbers) // self.samples_a_request)

    def _length(self, prompt: Prompt) -> int:
        if self.codec:
            return len(self.codec.encode_prompt(prompt))
        characters = len(prompt.text) + sum(len(content) for _, content in prompt.turns)
        return -(-characters // CHARACTERS_PER_TOKEN)


def forecast(
    run: Run, asked: Sequence[PromptedItem], codec: PromptCodec | None, samples_a_request: int
) -> Forecast:
    """Questions whose samples are all stored are selected, so that their calls to USC and to
    judges can be looked up too."""
    plan, whole = run.plan, list[ResponseSet]()
    found = Forecast(plan.task, len(asked), codec, samples_a_request)
    selectors = run.selectors.values()
    replies = [need for s in selectors for need in s.needs if isinstance(need, UscReply)]
    if not plan.context.sampled:  # a stock back end has no store
        found.jobs = [one.job(path) for one in asked for path in one.paths]
    else:
        sampler = _DrySampler(run.models.sampler)
        for need in replies:
            need.sampler = sampler
        sets = QuestionSampler(sampler).sample(list(map(_without_embeddings, asked)), Tally())
        found.jobs = sampler.jobs + list(_second_stages(asked, sets))
        found.stored = [c for one in sets for c in one.candidates if not c.failed]
        whole = [one for one in sets if not any(c.lost for c in one.candidates)]
        sampler.jobs = []
    asks = whole and (replies or run.judging.client)
    results = run.select(whole) if asks else []
    unanswered = len(sampler.jobs) if whole else 0
    known = {one.question.id for one in whole}
    waiting = [one for one in asked if one.item.question.id not in known]
    found.selector_calls = unanswered + len(replies) * len(waiting)
    unknown = [(one.item.question, one.plan.count * len(one.paths)) for one in waiting]
    found.judge_calls = run.judging.calls_needed(results, unknown, len(selectors), unanswered)
    if reader := run.reader:
        found.judge_calls += reader.calls_needed(whole)
        found.judge_calls += sum(count for question, count in unknown if is_readable(question))
    if plan.judging.judge_max_calls is not None:
        found.judge_calls = min(found.judge_calls, plan.judging.judge_max_calls)
    return found


def _without_embeddings(asked: PromptedItem) -> PromptedItem:
    """Where a stop rule would have to read the responses, all N are counted."""
    grouper = asked.plan.stop_by
    if grouper and grouper.by_meaning(asked.item.question):
        return replace(asked, plan=replace(asked.plan, stop_by=None))
    return asked


def _second_stages(asked: Sequence[PromptedItem], sets: Sequence[ResponseSet]) -> Iterator[Job]:
    """Those whose first stage is missing. Its prompt stands in for theirs."""
    for one, found in zip(asked, sets, strict=True):
        for path in (path for path in one.paths if path.follow_up):
            for prompt, candidate in zip(found.prompts, found.candidates, strict=True):
                if candidate.lost and (candidate.path, prompt) == (path.name, path.prompt):
                    yield one.job(path, 1)
