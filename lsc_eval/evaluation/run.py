"""One task under one setting and seed, built from a sampler, a batch evaluator and a recorder."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lsc_eval.backends.models import Models
from lsc_eval.core.errors import InputError
from lsc_eval.core.requests import Probe, Settings
from lsc_eval.core.results import Dimension, Result, RunInfo
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import UNANSWERED, ResponseSet
from lsc_eval.evaluation.batch_evaluator import BatchEvaluator, Plan
from lsc_eval.evaluation.checks import check_names, refuse_votes
from lsc_eval.evaluation.identity import settings_of
from lsc_eval.evaluation.question_sampler import PromptedItem, QuestionSampler, SamplingPlan
from lsc_eval.evaluation.recorder import Recorder
from lsc_eval.evaluation.subsets import Subsampling
from lsc_eval.inputs.items import Item
from lsc_eval.inputs.options import TaskOptions
from lsc_eval.needs.need import RunContext
from lsc_eval.scoring.judges.judging import Judging
from lsc_eval.scoring.scorers import Scorer
from lsc_eval.store.sampler import refuse_if_failed_throughout
from lsc_eval.variations import Path

log = logging.getLogger(__name__)

BATCH_QUESTIONS = 256
BATCH_CHARACTERS = 32 * 2**20


class Run:
    """Every command and the library evaluate through this.

    It makes its checks on construction, the free ones first. `described` holds what tells this
    run from another beside the options. Curves are made only for a whole run, whose number of
    `questions` is given. With `without_answers`, a vote is refused if no question has an answer
    to read, and that text says why.
    """

    def __init__(
        self,
        task: str,
        options: TaskOptions,
        models: Models,
        context: RunContext,
        *,
        seed: int | None = None,
        described: Mapping[str, Any] | None = None,
        dimensions: Mapping[str, Dimension] | None = None,
        questions: int = 0,
        scorers: Sequence[Scorer] = (),
        without_answers: str | None = None,
    ) -> None:
        selection, dimensions = options.selection, dimensions or {}
        methods = check_names(options, list(dimensions))
        if without_answers and context.kinds <= UNANSWERED:
            refuse_votes(methods, without_answers)
        if selection.stop_rule and dimensions:
            raise InputError("A stop rule needs samples of one prompt, not paths.")
        # A subset of paths, or of samples that a stop rule has cut off, is no smaller run.
        has_curves = questions and selection.curves and not (selection.stop_rule or dimensions)
        plan = Plan(
            task,
            seed,
            settings_of(options, described or {}),
            replace(context, options=options.flat()),
            selection,
            options.scoring,
            options.judging,
            options.reports,
            options.questions.kind_of_rows,
            dimensions,
            Subsampling(questions, seed) if has_curves else None,
        )
        self.models, self._count = models, options.sampling.count(bool(dimensions))
        models.spending.budget = options.sampling.token_budget
        self.evaluator = BatchEvaluator(plan, models, scorers)
        self.plan, self.key = plan, self.evaluator.keys.run
        self.max_error, self.reader = options.reports.max_error, self.evaluator.reader
        self.selectors, self.demands = self.evaluator.runner.selectors, [*self.evaluator.demands()]
        self.recorder = Recorder(self.evaluator)
        if options.scoring.require_sandbox and (obstacle := self.recorder.obstacle):
            raise InputError(f"require_sandbox is set, and there is no sandbox: {obstacle}.")
        for note in self.recorder.notes:
            log.warning("%s", note)
        # Last, since it costs a request.
        self.judging = Judging.during_a_run(options.judging, models)

    @property
    def spans_questions(self) -> bool:
        """Whether a question's result depends on the questions before it."""
        return any(demands.spans_run for _, demands in self.demands)

    @property
    def runs_programs(self) -> bool:
        return self.evaluator.executor is not None

    @property
    def live_probes(self) -> Mapping[str, Probe]:
        return self.evaluator.runner.encoder_pass.live

    def prompted(
        self, item: Item, paths: Sequence[Path], settings: Settings, extra_body: str | None = None
    ) -> PromptedItem:
        """A question, ready for `sample`. A prompt that does not fit the model is refused."""
        seed, stop_by = self.plan.seed or 0, self.evaluator.stop_by
        plan = SamplingPlan(settings, seed, self._count, stop_by, extra_body)
        return QuestionSampler(self.models.sampler).prompted(item, paths, plan)

    def sample(self, asked: Sequence[PromptedItem]) -> list[ResponseSet]:
        probes, tally = self.live_probes.values(), Tally()
        sets = QuestionSampler(self.models.sampler, probes, self.plan.task).sample(asked, tally)
        if not tally.counts["new_samples"]:
            refuse_if_failed_throughout([one.candidates for one in sets])
        timed = [c.seconds for one in sets for c in one.candidates if c.seconds is not None]
        self.recorder.sampling_seconds, tally.counts["timed"] = sum(timed), len(timed)
        self.recorder.add(tally, self.evaluator.fitting.fit if self.evaluator.fitting else None)
        return sets

    def evaluate(self, sets: Iterable[ResponseSet]) -> Iterator[Result]:
        """Streamed a batch at a time, except that judges first count all their calls."""
        results = (result for batch in _batches(sets) for result in self._recorded(batch))
        yield from (
            self.judging.judge(list(results), self.info()) if self.judging.rubrics else results
        )

    def _recorded(self, batch: Sequence[ResponseSet]) -> list[Result]:
        results, tally, fit = self.evaluator(batch, self.recorder.fit)
        self.recorder.add(tally, fit)
        return results

    def select(self, sets: Sequence[ResponseSet]) -> list[Result]:
        """Results that are neither scored nor recorded."""
        return self.evaluator.select(sets).results

    def forget(self) -> None:
        """Starts the counts afresh."""
        self.recorder = Recorder(self.evaluator)

    def info(self) -> RunInfo:
        """How the questions so far were evaluated."""
        return self.judging.noted_in(self.recorder.info())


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
