"""Evaluating recorded responses in several processes, and how many of those there should be."""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from lsc_eval.core.errors import InputError
from lsc_eval.core.tally import Tally
from lsc_eval.core.values import ResponseSet
from lsc_eval.evaluation.batch_evaluator import BatchEvaluator
from lsc_eval.evaluation.result_folder import Lines
from lsc_eval.evaluation.run import Run
from lsc_eval.inputs.generations import Chunk

log = logging.getLogger(__name__)

RESPONSES_A_WORKER = 15_000  # fewer are done by the time that it has started
MOST_BY_DEFAULT = 8  # one process reads the file, so more would gain little


def worker_count(run: Run, responses: int, asked: int | None) -> int:
    """1 stands for this process alone."""
    if obstacle := _obstacle(run):
        if asked and asked > 1:
            log.warning("--workers has no effect, because %s.", obstacle)
        return 1
    if asked:
        return asked
    useful = min(responses // RESPONSES_A_WORKER, MOST_BY_DEFAULT)
    if useful < 2 or _has_users_code(run):  # that may keep state between questions
        return 1
    from joblib import cpu_count  # it knows a container's quota, and imports slowly

    return int(min(useful, cpu_count()))


def _obstacle(run: Run) -> str | None:
    if run.judging.rubrics:
        return "a judge counts all its calls first, and makes many at once as it is"
    if run.runs_programs:
        return "programs run side by side as it is"
    for name, demands in run.demands:
        if demands.loads_model or demands.pays_for_calls:
            return f"{name} uses a model, which each worker would open again"
        if demands.spans_run:
            return f"{name} carries what it learns from one question to the next"
    return None


def _has_users_code(run: Run) -> bool:
    parts = [part for one in run.selectors.values() for part in (one.method.function, *one.needs)]
    return not all(part.__module__.startswith("lsc_eval.") for part in parts)


@dataclass(frozen=True)
class _Job:
    """A worker unpacks and writes out too, which leaves the main process only bytes to pass on."""

    unpack: Callable[[Chunk], list[ResponseSet]]
    evaluator: BatchEvaluator

    def __setstate__(self, state: dict[str, object]) -> None:
        from threadpoolctl import threadpool_limits

        vars(self).update(state)
        threadpool_limits(1)  # each core has a worker
        gc.set_threshold(50_000)  # a batch makes many objects, and little garbage

    def __call__(self, chunk: Chunk) -> tuple[Lines, Tally]:
        results, tally, _ = self.evaluator(self.unpack(chunk))
        return Lines.of(results), tally


def evaluated_in_workers(
    run: Run, chunks: Iterable[Chunk], unpack: Callable[[Chunk], list[ResponseSet]], workers: int
) -> Iterator[Lines]:
    from lsc_eval.core.processes import ATTEMPTS, KilledWorkers, in_workers  # it imports slowly

    try:
        for lines, tally in in_workers(_Job(unpack, run.evaluator), chunks, workers):
            run.recorder.add(tally, None)
            yield lines
    except KilledWorkers as killed:
        raise InputError(
            f"{killed.batch.where}: {ATTEMPTS} workers died on the questions that start here, the "
            f"last with exit code {killed.exit_code}. If memory ran out, give fewer --workers."
        ) from None
