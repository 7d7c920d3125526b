"""`export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lsc_eval.cli import options as o
from lsc_eval.inputs.option_groups import checked_max_error
from lsc_eval.reports.export.writer import Export, Format


@o.with_options("max_error")
def export(
    given: o.Given,
    folder: Annotated[Path, Argument(help="A result folder.")],
    output: Annotated[Path, Option(help="A .jsonl file or, for a table, a .csv file.")],
    format: Annotated[
        Format | None, Option(help="Default: table for a .csv file, else chat.")
    ] = None,
    selector: Annotated[o.Text, Option(help="Whose choices, if the folder has several.")] = None,
    min_confidence: Annotated[
        float, o.flag("min_confidence", "Only choices with at least this confidence, 0 to 1.")
    ] = 0,
    calibrator: Annotated[
        Path | None, Option(help="For --max-error: a graded result folder, if not this one.")
    ] = None,
    task: Annotated[o.Text, Option(help="Only this task.")] = None,
    system: Annotated[
        o.Text, Option(help="The system message, in place of the task's; '' for none.")
    ] = None,
    keep_thinking: Annotated[
        bool, o.flag("keep_thinking", "Keep a reasoning model's thinking in the responses.")
    ] = False,
) -> None:
    """Write a selector's choices as fine-tuning rows, preference pairs or a table."""
    format = format or (Format.table if output.suffix.lower() == ".csv" else Format.chat)
    max_error = checked_max_error(given.get("max_error"))
    job = Export(
        folder, format, selector, min_confidence, task, system, keep_thinking, max_error, calibrator
    )
    tally = job.write(output)
    print(f"Wrote {tally.written} {'row' if tally.written == 1 else 'rows'} to {output}. {tally}")
