"""When a selector's figures do not measure what its name says."""

from collections import Counter

from lsc_eval.analysis.runs import ScoredRun

# They count the classes of equal answers, by which consistency is scored too.
VOTES = {"sc", "weighted_sc", "deepconf", "reward_sc", "fields"}


def caveat(run: ScoredRun, selector: str) -> str:
    """What its row is marked for, wherever that is shown. Empty for most."""
    return caveat_of(run.counts, selector, len(run.columns.get((selector, "samples_used"), ())))


def caveat_of(counts: Counter[str], selector: str, choices: int) -> str:
    if (share := counts[f"fallback_{selector}"] / max(choices, 1)) > 0.5:
        return f"fell back to the first response on {share:.0%} of the questions"
    if counts[f"untrained_for_{selector}"]:
        return "read long answers with summary tokens that never saw any"
    return ""


def by_definition(run: ScoredRun, selector: str, metric: str) -> bool:
    """Whether the metric is agreement with the classes that the selector itself voted on."""
    described = run.info.selectors.get(selector, {})
    votes = VOTES.intersection(described.get("uses", [described.get("method")]))
    on_answers = run.short_answers and (votes or described.get("similarity") == "answer")
    by_judge = "judge" in described and described["judge"] == run.info.judges.get(metric)
    return metric == "consistency" and bool(on_answers or by_judge)
