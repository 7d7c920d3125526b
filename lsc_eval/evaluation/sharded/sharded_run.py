"""What `select --ray` does: the result of one process on a folder of shards, made by many."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol, TypeVar

from tqdm import tqdm

from lsc_eval.backends.models import Models
from lsc_eval.core.errors import InputError
from lsc_eval.core.values import digest
from lsc_eval.evaluation.atomic_folder import RUN
from lsc_eval.evaluation.checks import check_names
from lsc_eval.evaluation.recorded_run import SAY_HOW, task_name
from lsc_eval.evaluation.result_json import run_json
from lsc_eval.evaluation.run import Run
from lsc_eval.evaluation.sharded import parts
from lsc_eval.evaluation.sharded.checkpoints import Checkpoints
from lsc_eval.evaluation.sharded.survey import Survey, Surveyor
from lsc_eval.inputs.formats import Input, read_lines
from lsc_eval.inputs.options import TaskOptions, checked_options
from lsc_eval.needs.need import RunContext
from lsc_eval.variations.routes import with_dataset

log = logging.getLogger(__name__)

Job = TypeVar("Job")
Done = TypeVar("Done")

MOST_NOTES = 10


class Cluster(Protocol):
    def map(
        self, work: Callable[[Job], Done], jobs: Sequence[Job], wants_gpu: bool
    ) -> Iterator[tuple[int, Done]]:
        """Each job's number and outcome, in any order. A worker gets one copy of `work` for all
        its jobs. A job may be done twice."""


@dataclass
class _PartMaker:
    """It builds the run where it arrives, with that run's checks, and keeps its models."""

    task: str
    options: TaskOptions
    models: Models
    context: RunContext
    arguments: Mapping[str, Any]
    surveyor: Surveyor
    key: str | None = None

    @cached_property
    def run(self) -> Run:
        return Run(self.task, self.options, self.models, self.context, **self.arguments)

    def __call__(self, part: parts.Part) -> None:
        with self.surveyor.checkpoints.working_on(part.shard):
            self._make(part)

    def _make(self, part: parts.Part) -> None:
        if self.run.key != self.key:
            notes = " ".join(self.run.recorder.notes)
            raise InputError(f"A worker has other selectors or models than this command. {notes}")
        parts.make(part, self.run, self.surveyor, self.arguments["described"]["num_samples"])


@dataclass
class _Caught:
    """A fault in one shard comes back as a value, so that the other shards are finished."""

    work: Callable[[Any], Any]

    def __call__(self, job: Any) -> Any:
        try:
            return self.work(job)
        except (InputError, OSError) as error:
            return InputError(str(error))


