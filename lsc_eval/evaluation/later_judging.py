"""A run's last step, repeated on its result folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from lsc_eval.core.errors import InputError
from lsc_eval.core.results import Result, RunInfo
from lsc_eval.evaluation.result_folder import read_infos, read_results
from lsc_eval.scoring.judges.judging import Judging

if TYPE_CHECKING:  # it imports slowly
    from lsc_eval.scoring.judges.client import Judge


def judged(folder: Path, judge: "Judge") -> list[Result | RunInfo]:
    """With the rubrics that the judge's options name, or else with each task's own."""
    infos, options, contents = read_infos(folder), judge.options, list[Result | RunInfo]()
    named = (options.rubrics(info.settings["judges"]) for info in infos)
    judgings = [Judging(names, judge, options.judge_all) for names in named]
    if not any(judging.rubrics for judging in judgings):
        raise InputError(f"No task in {folder} has a judge. Name a rubric with --judges.")
    results = list(read_results(folder))
    for info in infos:  # for the parts that are not judged yet
        judge.keep_defaults(info.judges)
    for info, judging in zip(infos, judgings, strict=True):
        own = [result for result in results if (result.run, result.seed) == (info.run, info.seed)]
        if judging.rubrics:
            judge.keep_defaults(info.judges)
            own = judging.judge(own, info)
            info = judging.noted_in(info)
        contents += [*own, info]
    return contents
