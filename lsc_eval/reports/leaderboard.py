"""Everything that is derived from a result folder."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path

from matplotlib.figure import Figure

from lsc_eval.analysis.findings import Findings, findings_of
from lsc_eval.analysis.model_comparison import ModelComparison, compare_models
from lsc_eval.analysis.runs import gather_runs
from lsc_eval.analysis.summary import Summary
from lsc_eval.evaluation.atomic_folder import DETAILS, PAPERS
from lsc_eval.evaluation.result_folder import read_infos, read_results
from lsc_eval.reports import curve_plots, details, lsc_tables, plot_style, run_plots, summary_files
from lsc_eval.reports.comparison_text import comparison_title
from lsc_eval.reports.for_paper import PLAIN, ForPaper
from lsc_eval.reports.front_page import Front, models_section
from lsc_eval.reports.markdown import section
from lsc_eval.reports.mrc_tables import dimension_tables
from lsc_eval.reports.questions_page import write_page

Draw = Callable[[], Figure | None]
Plot = Callable[[Findings, str | None, str, Draw], str]
"""`_picture`, for one folder."""

LEGEND = (
    "Back to the [leaderboard](leaderboard.md). "
    "Scores are in percent, with a 95% interval over questions in brackets and, after ±, the "
    "standard deviation over seeds. In a table of selectors, **bold** marks one only if it beats "
    "every other one and one sample in paired tests, corrected by Holm's method. `random` is the "
    "mean over all responses, and `oracle` the best of them. `vanilla` is the first response."
)


def write_reports(folder: Path, paper: ForPaper = PLAIN) -> Front:
    front = _write_figures(folder, paper)
    write_page(folder, front)
    return front


def _write_figures(folder: Path, paper: ForPaper) -> Front:
    runs = gather_runs(read_infos(folder), read_results(folder))
    summaries = list(map(Summary, runs))
    everything = findings_of(summaries)
    front = Front(everything, compare_models(everything))
    summary_files.write_summary(folder, summaries, front)
    (folder / "plots").mkdir(exist_ok=True)
    plot: Plot = partial(_picture, folder, paper)
    subjects: list[Findings | ModelComparison] = [*front.comparisons, *everything]
    pictures = {subject: _main_picture(plot, subject, front) for subject in subjects}
    papers = list(filter(None, _papers(plot, everything)))
    first = next(filter(None, pictures.values()), "")
    pages = {
        "leaderboard.md": [front.markdown(first, bool(papers))],
        DETAILS: ["# Details", LEGEND, *_details(plot, pictures)],
    }
    pages |= {PAPERS: ["# The papers' tables", LEGEND, *papers]} if papers else {}
    for name, blocks in pages.items():
        _write_markdown(folder / name, "\n\n".join(filter(None, blocks)) + "\n", paper)
    if any("pass@1" in summary.metrics for summary in summaries):
        summary_files.write_programs(folder)
    return front


def _write_markdown(path: Path, markdown: str, paper: ForPaper) -> None:
    path.write_text(markdown, encoding="utf-8")
    if paper.latex:
        from lsc_eval.reports.latex import tables

        path.with_suffix(".tex").write_text(tables(markdown), encoding="utf-8")


def _picture(
    folder: Path, paper: ForPaper, of: Findings, kind: str | None, title: str, draw: Draw
) -> str:
    """Its markdown, or nothing if there was nothing to draw."""
    name = f"plots/{summary_files.file_name(of.run.info.task, of.run.info.run, kind)}.png"
    return f"![{title}]({name})" if plot_style.save(draw, folder / name, *paper.plots) else ""


def _main_picture(plot: Plot, lead: Findings | ModelComparison, front: Front) -> str:
    if isinstance(lead, ModelComparison):
        draw = partial(curve_plots.plot_models, lead, comparison_title(lead))
        return plot(lead.first, "models", "The models against samples and tokens", draw)
    draw = partial(curve_plots.plot_curves, lead, lead.stops(front.everything))
    return plot(lead, "curves", "The score against samples and tokens", draw) or (
        plot(lead, "gains", "The gains", partial(run_plots.plot_gains, lead))
    )


def _details(plot: Plot, pictures: dict[Findings | ModelComparison, str]) -> Iterator[str]:
    for lead, picture in pictures.items():
        if isinstance(lead, ModelComparison):
            yield from (models_section(lead), picture)
        else:
            draw = partial(run_plots.plot_run, lead.summary)
            calibration = plot(lead, None, "Scores and calibration", draw)
            yield details.details(lead, picture, calibration)


def _papers(plot: Plot, everything: Sequence[Findings]) -> Iterator[str]:
    main = [findings.summary for findings in everything]
    yield from lsc_tables.overview(main)
    yield section("## Multidimensional Reasoning Consistency", *dimension_tables(main))
    sweeps = []
    for findings in (findings for findings in everything if len(findings.sweep) > 1):
        draw = partial(curve_plots.plot_sweep, findings)
        picture = plot(findings, "n", "Score against N", draw)
        sweeps.append(lsc_tables.against_n(findings.sweep, picture))
    yield section("## Score among the first N samples", *sweeps)
    benchmarks = {**lsc_tables.SHORT, **lsc_tables.LONG}
    if any(s.run.info.task in benchmarks or s.run.info.dimensions for s in main):
        yield (files("lsc_eval.reports") / "templates" / "papers.md").read_text().strip()
