"""The samples that one call wants, and which of them the back end must still make."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from lsc_eval.candidates import Candidate, digest
from lsc_eval.sampling.requests import Backend, Job, Queue, Sampled
from lsc_eval.sampling.store import Store

Demand = Callable[[int, Mapping[int, Candidate]], int]
"""From a job's index and its finished samples by number, how many it needs. It never shrinks."""


class Order:
    def __init__(
        self, backend: Backend, store: Store, jobs: Sequence[Job], demand: Demand | None
    ) -> None:
        self.store, self.jobs, self.demand = store, list(jobs), demand
        self.prompts = [backend.key(job.prompt) for job in jobs]
        self.keys = [_sample_key(p, job) for p, job in zip(self.prompts, jobs, strict=True)]
        self.waiting, self.planned = Queue(), set[tuple[str, int]]()
        # A failure is counted but not stored, so that a rerun tries again.
        self.failed = defaultdict[str, dict[int, Candidate]](dict)
        for index, job in enumerate(jobs):
            if job.may_overflow and backend.too_long(job):
                failures = dict.fromkeys(job.numbers, Candidate("", failed=True))
                self.failed[self.keys[index]] |= failures
            elif (missing := self._plan(index)).numbers:
                self.waiting.append((index, missing))

    def _finished(self, index: int) -> dict[int, Candidate]:
        key = self.keys[index]
        return dict(sorted((self.failed[key] | self.store.samples(key)).items()))

    def _plan(self, index: int) -> Job:
        """The part of the job that is neither finished nor planned yet."""
        job, key, finished = self.jobs[index], self.keys[index], self._finished(index)
        if self.demand and (count := self.demand(index, finished)) > len(job.numbers):
            job = self.jobs[index] = replace(job, numbers=tuple(range(count)))
        numbers = [n for n in job.numbers if n not in finished and (key, n) not in self.planned]
        self.planned.update((key, number) for number in numbers)
        return replace(job, numbers=tuple(numbers))

    def receive(self, event: Sampled) -> int:
        """Returns how many more samples this one calls for."""
        if event.candidate.failed:
            self.failed[self.keys[event.job]][event.number] = event.candidate
        else:
            self.store.add_sample(self.keys[event.job], event.number, event.candidate)
        if not (self.demand and (more := self._plan(event.job)).numbers):
            return 0
        self.waiting.appendleft((event.job, more))  # first, while its prompt is still cached
        return len(more.numbers)

    def candidates(self, index: int) -> list[Candidate]:
        finished = self._finished(index)
        return [finished[number] for number in self.jobs[index].numbers]


def _sample_key(prompt_key: str, job: Job) -> str:
    s = job.settings
    drawing = None if s.greedy else (float(s.temperature), float(s.top_p), s.top_k, job.seed)
    return digest(prompt_key, drawing, s.max_tokens, sorted(s.stop))
