"""How models compare, in words. They are plain text, to be escaped."""

import re
from collections.abc import Iterator
from itertools import takewhile

from lsc_eval.analysis.model_comparison import ModelComparison
from lsc_eval.analysis.ranking import Ranking
from lsc_eval.reports.titles import described_metric, marked
from lsc_eval.reports.wording import counted, listed, points


def comparison_title(comparison: ModelComparison) -> str:
    """Files of responses often carry the benchmark's name and then the model's."""
    tasks = [findings.run.info.task for findings in comparison.entrants.values()]
    parts = zip(*(re.split("(?=[-_.])", task) for task in tasks), strict=False)
    shared = "".join(own[0] for own in takewhile(lambda own: len(set(own)) == 1, parts))
    if shared in ("", "lsc"):  # which all our tasks start with
        shared = f"the questions of {tasks[0]}"
    return f"{_entrants(comparison).capitalize()} on {shared}"


def _entrants(comparison: ModelComparison) -> str:
    """One model may have answered under several prompts or settings."""
    models = [findings.run.info.model for findings in comparison.entrants.values()]
    named = [model for model in models if model != "unknown"]
    return "models" if len(set(named)) == len(named) else "runs"


def common_selector(comparison: ModelComparison) -> str:
    """Marked if it is in any of the runs."""
    runs = (findings.run for findings in comparison.entrants.values())
    return max((marked(run, comparison.selector or "")[0] for run in runs), key=len)


def views(comparison: ModelComparison) -> Iterator[tuple[str, str, Ranking]]:
    """Each ranking, with its column's title and the start of its sentence."""
    name, samples, tokens = (
        common_selector(comparison),
        comparison.samples,
        f"{comparison.budget:,.0f} tokens",
    )
    yield "One sample", "With one sample", comparison.one_sample
    if comparison.equal_samples and samples > 1:
        yield (
            f"{name}, N={samples}",
            f"With {name} over {samples} samples",
            comparison.equal_samples,
        )
    if comparison.equal_tokens:
        yield f"{name}, {tokens}", f"At {tokens} a question", comparison.equal_tokens


def comparison_text(comparison: ModelComparison) -> str:
    return " ".join(_comparison(comparison))


def _comparison(comparison: ModelComparison) -> Iterator[str]:
    metric = described_metric(comparison.first.run, comparison.metric)
    yield (
        f"{len(comparison.entrants)} {_entrants(comparison)} answered the same "
        f"{counted(comparison.questions, 'question')}, scored by {metric}."
    )
    before = None
    for _, condition, ranking in views(comparison):
        outcome = ranking.leader.names, set(ranking.names(beaten=True))
        if outcome == before:
            yield f"{condition} the same holds, with {ranking.leader.value:.1%}."
        else:
            yield _outcome(condition, ranking)
        before = outcome
    if not comparison.equal_tokens:
        yield from _why_not_at_equal_tokens(comparison)
    if comparison.equal_samples:
        yield from _why_unlike_the_tables(comparison, comparison.equal_samples)


def _why_unlike_the_tables(comparison: ModelComparison, ranking: Ranking) -> Iterator[str]:
    for name, findings in comparison.entrants.items():
        own = findings.summary.value(comparison.selector or "", comparison.metric) or 0
        here = ranking.entry(name).value
        if findings.run.num_samples == comparison.samples and points(own) != points(here):
            yield (
                f"{name} has {here:.1%} here and {own:.1%} in its own table, which gives a tie to "
                "the first response. Here, scores are means over the order of the samples, on the "
                "questions that all models have a score for."
            )
            return


def _why_not_at_equal_tokens(comparison: ModelComparison) -> Iterator[str]:
    if comparison.budget:
        yield "No token budget suits all: one model's sample costs more than all of another's."
    elif comparison.selector:
        yield "They are not compared at equal tokens, because some have no token counts."
    else:
        yield "To compare them with more samples, give each the same selector, with curves."


def _outcome(condition: str, ranking: Ranking) -> str:
    leader = ranking.leader
    if len(ranking.entries) == 1:
        return f"{condition}, all score {leader.value:.1%}, and the same on every question."
    beaten, rivals = ranking.names(beaten=True), ranking.names(beaten=False)
    s = "s" * (len(leader.names) == 1)
    said = f"{condition}, {listed(leader.names)} lead{s} with {leader.value:.1%}"
    if not rivals:
        others = "all others" if len(beaten) > 1 else beaten[0]
        return f"{said} and beat{s} {others} in paired tests."
    said += f" and beat{s} {listed(beaten)}" if beaten else ""
    others = "the others" if len(rivals) > 1 and not beaten else listed(rivals, joint="or")
    return f"{said}, but cannot be told from {others}."
