"""What a reader meets first, in leaderboard.md and in the terminal."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lsc_eval.analysis.findings import Findings
from lsc_eval.analysis.model_comparison import ModelComparison, compare_selectors
from lsc_eval.analysis.runs import ScoredRun
from lsc_eval.evaluation.atomic_folder import DETAILS, PAPERS
from lsc_eval.reports import leaderboard_tables as tables
from lsc_eval.reports.comparison_text import comparison_text, comparison_title
from lsc_eval.reports.markdown import section, text
from lsc_eval.reports.titles import anchor, run_title
from lsc_eval.reports.verdict_text import verdict_text
from lsc_eval.reports.warnings import MARK, warnings
from lsc_eval.reports.wording import listed

MOST_PAIRS = 15  # of models, unless the best one alone is in more. The details have all


@dataclass(frozen=True)
class Front:
    """All runs, in the order given, and the comparisons of their models."""

    everything: Sequence[Findings]
    comparisons: Sequence[ModelComparison]

    @property
    def verdict(self) -> tuple[str, str] | None:
        """A single run's title and verdict, as plain text. Several runs have their table."""
        if len(self.everything) != 1:
            return None
        return f"Verdict on {run_title(self.everything[0].run)}", verdict_text(self.everything[0])

    def warnings(self, besides: Collection[str] = ()) -> list[str]:
        """As plain text, without those that end one of the messages `besides`."""
        runs, lines = [findings.run for findings in self.everything], []
        for warning, own in warnings(runs):
            if any(message.endswith(warning) for message in besides):
                continue
            where = "All runs" if len(own) == len(runs) else listed(list(map(run_title, own)))
            lines.append(f"{MARK}{warning}" + f" ({where}.)" * (len(runs) > 1))
        return lines

    def table(self, linked: bool = False) -> str:
        def title(run: ScoredRun) -> str:
            name = text(run_title(run))
            return f"[{name}]({DETAILS}#{anchor(run)})" if linked else name

        if len(self.everything) == 1:
            return tables.selectors_table(self.everything[0])
        return tables.runs_table(self.everything, title)

    def markdown(self, picture: str, has_papers: bool) -> str:
        table = self.table(linked=True)
        warned = section("## Warnings", "\n".join(f"- {text(line)}" for line in self.warnings()))
        if verdict := self.verdict:
            key = tables.SELECTORS_KEY if table else ""
            opening = [f"## {text(verdict[0])}", text(verdict[1]), warned]
            opening.append(section("## Selectors", table, key))
        else:
            opening = [section("## All runs", table, tables.RUNS_KEY), warned]
        pages = [
            f"- [Details]({DETAILS}): each run's verdict and what it leaves out, every metric and "
            "selector, the curves, calibration, abstaining, counts of failures and the settings",
            f"- [The papers' tables]({PAPERS})" * has_papers,
            "- `questions.html` in the result folder: each question's responses and choices",
        ]
        blocks = [
            "# Leaderboard",
            *opening,
            *(models_section(c, max(MOST_PAIRS, len(c.entrants) - 1)) for c in self.comparisons),
            *(
                f"## Selectors on the same samples: {text(what)}\n\n"
                f"{tables.against_leader_table(ranking)}\n\n{tables.PAIRS_KEY}"
                for what, ranking in compare_selectors(self.everything)
            ),
            picture,
            section("## More", "\n".join(filter(None, pages))),
        ]
        return "\n\n".join(filter(None, blocks))


def models_section(comparison: ModelComparison, most_pairs: int | None = None) -> str:
    return section(
        f"## {text(comparison_title(comparison))}",
        text(comparison_text(comparison)),
        tables.models_table(comparison),
        tables.MODELS_KEY,
        "### Pair by pair",
        tables.model_pairs_table(comparison, most_pairs),
        tables.PAIRS_KEY,
    )