class ShardedRun:
    """`given` are the options that the user set."""

    def __init__(
        self, source: Path, given: Mapping[str, Any], models: Models, writer: str | None = None
    ) -> None:
        self.source, self.given, self.writer = source, given, writer
        self.options = with_dataset(checked_options(**given))
        # SQLite cannot be shared between machines.
        self.models = replace(models, store_path=None, progress=False)
        check_names(self.options)
        if self.options.judging.judges:
            raise InputError("--ray runs no judges. Run `lsc-eval judge` on its result folder.")
        if self.options.judging.judge_answers:
            raise InputError("--ray runs no judges. Give --judge-answers to `select` without it.")
        found = Input(source.resolve(), self.options.columns, self.options.answers)
        read_lines(found)
        self.shards = [source.resolve()] if source.is_file() else found.shards
        if not self.shards:
            raise InputError(
                f"{source} holds a run or another tool's output. --ray takes a folder of your own "
                "rows, in .jsonl or .parquet shards."
            )

    def write(self, cluster: Cluster, output: Path, draft: Path, command: str) -> None:
        """Into a draft from `replacing(output)`. Finished shards are kept in `output`."""
        with Checkpoints.of(output) as checkpoints:
            surveyor = Surveyor(self.options, checkpoints)
            every = _spread(cluster, surveyor, self.shards, "Checking", False)
            surveys = {s: own for s, own in zip(self.shards, every, strict=True) if own.questions}
            if not surveys:
                raise InputError(f"{self.source} holds no questions.")
            surveyor.check_together(surveys)
            maker = self._part_maker(every, surveyor)
            run = maker.run
            _refuse_what_is_run_wide(run)
            notes = _notes(every)
            advice = all(own.advice for own in surveys.values()) and surveys[min(surveys)].advice
            for note in filter(None, [*notes, advice]):
                log.warning("%s", note)

            wanted = _parts(surveys, run, self.options, checkpoints)
            left = [part for part in wanted if not checkpoints.has(part.key)]
            log.info("%d of %d shards are finished already.", len(wanted) - len(left), len(wanted))
            maker = replace(maker, key=run.key)
            wants_gpu = any(demands.loads_model for _, demands in run.demands)
            _spread(cluster, maker, left, "Selecting", wants_gpu)
            parts.assemble([checkpoints.folder / part.key for part in wanted], run, draft)
            info = run.info()
            settings = info.settings | {"num_samples": run.recorder.tally.most_responses}
            info = replace(info, settings=settings, notes=[*info.notes, *notes], command=command)
            (draft / RUN).write_text(json.dumps(run_json([info]), indent=1) + "\n")
            checkpoints.keep_only({part.key for part in wanted} | {own.key for own in every})

    def _part_maker(self, surveys: Sequence[Survey], surveyor: Surveyor) -> _PartMaker:
        kinds = frozenset(kind for own in surveys for kind in own.kinds)
        writers = {writer for own in surveys for writer in own.writers}
        context = RunContext(
            kinds,
            self.writer or (writers.pop() if len(writers) == 1 else "unknown"),
            rewarded=any("scores" in own.brought for own in surveys),
            recorded=any("token_logprobs" in own.brought for own in surveys),
        )
        contents = [own.content for own in surveys]
        described = {
            "input": (contents[0] if len(contents) == 1 else digest(contents))[:12],
            "num_samples": self.given.get("num_samples"),
            "limit": None,
        }
        untold = kinds == {"none"} and "answer_format" not in self.given
        arguments = {
            "described": described,
            "questions": sum(own.questions for own in surveys),
            "without_answers": SAY_HOW if untold else None,
        }
        task = task_name(self.source)
        return _PartMaker(task, self.options, self.models, context, arguments, surveyor)


def _spread(
    cluster: Cluster, work: Callable[[Job], Done], jobs: Sequence[Job], doing: str, wants_gpu: bool
) -> list[Done]:
    outcomes = cluster.map(_Caught(work), jobs, wants_gpu) if jobs else ()
    found = dict(tqdm(outcomes, doing, len(jobs), unit="shard", delay=2))
    ordered = [found[number] for number in range(len(jobs))]
    if faults := [str(outcome) for outcome in ordered if isinstance(outcome, InputError)]:
        shown = list(dict.fromkeys(faults))[:MOST_NOTES]
        counted = f"{len(faults)} of {len(jobs)} shards failed. What is finished is kept."
        raise InputError("\n".join([*shown, counted]))
    return ordered


def _parts(
    surveys: Mapping[Path, Survey], run: Run, options: TaskOptions, checkpoints: Checkpoints
) -> list[parts.Part]:
    """A part's key leaves the other shards out. They sway only how many subsets a curve draws."""
    info, context = run.info(), run.plan.context
    how: list[object] = [info.task, info.model, info.selectors, info.metrics, info.versions]
    how += [
        options.values(mode="json", exclude={"max_error"}),
        sorted(context.kinds),
        context.rewarded,
        context.recorded,
    ]
    starts = accumulate((own.questions for own in surveys.values()), initial=0)
    found = []
    for (shard, own), start in zip(surveys.items(), starts, strict=False):
        first = start if own.numbered else None
        key = checkpoints.key(own.content, first, how)
        found.append(parts.Part(shard, own.content, first, key))
    return found


def _refuse_what_is_run_wide(run: Run) -> None:
    for name, demands in run.demands:
        if demands.spans_run:
            raise InputError(
                f"--ray cannot split this run, because {name} is fitted once for all its questions."
            )
        if demands.pays_for_calls:
            raise InputError(
                f"{name} keeps a model's replies in the store, which machines cannot share, so it "
                "does not run under --ray. Name the others in --selectors."
            )


def _notes(surveys: Sequence[Survey]) -> list[str]:
    notes = list(dict.fromkeys(note for own in surveys for note in own.notes))
    more = [f"The shards gave rise to {len(notes) - MOST_NOTES} further notes."]
    return notes[:MOST_NOTES] + more * (len(notes) > MOST_NOTES)
