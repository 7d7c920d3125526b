"""All that is concluded from a set of results: figures, curves and verdicts, run by run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from lsc_eval.analysis.curves import Curves, StopPoint
from lsc_eval.analysis.summary import Summary
from lsc_eval.analysis.verdict import Verdict, decide


@dataclass(eq=False)
class Findings:
    """Of runs that differ in N alone. The largest speaks for them: the others, which `--sweep`
    made, hold only its first samples."""

    sweep: Sequence[Summary]

    def __post_init__(self) -> None:
        self.summary, self.run = self.sweep[-1], self.sweep[-1].run

    @cached_property
    def curves(self) -> Curves:
        return Curves(self.summary)

    @cached_property
    def verdict(self) -> Verdict:
        return decide(self.summary, self.curves)

    def stops(self, everything: Iterable["Findings"]) -> list[StopPoint]:
        """Its own, and those that were measured with the same model on the same questions."""
        key = self.run.info.model, self.run.questions_key
        stopped = (f for f in everything if f.run.stop_rule and f is not self)
        others = [f for f in stopped if (f.run.info.model, f.run.questions_key) == key]
        points = (point for findings in (self, *others) for point in findings.curves.stops)
        return [point for point in points if point.metric == self.summary.headline]


def findings_of(summaries: Sequence[Summary]) -> list[Findings]:
    """In the order of the runs."""
    families = defaultdict[str, dict[int, Summary]](dict)
    for summary in summaries:  # an N beyond the responses repeats the largest one
        families[summary.run.info.family].setdefault(summary.run.num_samples, summary)
    return [Findings([members[n] for n in sorted(members)]) for members in families.values()]
