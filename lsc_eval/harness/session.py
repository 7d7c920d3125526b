"""What the tasks of one lm-eval run share."""

import logging
from collections.abc import Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from lm_eval.models.huggingface import HFLM

from lsc_eval.backends.models import Models
from lsc_eval.core.errors import InputError, unknown
from lsc_eval.core.results import Result, RunInfo
from lsc_eval.harness.compat import RunningEvaluation, StockVllm, running_evaluation, stock_vllm
from lsc_eval.harness.huggingface import HF_ARGS, as_local_model
from lsc_eval.harness.model import GeneratorLM, LscLM, ServerLM
from lsc_eval.harness.open_models import open_local, open_models, opened
from lsc_eval.inputs.options import CUSTOM, SETTABLE
from lsc_eval.store.database import Store, default_path
from lsc_eval.store.spending import Spending

log = logging.getLogger(__name__)

HARNESS_METADATA = ("version", "config_source", "trust_remote_code")


@dataclass
class Command:
    """What outlasts an lm-eval run under `lsc-eval run`, which makes one for each seed and N.

    `flags` names the options that the command's own flags set, in any of its runs.
    `tasks` are the `TaskRequests` of the run that is under way. `contents` are the finished ones'
    results by run and seed. `other_tasks` says that lm-eval's files alone hold some results.
    `task_files` are those that were given by their paths, by their tasks' names. `repeats` are the
    recorded runs that it is to give again.
    """

    spending: Spending
    flags: set[str]
    tasks: list[Any] = field(default_factory=list)
    contents: dict[tuple[str, int | None], list[Result | RunInfo]] = field(default_factory=dict)
    other_tasks: bool = False
    task_files: dict[str, Path] = field(default_factory=dict)
    repeats: list[RunInfo] = field(default_factory=list)


current_command: ContextVar[Command | None] = ContextVar("current_command", default=None)


@dataclass
class Session:
    """An lm-eval run with its models, so that each of those is loaded once."""

    run: RunningEvaluation
    models: Models

    @property
    def own_backend(self) -> bool:
        return isinstance(self.run.lm, LscLM | GeneratorLM)

    def check_option_names(self, given: Mapping[str, Any], benchmarks_only: bool) -> None:
        names = given.keys() - self.run.arguments.keys()
        for name in names - SETTABLE - set(HARNESS_METADATA):
            if benchmarks_only:
                raise unknown("task option", name, SETTABLE)
            log.warning("%s It is left to the other tasks.", unknown("task option", name, SETTABLE))
        taken = {name for task in our_tasks(self.run) for name in task.custom_options}
        if custom := (names & CUSTOM) - taken:
            raise InputError(
                f"The option {min(custom)!r} is for lsc_custom, which is not in this run."
            )


@runtime_checkable
class OurTask(Protocol):
    """A task with our selectors. `custom_options` are those of `CUSTOM` that it takes."""

    session: Session | None
    custom_options: Collection[str]


def our_tasks(run: RunningEvaluation) -> list[OurTask]:
    return [task for task in run.tasks if isinstance(task, OurTask)]


def current_session() -> Session:
    run = running_evaluation()
    shared = [task.session for task in our_tasks(run) if task.session]
    return shared[0] if shared and shared[0].run.lm is run.lm else Session(run, _models(run))


def _models(run: RunningEvaluation) -> Models:
    lm, arguments = run.lm, run.arguments
    models = open_models(store_path=default_path(), may_run_code=run.may_run_code)
    models.progress, models.server_url = lm.rank == 0, arguments.get("base_url")
    if command := current_command.get():
        models.spending = command.spending
    if isinstance(lm, GeneratorLM):
        models.open_main = partial(opened, lm.generator)
        models.server_url = lm.generator.endpoint.url if isinstance(lm, ServerLM) else None
    elif isinstance(lm, HFLM):
        models.open_main = partial(as_local_model, lm)
    else:  # another back end, whose model is loaded again only if a selector must read
        models.main_name = str(
            arguments.get("pretrained") or arguments.get("model") or type(lm).__name__
        )
        if stock := stock_vllm(lm):
            models.main_name = "+".join(filter(None, [stock.name, stock.adapter]))
            models.open_main = partial(_read_with, stock, arguments)
        elif "pretrained" in arguments and "base_url" not in arguments:
            models.open_main = partial(open_local, _for_transformers(arguments))
        return models
    models.main_name = models.sampler.generator.name
    return models


def _for_transformers(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in arguments.items() if k in HF_ARGS and k != "batch_size"}


def _read_with(stock: StockVllm, arguments: Mapping[str, Any], store: Store) -> object:
    if stock.llm is None:
        log.warning(
            "With data_parallel_size, lm-eval keeps no engine, so %s is loaded again to read the "
            "responses. `--model lsc` with engine=vllm needs no second copy.",
            stock.name,
        )
        given = {"pretrained": stock.name, "peft": stock.adapter}
        return open_local(_for_transformers(arguments) | given, store)
    from lsc_eval.harness.vllm_models import borrow_vllm

    return borrow_vllm(stock, store)
