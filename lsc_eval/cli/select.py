"""`select`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from lsc_eval.cli import options as o
from lsc_eval.cli.output import given_or_new, result_folder
from lsc_eval.evaluation.recorded_run import RecordedRuns
from lsc_eval.evaluation.result_folder import write_folder
from lsc_eval.inputs import option_groups as groups


@o.with_options(
    *(groups.SelectionOptions, "num_samples", groups.ColumnOptions, groups.AnswerOptions),
    *(groups.ScoringOptions, "plain_answers", groups.JudgeOptions, groups.ReportOptions),
    "vote_languages",
)
def select(
    given: o.Given,
    context: Context,
    file: Annotated[
        Path,
        Argument(help="Responses: a table, JSON Lines, shards, another tool's output or a run."),
    ],
    output: Annotated[
        Path | None, Option(help="The result folder. Default: a new one, linked as runs/select.")
    ] = None,
    task: Annotated[o.Text, Option(help="Score as this task does, matching rows by id.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first questions.")] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Processes. Default: by the input's size and the cores.")
    ] = None,
    sweep: o.Sweep = None,
    model: o.Model = None,
    model_args: o.ModelArgs = "",
    writer: Annotated[
        o.Text, Option(help="The model that wrote the responses, for the tables.")
    ] = None,
    confirm_run_unsafe_code: Annotated[
        bool, o.flag("confirm_run_unsafe_code", "Run code even where there is no sandbox.")
    ] = False,
    ray: Annotated[
        o.Text, Option(metavar="ADDRESS", help="Run a folder of shards on this Ray cluster.")
    ] = None,
) -> None:
    """Select and score among responses that were generated anywhere."""
    gc.set_threshold(50_000)  # selecting makes many objects, and little garbage
    sizes = o.integers(sweep, "--sweep")
    models = o.models_from(model, model_args, confirm_run_unsafe_code)
    if ray is not None:
        from lsc_eval.cli.select_on_ray import select_on_ray

        others = {"--task": task, "--limit": limit, "--sweep": sweep, "--workers": workers}
        return select_on_ray(
            ray, file, given, models, writer, output, others, context.meta["command"]
        )
    runs = RecordedRuns(file, given, models, task, limit, writer)
    with given_or_new(output, "select") as folder, result_folder(folder) as draft:
        write_folder(
            draft, runs.lines(sizes, workers), command=context.meta["command"], limit=limit
        )
