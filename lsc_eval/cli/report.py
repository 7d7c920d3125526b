"""`report` and `tasks`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lsc_eval.cli import options as o
from lsc_eval.cli.output import given_or_new, result_folder
from lsc_eval.core.files import read_yaml, shipped
from lsc_eval.evaluation.merged_results import merged
from lsc_eval.evaluation.result_folder import write_folder
from lsc_eval.inputs.option_groups import checked_max_error
from lsc_eval.reports.for_paper import ForPaper, PlotFormat


@o.with_options("max_error")
def report(
    given: o.Given,
    folders: Annotated[
        list[Path], Argument(help="Result folders, or lm-eval's --log_samples output.")
    ],
    output: Annotated[
        Path | None,
        Option(help="Default: the one folder given, else a new one, linked as runs/report."),
    ] = None,
    latex: Annotated[
        bool, Option("--latex", help="Also write the tables in LaTeX, to leaderboard.tex.")
    ] = False,
    plot_format: Annotated[
        list[PlotFormat] | None,
        o.flag("plot_format", "Also write the plots in this format.", case_sensitive=False),
    ] = None,
) -> None:
    """Merge runs into one leaderboard, with plots, a CSV file and an HTML page."""
    output = output or (folders[0] if len(folders) == 1 and folders[0].is_dir() else None)
    paper = ForPaper(latex, frozenset(plot_format or ()))
    max_error = checked_max_error(given.get("max_error"))
    with given_or_new(output, "report") as folder, result_folder(folder, paper) as draft:
        write_folder(draft, merged(folders, max_error))


def tasks(
    path: Annotated[bool, Option("--path", help="Print their folder instead.")] = False,
) -> None:
    """List the tasks and groups."""
    if path:
        print(shipped("tasks"))
        return
    for config in map(read_yaml, sorted(shipped("tasks").glob("[!_]*.yaml"))):
        print(
            f"{config['group']}: {', '.join(config['task'])}"
            if "group" in config
            else config["task"]
        )
