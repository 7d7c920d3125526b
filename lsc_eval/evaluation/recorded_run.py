"""Evaluating responses that already exist: a file, rows in memory, or an earlier folder."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from lsc_eval.backends.models import Models
from lsc_eval.core.errors import InputError
from lsc_eval.core.progress import with_bar
from lsc_eval.core.results import OWN_FILTERS, Dimension, Result, RunInfo
from lsc_eval.core.values import ResponseSet
from lsc_eval.evaluation.atomic_folder import RUN
from lsc_eval.evaluation.result_folder import CANDIDATES, Lines, read_infos
from lsc_eval.evaluation.run import Run
from lsc_eval.evaluation.workers import evaluated_in_workers, worker_count
from lsc_eval.inputs.columns import ROLES
from lsc_eval.inputs.formats import Source
from lsc_eval.inputs.generations import Chunk, Generations, RunAndSeed
from lsc_eval.inputs.indices import OptionIndices
from lsc_eval.inputs.items import Item, load_items
from lsc_eval.inputs.options import TaskOptions, checked_options, task_config, task_options
from lsc_eval.needs.need import RunContext
from lsc_eval.variations.recorded import default_votes, first_in_turn, recorded_dimensions
from lsc_eval.variations.routes import with_dataset

log = logging.getLogger(__name__)

LAYOUT = (*(f"{role}_column" for role in ROLES), "batch_input")  # of the file, not of a task's data
INHERITED = ("answer_format", "metrics", "judges", "source", "plain_answers", "tolerance")
READERS = ("encoder", "summary_tokens", "allow_base_tokens", "usc_prompt")
SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "enable_thinking", "questions")
READING = ("judge_answers", "read_by")  # a folder's lines hold what that judge read
OVERRULING = ("answer_format", "answer_pattern", "language")  # a folder's lines all name theirs
FOR_SAMPLING = {"seed", "enable_thinking", "chat", "exemplars", "variations", "samples_per_path"}
OTHER_WEIGHTS = "⚠ {} has other weights or arguments than in the run, so choices may differ."
NO_PROMPTS = "⚠ The folder lacks the run's prompts, so choices may differ. Repeat the run for them."
SAY_HOW = ": say how to find them, with --answer-format or --answer-pattern."


@dataclass(frozen=True)
class Unpacker:
    """From a chunk to response sets: the first `size` responses, with the task's questions."""

    indices: OptionIndices
    size: int | None
    task: str | None
    items: Mapping[str, Item]
    dimensions: Mapping[str, Dimension]

    def __call__(self, chunk: Chunk) -> list[ResponseSet]:
        return [self._set(where, found) for _, where, found in chunk.rows(self.indices)]

    def _set(self, where: str, found: ResponseSet) -> ResponseSet:
        if self.size:
            found = first_in_turn(found, self.size, self.dimensions)
        if not self.items:
            return found
        if (item := self.items.get(found.question.id)) is None:
            raise InputError(
                f"{where}: {self.task} has no question {found.question.id!r}. "
                f"Its ids look like {next(iter(self.items))!r}."
            )
        question = replace(item.question, group=found.question.group)
        reference = replace(item.reference, classes=found.reference.classes)
        return replace(found, question=question, reference=reference)


