"""Calling lm-eval's own command line."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval.utils import setup_logging

from lsc_eval.core.errors import InputError
from lsc_eval.core.files import read_yaml, shipped, yaml_folders
from lsc_eval.core.plugins import found_in
from lsc_eval.evaluation.checks import check_names
from lsc_eval.harness import model  # noqa: F401  (registers "lsc")
from lsc_eval.harness.compat import CommandLine, until_the_first_request
from lsc_eval.harness.open_models import parsed
from lsc_eval.harness.session import Command, current_command
from lsc_eval.inputs.options import SETTABLE, checked_options
from lsc_eval.store.database import default_path
from lsc_eval.store.spending import Spending
from lsc_eval.variations.routes import ALL, VARIATIONS


class Harness:
    """Parsed lm-eval arguments, with our model and tasks available. `given` names our flags."""

    def __init__(self, arguments: Sequence[str], given: set[str], dry_run: bool = False) -> None:
        self.line = CommandLine(["--log_samples", *arguments])
        flags, self.command = self.line.flags, Command(Spending(dry_run=dry_run), given)
        for name in ("model_args", "gen_kwargs"):  # for the guard, before lm-eval prints them
            parsed(self.option(name) or {})
        preset = parsed(self.line.config.get("metadata") or {})
        beside = yaml_folders(Path(flags.config)) if preset else []
        self.metadata = found_in(beside, preset) | parsed(flags.metadata or {})
        if not self.option("tasks"):
            raise InputError("Name the tasks with --tasks. `lsc-eval tasks` lists ours.")
        for task in self.option("tasks"):
            if isinstance(task, str) and task.endswith(".yaml") and Path(task).is_file():
                config = read_yaml(Path(task))  # lm-eval answers a broken one with a traceback
                self.command.task_files[str(config.get("task"))] = Path(task)
        flags.model = self.option("model") or "lsc"
        self.own_folder = self.option("include_path")
        flags.include_path = [str(shipped("tasks")), *filter(None, [self.own_folder])]

    def option(self, name: str) -> Any:
        return getattr(self.line.flags, name, None) or self.line.config.get(name)

    @property
    def stores_every_sample(self) -> bool:
        ours = self.command.contents and not self.command.other_tasks
        return bool(ours and self.line.flags.model == "lsc" and default_path())

    def _only_our_tasks(self) -> bool:
        """Then lm-eval need not spend ten seconds indexing its own."""
        folder, tasks = shipped("tasks"), self.option("tasks")
        ours = {name for f in folder.glob("*.yaml") for name in (f"lsc_{f.stem}", str(f))}
        return all(isinstance(task, str) and task in ours for task in tasks)

    def _check_names(self, metadata: Mapping[str, Any]) -> None:
        """Before lm-eval loads the model, which it does ahead of the tasks."""
        options = checked_options(**{k: v for k, v in metadata.items() if k in SETTABLE})
        own_files = self.own_folder or any(str(t).endswith(".yaml") for t in self.option("tasks"))
        if own_files or not set(options.paths.variations) <= VARIATIONS.keys():
            options = options.updated(selectors=["default"])  # they may name unknown dimensions
        check_names(options, [*VARIATIONS, ALL])

    def dry_run(self, options: dict[str, Any], show_prompt: bool) -> Iterator[str]:
        """The lines that say what `run` would ask for."""
        with until_the_first_request():
            self.run(options, "unused")
        if not self.command.tasks:
            yield "No task has our selectors, so there is nothing to count."
        for number, task in enumerate(self.command.tasks):
            if show_prompt and number == 0:
                yield f"The first prompt of {task.name}:\n\n{task.first_prompt()}\n"
            yield from task.forecast().lines()

    def run(self, options: dict[str, Any], output: str) -> None:
        usual = "INFO" if self.option("write_out") else "WARNING"  # that flag prints by logging
        setup_logging(self.option("verbosity") or usual)
        self.command.tasks.clear()
        self.line.flags.metadata = self.metadata | parsed(options)
        self._check_names(self.line.flags.metadata)
        self.line.flags.output_path, outer = output, current_command.set(self.command)
        try:
            self.line.execute(index_stock_tasks=not self._only_our_tasks())
        except ValueError as error:
            if str(error).startswith(("Tasks not found", "Attempted to run task", "Include cycle")):
                raise InputError(
                    str(error).replace(
                        "Set confirm_run_unsafe_code=True", "Pass --confirm_run_unsafe_code"
                    )
                ) from error
            raise
        finally:
            current_command.reset(outer)
