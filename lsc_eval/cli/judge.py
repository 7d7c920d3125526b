"""`judge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lsc_eval.cli import options as o
from lsc_eval.cli.output import result_folder
from lsc_eval.core.errors import InputError
from lsc_eval.evaluation.later_judging import judged
from lsc_eval.evaluation.result_folder import write_folder
from lsc_eval.inputs.option_groups import JudgeOptions
from lsc_eval.inputs.options import checked_options
from lsc_eval.scoring.judges.judging import load_rubrics, open_judge


@o.with_options(JudgeOptions)
def judge(
    given: o.Given,
    folder: Annotated[Path | None, Argument(help="A result folder.")] = None,
    check: Annotated[Path | None, Option(help="Labelled answers, to measure the judge on.")] = None,
    limit: Annotated[int | None, Option(min=1, help="With --check: only the first lines.")] = None,
) -> None:
    """Fill in a result folder's judged metrics, or measure a judge against labels."""
    from lsc_eval.analysis.judge_agreement import agreement, read_labelled

    if bool(folder) == bool(check):
        raise InputError("Give either a result folder or --check FILE.")
    options = checked_options(**given).judging
    if options.judge_answers:
        raise InputError("A reading changes votes, so run `select FOLDER --judge-answers`.")
    rubrics = load_rubrics(options.rubrics(["truth"]))
    client = open_judge(options, o.models_from())
    if folder:
        with result_folder(folder) as draft:
            write_folder(draft, judged(folder, client))
    elif check:
        for rubric in rubrics:
            lines = read_labelled(check, rubric, limit)
            figures, unscored = agreement(client, rubric, lines)
            print(
                f"{rubric.metric}, judged by {client.model_for(rubric)}: "
                f"{len(lines)} answers, {unscored} unscored"
            )
            for name, estimate in figures.items():
                interval = "too few answers for an interval"
                if estimate.low is not None:
                    interval = f"{estimate.low:.3f}, {estimate.high:.3f}"
                print(f"{name} {estimate.value:.3f} ({interval})")
