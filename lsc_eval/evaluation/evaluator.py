"""The one path from questions to results: sample, select, score and judge."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from lsc_eval.backends.models import Models
from lsc_eval.core.errors import InputError
from lsc_eval.core.requests import Probe, Settings
from lsc_eval.core.results import Dimension, Result, RunInfo, Subsets
from lsc_eval.core.values import Candidate, ResponseSet, digest
from lsc_eval.evaluation.choosing import Chooser, Chosen
from lsc_eval.evaluation.sampling import PromptedItem, SamplingPlan, sample
from lsc_eval.evaluation.subsets import Subsampling
from lsc_eval.features import Setup
from lsc_eval.features.grouping import Grouper
from lsc_eval.features.readings import Readings
from lsc_eval.features.remarks import Remarks
from lsc_eval.inputs.items import Item
from lsc_eval.inputs.options import TaskOptions
from lsc_eval.scoring.judges.judging import Judging
from lsc_eval.scoring.scoring import Scoring
from lsc_eval.selectors import Pool
from lsc_eval.store.sampler import refuse_if_failed_throughout
from lsc_eval.variations import Path

log = logging.getLogger(__name__)

NOT_CONTAINED = "⚠ Model-written programs are not contained, and run with your permissions: {}."
BATCH_QUESTIONS = 256
BATCH_CHARACTERS = 32 * 2**20
NOT_SETTINGS = {
    *("selectors", "seed", "token_budget", "judge_max_calls", "judge_key_env", "judge_url"),
    *("judge_model", "judge_local", "judge_reasoning_effort", "judge_extra_body"),
    *("require_sandbox", "curves"),
}
LIBRARIES = (
    *("lsc_eval", "lm_eval", "torch", "transformers", "vllm", "math-verify", "evalplus", "openai"),
    *("rouge-score", "sacrebleu", "bert-score", "sentence-transformers"),
)


class Evaluator:
    """Evaluates one task under one setting and seed, for every command and for the library.

    Whatever can be checked without samples is checked on construction. With `sampling` it can
    draw the samples itself. `described` holds what else tells this run from another, such as
    its questions. `kinds` holds each `Question.kind` among them. Curves are made only for a
    whole run, whose number of `questions` is given.
    """

    def __init__(
        self,
        task: str,
        options: TaskOptions,
        models: Models,
        *,
        sampling: Settings | None = None,
        seed: int | None = None,
        described: Mapping[str, Any] | None = None,
        kinds: Collection[str] = ("short",),
        rewarded: bool = False,
        dimensions: Mapping[str, Dimension] | None = None,
        questions: int = 0,
    ) -> None:
        self.task, self.models, self.seed, self.sampling = task, models, seed, sampling
        self.model, self.dimensions = models.writer, dict(dimensions or {})
        shown = options.model_dump(mode="json", exclude=NOT_SETTINGS, exclude_none=True)
        self.settings = {**shown, **(described or {})}
        if options.stop_rule and dimensions:
            raise InputError("A stop rule needs samples of one prompt, not paths.")
        # A subset of paths, or of samples that a stop rule has cut off, is no smaller run.
        has_curves = questions and options.curves and not (options.stop_rule or dimensions)
        self.subsampling = Subsampling(questions, seed) if has_curves else None
        temperature = sampling.temperature if sampling else self.settings.get("temperature", 0.9)
        self.setup = Setup(options, models, temperature, sampling is not None, kinds, rewarded)
        self.remarks = self.setup.shared(Remarks)
        models.spending.budget = options.token_budget
        self.scoring = Scoring(options, models, self.setup.counts)
        self.chooser = Chooser(self.setup, self.dimensions)
        self.executor, self.notes = self._executor(), self.chooser.notes
        if obstacle := getattr(self.executor, "obstacle", None):
            if options.require_sandbox:
                raise InputError(f"require_sandbox is set, and there is no sandbox: {obstacle}.")
            self.notes.append(NOT_CONTAINED.format(obstacle))
            log.warning("%s", self.notes[-1])
        self.grouper = self.setup.shared(Grouper)
        self.stop_by = self.grouper.prepared() if options.stop_rule else None
        self.judging = Judging.during_a_run(options, models)
        self.seconds: dict[str, float] = {}
        # Runs of one family differ in N alone. Only runs with one key are ever averaged.
        alike = {**self.settings, "num_samples": None}
        self.family = digest(self.model, task, alike, self._descriptions())[:12]
        self.key = digest(self.family, self.settings["num_samples"])[:12]

    def _executor(self) -> Any:
        needs = [need for selector in self.chooser.selectors.values() for need in selector.needs]
        users = (getattr(part, "executor", None) for part in (*self.scoring.scorers, *needs))
        return next(filter(None, users), None)

    @property
    def live_probes(self) -> Mapping[str, Probe]:
        return self.setup.shared(Readings).live

    def prompted(self, item: Item, paths: Sequence[Path]) -> PromptedItem:
        """A question, ready for `sample`. A prompt that does not fit the model is refused."""
        assert self.sampling
        count = self.setup.options.samples_for(bool(self.dimensions))
        plan = SamplingPlan(self.sampling, self.seed or 0, count, self.stop_by)
        self.sampling.check_varied(count)
        prompted = PromptedItem(item, paths, plan)
        self.models.sampler.check([prompted.job(path) for path in paths])
        return prompted

    def sample(self, asked: Sequence[PromptedItem]) -> list[ResponseSet]:
        sampler, probes = self.models.sampler, self.live_probes
        probing = getattr(sampler.generator, "probe_seconds", {})
        probing.clear()
        started, before = time.perf_counter(), sampler.drawn.copy()
        sets = sample(sampler, asked, probes.values(), self.task)
        if sampler.drawn["new_samples"] == before["new_samples"]:
            refuse_if_failed_throughout([one.candidates for one in sets])
        self.seconds["sampling"] = time.perf_counter() - started - sum(probing.values())
        for label in probes.keys() & self.chooser.selectors.keys():
            self.setup.seconds[label] += probing.get(probes[label].key, 0)
        self.setup.counts.update(sampler.drawn - before)
        self.setup.take_counts(sampler.generator)
        return sets

    def evaluate(self, sets: Iterable[ResponseSet]) -> Iterator[Result]:
        """Streamed a batch at a time, except that judges first count all their calls."""
        results = (r for batch in _batches(sets) for r in self.scoring.score(self.select(batch)))
        yield from (
            self.judging.judge(list(results), self.info()) if self.judging.rubrics else results
        )

    def select(self, sets: list[ResponseSet]) -> list[Result]:
        """Results that are not scored yet."""
        pools = [Pool.of(s.question, s.candidates, s.prompts) for s in sets]
        if self.stop_by:
            counts = self.stop_by.stop_points(pools)
            sets = [s.first(count) for s, count in zip(sets, counts, strict=True)]
            pools = [pool.only(range(count)) for pool, count in zip(pools, counts, strict=True)]
        return list(map(self._result, sets, pools, self.chooser.choose(pools, self.subsampling)))

    def _result(self, given: ResponseSet, pool: Pool, chosen: Sequence[Chosen]) -> Result:
        picks = {choice.selector: own for choice, _, own in chosen if own is not None}
        lost = sum(candidate.lost for candidate in pool.candidates)
        self.remarks.observe(given.candidates, given.prompts)
        self.setup.counts.update(
            responses=len(pool),
            cut=sum(candidate.cut for candidate in pool.candidates),
            failed=sum(candidate.failed for candidate in pool.candidates),
            answerless=pool.answers.count(None) - lost if pool.question.has_short_answer else 0,
            hidden_tokens=sum(candidate.hidden_tokens for candidate in pool.candidates),
            answer_timeouts=pool.timeouts,
        )
        return Result(
            self.task,
            self.key,
            self.seed,
            given.question,
            given.reference,
            candidates=list(map(_without_tokens, given.candidates)),
            answers=pool.answers,
            marks=pool.marks,
            spans=pool.spans,
            classes=pool.classes,
            metrics=[{} for _ in pool.candidates],
            choices=[choice for choice, *_ in chosen],
            similarities={choice.selector: matrix for choice, matrix, _ in chosen if matrix},
            subsets=Subsets(picks, self.subsampling.stops(pool)) if self.subsampling else None,
        )

    def _descriptions(self) -> dict[str, dict[str, Any]]:
        return {label: selector.description for label, selector in self.chooser.selectors.items()}

    def info(self) -> RunInfo:
        """How the questions so far were evaluated."""
        self.setup.take_counts(vars(self.models).get("store"))  # without opening it
        always = ["cut", "answerless", *(("new_samples", "new_tokens") if self.seconds else ())]
        info = RunInfo(
            self.key,
            self.family,
            self.task,
            self.seed,
            self.model,
            settings=self.settings,
            selectors=self._descriptions(),
            dimensions=self.dimensions,
            metrics=self.scoring.methods,
            judges={},
            similarity_threshold=self.grouper.threshold,
            seconds=self.seconds,
            selector_seconds=dict(self.setup.seconds),
            counts={**dict.fromkeys(always, 0), **+self.setup.counts},
            notes=[*self.notes, *self.remarks],
            versions=_library_versions(),
            deciding=self.scoring.deciding,
            unjudged={},
            executor=self.executor and getattr(self.executor, "name", type(self.executor).__name__),
        )
        return self.judging.noted_in(info)


def _without_tokens(candidate: Candidate) -> Candidate:
    """Results may be held by the thousand, and need only the count."""
    return replace(candidate, tokens=None, logprobs=None) if candidate.tokens else candidate


def _batches(sets: Iterable[ResponseSet]) -> Iterator[list[ResponseSet]]:
    batch, size = [], 0
    for one in sets:
        batch.append(one)
        size += sum(len(candidate.text) for candidate in one.candidates)
        if len(batch) == BATCH_QUESTIONS or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@cache
def _library_versions() -> dict[str, str]:
    versions = {}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
