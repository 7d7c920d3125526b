"""The confidence that each exported run's choices need, for a stated error rate."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lsc_eval.analysis.abstention import Graded, setting_of
from lsc_eval.analysis.calibrator import Calibrator
from lsc_eval.analysis.runs import ScoredRun, gather_runs
from lsc_eval.analysis.thresholds import Evidence
from lsc_eval.core.errors import InputError
from lsc_eval.core.results import RunInfo
from lsc_eval.evaluation.result_folder import read_results


def thresholds(
    folder: Path, runs: Mapping[str, RunInfo], selector: str, max_error: float, graded: Path | None
) -> dict[str, float]:
    """By run: from its own grades, or from the calibrator in the folder `graded`."""
    infos = {name: info for name, info in runs.items() if selector in info.selectors}
    results = (result for result in read_results(folder) if result.run in infos)
    found = {}
    for run in gather_runs(list(infos.values()), results):
        try:
            source = _fitting(graded, run, selector) if graded else _own(run, selector)
            found[run.info.run] = source.threshold(max_error)
        except InputError as error:
            raise InputError(f"{selector} on {run.title}: {error}") from None
    return found


def _own(run: ScoredRun, selector: str) -> Evidence:
    graded = Graded.of(run, selector)
    if not len(graded.wrong):
        raise InputError(
            "No choice has both a confidence and a grade. Name a graded folder with --calibrator."
        )
    return Evidence.of(*graded)


def _fitting(graded: Path, run: ScoredRun, selector: str) -> Calibrator:
    calibrator = Calibrator.load(graded, selector, num_samples=run.num_samples)
    setting = setting_of(run, selector)
    # Also where nothing was graded.
    setting = replace(setting, used=run.info.selectors[selector].get("uses", setting.used))
    if calibrator.setting and (misfit := calibrator.setting.misfits(setting)):
        raise InputError(misfit)
    return calibrator
