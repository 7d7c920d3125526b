"""`run` and `demo`."""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from lsc_eval.cli import options as o
from lsc_eval.cli.output import given_or_new, result_folder
from lsc_eval.core.errors import InputError
from lsc_eval.evaluation.merged_results import OWN_LOGS, check_logs
from lsc_eval.evaluation.result_folder import write_folder
from lsc_eval.inputs import option_groups as groups
from lsc_eval.inputs.options import checked_options

if TYPE_CHECKING:
    from lsc_eval.harness.command import Harness

DEMO_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


@o.with_options(
    *(groups.SamplingOptions, groups.SelectionOptions, groups.QuestionOptions),
    *("question_column", "reference_column", "id_column", "index_base", groups.AnswerOptions),
    *(groups.PromptOptions, groups.PathOptions, groups.ScoringOptions, groups.JudgeOptions),
    groups.ReportOptions,
)
def run(
    given: o.Given,
    context: Context,
    output: Annotated[
        Path | None, Option(help="The result folder; or lm-eval's --output_path.")
    ] = None,
    seeds: Annotated[o.Text, Option(help="One run for each, as in 11,33,77.")] = None,
    sweep: o.Sweep = None,
    dry_run: Annotated[
        bool, o.flag("dry_run", "Check everything, say what it would cost, and sample nothing.")
    ] = False,
) -> None:
    """Run lm-eval with our model and tasks, then write the reports.

    Every other flag is lm-eval's own: --tasks, --model_args, --limit, --gen_kwargs, --metadata...
    """
    sizes = [{"num_samples": size, "num_paths": size} for size in o.integers(sweep, "--sweep")]
    seeded = [{"seed": seed} for seed in o.integers(seeds, "--seeds")]
    runs = [given | size | seed for size in ({}, *sizes) for seed in seeded or [{}]]
    for options in runs:
        checked_options(**options)
    print("Loading lm-eval and torch.", file=sys.stderr)

    from lsc_eval.harness.command import Harness

    harness = Harness(context.args, {name for options in runs for name in options}, dry_run)
    harness.command.repeats = repeats = context.meta.get("repeats", [])
    named = output or harness.line.flags.output_path
    named = named or (None if repeats else harness.option("output_path"))  # which has the first run
    if named and Path(named).suffix == ".json":
        raise InputError("The output is a folder, not a .json file.")
    if dry_run:
        _forecast(harness, runs)
    else:
        _evaluate(harness, runs, Path(named) if named else None, context.meta["command"])


def demo(
    context: Context,
    model: Annotated[str, Option(help="A hub model or a folder.")] = DEMO_MODEL,
    output: Annotated[Path, Option(help="The result folder.")] = Path("runs/demo"),
) -> None:
    """Ten short and long questions on a small model. Needs no data set and no key."""
    arguments = ["--tasks", "lsc_demo", "--model_args", f"pretrained={model}"]
    root: Any = context.find_root().command
    command = root.commands["run"]
    command.invoke(command.make_context("run", [*arguments, "--output", str(output)], context))


def _forecast(harness: "Harness", runs: Sequence[dict[str, Any]]) -> None:
    lines = list[str]()
    for options in runs:
        varied = [f"{name} {options[name]}" for name in ("seed", "num_samples") if name in options]
        lines += [f"With {' and '.join(varied)}:"] if varied and len(runs) > 1 else []
        lines += harness.dry_run(options, show_prompt=options is runs[0])
    print(*lines, "This was a dry run, and nothing was sampled.", sep="\n")


def _evaluate(
    harness: "Harness", runs: Sequence[dict[str, Any]], named: Path | None, command: str
) -> None:
    contents = harness.command.contents
    if int(os.environ.get("RANK", 0)):  # the first process writes for all
        for options in runs:
            harness.run(options, "unused")
        return
    with given_or_new(named) as folder, result_folder(folder) as draft:
        logs = folder / OWN_LOGS / f"{datetime.now():%Y-%m-%dT%H-%M-%S.%f}"
        _run_all(harness, runs, logs)
        if contents:
            items = (item for own in contents.values() for item in own)
            write_folder(draft, items, command=command, limit=harness.option("limit"))
    if not contents:
        print(f"No task had our selectors. lm-eval's results are in {logs}")


def _run_all(harness: "Harness", runs: Sequence[dict[str, Any]], logs: Path) -> None:
    """After a failure, lm-eval's files stay only if they may be the one copy of some samples."""
    try:
        for options in runs:
            harness.run(options, str(logs))
    except BaseException:
        if harness.stores_every_sample:
            _remove(logs)
        elif logs.exists():
            print(f"What lm-eval had finished is in {logs}", file=sys.stderr)
        raise
    try:
        check_logs(logs)
    except InputError as fault:
        if not harness.command.contents or harness.command.other_tasks:
            raise
        print(
            f"lm-eval's own files are left out, and ours do not need them. {fault}", file=sys.stderr
        )
        _remove(logs)


def _remove(logs: Path) -> None:
    shutil.rmtree(logs, ignore_errors=True)
    with suppress(OSError):
        logs.parent.rmdir()
