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
    papers = list(filter(None, _papers(plot, everything, paper)))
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
        from lsc_eval.reports.latex import write_tables

        write_tables(path, markdown)


def _picture(
    folder: Path, paper: ForPaper, of: Findings, kind: str | None, title: str, draw: Draw
) -> str:
    """Its markdown, or nothing if there was nothing to draw."""
    name = f"plots/{summary_files.file_name(of.run.info.task, of.run.info.run, kind)}.png"
    return f"![{title}]({name})" if plot_style.save(draw, folder / name, *paper.plots) else ""


def _main_picture(plot: Plot, lead: Findings | ModelComparison, front: Front) -> str:
    if isinstance(lead, ModelComparison):
        draw = partial(curve_plots.plot_models, lead)
        return plot(lead.first, "models", "The models against samples and tokens", draw)
    draw = partial(curve_plots.plot_curves, lead, lead.stops(front.everything))
    return plot(lead, "curves", "The score against samples and tokens", draw) or (
        plot(lead, "scores", "The scores", partial(run_plots.plot_scores, lead.summary))
    )


def _details(plot: Plot, pictures: dict[Findings | ModelComparison, str]) -> Iterator[str]:
    for lead, picture in pictures.items():
        if isinstance(lead, ModelComparison):
            yield from (models_section(lead), picture)
        else:
            draw = partial(run_plots.plot_run, lead.summary)
            calibration = plot(lead, None, "Scores and calibration", draw)
            yield details.details(lead, picture, calibration)


def _papers(plot: Plot, everything: Sequence[Findings], paper: ForPaper) -> Iterator[str]:
    """A single run has its tables in the details, and gets these only for a paper."""
    main = [findings.summary for findings in everything]
    of_papers = any(s.run.info.task in lsc_tables.NAMES or s.run.info.dimensions for s in main)
    tables = list(lsc_tables.overview(main)) if len(main) > 1 or paper.latex else []
    swept = [summary for f in everything if len(f.sweep) > 1 for summary in f.sweep]
    figures = (block for findings in everything for block in _figures(plot, findings, paper))
    yield section("## Latent Self-Consistency", *tables, lsc_tables.against_n(swept), *figures)
    yield section(
        "## Multidimensional Reasoning Consistency",
        *dimension_tables(everything, partial(plot, everything[0])),
    )
    if of_papers:
        yield (files("lsc_eval.reports") / "templates" / "papers.md").read_text().strip()


def _figures(plot: Plot, findings: Findings, paper: ForPaper) -> Iterator[str]:
    summary = findings.summary
    if len(findings.sweep) > 1:
        yield plot(findings, "n", "Score against N", partial(curve_plots.plot_sweep, findings))
    for number, (setting, values) in enumerate(lsc_tables.ablations(summary), 1):
        yield lsc_tables.ablation_table(summary, setting, values)
        draw = partial(curve_plots.plot_ablation, summary, setting, values)
        yield plot(findings, f"{setting}_{number}", f"Score against {setting}", draw)
    if paper.plots:  # otherwise they are only panels of the details' picture
        draw = partial(run_plots.plot_majority, summary)
        yield plot(findings, "majority", "Consistency by the size of the majority", draw)
        for number, name in enumerate(summary.confidences, 1):
            draw = partial(run_plots.plot_reliability, summary, name)
            yield plot(findings, f"reliability_{number}_{name}", "A reliability diagram", draw)
