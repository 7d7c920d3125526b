"""The run-wide state: what sampling and the batches have counted, as the run's `RunInfo`."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from lsc_eval.core.protocols import Named, Sandboxed, reasons
from lsc_eval.core.results import RunInfo
from lsc_eval.core.tally import Tally
from lsc_eval.evaluation.backend_warnings import backend_warnings
from lsc_eval.evaluation.batch_evaluator import BatchEvaluator
from lsc_eval.evaluation.identity import changes
from lsc_eval.needs.grouping import Fit

log = logging.getLogger(__name__)

NOT_CONTAINED = "⚠ Model-written programs are not contained, and run with your permissions: {}."
NO_CURVE = "⚠ {} has no curve: on fewer responses it raised {}"
LIBRARIES = (
    *("lsc_eval", "lm_eval", "torch", "transformers", "vllm", "math-verify", "evalplus", "openai"),
    *("rouge-score", "sacrebleu", "bert-score", "sentence-transformers"),
)


class Recorder:
    """`notes` are what was known before the first batch."""

    def __init__(self, evaluator: BatchEvaluator) -> None:
        self.evaluator, self.tally = evaluator, Tally()
        self.fit: Fit | None = None
        self.sampling_seconds: float | None = None
        self.revision: str | None = None
        executor = evaluator.executor
        self.obstacle = executor.obstacle if isinstance(executor, Sandboxed) else None
        self.notes = list(evaluator.runner.notes)
        if self.obstacle:
            self.notes.append(NOT_CONTAINED.format(self.obstacle))

    def add(self, tally: Tally, fit: Fit | None) -> None:
        self.tally.add(tally)
        self.fit = self.fit or fit

    def compare_with(self, recorded: Sequence[RunInfo]) -> None:
        """Says how the run differs from the nearest of those that it repeats."""
        now = self.info()
        found = (changes(before, now) for before in recorded if before.task == now.task)
        if nearest := min(found, key=len, default=None):
            self.notes.append(f"⚠ Since the recorded run of {now.task}, {'; '.join(nearest)}.")
            log.warning("%s", self.notes[-1])

    def info(self) -> RunInfo:
        evaluator, tally, plan = self.evaluator, self.tally, self.evaluator.plan
        sampled, executor = plan.context.sampled, evaluator.executor
        seconds = {} if self.sampling_seconds is None else {"sampling": self.sampling_seconds}
        always = ["cut", "answerless", *(("new_samples", "new_tokens") if seconds else ())]
        described = evaluator.descriptions.items()
        return RunInfo(
            *evaluator.keys,
            task=plan.task,
            seed=plan.seed,
            model=plan.context.writer,
            settings=evaluator.settings,
            selectors={label: own | tally.selectors.get(label, {}) for label, own in described},
            dimensions=dict(plan.dimensions),
            metrics=evaluator.scoring.methods,
            judges={},
            similarity_threshold=self.fit.threshold if self.fit else None,
            seconds=seconds,
            selector_seconds=dict(tally.seconds),
            memory_added={}
            if tally.counts["new_samples"] < tally.counts["responses"]
            else tally.memory,
            counts={**dict.fromkeys(always, 0), **+tally.counts},
            notes=[
                *self.notes,
                *(NO_CURVE.format(*why) for why in tally.without_curve.items()),
                *backend_warnings(tally, sampled, sampled and reasons(evaluator.models.generator)),
            ],
            versions=_library_versions(),
            deciding=evaluator.scoring.deciding,
            unjudged={},
            executor=_name(executor) if executor else None,
            max_error=plan.reports.max_error,
            revision=self.revision,
            selector_lines=[
                selector.method.spec.model_dump(mode="json", exclude_defaults=True)
                for selector in evaluator.runner.selectors.values()
            ],
        )


def _name(part: object) -> str:
    return part.name if isinstance(part, Named) else type(part).__name__


@cache
def _library_versions() -> dict[str, str]:
    versions = {}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
