"""Sampling through the store: only what is missing, each sample committed as it finishes."""

import time
from collections.abc import Sequence
from dataclasses import replace

from tqdm import tqdm

from lsc_eval.candidates import Candidate, digest
from lsc_eval.errors import InputError
from lsc_eval.sampling.reading import reading_key
from lsc_eval.sampling.requests import Backend, Job, Probe, Sampled
from lsc_eval.sampling.store import Store


class Sampler:
    def __init__(self, backend: Backend, store: Store, progress: bool = True) -> None:
        self.backend, self.store, self.progress = backend, store, progress
        self.new_samples = self.new_tokens = 0
        self.seconds = 0.0

    def check(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if reason := self.backend.too_long(job):
                raise InputError(reason)

    def sample(
        self, jobs: Sequence[Job], probes: Sequence[Probe] = (), label: str = "Sampling"
    ) -> list[list[Candidate]]:
        """Each job's candidates. Live embeddings go to the store, where a `Reader` finds them."""
        prompts = [self.backend.key(job.prompt) for job in jobs]
        keys = [_sample_key(prompt, job) for prompt, job in zip(prompts, jobs, strict=True)]
        missing, planned = [], set[tuple[str, int]]()
        # A failure is counted but not stored, so that a rerun tries again.
        failed: dict[tuple[str, int], Candidate] = {}
        for key, job in zip(keys, jobs, strict=True):
            if job.may_overflow and self.backend.too_long(job):
                failed |= {(key, number): Candidate("", failed=True) for number in job.numbers}
                job = replace(job, numbers=())
            stored = self.store.samples(key)
            numbers = tuple(n for n in job.numbers if n not in stored and (key, n) not in planned)
            planned.update((key, number) for number in numbers)
            missing.append(replace(job, numbers=numbers))

        awaiting: dict[tuple[int, int], Candidate] = {}
        started, total = time.perf_counter(), sum(len(job.numbers) for job in jobs)
        hidden = not (self.progress and planned)
        with tqdm(
            desc=label, total=total, initial=total - len(planned), unit="sample", disable=hidden
        ) as bar:
            for event in self.backend.generate(missing, probes) if planned else ():
                if not isinstance(event, Sampled):
                    tokens = awaiting.pop((event.job, event.number)).tokens or ()
                    self.store.add_readings(
                        {
                            reading_key(prompts[event.job], tokens, probe): vector.tobytes()
                            for probe, vector in event.embeddings.items()
                        }
                    )
                    continue
                if event.candidate.failed:
                    failed[keys[event.job], event.number] = event.candidate
                else:
                    self.store.add_sample(keys[event.job], event.number, event.candidate)
                if probes:
                    awaiting[event.job, event.number] = event.candidate
                self.new_samples += 1
                self.new_tokens += event.candidate.token_count or 0
                bar.update()
        self.seconds += time.perf_counter() - started

        results = []
        for key, job in zip(keys, jobs, strict=True):
            stored = self.store.samples(key)
            results.append([stored.get(n) or failed[key, n] for n in job.numbers])
        return results


def _sample_key(prompt_key: str, job: Job) -> str:
    s = job.settings
    drawing = None if s.greedy else (float(s.temperature), float(s.top_p), s.top_k, job.seed)
    return digest(prompt_key, drawing, s.max_tokens, sorted(s.stop))
