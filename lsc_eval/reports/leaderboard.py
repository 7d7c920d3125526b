"""Everything that is derived from a result folder."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

from lsc_eval.analysis.runs import gather_runs
from lsc_eval.analysis.summary import Summary
from lsc_eval.evaluation.folder import read_infos, read_results
from lsc_eval.reports import details, exports, overview, plots
from lsc_eval.reports.dimensions import dimension_tables
from lsc_eval.reports.markdown import section
from lsc_eval.reports.page import write_page

LEGEND = (
    "Scores are in percent, with a 95% interval over questions in brackets and, after ±, the "
    "standard deviation over seeds. **Bold** marks a selector only if it beats every other one "
    "and `random` in paired tests, corrected by Holm's method. `random` is the mean over all "
    "responses, and `oracle` the best of them."
)


def write_reports(folder: Path) -> list[Summary]:
    """Returns the summaries that the leaderboard leads with."""
    summaries = [Summary(run) for run in gather_runs(read_infos(folder), read_results(folder))]
    exports.write_summary(folder, summaries)
    families = overview.families(summaries)
    main = [members[-1] for members in families]
    (folder / "plots").mkdir(exist_ok=True)

    def drawn(
        plot: Callable[[Path], bool], summary: Summary, kind: str | None = None
    ) -> str | None:
        name = f"plots/{exports.file_name(summary.run.info.task, summary.run.info.run, kind)}.png"
        return name if plot(folder / name) else None

    sweeps = [
        overview.against_n(members, drawn(partial(plots.plot_against_n, members), members[-1], "n"))
        for members in families
        if len(members) > 1
    ]
    from_papers = any(
        s.run.info.task in {**overview.SHORT, **overview.LONG} or s.run.info.dimensions
        for s in main
    )
    blocks = [
        "# Leaderboard",
        LEGEND,
        *overview.overview(main),
        section("## Multidimensional Reasoning Consistency", *dimension_tables(main)),
        section("## Score against the number of samples", *sweeps),
        section(
            "## Runs", *(details.details(s, drawn(partial(plots.plot_run, s), s)) for s in main)
        ),
        (files("lsc_eval.reports") / "templates" / "papers.md").read_text().strip()
        if from_papers
        else "",
    ]
    (folder / "leaderboard.md").write_text(
        "\n\n".join(filter(None, blocks)) + "\n", encoding="utf-8"
    )
    write_page(folder, main)
    if any("pass@1" in summary.metrics for summary in summaries):
        exports.write_programs(folder)
    return main