class RecordedRuns:
    """What `select` does. `given` are the options that the user set.

    With a `task`, rows are matched by id to its questions and are scored afresh.
    """

    def __init__(
        self,
        source: Source,
        given: Mapping[str, Any],
        models: Models,
        task: str | None = None,
        limit: int | None = None,
        writer: str | None = None,
    ) -> None:
        checked = checked_options(**given)
        for name in given.keys() & FOR_SAMPLING:
            log.warning("The option %s has no effect on responses that exist already.", name)
        self.given, self.models, self.limit, self.writer = given, models, limit, writer
        self.earlier: dict[RunAndSeed, RunInfo] = {}
        if isinstance(source, Path) and any((source / name).exists() for name in (RUN, CANDIDATES)):
            self.earlier = {(info.run, info.seed): info for info in read_infos(source)}
            source = source / CANDIDATES
        self.name = task_name(source) if isinstance(source, Path) else "rows"
        config = task_config(task) if task else {}
        self.task, self.items = config.get("task"), {}
        rest = {name: value for name, value in given.items() if name not in LAYOUT}
        self.options = with_dataset(task_options({"lsc": config.get("lsc")}, rest))
        if task:
            whole = self.options.updated(max_questions=None)
            self.items = {item.question.id: item for item in load_items(whole)}
        self.generations = Generations(
            source,
            checked.columns,
            self.options.answers,
            from_run=bool(self.earlier),
            as_sampled=[key for key, info in self.earlier.items() if self._reads_as(info)],
            overruling={name: given[name] for name in OVERRULING if name in given and self.earlier},
            check_references=not task,
            limit=min(filter(None, (limit, checked.questions.max_questions)), default=None),
        )
        self.notes = self.generations.notes
        if not task and (grader := self.generations.grader):
            self.notes.append(f"Right and wrong are as {grader} graded them.")
        self.advice = None
        if not (task or self.earlier or self.options.judging.judges):
            self.advice = self.generations.why_unscored(self.options.scoring.metrics)

    def _reads_as(self, earlier: RunInfo) -> bool:
        """Whether no other model is to read the responses than in that run."""
        encoders = None, earlier.model, earlier.settings.get("encoder")
        is_own = self.models.main_name in ("unknown", earlier.model)
        return is_own and self.given.get("encoder") in encoders

    def contents(self, sweep: Sequence[int] = ()) -> Iterator[Result | RunInfo]:
        """Each run's results and then its information: for all responses, and for each first N."""
        for run, key, chunks, unpack in self._runs(sweep):
            sets = chain.from_iterable(map(unpack, chunks))
            yield from with_bar(run.evaluate(sets), self.generations.counts[key])
            yield self._info(run)

    def lines(
        self, sweep: Sequence[int] = (), workers: int | None = None
    ) -> Iterator[Lines | RunInfo]:
        """The same, ready to be written, from so many processes. None is as many as gain."""
        for run, key, chunks, unpack in self._runs(sweep):
            if (count := worker_count(run, self.generations.sizes[key], workers)) > 1:
                lines = evaluated_in_workers(run, chunks, unpack, count)
            else:
                sets = chain.from_iterable(map(unpack, chunks))
                lines = (Lines.of([result]) for result in run.evaluate(sets))
            yield from with_bar(lines, self.generations.counts[key], lambda own: own.questions)
            yield self._info(run)

    def _runs(
        self, sweep: Sequence[int]
    ) -> Iterator[tuple[Run, RunAndSeed, Iterator[Chunk], Unpacker]]:
        done: set[tuple[str, int | None]] = set()
        for size in (self.given.get("num_samples"), *sweep):
            for key, chunks in groupby(self.generations.chunks, lambda chunk: chunk.run):
                run = self._run(key, size)
                if (named := (run.key, run.plan.seed)) in done:
                    continue  # an earlier sweep holds this N twice: alone, and in the larger ones
                for note in () if done else filter(None, [*self.notes, self.advice]):
                    log.warning("%s", note)
                done.add(named)
                indices, dimensions = self.generations.indices, run.plan.dimensions
                whole = dimensions and size not in sweep  # as in `run`, the paths decide N
                if whole and size:
                    log.warning("num_samples leaves out no path. Use --sweep for fewer.")
                unpack = Unpacker(
                    indices, None if whole else size, self.task, self.items, dimensions
                )
                yield run, key, chunks, unpack

    def _info(self, run: Run) -> RunInfo:
        info = run.info()
        settings = info.settings | {"num_samples": run.recorder.tally.most_responses}
        return replace(info, settings=settings, notes=[*info.notes, *self.notes])

    def _options(self, earlier: RunInfo | None, size: int | None) -> TaskOptions:
        inherited: dict[str, Any] = {}
        if earlier and not self.items:
            inherited = {k: earlier.settings[k] for k in INHERITED if k in earlier.settings}
            if not (inherited.get("judges") or inherited.get("metrics")):  # lm-eval scored it
                inherited.pop("metrics", None)
        if earlier and earlier.dimensions:
            inherited["selectors"] = list(earlier.dimensions)
        if not earlier and (votes := default_votes(self._dimensions(None))):
            inherited["selectors"] = [*self.options.selection.selectors, *votes]
        has_its_model = earlier and self.models.main_name == earlier.model != "unknown"
        if earlier and has_its_model and earlier.selector_lines:
            inherited |= {k: earlier.settings[k] for k in READERS if k in earlier.settings}
            optional = {"optional": OWN_FILTERS in earlier.settings}  # those filters are not here
            inherited["selectors"] = [line | optional for line in earlier.selector_lines]
        sized = {} if size is None else {"num_samples": size}
        return self.options.updated(**{**inherited, **self.given, **sized})

    def _dimensions(self, earlier: RunInfo | None) -> Mapping[str, Dimension]:
        if earlier and not (earlier.dimensions and "vote_languages" in self.given):
            return earlier.dimensions
        paths = self.generations.paths
        return recorded_dimensions(paths, self.options.paths) if paths else {}

    def _run(self, run: RunAndSeed, size: int | None) -> Run:
        earlier, kinds = self.earlier.get(run), self.generations.kinds[run]
        before = earlier.settings if earlier else {}
        described = {name: before[name] for name in (*SAMPLING, *READING) if name in before}
        described["input"] = earlier.family if earlier else self.generations.digest()
        described["num_samples"] = min(
            filter(None, (size, before.get("num_samples"))), default=None
        )
        context = RunContext(
            frozenset({item.question.kind for item in self.items.values()} or kinds),
            self.writer or (earlier.model if earlier else self.generations.writer),
            before.get("temperature", RunContext.temperature),
            kept=frozenset(self.generations.kept.get(run, ())),
            rewarded="scores" in self.generations.brought,
            recorded="token_logprobs" in self.generations.brought,
        )
        if "weights" in before and self.models.main_name == context.writer:
            if before["weights"] != getattr(self.models.main, "identity", "")[:12]:
                self.notes.append(OTHER_WEIGHTS.format(context.writer))
            if self.generations.kept.get(run) == set():
                self.notes.append(NO_PROMPTS)
        untold = kinds == {"none"} and not (earlier or self.items or "answer_format" in self.given)
        return Run(
            self.task or (earlier.task if earlier else self.name),
            self._options(earlier, size),
            self.models,
            context,
            seed=earlier.seed if earlier else None,
            described=described | {"limit": self.limit},
            dimensions=self._dimensions(earlier),
            questions=self.generations.counts[run],
            without_answers=SAY_HOW if untold else None,
        )


def task_name(path: Path) -> str:
    return re.sub(
        r"\.json.*|\.(csv|tsv|xlsx|xlsm|parquet|eval)(\.gz)?$", "", path.name or path.resolve().name
    )
